// The point with the least weighted Manhattan distance to some rows: each column's weighted
// median, and the midpoint where the weight splits evenly.
#pragma once

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

struct WeightedValue {
  double value, weight;
  bool operator<(const WeightedValue& other) const { return value < other.value; }
};

// Reorders the entries, whose weights add up to `total`.
double weighted_median(std::span<WeightedValue> entries, double total);

// `members` lists at least one row, and only rows of positive weight.
void weighted_medians(const Rows& x, Weights weights, std::span<const Index> members,
                      double* medians, const Team& team);

}  // namespace briskfit
