// The silhouette of each row (Rousseeuw): (b - a) / max(a, b), where a is its mean distance to the
// other rows of its cluster and b the least mean distance to the rows of another cluster. It is 0
// for a row that is alone. Every pair is measured, in linear memory.
#pragma once

#include "cluster/kmeans.h"

namespace briskfit {

// Labels run from 0 to clusters - 1, and each is used.
Buffer<double> silhouettes(const Rows& x, const Index* labels, size_t clusters, Objective objective,
                           const Team& team);

}  // namespace briskfit
