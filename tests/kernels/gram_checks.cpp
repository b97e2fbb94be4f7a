#include "check.h"
#include "spatial/gram.h"

namespace briskfit::checks {
namespace {

// Rows followed by their squared lengths. They lie at all distances from `hub`, down to none, so
// that some pairs cancel in a dot product and others do not.
template <class Real>
std::vector<std::vector<Real>> rows_around(Inputs& inputs, const Doubles& hub, size_t count) {
  constexpr double kSpreads[] = {0, 1e-6, 1e-3, 0.03, 0.3, 3};
  std::vector<std::vector<Real>> rows(count, std::vector<Real>(hub.size() + 1));
  for (auto& row : rows) {
    const double spread = kSpreads[inputs.below(std::size(kSpreads))];
    double square = 0;
    for (size_t c = 0; c < hub.size(); ++c) {
      row[c] = Real(hub[c] + inputs.uniform(-spread, spread));
      square += double(row[c]) * row[c];
    }
    row.back() = Real(square);
  }
  return rows;
}

template <class Real>
std::vector<const Real*> pointers(const std::vector<std::vector<Real>>& rows) {
  std::vector<const Real*> starts(rows.size());
  for (size_t r = 0; r < rows.size(); ++r) starts[r] = rows[r].data();
  return starts;
}

template <class Real>
void compare_pair(Case& test, Pairing pairing, double got, const Real* a, const Real* b,
                  size_t cols) {
  if (pairing == Pairing::squared_distance) {
    const double cost = Metric{Norm::euclidean}.cost(a, b, cols);
    const double promised = std::is_same_v<Real, float> ? 1e-5 : 1e-11;  // See kDistanceCut.
    return test.close("a squared distance", got, cost, promised * cost);
  }
  double sum = 0, size = 0;
  for (size_t c = 0; c < cols; ++c) {
    const double term =
        pairing == Pairing::dot ? double(a[c]) * b[c] : std::abs(double(a[c]) - b[c]);
    sum += term;
    size += std::abs(term);
  }
  test.close("a sum", got, sum, (cols + 1) * kEpsilon<Real> * size);
}

template <class Real>
void check_pair_values(Inputs& inputs, size_t cols, size_t row_count, size_t lanes) {
  const Doubles hub = inputs.reals(cols);
  const size_t room = round_up(lanes, kPanelLanes<Real>);
  const auto rows = rows_around<Real>(inputs, hub, row_count),
             others = rows_around<Real>(inputs, hub, room);
  const auto starts = pointers(rows);
  std::vector<Real> panels(room * (cols + 1));
  for (size_t lane = 0; lane < room; ++lane) {
    for (size_t c = 0; c <= cols; ++c)
      panels[panel_offset<Real>(cols + 1, lane, c)] = others[lane][c];
  }
  for (Pairing pairing : {Pairing::dot, Pairing::squared_distance, Pairing::manhattan}) {
    Case test("gram.pair_values", {{"bits", kBits<Real>},
                                   {"pairing", pairing},
                                   {"cols", cols},
                                   {"rows", row_count},
                                   {"lanes", lanes}});
    const auto values_of = [&](size_t first, size_t count) {
      std::vector<Real> out(count * room);
      gram_kernels<Real>().pair_values(pairing, kDistanceCut<Real>, cols, &starts[first], count,
                                       panels.data(), lanes, out.data(), room);
      return out;
    };
    const auto together = values_of(0, row_count);
    for (size_t r = 0; r < row_count; ++r) {
      const auto alone = values_of(r, 1);
      for (size_t lane = 0; lane < lanes; ++lane) {
        compare_pair(test, pairing, together[r * room + lane], starts[r], others[lane].data(),
                     cols);
        test.equal("the value of a row on its own", alone[lane], together[r * room + lane]);
      }
    }
  }
}

double finished(const Finish& how, double v) {
  switch (how.shape) {
    case Shape::identity:
      return how.gain * v;
    case Shape::root:
      return how.gain * std::sqrt(v);
    case Shape::rbf:
      return std::exp(-how.gain * v);
    case Shape::polynomial:
      return std::pow(how.gain * v + how.offset, how.degree);
    case Shape::sigmoid:
      return std::tanh(how.gain * v + how.offset);
  }
  return std::nan("");
}

template <class Real>
void check_finish(Inputs& inputs, const Finish& how, size_t count) {
  Case test(
      "gram.finish",
      {{"bits", kBits<Real>}, {"shape", how.shape}, {"degree", how.degree}, {"count", count}});
  // Multiples of 1/64, so that gain * v + offset is exact and only the function rounds.
  const bool is_distance = how.shape == Shape::root || how.shape == Shape::rbf;
  auto values = inputs.wholes<Real>(count, is_distance ? 0 : -2000, 2000);
  for (Real& value : values) value /= 64;
  values[inputs.below(count)] = 0;
  values[inputs.below(count)] = 4096;  // Where exp underflows and tanh is 1.
  std::vector<Real> out(count);
  gram_kernels<Real>().finish(how, values.data(), count, out.data());
  for (size_t i = 0; i < count; ++i) {
    const double expected = finished(how, values[i]);
    test.close("a value", out[i], expected, 4 * kEpsilon<Real> * std::abs(expected));
  }
}

// RBF values have an exponential of their own, which gives zero from `kFarthest` on.
template <class Real>
void check_rbf(Inputs& inputs) {
  Case test("gram.finish with rbf", {{"bits", kBits<Real>}});
  using Limits = std::numeric_limits<Real>;
  constexpr Real kFarthest = std::is_same_v<Real, float> ? 60 : 600;
  auto values = inputs.reals<Real>(20000, 0, kFarthest);
  for (Real small = 1; small > 0; small /= 2) values.push_back(small * Real(inputs.uniform(1, 2)));
  // The series is at its worst halfway between two powers of two, and cancels most on one.
  const double step = std::log(2.0) / 2;
  for (int n = 1; n * step < kFarthest; ++n) {
    const Real edge = Real(n * step);
    values.insert(values.end(),
                  {std::nextafter(edge, Real(0)), edge, std::nextafter(edge, kFarthest)});
  }
  values.insert(values.end(), {0, std::nextafter(kFarthest, Real(0)), kFarthest, Limits::max(),
                               Limits::infinity()});
  std::vector<Real> out(values.size());
  gram_kernels<Real>().finish({Shape::rbf}, values.data(), values.size(), out.data());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == 0) {
      test.equal("the value at zero", out[i], 1);
    } else if (values[i] >= kFarthest) {
      test.equal("a value that is too small to keep", out[i], 0);
    } else {
      const double expected = std::exp(-double(values[i]));
      test.close("a value", out[i], expected, 2 * std::ldexp(kEpsilon<Real>, std::ilogb(expected)));
    }
  }
}

