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
    cols_ = rows.cols();
    count_ = count;
    const size_t stride = rows.stride();
    Real* out = room_for(values_, round_up(count, kLanes) * stride);
    team.for_chunks(count, chunk_for(stride / 2, kLanes), [&](size_t begin, size_t end, size_t) {
      if constexpr (std::is_same_v<Real, float>) {
        simd::kernels().sketch.pack(rows.row(ids ? 0 : begin), stride, ids ? ids + begin : nullptr,
                                    end - begin, out + begin * stride);
      } else {
        for (size_t lane = begin; lane < round_up(end, kLanes); ++lane) {
          const size_t at = std::min(lane, end - 1);
          const Real* from = rows.row(ids ? ids[at] : at);
          Real* to = out + (lane - lane % kLanes) * stride + lane % kLanes;
          for (size_t c = 0; c < stride; ++c) to[c * kLanes] = from[c];
        }
      }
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
  Buffer<Real> values_;
  size_t count_ = 0, cols_ = 0;
};

}  // namespace briskfit
