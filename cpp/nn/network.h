// Dense networks, trained by backpropagation.
//
// The parameters are one array: for each layer its weights, an input to a row, and then its biases.
// A batch's samples lie side by side in the vector lanes, so narrow layers waste none of them.
#pragma once

#include "base/matrix.h"
#include "base/team.h"
#include "simd/layer_kernels.h"

namespace briskfit {

using simd::Activation;

struct Architecture {
  std::vector<size_t> units;            // From the inputs to the outputs.
  std::vector<Activation> activations;  // One fewer.

  size_t layers() const { return activations.size(); }
  size_t offset(size_t layer) const {
    size_t count = 0;
    for (size_t l = 0; l < layer; ++l) count += (units[l] + 1) * units[l + 1];
    return count;
  }
  size_t parameter_count() const { return offset(layers()); }
};

// A batch's objective is
//     (sum_i w_i * scale * loss_i + alpha / 2 * |weights|^2) / sum_i w_i,
// where the loss is half the squared error, or the cross-entropy that suits the last activation.
template <class Real>
struct Lesson {
  Rows x;
  Dense<Real> targets;
  Weights weights;
  bool cross_entropy;
  double scale = 1, alpha = 0;
};

template <class Real>
struct Learner {
  simd::Update update;
  std::int64_t steps;  // Taken so far.
  Real *parameters, *first_moments, *second_moments;
};

// One step for each `batch` rows of `order`. Returns the mean of the batches' objectives, each
// counted once for every row, and writes each row's outputs to `outputs` unless that is null.
template <class Real>
double train_epoch(const Architecture& net, const Lesson<Real>& lesson, Learner<Real>& learner,
                   std::span<const Index> order, size_t batch, Real* outputs, const Team& team);

// The objective of all the rows as one batch, and its gradient unless that is null.
template <class Real>
double objective(const Architecture& net, const Lesson<Real>& lesson, const Real* parameters,
                 Real* gradient, const Team& team);

// `parts` are the first layer's weights, its biases, the second layer's weights, and so on.
template <class Real>
Buffer<Real> predict(const Architecture& net, const std::vector<const Real*>& parts, const Rows& x,
                     const Team& team);

}  // namespace briskfit
