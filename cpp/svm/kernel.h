// Kernel values between rows, which may be dense, sparse, or rows of a precomputed kernel matrix.
#pragma once

#include <optional>

#include "spatial/gram.h"
#include "spatial/inverted_index.h"

namespace briskfit {

enum class KernelKind { linear, poly, rbf, sigmoid, precomputed };

struct Kernel {
  KernelKind kind = KernelKind::rbf;
  double gamma = 1, coef0 = 0;
  int degree = 3;

  // For dense rows: centred where the kernel allows, and scaled so that gamma is near 1.
  Frame frame_for(const Rows& x) const;
};

// Chosen rows of a matrix, ready to be the first argument of the kernel.
template <class Real>
class KernelRows {
 public:
  // Row i is row ids[i] of x. Watches x.
  void assign(const Rows& x, std::span<const Index> ids, const Kernel& kernel, const Frame& frame,
              const Team& team);

  const Kernel& kernel() const { return kernel_; }
  size_t size() const { return ids_.size(); }
  size_t cols() const { return column_count(x_); }
  const Csr* sparse() const {
    return kernel_.kind == KernelKind::precomputed ? nullptr : std::get_if<Csr>(&x_);
  }
  SparseRow sparse_row(size_t i) const { return sparse()->row(ids_[i]); }
  const FramedRows<Real>& framed() const { return framed_; }

  // K(row i, row i).
  double diagonal(size_t i) const;
  // Roughly the CPU cycles of one kernel value.
  double value_cycles() const;

 private:
  template <class>
  friend class KernelColumns;

  Rows x_;
  Kernel kernel_;
  Finish finish_;
  Buffer<Index> ids_;
  FramedRows<Real> framed_;
};

// Chosen KernelRows, ready to be the second argument. A value does not depend on which other rows
// and columns take part.
template <class Real>
class KernelColumns {
 public:
  // Column ranges start at multiples of this, and outputs have room for a multiple of it.
  static constexpr size_t kAlignment = 32;

  void assign(const KernelRows<Real>& rows, std::span<const Index> chosen, const Team& team);
  // As if from KernelRows of these arguments, all of them chosen.
  void assign(const Rows& x, std::span<const Index> ids, const Kernel& kernel, const Frame& frame,
              const Team& team);
  size_t size() const { return size_; }

  // out[r * stride + column - begin] = K(row chosen[r], column), for the columns in [begin, end).
  void fill(const KernelRows<Real>& rows, std::span<const Index> chosen, size_t begin, size_t end,
            Real* out, size_t stride) const;

  // The shape of the outputs that fill() computes fastest.
  size_t tile_rows() const { return index_ ? 8 : 48; }
  size_t tile_columns() const { return index_ ? 4096 : 128; }

 private:
  size_t size_ = 0;
  Panels<Real> panels_;
  CsrMatrix sparse_;
  std::optional<InvertedIndex> index_;
  Buffer<Index> matrix_columns_;
};

}  // namespace briskfit
