// Rows laid out for the all-pairs kernels of simd/gram_kernels.h.
#pragma once

#include "simd/gram_kernels.h"
#include "simd/sketch_kernels.h"
#include "simd/typed.h"
#include "spatial/frame.h"
#include "spatial/metric.h"

namespace briskfit {

using simd::Finish;
using simd::Pairing;
using simd::Shape;

template <class Real>
const simd::TypedGramKernels<Real>& gram_kernels() {
  return simd::typed<Real>(simd::kernels().gram);
}

// Squared distances keep a relative error of about 1e-5 in float32 and 1e-11 in float64.
template <class Real>
inline constexpr Real kDistanceCut = std::is_same_v<Real, float> ? 1.0 / 16 : kCancellationCut;

// Rows in a Frame, each followed by its squared length.
template <class Real>
class FramedRows {
 public:
  // Takes rows ids[begin], ..., ids[end - 1] of x. Null `ids` stands for 0, 1, 2, ...
  void assign(const DenseRows& x, const Frame& frame, const Index* ids, size_t begin, size_t end,
              const Team& team) {
    cols_ = column_count(x);
    count_ = end - begin;
    Real* out = room_for(values_, count_ * stride() + simd::kPadding);
    team.for_chunks(count_, chunk_for(cols_), [&](size_t first, size_t last, size_t) {
      if (!ids) return frame.apply(x, begin + first, begin + last, out + first * stride());
      for (size_t i = first; i < last; ++i) {
        frame.apply(x, ids[begin + i], ids[begin + i] + size_t{1}, out + i * stride());
      }
    });
  }

  size_t size() const { return count_; }
  size_t cols() const { return cols_; }
  size_t stride() const { return cols_ + 1; }
  const Real* row(size_t i) const { return values_.data() + i * stride(); }
  Real squared_length(size_t i) const { return row(i)[cols_]; }

 private:
  Buffer<Real> values_;
  size_t count_ = 0, cols_ = 0;
};

// Chosen rows of a FramedRows, as the lanes of panels.
template <class Real>
class Panels {
 public:
  static constexpr size_t kLanes = simd::kPanelLanes<Real>;

  // Null `ids` stands for 0, 1, 2, ...
  void assign(const FramedRows<Real>& rows, const Index* ids, size_t count, const Team& team) {
    fill(rows.cols(), count, team, [&](size_t begin, size_t end, size_t, Real* out) {
      pack(rows.row(ids ? 0 : begin), ids ? ids + begin : nullptr, end - begin, out);
    });
  }

  // The same without a framed copy of all the rows.
  void assign(const DenseRows& x, const Frame& frame, std::span<const Index> ids,
              const Team& team) {
    PerThread<FramedRows<Real>> parts(team);
    fill(column_count(x), ids.size(), team, [&](size_t begin, size_t end, size_t slot, Real* out) {
      parts[slot].assign(x, frame, ids.data(), begin, end, team.alone());
      pack(parts[slot].row(0), nullptr, end - begin, out);
    });
  }

  size_t size() const { return count_; }

  // out[r * out_stride + lane - begin] for lanes in [begin, end). `begin` is a multiple of kLanes,
  // and `out` has room for whole panels.
  void pair_with(const Real* const* rows, size_t row_count, Pairing pairing, Real cut, size_t begin,
                 size_t end, Real* out, size_t out_stride) const {
    gram_kernels<Real>().pair_values(pairing, cut, cols_, rows, row_count,
                                     values_.data() + begin * (cols_ + 1), end - begin, out,
                                     out_stride);
  }

 private:
  template <class Part>
  void fill(size_t cols, size_t count, const Team& team, Part part) {
    cols_ = cols;
    count_ = count;
    Real* out = room_for(values_, round_up(count, kLanes) * (cols + 1));
    team.for_chunks(count, chunk_for((cols + 1) / 2, kLanes),
                    [&](size_t begin, size_t end, size_t slot) {
                      part(begin, end, slot, out + begin * (cols + 1));
                    });
  }

  void pack(const Real* rows, const Index* ids, size_t count, Real* out) const {
    const size_t stride = cols_ + 1;
    if constexpr (std::is_same_v<Real, float>) {
      simd::kernels().sketch.pack(rows, stride, ids, count, out);
    } else {
      for (size_t first = 0; first < count; first += kLanes) {
        const Real* from[kLanes];
        for (size_t lane = 0; lane < kLanes; ++lane) {
          const size_t at = std::min(first + lane, count - 1);
          from[lane] = rows + (ids ? ids[at] : at) * stride;
        }
        for (size_t c = 0; c < stride; ++c) {
          for (const Real* row : from) *out++ = row[c];
        }
      }
    }
  }

  Buffer<Real> values_;
  size_t count_ = 0, cols_ = 0;
};

}  // namespace briskfit
