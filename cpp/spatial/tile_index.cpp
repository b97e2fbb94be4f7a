#include "spatial/tile_index.h"

#include <numeric>

namespace briskfit {
namespace {

// Limits tighten, and lanes close, only between blocks.
constexpr size_t kBlockRows = 64;

}  // namespace

TileIndex::TileIndex(const DenseRows& x, Buffer<Index> subset, Metric metric, Coding coding,
                     const Team& team)
    : metric_(metric),
      sketcher_({typical_row(x), scale_for(max_abs(as_rows(x), team))}, coding),
      pivot_count_(std::clamp<size_t>(
          std::min<size_t>(subset.size() / 192, size_t(std::sqrt(subset.size()))), 1, 2048)),
      pivots_(sketcher_.size_for(pivot_count_)) {
  // Golden-ratio steps spread the pivots over the rows without falling in step with any period.
  std::vector<Index> chosen(pivot_count_);
  for (size_t p = 0; p < pivot_count_; ++p) {
    chosen[p] = subset[size_t(std::fmod(p * 0.6180339887498949, 1.0) * subset.size())];
  }
  Buffer<float> scratch;
  pivot_residual_ = sketcher_.encode(x, chosen.data(), 0, pivot_count_, pivots_.data(), scratch);
  radii_.resize(pivot_count_);
  stored_ = sort(x, std::move(subset), &radii_, team);
  for (size_t cell = 0; cell < cells(); ++cell) {
    first_block_.push_back(blocks_.size());
    const size_t end = stored_.cell_begin[cell + 1];
    for (size_t begin = stored_.cell_begin[cell]; begin < end; begin += kBlockRows) {
      blocks_.push_back({begin, std::min(end, begin + kBlockRows)});
    }
  }
  first_block_.push_back(blocks_.size());
}

SortedSketch TileIndex::sort(const DenseRows& x, Buffer<Index> subset, const Team& team) const {
  return sort(x, std::move(subset), nullptr, team);
}

SortedSketch TileIndex::sort(const DenseRows& x, Buffer<Index> subset, std::vector<float>* radii,
                             const Team& team) const {
  const size_t count = subset.size(), stride = sketcher_.stride(), padded = count + simd::kPadding;
  Buffer<float> unsorted(sketcher_.size_for(count)), distances(padded);
  Buffer<Index> cell_of(padded);
  const size_t chunk =
      chunk_for(size_t(cells() * sketcher_.key_cycles()) + 2 * stride, kSketchLanes);
  const auto residuals = team.map_chunks(count, chunk, [&](size_t begin, size_t end, size_t) {
    const size_t size = end - begin, room = round_up(size, kSketchLanes);
    // Packing reads a little past a row, so the neighbouring chunk's rows must not be in reach.
    Buffer<float> rows(sketcher_.size_for(size)), panel(sketcher_.size_for(1)), floats(4 * room),
        scratch;
    const float residual = sketcher_.encode(x, subset.data(), begin, end, rows.data(), scratch);
    std::copy_n(rows.data(), size * stride, &unsorted[begin * stride]);
    const SketchBounds bounds = sketcher_.bounds(residual, pivot_residual_);
    float *keys = floats.data(), *seconds = keys + room, *lengths = seconds + room,
          *others = lengths + room;
    sketcher_.nearest_two(rows.data(), all_rows(size).data(), size,
                          {pivots_.data(), cells(), bounds.margin}, panel.data(),
                          {keys, &cell_of[begin], seconds, lengths});
    for (size_t i = 0; i < size; ++i)
      others[i] = sketcher_.length(pivots_.data(), cell_of[begin + i]);
    sketcher_.kernels().distance_bounds(keys, lengths, others, size, bounds.error, bounds.squared,
                                        &distances[begin]);
    return residual;
  });

  SortedSketch sorted{Buffer<Index>(count), Buffer<float>(unsorted.size()), 0,
                      std::vector<size_t>(cells() + 1)};
  for (float residual : residuals) sorted.residual = std::max(sorted.residual, residual);
  for (size_t i = 0; i < count; ++i) {
    ++sorted.cell_begin[cell_of[i] + 1];
    if (radii) (*radii)[cell_of[i]] = std::max((*radii)[cell_of[i]], distances[i]);
  }
  std::partial_sum(sorted.cell_begin.begin(), sorted.cell_begin.end(), sorted.cell_begin.begin());
  std::vector<size_t> next = sorted.cell_begin;
  for (size_t i = 0; i < count; ++i) sorted.rows[next[cell_of[i]]++] = static_cast<Index>(i);
  team.for_chunks(count, chunk_for(stride), [&](size_t begin, size_t end, size_t) {
    for (size_t at = begin; at < end; ++at) {
      std::copy_n(&unsorted[sorted.rows[at] * stride], stride, &sorted.values[at * stride]);
      sorted.rows[at] = subset[sorted.rows[at]];
    }
  });
  return sorted;
}

TileScan::TileScan(const TileIndex& index, const SortedSketch& queries)
    : index_(index),
      queries_(queries),
      bounds_(index.sketcher_.bounds(queries.residual, index.stored_.residual)),
      pivot_bounds_(index.sketcher_.bounds(queries.residual, index.pivot_residual_)),
      panel_(index.sketcher_.size_for(1)),
      pivot_keys_(index.cells() * kSketchLanes, 0.0f),
      cell_order_(index.cells()) {}

void TileScan::load(size_t begin, size_t end) {
  const Sketcher& sketcher = index_.sketcher_;
  lanes_ = end - begin;
  std::iota(positions_, positions_ + lanes_, static_cast<Index>(begin));
  for (size_t lane = 0; lane < kSketchLanes; ++lane) close(lane);
  for (size_t lane = 0; lane < lanes_; ++lane)
    lengths_[lane] = sketcher.length(queries_.values.data(), positions_[lane]);
  sketcher.pack(queries_.values.data(), positions_, lanes_, panel_.data());
  sketcher.all_keys(panel_.data(), lanes_,
                    {index_.pivots_.data(), index_.cells(), pivot_bounds_.margin},
                    pivot_keys_.data());
  for (size_t cell = 0; cell < index_.cells(); ++cell) {
    // A panel can span two cells; its first and last lanes stand for them.
    const float* keys = &pivot_keys_[cell * kSketchLanes];
    const float key = std::min(keys[0], keys[lanes_ - 1]);
    cell_order_[cell] = {std::isnan(key) ? 0 : key, cell};
  }
  // Only the first few cells matter much to the limits.
  std::partial_sort(cell_order_.begin(), cell_order_.begin() + std::min<size_t>(index_.cells(), 24),
                    cell_order_.end());
  cycles_ += index_.cells() * (kSketchLanes * sketcher.key_cycles() + 50);
}

void TileScan::open(size_t lane, double limit) {
  if (limit < 0) return close(lane);
  thresholds_[lane] = bounds_.threshold(limit, lengths_[lane]);
  // The threshold is above the limit by the key's margin, which more than covers this rounding.
  reach_[lane] = bounds_.squared ? std::sqrt(thresholds_[lane]) : thresholds_[lane];
  open_ |= 1u << lane;
}

bool TileScan::reaches(size_t cell) {
  float lows[kSketchLanes];
  index_.sketcher_.kernels().distance_bounds(&pivot_keys_[cell * kSketchLanes], lengths_, nullptr,
                                             kSketchLanes, pivot_bounds_.error,
                                             pivot_bounds_.squared, lows);
  const float radius = index_.radii_[cell];
  int reached = 0;
  for (size_t lane = 0; lane < kSketchLanes; ++lane)
    reached |= !(lows[lane] > reach_[lane] + radius);
  return reached;
}

}  // namespace briskfit
