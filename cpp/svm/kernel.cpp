#include "svm/kernel.h"

namespace briskfit {

Frame Kernel::frame_for(const Rows& x) const {
  if (kind == KernelKind::precomputed || std::holds_alternative<Csr>(x)) return {};
  Frame frame{kind == KernelKind::rbf ? typical_row(as_dense(x))
                                      : std::vector<double>(column_count(x))};
  if (kind != KernelKind::linear && std::isnormal(gamma))
    frame.scale = std::ldexp(1.0, std::ilogb(gamma) / 2);
  return frame;
}

template <class Real>
void KernelRows<Real>::assign(const Rows& x, std::span<const Index> ids, const Kernel& kernel,
                              const Frame& frame, const Team& team) {
  constexpr Shape kShapes[] = {Shape::identity, Shape::polynomial, Shape::rbf, Shape::sigmoid,
                               Shape::identity};
  x_ = x;
  kernel_ = kernel;
  ids_.assign(ids.begin(), ids.end());
  finish_ = {kShapes[static_cast<int>(kernel.kind)], 1, kernel.coef0, kernel.degree};
  if (finish_.shape != Shape::identity) finish_.gain = kernel.gamma / frame.scale / frame.scale;
  if (kernel.kind != KernelKind::precomputed && !sparse()) {
    framed_.assign(as_dense(x), frame, ids.data(), 0, ids.size(), team);
  }
}

template <class Real>
double KernelRows<Real>::diagonal(size_t i) const {
  if (kernel_.kind == KernelKind::rbf) return 1;
  if (kernel_.kind == KernelKind::precomputed) {
    return std::visit([&](const auto& x) -> double { return x.row(ids_[i])[ids_[i]]; },
                      as_dense(x_));
  }
  double value = sparse() ? Metric{}.cost_from_zero(sparse_row(i)) : framed_.squared_length(i);
  gram_kernels<double>().finish(finish_, &value, 1, &value);
  return value;
}

template <class Real>
double KernelRows<Real>::value_cycles() const {
  if (kernel_.kind == KernelKind::precomputed) return 2;
  return sparse() ? 4 + row_work(x_) / 4.0 : (cols() + 24.0) * sizeof(Real) / 128;
}

template <class Real>
void KernelColumns<Real>::assign(const KernelRows<Real>& rows, std::span<const Index> chosen,
                                 const Team& team) {
  size_ = chosen.size();
  if (rows.kernel_.kind != KernelKind::precomputed && !rows.sparse())
    return panels_.assign(rows.framed_, chosen.data(), size_, team);
  Buffer<Index> ids(size_);
  for (size_t i = 0; i < size_; ++i) ids[i] = rows.ids_[chosen[i]];
  assign(rows.x_, ids, rows.kernel_, {}, team);
}

template <class Real>
void KernelColumns<Real>::assign(const Rows& x, std::span<const Index> ids, const Kernel& kernel,
                                 const Frame& frame, const Team& team) {
  size_ = ids.size();
  if (kernel.kind == KernelKind::precomputed) {
    matrix_columns_.assign(ids.begin(), ids.end());
  } else if (const Csr* sparse = std::get_if<Csr>(&x)) {
    sparse_ = {};
    sparse_.cols = sparse->cols;
    for (Index i : ids) sparse_.append_row(*sparse, i);
    index_.emplace(sparse_.view());
  } else {
    panels_.assign(as_dense(x), frame, ids, team);
  }
}

template <class Real>
void KernelColumns<Real>::fill(const KernelRows<Real>& rows, std::span<const Index> chosen,
                               size_t begin, size_t end, Real* out, size_t stride) const {
  const bool by_distance = rows.kernel_.kind == KernelKind::rbf;
  const auto finish = [&](size_t first, size_t last) {
    if (rows.finish_.shape == Shape::identity) return;
    for (size_t r = first; r < last; ++r) {
      gram_kernels<Real>().finish(rows.finish_, out + r * stride, end - begin, out + r * stride);
    }
  };
  if (rows.kernel_.kind == KernelKind::precomputed) {
    std::visit(
        [&](const auto& matrix) {
          for (size_t r = 0; r < chosen.size(); ++r) {
            const auto* values = matrix.row(rows.ids_[chosen[r]]);
            for (size_t c = begin; c < end; ++c)
              out[r * stride + c - begin] = static_cast<Real>(values[matrix_columns_[c]]);
          }
        },
        as_dense(rows.x_));
  } else if (index_) {
    Buffer<double> values(end - begin);
    for (size_t r = 0; r < chosen.size(); ++r) {
      const SparseRow row = rows.sparse_row(chosen[r]);
      by_distance ? index_->costs(row, begin, end, values.data())
                  : index_->dots(row, begin, end, values.data());
      // Gamma may be far outside the range of a float, but the product is not.
      Finish scaled = rows.finish_;
      const double gain = std::exchange(scaled.gain, 1);
      Real* to = out + r * stride;
      for (size_t c = 0; c < end - begin; ++c) to[c] = static_cast<Real>(gain * values[c]);
      if (scaled.shape != Shape::identity) gram_kernels<Real>().finish(scaled, to, end - begin, to);
    }
  } else {
    constexpr size_t kBatch = 48;
    for (size_t first = 0; first < chosen.size(); first += kBatch) {
      const size_t last = std::min(chosen.size(), first + kBatch);
      const Real* pointers[kBatch];
      for (size_t r = first; r < last; ++r) pointers[r - first] = rows.framed_.row(chosen[r]);
      panels_.pair_with(pointers, last - first,
                        by_distance ? Pairing::squared_distance : Pairing::dot, kDistanceCut<Real>,
                        begin, end, out + first * stride, stride);
      finish(first, last);
    }
  }
}

template class KernelRows<float>;
template class KernelRows<double>;
template class KernelColumns<float>;
template class KernelColumns<double>;

}  // namespace briskfit