// Whole numbers whose sums of products are exact in float64, but not in float32.
template <class Real>
void check_row_sums(Inputs& inputs, size_t row_count, size_t count) {
  std::vector<std::vector<Real>> rows(row_count);
  for (auto& row : rows) row = inputs.wholes<Real>(count, -99999, 99999);
  const Doubles by_row = inputs.wholes(row_count, -99999, 99999),
                by_column = inputs.wholes(count, -99999, 99999),
                start = inputs.wholes(count, -9, 9);
  Doubles sums = start, dots(row_count);
  gram_kernels<Real>().add_rows(pointers(rows).data(), by_row.data(), row_count, count,
                                sums.data());
  gram_kernels<Real>().dot_rows(pointers(rows).data(), row_count, by_column.data(), count,
                                dots.data());

  Case add("gram.add_rows", {{"bits", kBits<Real>}, {"rows", row_count}, {"count", count}});
  for (size_t i = 0; i < count; ++i) {
    double sum = start[i];
    for (size_t r = 0; r < row_count; ++r) sum += by_row[r] * rows[r][i];
    add.equal("a sum", sums[i], sum);
  }
  Case dot("gram.dot_rows", {{"bits", kBits<Real>}, {"rows", row_count}, {"count", count}});
  for (size_t r = 0; r < row_count; ++r) {
    double sum = 0;
    for (size_t i = 0; i < count; ++i) sum += by_column[i] * rows[r][i];
    dot.equal("a dot product", dots[r], sum);
  }
}

