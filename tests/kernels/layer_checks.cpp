#include <array>

#include "check.h"
#include "simd/layer_kernels.h"

namespace briskfit::checks {
namespace {

template <class Real>
constexpr bool kIsFloat = std::is_same_v<Real, float>;

// The room for `count` values in whole vectors, on any instruction set.
template <class Real>
size_t whole_vectors(size_t count) {
  constexpr size_t kWidest = 64 / sizeof(Real);
  return (count + kWidest - 1) / kWidest * kWidest;
}

// Multiples of 1/64, so that their sums and differences are exact.
template <class Real>
std::vector<Real> fractions(Inputs& inputs, size_t count, int low, int high) {
  auto values = inputs.wholes<Real>(count, 64 * low, 64 * high);
  for (Real& value : values) value /= 64;
  return values;
}

template <class Real>
void check_add_scaled(const TypedLayerKernels<Real>& layer, Inputs& inputs, size_t count) {
  Case test("layer.add_scaled", {{"bits", kBits<Real>}, {"count", count}});
  const Real factor = Real(inputs.uniform(-2, 2));
  const auto values = inputs.reals<Real>(count);
  auto sums = inputs.reals<Real>(count), fused = sums, unfused = sums;
  for (size_t i = 0; i < count; ++i) {
    fused[i] = std::fma(factor, values[i], sums[i]);
    unfused[i] += factor * values[i];
  }
  layer.add_scaled(factor, values.data(), sums.data(), count);
  test.expect("the sums are all fused, or all not", sums == fused || sums == unfused);
}

template <class Real>
void check_multiply(const TypedLayerKernels<Real>& layer, Inputs& inputs, size_t rows, size_t cols,
                    size_t depth) {
  const size_t b_stride = whole_vectors<Real>(cols), c_stride = cols + inputs.below(3);
  const auto a = inputs.reals<Real>(rows * depth);
  auto b = inputs.reals<Real>(depth * b_stride);
  for (size_t d = 0; d < depth; ++d)
    std::fill_n(b.data() + d * b_stride + cols, b_stride - cols, Real(std::nan("")));
  for (bool adds : {false, true}) {
    const bool transposed = inputs.below(2);
    Case test("layer.multiply", {{"bits", kBits<Real>},
                                 {"rows", rows},
                                 {"cols", cols},
                                 {"depth", depth},
                                 {"adds", adds},
                                 {"transposed", transposed}});
    const size_t a_row = transposed ? 1 : depth, a_depth = transposed ? rows : 1;
    const auto start = inputs.reals<Real>((rows - 1) * c_stride + cols);
    auto c = start, by_steps = start;
    layer.multiply({a.data(), a_row, a_depth, b.data(), b_stride, c.data(), c_stride, rows, cols,
                    depth, adds});
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < cols; ++j) {
        double sum = adds ? start[i * c_stride + j] : 0, size = std::abs(sum);
        for (size_t d = 0; d < depth; ++d) {
          const double term = double(a[i * a_row + d * a_depth]) * b[d * b_stride + j];
          sum += term;
          size += std::abs(term);
        }
        test.close("a sum", c[i * c_stride + j], sum, (depth + 1) * kEpsilon<Real> * size);
      }
      Real* sums = &by_steps[i * c_stride];
      if (!adds) std::fill_n(sums, cols, Real(0));
      for (size_t d = 0; d < depth; ++d)
        layer.add_scaled(a[i * a_row + d * a_depth], &b[d * b_stride], sums, cols);
    }
    test.expect("the bits of add_scaled in order of depth, and no change between rows",
                c == by_steps);
  }
}

// A value for each unit and lane, with a gap after each unit but the last.
template <class Real>
struct Grid {
  size_t units, lanes;
  size_t room = whole_vectors<Real>(lanes), stride = room + whole_vectors<Real>(1);
  size_t size = (units - 1) * stride + room;

  Case case_of(const char* kernel, Activation activation) const {
    return Case(
        kernel,
        {{"bits", kBits<Real>}, {"activation", activation}, {"units", units}, {"lanes", lanes}});
  }
  size_t any_place(Inputs& inputs) const {
    const size_t unit = inputs.below(units);
    return unit * stride + inputs.below(lanes);
  }
  void expect_gaps_kept(Case& test, const std::vector<Real>& got,
                        const std::vector<Real>& before) const {
    for (size_t at = 0; at < size; ++at) {
      if (at % stride >= room) test.equal("a value between two units", got[at], before[at]);
    }
  }
};

// Exponentials stop falling before their products could be subnormal.
template <class Real>
double floored_exp(double x) {
  return std::exp(std::max(x, kIsFloat<Real> ? -50.0 : -300.0));
}

// For softmax, before the division by the sum.
template <class Real>
double activated(Activation activation, double x, double top) {
  switch (activation) {
    case Activation::identity:
      return x;
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::logistic:
      return 1 / (1 + 1 / floored_exp<Real>(x));
    case Activation::tanh:
      return std::tanh(x);
    case Activation::softmax:
      return floored_exp<Real>(x - top);
    case Activation::exp:
      return floored_exp<Real>(x);
  }
  return std::nan("");
}

