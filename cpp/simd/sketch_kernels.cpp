#include "simd/sketch_kernels.h"

#include "simd/tile.h"

namespace briskfit::simd {
namespace {

using Floats = Vec<float>;
using Ints = Vec<int32_t>;
constexpr size_t kStep = kLanes<float>, kPanel = kPanelLanes<float>;

// Multiplying by these covers the rounding of the few float operations before it.
constexpr float kRoundDown = 1 - 0x1p-21f, kRoundUp = 1 + 0x1p-21f;

float encode(const SketchFormat& format, const float* centered, size_t count, float* rows) {
  const size_t cols = format.cols, words = format.words;
  const Coding coding = format.coding;
  float worst = 0;
  for (size_t first = 0; first < count; first += kStep) {
    const size_t batch = lesser(kStep, count - first);
    float lengths[kStep] = {}, stretches[kStep];
    for (size_t i = 0; i < batch; ++i) lengths[i] = centered[i * (cols + 1) + cols];
    const Floats length = sqrt(load(lengths));
    store(lengths, length);
    // A row this short counts as zero, which KeyError::least_floor allows for.
    store(stretches, select(length > 0x1p-55f, format.radius / length, Floats(0)));
    for (size_t i = 0; i < batch; ++i, centered += cols + 1, rows += words + 1) {
      Floats sum(0);
      if (coding == Coding::int16) {
        size_t word = 0;
        sweep<float>(cols, [&](auto get, auto) BRISKFIT_LAMBDA {
          const Floats exact = get(centered) * stretches[i], whole = nearbyint(exact);
          sum = fma(exact - whole, exact - whole, sum);
          store_int16(rows + word, whole, lesser(kStep / 2, words - word));
          word += kStep / 2;
        });
        worst = greater(worst, reduce_add(sum));
      } else if (coding != Coding::euclidean) {
        sweep<float>(cols, [&](auto get, auto) BRISKFIT_LAMBDA { sum += abs(get(centered)); });
        lengths[i] = reduce_add(sum);
      }
      rows[words] = lengths[i];
    }
  }
  return sqrt(Floats(worst)).first();
}

void pack(const float* rows, size_t stride, const int32_t* ids, size_t count, float* panels) {
  for (size_t first = 0; first < count; first += kStep) {
    // Spare lanes repeat the last row, so that they hold ordinary numbers.
    const float* from[kStep];
    unroll<kStep>([&](auto i) BRISKFIT_LAMBDA {
      const size_t at = lesser(first + i, count - 1);
      from[i] = rows + (ids ? size_t(ids[at]) : at) * stride;
    });
    float* to = const_cast<float*>(lane_start(panels, stride, first));
    size_t word = 0;
    for (; word + kStep / 8 < stride; word += kStep) {
      Floats square[kStep];
      unroll<kStep>([&](auto i) BRISKFIT_LAMBDA { square[i] = load(from[i] + word); });
      transpose(square);
      unroll<kStep>([&](auto i) BRISKFIT_LAMBDA {
        if (word + i < stride) store(to + (word + i) * kPanel, square[i]);
      });
    }
    for (; word < stride; ++word) {
      unroll<kStep>([&](auto i) BRISKFIT_LAMBDA {
        std::memcpy(to + word * kPanel + i, from[i] + word, sizeof(float));
      });
    }
  }
}

// Keys of V vectors of lanes against a few targets at a time.
template <class Op, size_t V>
struct KeyTiles {
  static constexpr bool kInt16 = std::is_same_v<Op, PairProduct>;
  size_t words;
  const float* lanes[V];
  Floats squared_length[V], dot_scale[V];

  BRISKFIT_INLINE KeyTiles(size_t words, float radius, const float* panels, size_t first_lane)
      : words(words) {
    unroll<V>([&](auto v) BRISKFIT_LAMBDA {
      lanes[v] = lane_start(panels, words + 1, first_lane + v * kStep);
      const Floats length = load(lanes[v] + words * kPanel);
      squared_length[v] = length * length;
      dot_scale[v] = length * (2 / (radius * radius));
    });
  }

