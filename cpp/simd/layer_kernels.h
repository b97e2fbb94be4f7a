// Matrix products on rows as they lie, and the elementwise steps of a dense network.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

// c[i][j] = the sum over d of a[i * a_row + d * a_depth] * b[d * b_stride + j], in order of d.
// Rows of b are padded to 64 bytes; nothing outside c is written. The depth is at least 1.
template <class Real>
struct MatrixProduct {
  const Real* a;
  size_t a_row, a_depth;
  const Real* b;
  size_t b_stride;
  Real* c;
  size_t c_stride;
  size_t rows, cols, depth;
  bool adds = false;  // To what c holds.
};

enum class Activation { identity, relu, logistic, tanh, softmax, exp };
enum class Rule { sgd, nesterov, adam, rmsprop };

struct Update {
  Rule rule;
  double rate;    // For Adam, with its correction for the step.
  double first;   // The momentum, or Adam's beta_1.
  double second;  // Adam's beta_2, or RMSprop's rho.
  double epsilon;
};

template <class Real>
struct TypedLayerKernels {
  void (*multiply)(const MatrixProduct<Real>& product);
  // sums += factor * values, rounded as in `multiply`. Neither needs padding.
  void (*add_scaled)(Real factor, const Real* values, Real* sums, size_t count);
  // These take a value for each unit and lane, at [unit * stride + lane], for whole vectors of
  // lanes.
  void (*activate)(Activation activation, Real* values, size_t units, size_t stride, size_t lanes);
  // Turns derivatives with respect to the outputs into ones with respect to the inputs.
  void (*chain)(Activation activation, const Real* outputs, Real* deltas, size_t units,
                size_t stride, size_t lanes);
  // Sets each lane's loss, and deltas = (outputs - targets) * factors[lane]. The loss is half the
  // squared error for `identity`, and otherwise the cross-entropy that suits `link`, or for `exp`
  // half
  // the Poisson deviance. A probability counts as at least the machine epsilon.
  void (*loss)(Activation link, const Real* outputs, const Real* targets, const Real* factors,
               Real* deltas, Real* losses, size_t units, size_t stride, size_t lanes);
  // Steps along gradients + decay * weights. Returns the old weights' sum of squares. Values that
  // near the subnormal range become zero, as exponentials in `activate` stop short of it.
  double (*update)(const Update& update, double decay, const Real* gradients, Real* weights,
                   Real* first, Real* second, size_t count);
};

struct LayerKernels {
  TypedLayerKernels<float> f32;
  TypedLayerKernels<double> f64;
};

}  // namespace briskfit::simd