template <class Real>
void check_activate(const TypedLayerKernels<Real>& layer, Inputs& inputs, Activation activation,
                    const Grid<Real>& grid) {
  Case test = grid.case_of("layer.activate", activation);
  const bool is_softmax = activation == Activation::softmax;
  auto x = fractions<Real>(inputs, grid.size, -12, 12);
  for (Real extreme : {0, -45, -290, -4096, 80, activation == Activation::exp ? 0 : 4096})
    x[grid.any_place(inputs)] = extreme;
  auto y = x;
  layer.activate(activation, y.data(), grid.units, grid.stride, grid.lanes);
  for (size_t lane = 0; lane < grid.lanes; ++lane) {
    double top = -kInf, sum = 0;
    for (size_t at = lane; at < grid.size; at += grid.stride) top = std::max<double>(top, x[at]);
    for (size_t at = lane; at < grid.size; at += grid.stride)
      sum += activated<Real>(activation, x[at], top);
    for (size_t at = lane; at < grid.size; at += grid.stride) {
      const double expected = activated<Real>(activation, x[at], top) / (is_softmax ? sum : 1);
      const double roundings = activation <= Activation::relu ? 0 : 4 + is_softmax * grid.units;
      test.close("an output", y[at], expected, roundings * kEpsilon<Real> * std::abs(expected));
    }
  }
  grid.expect_gaps_kept(test, y, x);

  // A fit that has diverged must show it in its loss.
  const size_t spoilt = grid.any_place(inputs);
  x[spoilt] = Real(std::nan(""));
  layer.activate(activation, x.data(), grid.units, grid.stride, grid.lanes);
  test.expect("NaN stays NaN", std::isnan(x[spoilt]));
}

// The derivative of output u with respect to input v, from the outputs.
double slope(Activation activation, bool same_unit, double u, double v) {
  switch (activation) {
    case Activation::identity:
      return same_unit;
    case Activation::relu:
      return same_unit && u > 0;
    case Activation::logistic:
      return same_unit * u * (1 - u);
    case Activation::tanh:
      return same_unit * (1 - u * u);
    case Activation::softmax:
      return u * (same_unit - v);
    case Activation::exp:
      return same_unit * u;
  }
  return std::nan("");
}

template <class Real>
void check_chain(const TypedLayerKernels<Real>& layer, Inputs& inputs, Activation activation,
                 const Grid<Real>& grid) {
  Case test = grid.case_of("layer.chain", activation);
  // Sums of products of three of these are exact, even in float32.
  auto outputs = fractions<Real>(inputs, grid.size, activation == Activation::tanh ? -1 : 0, 1);
  outputs[grid.any_place(inputs)] = 0;
  const auto before = fractions<Real>(inputs, grid.size, -1, 1);
  auto deltas = before;
  layer.chain(activation, outputs.data(), deltas.data(), grid.units, grid.stride, grid.lanes);
  for (size_t lane = 0; lane < grid.lanes; ++lane) {
    for (size_t v = lane; v < grid.size; v += grid.stride) {
      double sum = 0;
      for (size_t u = lane; u < grid.size; u += grid.stride)
        sum += before[u] * slope(activation, u == v, outputs[u], outputs[v]);
      test.equal("a derivative", deltas[v], sum);
    }
  }
  grid.expect_gaps_kept(test, deltas, before);
}

// The terms that add up to one unit's loss. A probability counts as at least the machine epsilon.
template <class Real>
std::array<double, 3> loss_terms(Activation link, double p, double y) {
  const auto log_of = [](double share) { return std::log(std::max(share, kEpsilon<Real>)); };
  if (link == Activation::softmax) return {-y * log_of(p)};
  if (link == Activation::logistic) return {-y * log_of(p), -(1 - y) * log_of(1 - p)};
  if (link == Activation::exp) return {y > 0 ? y * std::log(y / p) : 0, -y, p};
  return {(p - y) * (p - y) / 2};
}

