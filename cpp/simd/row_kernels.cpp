#include "simd/row_kernels.h"

#include "simd/tile.h"

namespace briskfit::simd {
namespace {

template <class T>
double max_abs(const T* values, size_t count) {
  // Multiplying by zero turns infinity and NaN, and nothing else, into NaN.
  Vec<T> largest[4], poison[4];
  unroll<4>([&](auto i) BRISKFIT_LAMBDA { largest[i] = poison[i] = Vec<T>(0); });
  const auto take = [&](size_t i, Vec<T> value) BRISKFIT_LAMBDA {
    largest[i] = max(largest[i], abs(value));
    poison[i] = fma(value, Vec<T>(0), poison[i]);
  };
  size_t at = 0;
  for (; at + 4 * kLanes<T> <= count; at += 4 * kLanes<T>) {
    unroll<4>([&](auto i) BRISKFIT_LAMBDA { take(i, load(values + at + i * kLanes<T>)); });
  }
  sweep<T>(count - at, [&](auto get, auto) BRISKFIT_LAMBDA { take(0, get(values + at)); });
  return reduce_max(max(max(largest[0], largest[1]), max(largest[2], largest[3]))) +
         reduce_add(poison[0] + poison[1] + poison[2] + poison[3]);
}

template <class T>
BRISKFIT_INLINE void prefetch_row(const T* row, size_t cols) {
  for (size_t at = 0; at < lesser<size_t>(cols, 128); at += 64 / sizeof(T)) prefetch(row + at);
}

template <Norm kNorm, class T>
void costs_in(const T* x, size_t cols, const int32_t* rows, const double* centers,
              const int32_t* labels, size_t count, double* out) {
  // Several pairs at once hide the latency of each running sum.
  for_blocks<4>(count, [&]<size_t N>(Size<N>, size_t first) BRISKFIT_LAMBDA {
    const T* row[N];
    const double* center[N];
    Vec<double> sum[N];
    unroll<N>([&](auto p) BRISKFIT_LAMBDA {
      const size_t at = first + p;
      if (rows && at + 8 < count) prefetch_row(x + size_t(rows[at + 8]) * cols, cols);
      row[p] = x + (rows ? size_t(rows[at]) : at) * cols;
      center[p] = centers + (labels ? size_t(labels[at]) : 0) * cols;
      sum[p] = Vec<double>(0);
    });
    sweep<double>(cols, [&](auto get, auto) BRISKFIT_LAMBDA {
      unroll<N>([&](auto p) BRISKFIT_LAMBDA {
        sum[p] = Difference<double, kNorm>::add(sum[p], get(row[p]), get(center[p]));
      });
    });
    unroll<N>([&](auto p) BRISKFIT_LAMBDA { out[first + p] = reduce_add(sum[p]); });
  });
}

template <class T>
void costs(Norm norm, const T* x, size_t cols, const int32_t* rows, const double* centers,
           const int32_t* labels, size_t count, double* out) {
  (norm == Norm::euclidean
       ? costs_in<Norm::euclidean, T>
       : costs_in<Norm::manhattan, T>)(x, cols, rows, centers, labels, count, out);
}

template <class T>
double pair_cost(Norm norm, const T* a, const T* b, size_t cols) {
  Vec<double> sum(0);
  sweep<double>(cols, [&](auto get, auto) BRISKFIT_LAMBDA {
    const Vec<double> gap = get(a) - get(b);
    sum += norm == Norm::euclidean ? gap * gap : abs(gap);
  });
  return reduce_add(sum);
}

// A lane for each row, so that every sum runs in column order.
template <class T>
void ordered_costs(Norm norm, const T* x, size_t cols, const int32_t* rows, const double* point,
                   size_t count, double* out) {
  constexpr size_t kStep = kLanes<double>;
  for (size_t first = 0; first < count; first += kStep) {
    const T* row[kStep];
    unroll<kStep>([&](auto i) BRISKFIT_LAMBDA {
      row[i] = x + size_t(rows[lesser(first + i, count - 1)]) * cols;
    });
    Vec<double> sum(0);
    sweep<double>(cols, [&](auto get, auto) BRISKFIT_LAMBDA {
      Vec<double> terms[kStep];
      unroll<kStep>([&](auto i) BRISKFIT_LAMBDA {
        const Vec<double> gap = get(point) - get(row[i]);
        terms[i] = norm == Norm::euclidean ? gap * gap : abs(gap);
      });
      transpose(terms);
      unroll<kStep>([&](auto c) BRISKFIT_LAMBDA { sum += terms[c]; });
    });
    store_first(out + first, sum, lesser(kStep, count - first));
  }
}

template <class T>
size_t move_rows(const T* x, size_t cols, size_t count, const double* origin, const double* weights,
                 const int32_t* labels, int32_t* old_labels, double* records) {
  const size_t padded = (cols + 7) / 8 * 8, width = padded + sizeof(RecordTail) / sizeof(double);
  // Whole vectors only: a load after a masked store to the same place would stall.
  const auto add = [&](const T* row, double weight, int32_t label, Traffic RecordTail::* way)
                       BRISKFIT_LAMBDA {
                         double* sums = records + size_t(label) * width;
                         Traffic& traffic = reinterpret_cast<RecordTail*>(sums + padded)->*way;
                         const double factor = way == &RecordTail::joined ? weight : -weight;
                         Vec<double> mass(0);
                         sweep<double>(cols, [&](auto get, auto) BRISKFIT_LAMBDA {
                           const Vec<double> value = (get(row) - get(origin)) * factor;
                           store(sums, load(sums) + value);
                           sums += kLanes<double>;
                           mass += abs(value);
                         });
                         store(traffic.mass, load(traffic.mass) + mass);
                         traffic.weight += weight;
                         traffic.count += 1;
                       };

  // Listing a block's changed rows first lets their loads start early.
  constexpr size_t kBlock = 2048, kStep = kLanes<int32_t>;
  size_t moved = 0;
  for (size_t begin = 0; begin < count; begin += kBlock) {
    const size_t end = lesser(count, begin + kBlock);
    int32_t changed[kBlock + kPadding];
    size_t found = 0, at = begin;
    for (; at + kStep <= end; at += kStep) {
      const uint64_t bits = (load(labels + at) != load(old_labels + at)).mask();
      found += store_selected(changed + found, lane_numbers<int32_t>() + int32_t(at), bits);
    }
    for (; at < end; ++at) {
      if (labels[at] != old_labels[at]) changed[found++] = int32_t(at);
    }
    for (size_t c = 0; c < lesser<size_t>(found, 8); ++c) prefetch_row(x + changed[c] * cols, cols);
    for (size_t c = 0; c < found; ++c) {
      if (c + 8 < found) prefetch_row(x + changed[c + 8] * cols, cols);
      const size_t i = changed[c];
      if (const double weight = weights ? weights[i] : 1.0; weight > 0) {
        if (old_labels[i] >= 0) add(x + i * cols, weight, old_labels[i], &RecordTail::left);
        add(x + i * cols, weight, labels[i], &RecordTail::joined);
        ++moved;
      }
      old_labels[i] = labels[i];
    }
  }
  return moved;
}

template <class T>
void moments(const T* x, size_t cols, size_t count, const double* origin, double* sums,
             double* squares) {
  for_blocks<8>(count, [&]<size_t N>(Size<N>, size_t first) BRISKFIT_LAMBDA {
    sweep<double>(cols, [&](auto get, auto put) BRISKFIT_LAMBDA {
      Vec<double> sum(0), square(0);
      unroll<N>([&](auto r) BRISKFIT_LAMBDA {
        const Vec<double> value = get(x + (first + r) * cols) - get(origin);
        sum += value;
        square = fma(value, value, square);
      });
      put(sums, get(sums) + sum);
      put(squares, get(squares) + square);
    });
  });
}

template <class T>
void ranges(const T* x, size_t cols, size_t count, double* lows, double* highs) {
  // Many rows at a time, because loading a range just after a masked store of it stalls.
  constexpr size_t kRows = 32;
  for (size_t first = 0; first < count; first += kRows) {
    sweep<double>(cols, [&](auto get, auto put) BRISKFIT_LAMBDA {
      Vec<double> low(kInf<double>), high(-kInf<double>), poison(0);
      for (size_t i = first; i < lesser(count, first + kRows); ++i) {
        const Vec<double> value = get(x + i * cols);
        low = min(low, value);
        high = max(high, value);
        poison = poison | (value - value);
      }
      put(lows, min(low, get(lows)));
      put(highs, select(isnan(get(highs)), get(highs), max(high, get(highs)) + poison));
    });
  }
}

template <class T>
void shift(const T* x, size_t cols, size_t count, const double* origin, size_t stride,
           double* out) {
  for (size_t i = 0; i < count; ++i, x += cols, out += stride) {
    double* next = out;
    sweep<double>(cols, [&](auto get, auto) BRISKFIT_LAMBDA {
      store(next, get(x) - get(origin));
      next += kLanes<double>;
    });
  }
}

template <class T, class Real>
void center(const T* x, size_t cols, size_t count, const double* origin, double scale, Real* out) {
  for (size_t i = 0; i < count; ++i, x += cols, out += cols + 1) {
    Vec<double> square(0);
    sweep<double>(cols, [&](auto get, auto put) BRISKFIT_LAMBDA {
      const Vec<double> value = (get(x) - get(origin)) * scale;
      put(out, value);
      square = fma(value, value, square);
    });
    out[cols] = static_cast<Real>(reduce_add(square));
  }
}

template <class T>
void center_panels(const T* x, size_t cols, size_t count, const double* origin, double scale,
                   float* panels) {
  constexpr size_t kStep = kLanes<float>, kHalf = kLanes<double>, kPanel = kPanelLanes<float>;
  for (size_t first = 0; first < count; first += kStep) {
    // Spare lanes repeat the last row, so that they hold ordinary numbers.
    const T* row[kStep];
    unroll<kStep>([&](auto i)
                      BRISKFIT_LAMBDA { row[i] = x + lesser(first + i, count - 1) * cols; });
    float* to = const_cast<float*>(lane_start(panels, cols + 1, first));
    const T* ahead = x + lesser(first + 2 * kStep, count) * cols;
    Vec<float> squares[2] = {Vec<float>(0), Vec<float>(0)};
    for (size_t at = 0; at < cols; at += kStep) {
      const size_t width = lesser(kStep, cols - at);
      Vec<float> square[kStep];
      const auto fill = [&](auto low, auto high) BRISKFIT_LAMBDA {
        const Vec<double> low_origin = low(origin), high_origin = high(origin);
        unroll<kStep>([&](auto i) BRISKFIT_LAMBDA {
          square[i] =
              narrow((low(row[i]) - low_origin) * scale, (high(row[i]) - high_origin) * scale);
        });
      };
      const auto whole = [](size_t from) BRISKFIT_LAMBDA {
        return [=](const auto* values) BRISKFIT_LAMBDA { return load_as<double>(values + from); };
      };
      const auto rest = [&](size_t from) BRISKFIT_LAMBDA {
        return [=](const auto* values)
                   BRISKFIT_LAMBDA { return load_first<double>(values + from, cols - from); };
      };
      if (width == kStep) {
        fill(whole(at), whole(at + kHalf));
      } else if (width > kHalf) {
        fill(whole(at), rest(at + kHalf));
      } else {
        fill(rest(at), [](const auto*) BRISKFIT_LAMBDA { return Vec<double>(0); });
      }
      // Reading many rows in step defeats the hardware's prefetching.
      for (size_t next = 0; first + 3 * kStep <= count && next < width * kStep;
           next += 64 / sizeof(T))
        prefetch(ahead + at * kStep + next);
      transpose(square);
      unroll<kStep>([&](auto c) BRISKFIT_LAMBDA {
        if (c >= width) return;
        store(to + (at + c) * kPanel, square[c]);
        squares[c % 2] = fma(square[c], square[c], squares[c % 2]);
      });
    }
    store(to + cols * kPanel, sqrt(squares[0] + squares[1]));
  }
}

template <class T>
constexpr TypedRowKernels<T> kTyped{
    max_abs<T>, costs<T>, pair_cost<T>,     ordered_costs<T>,  move_rows<T>,    moments<T>,
    ranges<T>,  shift<T>, center<T, float>, center<T, double>, center_panels<T>};

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const RowKernels row{kTyped<float>, kTyped<double>};
}

}  // namespace briskfit::simd
