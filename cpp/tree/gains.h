// What splitting a node gains, as its rows pass one by one from the far side to the near side.
//
// The gain is the fall in weighted impurity, summed over the outputs. Each class here has
// add(slot, amount), and gain(near weight, far weight), which may be -infinity.
#pragma once

#include <cmath>
#include <numbers>
#include <queue>

#include "tree/node_targets.h"

namespace briskfit {

// Gini impurity, and squared error: the sum over slots of total^2 / weight, on each side.
class SquareGain {
 public:
  SquareGain(const NodeTargets& node, double* near)
      : totals_(node.totals.data()), near_(near), most_square_(node.most_square) {
    for (double total : node.totals) far_squares_ += total * total;
    parent_ = far_squares_ / node.weight;
  }
  void add(size_t slot, double amount) {
    const double before = near_[slot], after = near_[slot] = before + amount;
    near_squares_ += amount * (before + after);
    far_squares_ -= amount * (2 * totals_[slot] - before - after);
  }
  double gain(double near, double far) const {
    // The running difference keeps an error that would dwarf a far side of negligible weight.
    const double far_squares = std::min(far_squares_, most_square_ * far * far);
    return (near_squares_ * far + far_squares * near) / (near * far) - parent_;
  }

 private:
  const double* totals_;
  double* near_;
  double most_square_, near_squares_ = 0, far_squares_ = 0, parent_;
};

// The same for a single slot, which can stay in a register.
class MeanGain {
 public:
  MeanGain(const NodeTargets& node, double*)
      : total_(node.totals[0]), parent_(total_ * total_ / node.weight) {}
  void add(size_t, double amount) { near_ += amount; }
  double gain(double near, double far) const {
    return (near_ * near_ * far + (total_ - near_) * (total_ - near_) * near) / (near * far) -
           parent_;
  }

 private:
  double total_, parent_, near_ = 0;
};

// Poisson deviance: how far each side's total is from what the node's mean would give it.
class PoissonGain {
 public:
  PoissonGain(const NodeTargets& node, double* near) : node_(node), near_(near) {}
  void add(size_t slot, double amount) { near_[slot] += amount; }
  double gain(double near, double far) const {
    double sum = 0;
    for (size_t slot = 0; slot < node_.totals.size(); ++slot) {
      const double mean = node_.centers[slot], excess = near_[slot];
      const double far_excess = node_.totals[slot] - excess;
      // A child whose targets are all zero would predict an impossible rate.
      if (std::min(mean * near + excess, mean * far + far_excess) <= 0x1p-44 * mean * node_.weight)
        return -kInfinity;
      sum += poisson_loss(mean * near, excess) + poisson_loss(mean * far, far_excess);
    }
    return sum;
  }

 private:
  const NodeTargets& node_;
  double* near_;
};

// Entropy: the sum over slots of total * log(total / weight), on each side.
class LogGain {
 public:
  LogGain(const NodeTargets& node, double* scratch)
      : totals_(node.totals), near_(scratch), terms_(scratch + totals_.size()) {
    for (size_t slot = 0; slot < totals_.size(); ++slot) {
      terms_[slot] = times_log(totals_[slot]);
      total_ += totals_[slot];
    }
    parent_ = total_ * std::log(node.weight);
  }
  void add(size_t slot, double amount) {
    if (amount == 0) return;
    near_total_ += amount;
    near_[slot] += amount;
    const double term = times_log(near_[slot]) + times_log(totals_[slot] - near_[slot]);
    change_ += term - std::exchange(terms_[slot], term);
  }
  double gain(double near, double far) const {
    const double nats =
        change_ + parent_ - near_total_ * std::log(near) - (total_ - near_total_) * std::log(far);
    return nats * std::numbers::log2e;
  }

 private:
  // Whole weights are the rule, and looking them up saves most of the time.
  static double times_log(double x) {
    static const std::vector<double> table = [] {
      std::vector<double> values(1 << 14);
      for (size_t i = 1; i < values.size(); ++i) values[i] = double(i) * std::log(double(i));
      return values;
    }();
    if (!(x > 0)) return 0;
    return x < (1 << 14) && x == static_cast<int>(x) ? table[static_cast<int>(x)] : x * std::log(x);
  }

  std::span<const double> totals_;
  double *near_, *terms_;
  double total_ = 0, near_total_ = 0, change_ = 0, parent_;
};

// The classes below measure one side alone, for one output, so nothing is lost to a subtraction.
// add(slot, amount, weight) returns the side's loss, less a constant for each of its rows.

class RunningSquares {
 public:
  explicit RunningSquares(const NodeTargets& node)
      : node_weight_(node.weight), sums_(node.targets->are_classes() ? node.totals.size() : 0) {}
  double add(size_t slot, double amount, double weight) {
    weight_ += weight;
    if (sums_.empty()) {
      total_ += amount;
      return -total_ * (total_ / weight_);
    }
    total_ += amount * ((2 * sums_[slot] + amount) / node_weight_);
    sums_[slot] += amount;
    return -total_ / (weight_ / node_weight_);
  }

 private:
  double node_weight_, weight_ = 0, total_ = 0;
  std::vector<double> sums_;
};

class RunningDeviance {
 public:
  explicit RunningDeviance(const NodeTargets& node) : means_(node.centers.data()) {}
  double add(size_t slot, double amount, double weight) {
    const double expected = expected_ += means_[slot] * weight, excess = excess_ += amount;
    return expected + excess <= 0x1p-44 * expected ? kInfinity : -poisson_loss(expected, excess);
  }

 private:
  const double* means_;
  double expected_ = 0, excess_ = 0;
};

// The least weighted sum of absolute errors: two heaps around a median.
class RunningDeviation {
 public:
  explicit RunningDeviation(const NodeTargets&) {}
  double add(size_t, double amount, double weight) {
    const double value = amount / weight;
    const bool is_low = low_.heap.empty() || value <= low_.heap.top().first;
    is_low ? low_.push({value, weight}) : high_.push({-value, weight});
    const auto pass = [](Half& from, Half& to) {
      const auto [key, moved] = from.pop();
      to.push({-key, moved});
    };
    while (!high_.heap.empty() && low_.weight < high_.weight) pass(high_, low_);
    while (low_.heap.size() > 1 &&
           low_.weight - low_.heap.top().second >= high_.weight + low_.heap.top().second)
      pass(low_, high_);
    return low_.heap.top().first * (low_.weight - high_.weight) - low_.sum - high_.sum;
  }

 private:
  using Entry = std::pair<double, double>;  // The high half holds negated values.
  struct Half {
    std::priority_queue<Entry> heap;
    double weight = 0, sum = 0;
    void push(Entry entry) {
      heap.push(entry);
      weight += entry.second;
      sum += entry.first * entry.second;
    }
    Entry pop() {
      const Entry entry = heap.top();
      heap.pop();
      weight -= entry.second;
      sum -= entry.first * entry.second;
      return entry;
    }
  };
  Half low_, high_;
};

}  // namespace briskfit
