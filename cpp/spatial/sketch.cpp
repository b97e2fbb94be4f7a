#include "spatial/sketch.h"

#include "base/routes.h"

namespace briskfit {
namespace {
constexpr float kRadius = 32000;
// Below the first, int16 saves too little. Above the second, its rounding errors add up too far.
constexpr size_t kLeastInt16Columns = 8, kMostInt16Columns = 1 << 16;
}  // namespace

Coding best_coding(Norm norm, size_t cols) {
  if (norm == Norm::manhattan) return Coding::manhattan;
  if (norm == Norm::chebyshev) return Coding::chebyshev;
  if (cols > kMostInt16Columns) return Coding::euclidean;
  return choose(Choice::sketch_coding,
                cols >= kLeastInt16Columns ? Coding::int16 : Coding::euclidean);
}

Sketcher::Sketcher(Frame frame, Coding coding) : frame_(std::move(frame)) {
  const size_t cols = frame_.origin.size();
  format_ = {coding, cols, coding == Coding::int16 ? ceil_div(cols, 2) : cols, kRadius};
}

float Sketcher::encode(const DenseRows& x, const Index* ids, size_t begin, size_t end, float* rows,
                       Buffer<float>& scratch) const {
  const size_t width = format_.cols + 1, batch = ceil_div(4096, width);
  float residual = 0;
  for (size_t first = begin; first < end; first += batch) {
    const size_t count = std::min(batch, end - first);
    float* out = rows + (first - begin) * stride();
    float* centered = coding() == Coding::int16 ? room_for(scratch, batch * width) : out;
    if (ids) {
      for (size_t i = 0; i < count; ++i) {
        frame_.apply(x, ids[first + i], ids[first + i] + size_t{1}, centered + i * width);
      }
    } else {
      frame_.apply(x, first, first + count, centered);
    }
    residual = std::max(residual, kernels_->encode(format_, centered, count, out));
  }
  return residual;
}

SketchBounds Sketcher::bounds(float residual, float target_residual) const {
  constexpr float kLeastFloor = 0x1p-80f;
  const double scale = frame_.scale;
  if (coding() == Coding::int16) {
    // The residuals were themselves measured in float, on rows that had been rounded to float.
    const double r = 1.01 * residual + 0.02, s = 1.01 * target_residual + 0.02;
    const double margin = std::ceil(kRadius * (r + s) + r * s);
    const auto cross = static_cast<float>(4.01 * margin / (kRadius * kRadius));
    return {{0x1p-18f, 0x1p-17f, kLeastFloor, cross}, Index(margin), true, scale * scale};
  }
  const float summing = static_cast<float>(format_.cols + 8) * 0x1p-23f;
  if (coding() == Coding::euclidean) {
    return {{0x1p-15f + summing, 0x1p-29f, kLeastFloor, 0}, 0, true, scale * scale};
  }
  return {{summing, 0x1p-22f, kLeastFloor, 0}, 0, false, scale};
}

}  // namespace briskfit
