#include <cstring>
#include <numeric>
#include <utility>

#include "check.h"
#include "simd/row_kernels.h"
#include "spatial/metric.h"

namespace briskfit::checks {
namespace {

template <class T>
void check_max_abs(const TypedRowKernels<T>& row, Inputs& inputs, size_t count) {
  Case test("row.max_abs", {{"bits", kBits<T>}, {"count", count}});
  auto values = inputs.reals<T>(count);
  test.equal("the largest of none", row.max_abs(values.data(), 0), 0);
  for (T& value : values) {
    const T original = value;
    for (T largest : {T(2), std::numeric_limits<T>::lowest()}) {
      value = largest;
      test.equal("the largest", row.max_abs(values.data(), count), std::abs(largest));
    }
    for (double bad : {kInf, -kInf, std::nan("")}) {
      value = T(bad);
      test.expect("NaN for a value that is not finite",
                  std::isnan(row.max_abs(values.data(), count)));
    }
    value = original;
  }
}

template <class T>
void check_costs(const TypedRowKernels<T>& row, Inputs& inputs, size_t cols, size_t count) {
  const auto x = inputs.reals<T>(count * cols);
  const Doubles centers = inputs.reals(3 * cols);
  const Ids rows = inputs.ids(count, count), labels = inputs.ids(count, 3);
  for (Norm norm : {Norm::euclidean, Norm::manhattan}) {
    for (int given = 0; given < 4; ++given) {
      const bool has_rows = given & 1, has_labels = given & 2;
      Case test("row.costs", {{"bits", kBits<T>},
                              {"norm", norm},
                              {"cols", cols},
                              {"count", count},
                              {"rows", has_rows},
                              {"labels", has_labels}});
      Doubles out(count);
      row.costs(norm, x.data(), cols, has_rows ? rows.data() : nullptr, centers.data(),
                has_labels ? labels.data() : nullptr, count, out.data());
      for (size_t i = 0; i < count; ++i) {
        const double cost = Metric{norm}.cost(&x[(has_rows ? rows[i] : i) * cols],
                                              &centers[(has_labels ? labels[i] : 0) * cols], cols);
        test.close("a cost", out[i], cost, (cols + 1) * kEpsilon<double> * cost);
      }
    }
    Case test("row.ordered_costs",
              {{"bits", kBits<T>}, {"norm", norm}, {"cols", cols}, {"count", count}});
    Doubles out(count);
    row.ordered_costs(norm, x.data(), cols, rows.data(), centers.data(), count, out.data());
    for (size_t i = 0; i < count; ++i)
      test.equal("a cost", out[i], Metric{norm}.cost(&x[rows[i] * cols], centers.data(), cols));
    for (size_t i = 0; i < count; ++i) {
      const double cost = Metric{norm}.cost(x.data(), &x[i * cols], cols);
      test.close("a pair's cost", row.pair_cost(norm, x.data(), &x[i * cols], cols), cost,
                 (cols + 1) * kEpsilon<double> * cost);
    }
  }
}

void compare_traffic(Case& test, const Traffic& got, const Traffic& expected) {
  test.equal("the mass", std::accumulate(got.mass, got.mass + 8, 0.0), expected.mass[0]);
  test.equal("the weight", got.weight, expected.weight);
  test.equal("the count", got.count, expected.count);
}

template <class T>
void check_move_rows(const TypedRowKernels<T>& row, Inputs& inputs, size_t cols, size_t count,
                     bool weighted) {
  Case test("row.move_rows",
            {{"bits", kBits<T>}, {"cols", cols}, {"count", count}, {"weighted", weighted}});
  constexpr size_t kClusters = 3;
  const size_t tail_at = round_up(cols, 8), width = tail_at + sizeof(RecordTail) / sizeof(double);
  const auto x = inputs.wholes<T>(count * cols, -99, 99);
  const Doubles origin = inputs.wholes(cols, -9, 9), weights = inputs.wholes(count, 0, 3);
  const Ids labels = inputs.ids(count, kClusters);
  Ids old_labels = inputs.wholes<int32_t>(count, -1, kClusters - 1);

  Doubles sums(kClusters * tail_at);
  RecordTail tails[kClusters] = {};
  size_t moved = 0;
  for (size_t i = 0; i < count; ++i) {
    const double weight = weighted ? weights[i] : 1;
    if (labels[i] == old_labels[i] || weight == 0) continue;
    const auto add = [&](size_t label, double sign, Traffic& traffic) {
      for (size_t c = 0; c < cols; ++c) {
        const double value = weight * (x[i * cols + c] - origin[c]);
        sums[label * tail_at + c] += sign * value;
        traffic.mass[0] += std::abs(value);
      }
      traffic.weight += weight;
      traffic.count += 1;
    };
    if (old_labels[i] >= 0) add(old_labels[i], -1, tails[old_labels[i]].left);
    add(labels[i], 1, tails[labels[i]].joined);
    ++moved;
  }

  Doubles records(kClusters * width);
  test.equal(
      "the number moved",
      row.move_rows(x.data(), cols, count, origin.data(), weighted ? weights.data() : nullptr,
                    labels.data(), old_labels.data(), records.data()),
      moved);
  test.expect("the old labels become the new", old_labels == labels);
  for (size_t k = 0; k < kClusters; ++k) {
    for (size_t c = 0; c < tail_at; ++c) {
      test.equal("a sum", records[k * width + c], sums[k * tail_at + c]);
    }
    RecordTail tail;
    std::memcpy(&tail, &records[k * width + tail_at], sizeof tail);
    compare_traffic(test, tail.joined, tails[k].joined);
    compare_traffic(test, tail.left, tails[k].left);
    test.equal("count_seen", tail.count_seen, 0);
  }
}

template <class T>
void check_moments(const TypedRowKernels<T>& row, Inputs& inputs, size_t cols, size_t count) {
  Case test("row.moments", {{"bits", kBits<T>}, {"cols", cols}, {"count", count}});
  // The squares are exact in float64, but not in float32.
  const auto x = inputs.wholes<T>(count * cols, -99999, 99999);
  const Doubles origin = inputs.wholes(cols, -9, 9), start = inputs.wholes(cols, 0, 9);
  Doubles sums = start, squares = start;
  row.moments(x.data(), cols, count, origin.data(), sums.data(), squares.data());
  for (size_t c = 0; c < cols; ++c) {
    double sum = start[c], square = start[c];
    for (size_t i = 0; i < count; ++i) {
      const double value = x[i * cols + c] - origin[c];
      sum += value;
      square += value * value;
    }
    test.equal("a sum", sums[c], sum);
    test.equal("a sum of squares", squares[c], square);
  }
}

template <class T>
void check_ranges(const TypedRowKernels<T>& row, Inputs& inputs, size_t cols, size_t count) {
  Case test("row.ranges", {{"bits", kBits<T>}, {"cols", cols}, {"count", count}});
  // No range holds zero, which is what fills a partial vector. Some start empty.
  auto x = inputs.reals<T>(count * cols, 1, 2);
  Doubles old_lows = inputs.reals(cols, 0.5, 1.5), old_highs = inputs.reals(cols, 1.5, 2.5);
  for (size_t c = 0; c < cols; ++c) {
    if (inputs.below(2)) old_highs[c] = -(old_lows[c] = kInf);
    if (inputs.below(2)) continue;
    for (size_t i = 0; i < count; ++i) x[i * cols + c] *= -1;
    old_lows[c] = -std::exchange(old_highs[c], -old_lows[c]);
  }
  for (double odd : {double(std::numeric_limits<T>::max()), kInf, -kInf, std::nan("")}) {
    for (size_t odd_row : {size_t{0}, inputs.below(count), count - 1}) {
      const size_t odd_col = inputs.below(cols);
      auto values = x;
      values[odd_row * cols + odd_col] = T(odd);
      Doubles lows = old_lows, highs = old_highs;
      row.ranges(values.data(), cols, count, lows.data(), highs.data());
      for (size_t c = 0; c < cols; ++c) {
        if (c == odd_col && !std::isfinite(odd)) continue;
        double low = old_lows[c], high = old_highs[c];
        for (size_t i = 0; i < count; ++i) {
          low = std::min<double>(low, values[i * cols + c]);
          high = std::max<double>(high, values[i * cols + c]);
        }
        test.equal("a low end", lows[c], low);
        test.equal("a high end", highs[c], high);
      }
      test.equal("NaN for a value that is not finite", std::isnan(highs[odd_col]),
                 !std::isfinite(odd));
      row.ranges(x.data(), cols, count, lows.data(), highs.data());
      test.equal("NaN after more rows", std::isnan(highs[odd_col]), !std::isfinite(odd));
    }
  }
}

template <class T>
void check_shift(const TypedRowKernels<T>& row, Inputs& inputs, size_t cols, size_t gap) {
  Case test("row.shift", {{"bits", kBits<T>}, {"cols", cols}, {"gap", gap}});
  constexpr size_t kCount = 3;
  const size_t room = round_up(cols, 8), stride = room + gap;
  const auto x = inputs.reals<T>(kCount * cols);
  const Doubles origin = inputs.reals(cols);
  Doubles out((kCount - 1) * stride + room, kInf);
  row.shift(x.data(), cols, kCount, origin.data(), stride, out.data());
  for (size_t at = 0; at < out.size(); ++at) {
    const size_t i = at / stride, c = at % stride;
    if (c < cols) test.equal("a value", out[at], x[i * cols + c] - origin[c]);
    if (c >= room) test.equal("a value between two rows", out[at], kInf);
  }
}

template <class T, class Real>
void check_center(void (*center)(const T*, size_t, size_t, const double*, double, Real*),
                  Inputs& inputs, size_t cols) {
  Case test("row.center", {{"bits", kBits<T>}, {"out_bits", kBits<Real>}, {"cols", cols}});
  constexpr size_t kCount = 3;
  constexpr double kScale = 1024;
  const auto x = inputs.reals<T>(kCount * cols, 99, 101);
  const Doubles origin = inputs.reals(cols, 99, 101);
  std::vector<Real> out(kCount * (cols + 1));
  center(x.data(), cols, kCount, origin.data(), kScale, out.data());
  for (size_t i = 0; i < kCount; ++i) {
    double square = 0;
    for (size_t c = 0; c < cols; ++c) {
      const double value = (x[i * cols + c] - origin[c]) * kScale;
      test.equal("a value", out[i * (cols + 1) + c], Real(value));
      square += value * value;
    }
    test.close("a squared length", out[i * (cols + 1) + cols], square,
               (kEpsilon<Real> + cols * kEpsilon<double>)*square);
  }
}

template <class T>
void check_center_panels(const TypedRowKernels<T>& row, Inputs& inputs, size_t cols, size_t count) {
  Case test("row.center_panels", {{"bits", kBits<T>}, {"cols", cols}, {"count", count}});
  constexpr double kScale = 1024;
  const auto x = inputs.reals<T>(count * cols, 99, 101);
  const Doubles origin = inputs.reals(cols, 99, 101);
  Floats panels(round_up(count, kPanelLanes<float>) * (cols + 1));
  row.center_panels(x.data(), cols, count, origin.data(), kScale, panels.data());
  for (size_t i = 0; i < count; ++i) {
    double square = 0;
    for (size_t c = 0; c < cols; ++c) {
      const double value = float((x[i * cols + c] - origin[c]) * kScale);
      test.equal("a value", panels[panel_offset<float>(cols + 1, i, c)], value);
      square += value * value;
    }
    test.close("a length", panels[panel_offset<float>(cols + 1, i, cols)], std::sqrt(square),
               (cols / 4 + 2) * kEpsilon<float> * std::sqrt(square));
  }
}

template <class T>
void check_typed(const TypedRowKernels<T>& row) {
  Inputs inputs;
  for (size_t length : kLengths) {
    check_max_abs(row, inputs, length);
    check_center(row.center_float, inputs, length);
    check_center(row.center_double, inputs, length);
    check_center_panels(row, inputs, length, 19);
    check_center_panels(row, inputs, 19, length);
    check_ranges(row, inputs, length, 3);
    check_ranges(row, inputs, 11, length);
    for (size_t gap : {0, 3}) check_shift(row, inputs, length, gap);
    for (size_t count : kRowCounts) {
      check_costs(row, inputs, length, count);
      check_moments(row, inputs, length, count);
    }
    for (bool weighted : {false, true}) {
      check_move_rows(row, inputs, length, 21, weighted);
      check_move_rows(row, inputs, 3, length, weighted);
    }
  }
  for (size_t count : {2047, 2048, 2049, 4100}) check_move_rows(row, inputs, 3, count, true);
}

}  // namespace

void check_row_kernels() {
  check_typed(kernels().row.f32);
  check_typed(kernels().row.f64);
}

}  // namespace briskfit::checks
