// Metric::cost for many pairs of dense rows.
#pragma once

#include "spatial/metric.h"

namespace briskfit {

// costs[j] = the cost from row i of `queries` to row rows[j] of x. `periods` is null, or holds each
// column's period.
void exact_costs(const DenseRows& queries, size_t i, const DenseRows& x,
                 std::span<const Index> rows, Metric metric, const double* periods, double* costs);

void exact_costs(SparseRow query, const Csr& x, std::span<const Index> rows, Metric metric,
                 double* costs);

// Whether the cost of one pair, without periods, is at most `limit`.
bool is_within(const DenseRows& queries, size_t i, const DenseRows& x, Index row, Metric metric,
               double limit);

}  // namespace briskfit