  template <size_t R>
  BRISKFIT_INLINE void compute(Targets targets, size_t first, Floats (&keys)[R][V]) const {
    using Sum = Vec<typename Op::Value>;
    const float* rows[R];
    Sum sums[R][V];
    unroll<R>([&](auto r) BRISKFIT_LAMBDA {
      rows[r] = targets.rows + (first + r) * (words + 1);
      unroll<V>([&](auto v) BRISKFIT_LAMBDA { sums[r][v] = Sum(kInt16 ? targets.margin : 0); });
    });
    accumulate_tile<Op>(rows, lanes, words, sums);
    unroll<R>([&](auto r) BRISKFIT_LAMBDA {
      unroll<V>([&](auto v) BRISKFIT_LAMBDA {
        if constexpr (kInt16) {
          const Floats length(rows[r][words]);
          keys[r][v] =
              fma(length, fnma(dot_scale[v], to_float(sums[r][v]), length), squared_length[v]);
        } else {
          keys[r][v] = sums[r][v];
        }
      });
    });
  }
};

template <class Op>
size_t within(size_t words, float radius, const float* panels, size_t lanes,
              const float* thresholds, Targets targets, Hits hits) {
  size_t found = 0;
  for_blocks<2>((lanes + kStep - 1) / kStep, [&]<size_t V>(Size<V>, size_t vector) BRISKFIT_LAMBDA {
    const size_t first_lane = vector * kStep;
    const KeyTiles<Op, V> tiles(words, radius, panels, first_lane);
    Floats limit[V];
    Ints lane[V];
    Mask<float> exists[V];
    unroll<V>([&](auto v) BRISKFIT_LAMBDA {
      lane[v] = lane_numbers<int32_t>() + int32_t(first_lane + v * kStep);
      exists[v] = xsimd::batch_bool_cast<float>(lane[v] < Ints(int32_t(lanes)));
      limit[v] = load(thresholds + first_lane + v * kStep);
    });
    for_blocks<Op::kRows>(targets.count, [&]<size_t R>(Size<R>, size_t first) BRISKFIT_LAMBDA {
      Floats keys[R][V];
      tiles.compute(targets, first, keys);
      unroll<V>([&](auto v) BRISKFIT_LAMBDA {
        // A NaN key comes from a row that overflowed, and then the threshold is infinite.
        Floats least = keys[0][v];
        unroll<R>([&](auto r) BRISKFIT_LAMBDA { least = min(least, keys[r][v]); });
        if (none(exists[v] & ~(least > limit[v]))) return;
        unroll<R>([&](auto r) BRISKFIT_LAMBDA {
          const uint64_t near = (exists[v] & ~(keys[r][v] > limit[v])).mask();
          store_selected(hits.pairs + found, (lane[v] << 16) | Ints(int32_t(first + r)), near);
          found += store_selected(hits.keys + found, keys[r][v], near);
        });
      });
    });
  });
  return found;
}

template <class Op>
void all_keys(size_t words, float radius, const float* panel, size_t lanes, Targets targets,
              float* out) {
  for (size_t lane = 0; lane < lanes; lane += kStep) {
    const KeyTiles<Op, 1> tiles(words, radius, panel, lane);
    for_blocks<8>(targets.count, [&]<size_t R>(Size<R>, size_t first) BRISKFIT_LAMBDA {
      Floats keys[R][1];
      tiles.compute(targets, first, keys);
      unroll<R>([&](auto r)
                    BRISKFIT_LAMBDA { store(out + (first + r) * kPanel + lane, keys[r][0]); });
    });
  }
}

template <class Op>
void nearest_two(size_t words, float radius, const float* rows, const int32_t* ids, size_t count,
                 Targets targets, float* panel, NearestTwo out) {
  const size_t stride = words + 1;
  for (size_t begin = 0; begin < count; begin += kPanel) {
    const size_t lanes = lesser(kPanel, count - begin);
    if (rows) pack(rows, stride, ids + begin, lanes, panel);
    for (size_t next = begin + kPanel; rows && next < lesser(count, begin + 2 * kPanel); ++next) {
      const float* row = rows + size_t(ids[next]) * stride;
      for (size_t at = 0; at < lesser<size_t>(stride, 64); at += 16) prefetch(row + at);
    }
    for_blocks<2>((lanes + kStep - 1) / kStep, [&]<size_t V>(Size<V>,
                                                             size_t vector) BRISKFIT_LAMBDA {
      const KeyTiles<Op, V> tiles(words, radius, panel, (rows ? 0 : begin) + vector * kStep);
      Floats best[V], second[V];
      Ints index[V];
      unroll<V>([&](auto v) BRISKFIT_LAMBDA {
        best[v] = second[v] = Floats(kInf<float>);
        index[v] = Ints(0);
      });
      for_blocks<Op::kRows>(targets.count, [&]<size_t R>(Size<R>, size_t first) BRISKFIT_LAMBDA {
        Floats keys[R][V];
        tiles.compute(targets, first, keys);
        unroll<R>([&](auto r) BRISKFIT_LAMBDA {
          unroll<V>([&](auto v) BRISKFIT_LAMBDA {
            const auto better = xsimd::batch_bool_cast<int32_t>(keys[r][v] < best[v]);
            index[v] = select(better, Ints(int32_t(first + r)), index[v]);
            second[v] = min(second[v], max(best[v], keys[r][v]));
            best[v] = min(best[v], keys[r][v]);
          });
        });
      });
      unroll<V>([&](auto v) BRISKFIT_LAMBDA {
        const size_t at = begin + (vector + v) * kStep;
        store(out.best + at, best[v]);
        store(out.index + at, index[v]);
        store(out.second + at, second[v]);
        store(out.length + at, load(tiles.lanes[v] + words * kPanel));
      });
    });
  }
}

template <class Op>
void paired_keys(size_t words, float radius, const float* rows, const int32_t* ids, size_t count,
                 Targets targets, const int32_t* target_ids, float* keys) {
  using Value = typename Op::Value;
  const size_t stride = words + 1;
  const float dot_scale = 2 / (radius * radius);
  for (size_t i = 0; i < count; ++i) {
    if (i + 8 < count) {
      const float* next = rows + size_t(ids[i + 8]) * stride;
      for (size_t at = 0; at < lesser<size_t>(stride, 64); at += 16) prefetch(next + at);
    }
    const float* a = rows + size_t(ids[i]) * stride;
    const float* b = targets.rows + size_t(target_ids[i]) * stride;
    Vec<Value> sum(0);
    sweep<float>(words, [&](auto get, auto) BRISKFIT_LAMBDA {
      sum = Op::add(sum, xsimd::bitwise_cast<Value>(get(a)), xsimd::bitwise_cast<Value>(get(b)));
    });
    if constexpr (std::is_same_v<Op, PairProduct>) {
      const auto dot = static_cast<float>(reduce_add(sum) + targets.margin);
      keys[i] = a[words] * a[words] + b[words] * (b[words] - a[words] * dot_scale * dot);
    } else if constexpr (std::is_same_v<Op, Difference<float, Norm::chebyshev>>) {
      keys[i] = reduce_max(sum);
    } else {
      keys[i] = reduce_add(sum);
    }
  }
}

void distance_bounds(const float* keys, const float* lengths, const float* target_lengths,
                     size_t count, KeyError error, bool squared, float* out) {
  for (size_t at = 0; at < count; at += kStep) {
    const Floats key = max(load(keys + at), Floats(0)), length = load(lengths + at);
    const Floats floor = fma(squared ? length * length : length, Floats(error.floor_per_size),
                             Floats(error.least_floor));
    const Floats cost = target_lengths ? key * (1 + error.relative) + floor +
                                             length * load(target_lengths + at) * error.cross
                                       : max(key * (1 - error.relative) - floor, Floats(0));
    store(out + at, (squared ? sqrt(cost) : cost) * (target_lengths ? kRoundUp : kRoundDown));
  }
}

BRISKFIT_INLINE size_t list_lanes(Mask<float> chosen, size_t at, size_t count, int32_t* ids) {
  const uint64_t exists = (uint64_t{1} << lesser(kStep, count - at)) - 1;
  return store_selected(ids, lane_numbers<int32_t>() + int32_t(at), chosen.mask() & exists);
}

size_t loosen_bounds(const Drift& given, const int32_t* labels, float* upper, float* lower,
                     size_t stride, size_t count, int32_t* ids) {
  const Drift drift = given;
  size_t found = 0;
  for (size_t at = 0; at < count; at += kStep) {
    const Ints label =
        at + kStep <= count ? load(labels + at) : load_first<int32_t>(labels + at, count - at);
    const Floats own =
        (load(upper + at) + look_up(drift.by_center, drift.centers, label)) * kRoundUp;
    store(upper + at, own);
    Floats least(kInf<float>);
    for (size_t g = 0; g < drift.groups; ++g) {
      const GroupDrift group = drift.by_group[g];
      const auto is_farthest = xsimd::batch_bool_cast<float>(label == group.farthest);
      float* place = lower + g * stride + at;
      const Floats bound = fms(load(place), Floats(kRoundDown),
                               select(is_farthest, Floats(group.second_most), Floats(group.most)));
      store(place, bound);
      least = min(least, bound);
    }
    found += list_lanes(~(least > own), at, count, ids + found);
  }
  return found;
}

size_t list_overlaps(const float* lower, const float* upper, size_t count, int32_t* ids) {
  size_t found = 0;
  for (size_t at = 0; at < count; at += kStep) {
    found += list_lanes(~(load(lower + at) > load(upper + at)), at, count, ids + found);
  }
  return found;
}

template <class Op>
constexpr CodingKernels kCoded{within<Op>, all_keys<Op>, nearest_two<Op>, paired_keys<Op>};

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const SketchKernels sketch{
    encode,
    pack,
    distance_bounds,
    loosen_bounds,
    list_overlaps,
    {kCoded<PairProduct>, kCoded<Difference<float, Norm::euclidean>>,
     kCoded<Difference<float, Norm::manhattan>>, kCoded<Difference<float, Norm::chebyshev>>},
    kStep};
}

}  // namespace briskfit::simd
