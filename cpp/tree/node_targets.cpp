#include "tree/node_targets.h"

#include <cmath>

#include "cluster/medians.h"

namespace briskfit {

double poisson_loss(double expected, double excess) {
  if (excess <= -expected) return expected;
  const double ratio = excess / expected;
  if (std::abs(ratio) > 0.01) return (expected + excess) * std::log1p(ratio) - excess;
  double series = 0;
  for (int power = 9; power >= 2; --power) series = 1.0 / (power * (power - 1)) - ratio * series;
  return excess * ratio * series;
}

void NodeTargets::assign(const Targets& given, const double* row_weights,
                         std::span<const Index> node_rows, double* prediction) {
  targets = &given;
  rows = node_rows;
  weights.resize(rows.size());
  amounts.resize(rows.size() * given.outputs);
  slots.resize(amounts.size());
  totals.clear();
  centers.clear();
  most_square = given.are_classes() ? given.outputs : 0;
  impurity = 0;
  is_pure = true;
  if (given.are_classes()) {
    count_classes(row_weights);
    has_extreme_weights = given.criterion == Criterion::gini && weight < 1e-30;
  } else {
    double sum = 0, least = kInfinity;
    for (size_t i = 0; i < rows.size(); ++i) {
      const double own = weights[i] = row_weights[rows[i]];
      sum += own;
      least = std::min(least, own);
    }
    weight = sum;
    for (size_t output = 0; output < given.outputs; ++output)
      center_values(output, prediction[output]);
    has_extreme_weights =
        least < 0x1p-32 * sum || least * least * least * std::min(most_square, 1.0) < 1e-270;
  }
  impurity = is_pure ? 0 : std::max(0.0, impurity / given.outputs);
}

void NodeTargets::count_classes(const double* row_weights) {
  // Most rows are often of one class, whose additions would otherwise wait for each other.
  constexpr size_t kCopies = 4;
  const size_t outputs = targets->outputs;
  slot_of_class_.resize(targets->classes, -1);
  present_.resize(targets->classes);
  partial_sums_.resize(kCopies * targets->classes, 0.0);
  for (size_t output = 0; output < outputs; ++output) {
    const size_t first = totals.size();
    const double* labels = targets->values + output;
    double *sums = partial_sums_.data(), *weight_of = weights.data(), *amount = &amounts[output];
    Index *slot_of = slot_of_class_.data(), *slot_out = &slots[output], present = 0;
    for (size_t i = 0; i < rows.size(); ++i, amount += outputs, slot_out += outputs) {
      const size_t row = rows[i];
      const auto label = static_cast<Index>(labels[row * outputs]);
      if (slot_of[label] < 0) {
        slot_of[label] = static_cast<Index>(first) + present;
        present_[present++] = label;
      }
      *slot_out = slot_of[label];
      sums[label * kCopies + i % kCopies] += * amount = weight_of[i] = row_weights[row];
    }
    double sum = 0;
    for (Index label : std::span(present_).first(present)) {
      double* own = sums + label * kCopies;
      sum += totals.emplace_back((own[0] + own[1]) + (own[2] + own[3]));
      std::fill_n(own, kCopies, 0.0);
      slot_of[label] = -1;
    }
    weight = sum;
    is_pure &= present == 1;
    for (double total : std::span(totals).subspan(first)) {
      const double share = total / weight;
      impurity +=
          targets->criterion == Criterion::gini ? share * (1 - share) : -share * std::log2(share);
    }
  }
}

void NodeTargets::center_values(size_t output, double& prediction) {
  const size_t outputs = targets->outputs;
  const auto value = [&](size_t i) { return targets->row(rows[i])[output]; };
  // Summing about one of the values keeps an offset from costing digits, and a pure node exact.
  double shift = 0;
  bool all_equal = true;
  for (size_t i = 0; i < rows.size(); ++i) {
    shift += weights[i] * (value(i) - value(0));
    all_equal &= value(i) == value(0);
  }
  is_pure &= all_equal;
  prediction = value(0) + shift / weight;
  const Criterion criterion = targets->criterion;
  if (criterion == Criterion::absolute_error && !all_equal) {
    std::vector<WeightedValue> entries(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) entries[i] = {value(i), weights[i]};
    prediction = weighted_median(entries, weight);
  }
  const double center = prediction;
  double total = 0, loss = 0, widest = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const double gap = value(i) - center;
    slots[i * outputs + output] = static_cast<Index>(output);
    total += amounts[i * outputs + output] = weights[i] * gap;
    widest = std::max(widest, gap * gap);
    loss += weights[i] * (criterion == Criterion::squared_error ? gap * gap
                          : criterion == Criterion::poisson     ? poisson_loss(center, gap)
                                                                : std::abs(gap));
  }
  totals.push_back(total);
  centers.push_back(center);
  most_square += widest;
  impurity += loss / weight;
}

}  // namespace briskfit
