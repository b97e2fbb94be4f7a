// Sketches: low-precision copies of rows, which bound distances at a fraction of their cost.
// They only ever discard candidates; exact costs decide among the rest.
//
// Let v, w be two rows in the Frame, a and b their lengths, D their cost and u = 2^-24. The kernels
// give a "key" with
//     key (1 - relative) - floor  <=  D  <=  key (1 + relative) + floor + cross a b.
//
// int16 coding, for Euclidean costs. A row is stored as q = round(R v / a), R = 32000, and encoding
// measures the longest vector of rounding errors, r. By Cauchy-Schwarz the integer dot product is
// within M = R (r_v + r_w) + r_v r_w of R^2 cos(v, w), and it cannot overflow. The key is
// a^2 + b^2 - 2 a b (dot + M) / R^2, so it is below D by at most 4 a b M / R^2: that is `cross`.
// Float rounding adds under 12 u (a + b)^2, and b <= a + sqrt(D) turns that into 96 u a^2 + 24 u D.
//
// Float coding. The key is summed from differences, so its relative error is under (cols + 8) u.
// Rounding the rows to float moves their distance by e <= u (a + b) <= u (2 a + distance), with
// Manhattan lengths for the Manhattan and Chebyshev norms. For squared costs,
// 2 e sqrt(D) <= 2^-16 D + 2^16 e^2 splits that into a relative part and a floor of 2^-30 a^2.
//
// The constants below round all of these up. The least floor covers underflow.
#pragma once

#include "simd/sketch_kernels.h"
#include "spatial/frame.h"
#include "spatial/metric.h"

namespace briskfit {

using simd::Coding;
inline constexpr size_t kSketchLanes = simd::kPanelLanes<float>;

// A longer row lies so far outside the frame that its keys may overflow.
inline constexpr float kLongestSketch = 0x1p55f;

// The cheapest coding for the norm.
Coding best_coding(Norm norm, size_t cols);

// Bounds for keys between two sets of sketch rows. Costs are in the units of the data.
struct SketchBounds {
  simd::KeyError error;
  Index margin;
  bool squared;
  double keys_per_cost;  // A power of two.
  double cost_per_key = 1 / keys_per_cost;

  double floor(double length) const {
    return error.floor_per_size * (squared ? length * length : length) + error.least_floor;
  }
  double least_cost(float key, float length) const {
    return (key * (1.0 - error.relative) - floor(length)) * cost_per_key;
  }
  double greatest_cost(float key, float length, float target_length) const {
    const double cross = double(error.cross) * length * target_length;
    return (std::max(key, 0.0f) * (1.0 + error.relative) + floor(length) + cross) * cost_per_key;
  }
  // A key above this proves that the cost is above `cost`.
  float threshold(double cost, float length) const {
    const bool safe = length < kLongestSketch && error.relative < 0.25f;
    const double key = (cost * keys_per_cost + floor(length)) * (1 + 2.0 * error.relative);
    return safe && key < 0x1p120 ? static_cast<float>(key) : std::numeric_limits<float>::infinity();
  }
};

class Sketcher {
 public:
  Sketcher(Frame frame, Coding coding);

  Coding coding() const { return format_.coding; }
  size_t words() const { return format_.words; }
  size_t stride() const { return format_.words + 1; }
  const Frame& frame() const { return frame_; }
  float length(const float* rows, size_t i) const { return rows[i * stride() + words()]; }
  float lane_length(const float* panels, size_t lane) const {
    const size_t panel = lane / kSketchLanes;
    return panels[(panel * stride() + words()) * kSketchLanes + lane % kSketchLanes];
  }

  // Floats to allocate for this many rows, or for their panels.
  size_t size_for(size_t rows) const {
    return round_up(rows, kSketchLanes) * stride() + simd::kPadding;
  }

  // Returns the rows' rounding residual, for bounds(). Null `ids` stands for 0, 1, 2, ...
  float encode(const DenseRows& x, const Index* ids, size_t begin, size_t end, float* rows,
               Buffer<float>& scratch) const;
  SketchBounds bounds(float residual, float target_residual) const;

  void pack(const float* rows, const Index* ids, size_t count, float* panels) const {
    kernels_->pack(rows, stride(), ids, count, panels);
  }
  size_t within(const float* panels, size_t lanes, const float* thresholds, simd::Targets targets,
                simd::Hits hits) const {
    return coded().within(words(), format_.radius, panels, lanes, thresholds, targets, hits);
  }
  void all_keys(const float* panel, size_t lanes, simd::Targets targets, float* keys) const {
    coded().all_keys(words(), format_.radius, panel, lanes, targets, keys);
  }
  void nearest_two(const float* rows, const Index* ids, size_t count, simd::Targets targets,
                   float* panel, simd::NearestTwo out) const {
    coded().nearest_two(words(), format_.radius, rows, ids, count, targets, panel, out);
  }
  void paired_keys(const float* rows, const Index* ids, size_t count, simd::Targets targets,
                   const Index* target_ids, float* keys) const {
    coded().paired_keys(words(), format_.radius, rows, ids, count, targets, target_ids, keys);
  }
  const simd::SketchKernels& kernels() const { return *kernels_; }

  // Roughly the CPU cycles that one key takes in a tile, and that one exact cost takes.
  double key_cycles() const {
    return (coding() == Coding::int16 ? words() + 6 : 1.5 * words() + 4) / (2.0 * kernels_->lanes);
  }
  double exact_cycles() const { return 40 + format_.cols / 3.0; }

 private:
  const simd::CodingKernels& coded() const {
    return kernels_->by_coding[static_cast<int>(format_.coding) - 1];
  }

  Frame frame_;
  simd::SketchFormat format_;
  const simd::SketchKernels* kernels_ = &simd::kernels().sketch;
};

// Room for the result of Sketcher::within.
class HitList {
 public:
  simd::Hits room(size_t lanes, size_t targets) {
    const size_t most = lanes * targets + simd::kPadding;
    return {room_for(pairs_, most), room_for(keys_, most)};
  }
  size_t lane(size_t hit) const { return static_cast<std::uint32_t>(pairs_[hit]) >> 16; }
  size_t target(size_t hit) const { return pairs_[hit] & 0xffff; }
  float key(size_t hit) const { return keys_[hit]; }

 private:
  Buffer<Index> pairs_;
  Buffer<float> keys_;
};

}  // namespace briskfit
