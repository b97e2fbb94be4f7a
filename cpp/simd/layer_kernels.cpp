#include "simd/layer_kernels.h"

#include "simd/tile.h"

namespace briskfit::simd {
namespace {

template <size_t R, size_t V, class Real>
void multiply_tile(const MatrixProduct<Real>& p, size_t row, size_t col, size_t begin, size_t end) {
  constexpr size_t kStep = kLanes<Real>;
  const size_t last = lesser(kStep, p.cols - col - (V - 1) * kStep);
  const size_t a_row = p.a_row, a_depth = p.a_depth, b_stride = p.b_stride, c_stride = p.c_stride;
  Real* c = p.c + row * c_stride + col;
  Vec<Real> sums[R][V];
  unroll<R * V>([&](auto i) BRISKFIT_LAMBDA {
    const Real* from = c + i / V * c_stride + i % V * kStep;
    sums[i / V][i % V] = !p.adds && begin == 0 ? Vec<Real>(0)
                         : i % V + 1 < V       ? load(from)
                                               : load_first<Real>(from, last);
  });
  const Real *a = p.a + row * a_row + begin * a_depth, *b = p.b + begin * b_stride + col;
  for (size_t d = begin; d < end; ++d, a += a_depth, b += b_stride) {
    Vec<Real> line[V];
    unroll<V>([&](auto v) BRISKFIT_LAMBDA { line[v] = load(b + v * kStep); });
    unroll<R>([&](auto r) BRISKFIT_LAMBDA {
      const Vec<Real> factor(a[r * a_row]);
      unroll<V>([&](auto v) BRISKFIT_LAMBDA { sums[r][v] = fma(factor, line[v], sums[r][v]); });
    });
  }
  unroll<R * V>([&](auto i) BRISKFIT_LAMBDA {
    Real* to = c + i / V * c_stride + i % V * kStep;
    i % V + 1 < V || last == kStep ? store(to, sums[i / V][i % V])
                                   : store_first(to, sums[i / V][i % V], last);
  });
}

template <class Real>
void multiply(const MatrixProduct<Real>& p) {
  constexpr size_t kStep = kLanes<Real>, kDepth = 128;  // That much of b stays in the L1 cache.
  for (size_t begin = 0; begin < p.depth; begin += kDepth) {
    const size_t end = lesser(p.depth, begin + kDepth);
    for_blocks<kRegisters / 8>(
        (p.cols + kStep - 1) / kStep, [&]<size_t V>(Size<V>, size_t vector) BRISKFIT_LAMBDA {
          for_blocks<(V == 1 ? 8 : 6)>(p.rows, [&]<size_t R>(Size<R>, size_t row) BRISKFIT_LAMBDA {
            multiply_tile<R, V>(p, row, vector * kStep, begin, end);
          });
        });
  }
}

template <class Real>
void add_scaled(Real factor, const Real* values, Real* sums, size_t count) {
  const Vec<Real> scale(factor);
  size_t at = 0;
  for (; at + kLanes<Real> <= count; at += kLanes<Real>)
    store(sums + at, fma(scale, load(values + at), load(sums + at)));
  if (const size_t rest = count - at) {
    store_first(sums + at,
                fma(scale, load_first<Real>(values + at, rest), load_first<Real>(sums + at, rest)),
                rest);
  }
}

// Calls step(at) for each vector of lanes of each unit.
template <class Real, class Step>
BRISKFIT_INLINE void for_each_vector(size_t units, size_t stride, size_t lanes, Step step) {
  for (size_t unit = 0; unit < units; ++unit) {
    for (size_t lane = 0; lane < lanes; lane += kLanes<Real>) step(unit * stride + lane);
  }
}

// Not inlined: these are long, and several kernels use them.
template <class Real>
Vec<Real> exponential(Vec<Real> x) {
  return exp(x);
}
template <class Real>
Vec<Real> logarithm(Vec<Real> x) {
  return log(x);
}

template <class Real>
void activate(Activation activation, Real* values, size_t units, size_t stride, size_t lanes) {
  using V = Vec<Real>;
  const auto apply = [&](auto function) BRISKFIT_LAMBDA {
    for_each_vector<Real>(units, stride, lanes, [&](size_t at) BRISKFIT_LAMBDA {
      store(values + at, function(load(values + at)));
    });
  };
  // Below this, results would be subnormal, which is slow. Selecting, not max, keeps a NaN.
  const auto tamed = [](V x) BRISKFIT_LAMBDA {
    const V lowest(std::is_same_v<Real, float> ? -50 : -300);
    return exponential(select(x < lowest, lowest, x));
  };
  switch (activation) {
    case Activation::identity:
      return;
    case Activation::relu:
      return apply([](V x) BRISKFIT_LAMBDA { return select(x < Real(0), V(0), x); });
    case Activation::logistic:
      return apply([&](V x) BRISKFIT_LAMBDA {
        const V small = tamed(-abs(x));
        return select(x < Real(0), small, V(1)) / (1 + small);
      });
    case Activation::tanh:
      return apply([](V x) BRISKFIT_LAMBDA { return tanh(x); });
    case Activation::exp:
      return apply(tamed);
    case Activation::softmax:
      for (Real* lane = values; lane < values + lanes; lane += kLanes<Real>) {
        V top = load(lane), sum(0);
        for (size_t u = 1; u < units; ++u) top = max(top, load(lane + u * stride));
        for (size_t u = 0; u < units; ++u) {
          store(lane + u * stride, tamed(load(lane + u * stride) - top));
          sum += load(lane + u * stride);
        }
        for (size_t u = 0; u < units; ++u) store(lane + u * stride, load(lane + u * stride) / sum);
      }
  }
}

template <class Real>
void chain(Activation activation, const Real* outputs, Real* deltas, size_t units, size_t stride,
           size_t lanes) {
  using V = Vec<Real>;
  const auto apply = [&](auto function) BRISKFIT_LAMBDA {
    for_each_vector<Real>(units, stride, lanes, [&](size_t at) BRISKFIT_LAMBDA {
      store(deltas + at, function(load(outputs + at), load(deltas + at)));
    });
  };
  switch (activation) {
    case Activation::identity:
      return;
    case Activation::relu:
      return apply([](V y, V delta) BRISKFIT_LAMBDA { return select(y > Real(0), delta, V(0)); });
    case Activation::logistic:
      return apply([](V y, V delta) BRISKFIT_LAMBDA { return delta * y * (1 - y); });
    case Activation::tanh:
      return apply([](V y, V delta) BRISKFIT_LAMBDA { return delta * (1 - y * y); });
    case Activation::exp:
      return apply([](V y, V delta) BRISKFIT_LAMBDA { return delta * y; });
    case Activation::softmax:
      for (size_t lane = 0; lane < lanes; lane += kLanes<Real>) {
        V mean(0);
        for (size_t at = lane; at < units * stride; at += stride)
          mean = fma(load(outputs + at), load(deltas + at), mean);
        for (size_t at = lane; at < units * stride; at += stride)
          store(deltas + at, load(outputs + at) * (load(deltas + at) - mean));
      }
  }
}

template <class Real>
void loss(Activation link, const Real* outputs, const Real* targets, const Real* factors,
          Real* deltas, Real* losses, size_t units, size_t stride, size_t lanes) {
  using V = Vec<Real>;
  const V least(std::numeric_limits<Real>::epsilon());
  const auto surprise = [&](V share, V p) BRISKFIT_LAMBDA {
    return -share * logarithm(select(p < least, least, p));
  };
  for (size_t lane = 0; lane < lanes; lane += kLanes<Real>) {
    V sum(0);
    for (size_t at = lane; at < units * stride; at += stride) {
      const V p = load(outputs + at), y = load(targets + at);
      store(deltas + at, (p - y) * load(factors + lane));
      if (link == Activation::softmax) {
        sum += surprise(y, p);
      } else if (link == Activation::logistic) {
        sum += surprise(y, p) + surprise(1 - y, 1 - p);
      } else if (link == Activation::exp) {
        sum += select(y > Real(0), y * logarithm(y / p), V(0)) - y + p;
      } else {
        sum += (p - y) * (p - y) * Real(0.5);
      }
    }
    store(losses + lane, sum);
  }
}

template <class Real>
double update(const Update& how, double decay, const Real* gradients, Real* weights, Real* first,
              Real* second, size_t count) {
  using V = Vec<Real>;
  const V rate(Real(how.rate)), keep(Real(how.first)), keep_square(Real(how.second)),
      epsilon(Real(how.epsilon));
  const V take(Real(1 - how.first)), take_square(Real(1 - how.second));
  // A dead unit's values decay for ever, and subnormal numbers are slow.
  const auto flushed = [](V x) BRISKFIT_LAMBDA {
    return select(abs(x) < Real(std::is_same_v<Real, float> ? 1e-30 : 1e-200), V(0), x);
  };
  const Rule rule = how.rule;
  V squares(0);
  sweep<Real>(count, [&](auto get, auto put) BRISKFIT_LAMBDA {
    const V weight = get(weights), gradient = fma(V(Real(decay)), weight, get(gradients));
    squares = fma(weight, weight, squares);
    V step;
    if (rule <= Rule::nesterov) {
      const V velocity = flushed(keep * get(first) - rate * gradient);
      put(first, velocity);
      step = rule == Rule::sgd ? velocity : keep * velocity - rate * gradient;
    } else {
      const V mean = rule == Rule::adam ? flushed(keep * get(first) + take * gradient) : gradient;
      const V square = flushed(keep_square * get(second) + take_square * gradient * gradient);
      put(first, mean);
      put(second, square);
      step = -rate * mean / (rule == Rule::adam ? sqrt(square) + epsilon : sqrt(square + epsilon));
    }
    put(weights, flushed(weight + step));
  });
  return reduce_add(squares);
}

template <class Real>
constexpr TypedLayerKernels<Real> kTyped{multiply<Real>, add_scaled<Real>, activate<Real>,
                                         chain<Real>,    loss<Real>,       update<Real>};

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const LayerKernels layer{kTyped<float>, kTyped<double>};
}

}  // namespace briskfit::simd