template <class Real>
void check_sparse_values(Inputs& inputs, size_t stored, size_t lanes) {
  constexpr size_t kColumns = 7;
  constexpr double kScale = 0.5;
  const Ids columns = inputs.ids(stored, kColumns);
  const Doubles values = inputs.wholes(stored, -99, 99);
  const auto table = inputs.wholes<Real>(kColumns * lanes, -99, 99);
  for (Pairing pairing : {Pairing::dot, Pairing::manhattan}) {
    Case test("gram.sparse_values",
              {{"bits", kBits<Real>}, {"pairing", pairing}, {"stored", stored}, {"lanes", lanes}});
    std::vector<Real> out(lanes, Real(kInf));
    gram_kernels<Real>().sparse_values(pairing, columns.data(), values.data(), stored, kScale,
                                       table.data(), lanes, out.data());
    for (size_t lane = 0; lane < lanes; ++lane) {
      double sum = 0;
      for (size_t i = 0; i < stored; ++i) {
        const double x = values[i] * kScale, t = table[columns[i] * lanes + lane];
        sum += pairing == Pairing::dot ? x * t : std::abs(x - t) - std::abs(t);
      }
      test.equal("a sum", out[lane], sum);
    }
  }
}

template <class Real>
void check_typed() {
  Inputs inputs;
  for (size_t length : kLengths) {
    check_pair_values<Real>(inputs, length, 9, 19);
    for (size_t row_count : kRowCounts) {
      // Squared distances come from differences in the first, and from dot products in the second.
      for (size_t cols : {3, 18}) check_pair_values<Real>(inputs, cols, row_count, length);
      check_row_sums<Real>(inputs, row_count, length);
    }
    for (Shape shape : {Shape::identity, Shape::root, Shape::rbf, Shape::sigmoid}) {
      check_finish<Real>(inputs, {shape, 0.75, 0.5}, length);
    }
    for (int degree = 0; degree <= 7; ++degree) {
      check_finish<Real>(inputs, {Shape::polynomial, 0.75, 0.5, degree}, length);
    }
  }
  for (size_t cols : {511, 512, 513, 1024, 1100}) check_pair_values<Real>(inputs, cols, 9, 35);
  check_rbf<Real>(inputs);
  for (size_t bytes : {16, 32, 64, 128, 192, 256, 448, 512, 576}) {
    for (size_t stored = 0; stored <= 9; ++stored) {
      check_sparse_values<Real>(inputs, stored, bytes / sizeof(Real));
    }
  }
}

// Whole numbers, which tie often and need no rounding.
void check_least_two(Inputs& inputs, size_t count) {
  Case test("least_two", {{"count", count}});
  const Doubles bases = inputs.wholes(count, 0, 40);
  const Floats values = inputs.wholes<float>(count, -9, 9);
  const LeastTwo got =
      kernels().gram.least_two(padded(bases, kInf).data(), 0.5, padded(values).data(), -2, count);
  Doubles all{kInf};
  for (size_t j = 0; j < count; ++j) all.push_back(0.5 * bases[j] - 2 * values[j]);
  test.between("least_at", got.least_at, 0, count - 1);
  if (got.least_at < count) test.equal("the value at least_at", all[got.least_at + 1], got.least);
  std::ranges::sort(all);
  test.equal("the least", got.least, all[0]);
  test.equal("the second", got.second, all[1]);
}

}  // namespace

void check_gram_kernels() {
  check_typed<float>();
  check_typed<double>();
  Inputs inputs;
  for (size_t length : kLengths) check_least_two(inputs, length);
}

}  // namespace briskfit::checks
