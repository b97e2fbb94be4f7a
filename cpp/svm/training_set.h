// The rows of a fit, sorted by class, with what all its class pairs share.
#pragma once

#include <mutex>

#include "svm/kernel.h"
#include "svm/row_cache.h"

namespace briskfit {

class TrainingSet {
 public:
  // The rows at one precision.
  template <class Real>
  struct Layout {
    KernelRows<Real> rows;
    std::vector<KernelColumns<Real>> classes;  // Empty until class_columns is called.
    Buffer<double> diagonal;
  };

  // Class c has the rows order[class_begin[c]] to order[class_begin[c + 1]] of x.
  TrainingSet(const Rows& x, std::span<const Index> order, std::span<const Index> class_begin,
              const Kernel& kernel, Frame frame, double cache_bytes)
      : x_(x),
        order_(order),
        class_begin_(class_begin),
        kernel_(kernel),
        frame_(std::move(frame)),
        cache_(cache_bytes) {}

  const Kernel& kernel() const { return kernel_; }
  size_t classes() const { return class_begin_.size() - 1; }
  size_t class_begin(size_t c) const { return class_begin_[c]; }
  size_t class_size(size_t c) const { return class_begin_[c + 1] - class_begin_[c]; }
  size_t row_work() const { return briskfit::row_work(x_); }
  RowCache& cache() { return cache_; }

  // Built on first use: most fits need only one precision.
  template <class Real>
  const Layout<Real>& layout(const Team& team) {
    const std::lock_guard lock(mutex_);
    auto& slot = std::get<std::optional<Layout<Real>>>(layouts_);
    if (slot) return *slot;
    Layout<Real> made;
    made.rows.assign(x_, order_, kernel_, frame_, team);
    made.diagonal.resize(order_.size());
    for (size_t i = 0; i < order_.size(); ++i) made.diagonal[i] = made.rows.diagonal(i);
    return slot.emplace(std::move(made));
  }

  // Each class as columns. Expects the layout.
  template <class Real>
  const std::vector<KernelColumns<Real>>& class_columns(const Team& team) {
    const std::lock_guard lock(mutex_);
    Layout<Real>& own = *std::get<std::optional<Layout<Real>>>(layouts_);
    if (!own.classes.empty()) return own.classes;
    std::vector<KernelColumns<Real>> made(classes());
    const Buffer<Index> positions = all_rows(order_.size());
    for (size_t c = 0; c < classes(); ++c)
      made[c].assign(own.rows, std::span(positions).subspan(class_begin(c), class_size(c)), team);
    return own.classes = std::move(made);
  }

 private:
  const Rows x_;
  const std::span<const Index> order_, class_begin_;
  const Kernel kernel_;
  const Frame frame_;
  RowCache cache_;
  std::mutex mutex_;
  std::tuple<std::optional<Layout<float>>, std::optional<Layout<double>>> layouts_;
};

}  // namespace briskfit
