// The targets of one node's rows, as the split search reads them.
//
// Each row adds an amount to one slot for each output. For classes, a slot is a class that the
// node has, and the amount is the row's weight. For regression, a slot is the output, and the
// amount is the weight times the target, less the node's prediction.
#pragma once

#include "base/matrix.h"

namespace briskfit {

enum class Criterion { gini, entropy, squared_error, absolute_error, poisson };

struct Targets {
  Criterion criterion;
  size_t outputs;
  size_t classes;        // The most that any output has; 1 for regression.
  const double* values;  // A row for each row of X: class numbers, or regression targets.

  bool are_classes() const { return criterion <= Criterion::entropy; }
  const double* row(size_t i) const { return values + i * outputs; }
};

// Half the Poisson deviance of `expected + excess`, without cancellation when the excess is small.
double poisson_loss(double expected, double excess);

struct NodeTargets {
  // Also writes the node's prediction for each output, under regression.
  void assign(const Targets& targets, const double* row_weights, std::span<const Index> node_rows,
              double* prediction);

  const Targets* targets;
  std::span<const Index> rows;
  Buffer<double> weights, amounts, totals;
  Buffer<double> centers;  // Under regression, the prediction for each output.
  Buffer<Index> slots;
  Buffer<Index> place_of_row;  // During a sparse search: each row's number in the node, or -1.
  double weight;
  double impurity;     // The mean over the outputs.
  double most_square;  // No row's squared amounts, for a unit of weight, sum to more.
  bool is_pure;
  // The weights are so uneven that a side's totals would be lost in the difference from the node's,
  // or so small that their products could underflow.
  bool has_extreme_weights;

 private:
  void count_classes(const double* row_weights);
  void center_values(size_t output, double& prediction);
  std::vector<Index> slot_of_class_, present_;
  std::vector<double> partial_sums_;
};

}  // namespace briskfit