template <class Real>
void check_loss(const TypedLayerKernels<Real>& layer, Inputs& inputs, Activation link,
                const Grid<Real>& grid) {
  Case test = grid.case_of("layer.loss", link);
  const int most = link == Activation::softmax || link == Activation::logistic ? 1 : 9;
  auto outputs = fractions<Real>(inputs, grid.size, 0, most),
       targets = fractions<Real>(inputs, grid.size, 0, most);
  for (int corner = 0; corner < 4; ++corner) {
    const size_t at = grid.any_place(inputs);
    outputs[at] = Real(corner % 2);
    targets[at] = Real(corner / 2);
  }
  for (Real& output : outputs) output += link == Activation::exp ? Real(1) / 64 : 0;
  const auto factors = fractions<Real>(inputs, grid.room, 0, 2),
             before = inputs.reals<Real>(grid.size);
  auto deltas = before, losses = inputs.reals<Real>(grid.room);
  layer.loss(link, outputs.data(), targets.data(), factors.data(), deltas.data(), losses.data(),
             grid.units, grid.stride, grid.lanes);
  for (size_t lane = 0; lane < grid.lanes; ++lane) {
    double sum = 0, size = 0;
    for (size_t at = lane; at < grid.size; at += grid.stride) {
      test.equal("a delta", deltas[at], (double(outputs[at]) - targets[at]) * factors[lane]);
      for (double term : loss_terms<Real>(link, outputs[at], targets[at])) {
        sum += term;
        size += std::abs(term);
      }
    }
    test.close("a loss", losses[lane], sum, (grid.units + 4) * kEpsilon<Real> * size);
  }
  grid.expect_gaps_kept(test, deltas, before);
}

struct Parameter {
  double weight, first, second;
};

Parameter stepped(const Update& how, double gradient, Parameter old) {
  if (how.rule == Rule::sgd || how.rule == Rule::nesterov) {
    const double velocity = how.first * old.first - how.rate * gradient;
    const double ahead = how.first * velocity - how.rate * gradient;
    return {old.weight + (how.rule == Rule::sgd ? velocity : ahead), velocity, old.second};
  }
  const double square = how.second * old.second + (1 - how.second) * gradient * gradient;
  if (how.rule == Rule::rmsprop)
    return {old.weight - how.rate * gradient / std::sqrt(square + how.epsilon), gradient, square};
  const double mean = how.first * old.first + (1 - how.first) * gradient;
  return {old.weight - how.rate * mean / (std::sqrt(square) + how.epsilon), mean, square};
}

template <class Real>
void check_update(const TypedLayerKernels<Real>& layer, Inputs& inputs, Rule rule, size_t count) {
  Case test("layer.update", {{"bits", kBits<Real>}, {"rule", rule}, {"count", count}});
  // An epsilon this large shows on which side of the root it stands.
  const Update how{rule, 0.3, 0.9, 0.8, 0.25};
  constexpr double kDecay = 0.125;
  auto gradients = fractions<Real>(inputs, count, -1, 1),
       weights = fractions<Real>(inputs, count, -1, 1), first = inputs.reals<Real>(count),
       second = inputs.reals<Real>(count, 0, 1);
  const size_t dead = inputs.below(count);
  gradients[dead] = 0;
  weights[dead] = first[dead] = second[dead] = Real(kIsFloat<Real> ? 1e-32 : 1e-202);

  std::vector<Parameter> expected(count);
  double squares = 0;
  for (size_t i = 0; i < count; ++i) {
    expected[i] =
        stepped(how, gradients[i] + kDecay * weights[i], {weights[i], first[i], second[i]});
    squares += weights[i] * weights[i];
  }
  test.equal("the sum of squares",
             layer.update(how, kDecay, gradients.data(), weights.data(), first.data(),
                          second.data(), count),
             squares);
  // Every term is at most about 1.
  for (size_t i = 0; i < count; ++i) {
    test.close("a weight", weights[i], expected[i].weight, 4 * kEpsilon<Real>);
    test.close("a first moment", first[i], expected[i].first, 2 * kEpsilon<Real>);
    test.close("a second moment", second[i], expected[i].second, 2 * kEpsilon<Real>);
  }
  test.equal("a dead unit's weight", weights[dead], 0);
  if (rule != Rule::rmsprop) test.equal("a dead unit's first moment", first[dead], 0);
  if (rule >= Rule::adam) test.equal("a dead unit's second moment", second[dead], 0);
}

template <class Real>
void check_typed(const TypedLayerKernels<Real>& layer) {
  using enum Activation;
  Inputs inputs;
  for (size_t length : kLengths) {
    check_add_scaled(layer, inputs, length);
    for (size_t rows : kRowCounts) check_multiply(layer, inputs, rows, length, 3);
    check_multiply(layer, inputs, 7, 19, length);
    for (size_t units : {1, 2, 5}) {
      const Grid<Real> grid{units, length};
      for (Activation activation : {identity, relu, logistic, tanh, softmax, exp}) {
        check_activate(layer, inputs, activation, grid);
        check_chain(layer, inputs, activation, grid);
      }
      for (Activation link : {identity, logistic, softmax, exp})
        check_loss(layer, inputs, link, grid);
    }
    for (Rule rule : {Rule::sgd, Rule::nesterov, Rule::adam, Rule::rmsprop})
      check_update(layer, inputs, rule, length);
  }
  // Depth is taken 128 at a time.
  for (size_t depth : {256, 257}) check_multiply(layer, inputs, 9, 67, depth);
}

}  // namespace

void check_layer_kernels() {
  check_typed(kernels().layer.f32);
  check_typed(kernels().layer.f64);
}

}  // namespace briskfit::checks
