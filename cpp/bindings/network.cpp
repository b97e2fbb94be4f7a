#include "nn/network.h"

#include "base/random.h"
#include "bindings/convert.h"

namespace briskfit::python {
namespace {

// The units of each layer, and the activations between them.
using Layout = std::pair<std::vector<size_t>, std::vector<std::string>>;
// X, the targets, sample weights, whether the loss is cross-entropy, its scale, and alpha.
template <class Real>
using LessonTuple = std::tuple<Matrix, Array<Real>, OptionalWeights, bool, double, double>;
// The rule, the rate, the two decay factors and epsilon.
using UpdateTuple = std::tuple<std::string, double, double, double, double>;
template <class Real>
using Exact = py::array_t<Real, py::array::c_style>;

constexpr const char* kAltered = "The weights do not fit the layers: the model was altered.";

Architecture architecture_from(const Layout& layout, size_t parameters, const Matrix& x) {
  Architecture net{layout.first, {}};
  for (const std::string& name : layout.second) {
    net.activations.push_back(
        parse<Activation>(name, {"identity", "relu", "logistic", "tanh", "softmax", "exp"}));
  }
  require(net.layers() > 0 && net.units.size() == net.layers() + 1 &&
              std::ranges::all_of(net.units, [](size_t units) { return units - 1 < kMaxIndex; }) &&
              net.parameter_count() == parameters,
          kAltered);
  x.require_cols(net.units[0], "the first layer");
  require(x.size() > 0, "X has no rows.");
  return net;
}

template <class Real>
Lesson<Real> lesson_from(const LessonTuple<Real>& tuple, const Architecture& net) {
  const auto& [x, targets, weights, cross_entropy, scale, alpha] = tuple;
  require(targets.ndim() == 2 && size_t(targets.shape(0)) == x.size() &&
              size_t(targets.shape(1)) == net.units.back(),
          "y does not fit X and the last layer.");
  return {x.rows(),
          {targets.data(), x.size(), net.units.back()},
          weights_view(weights, x.size()),
          cross_entropy,
          scale,
          alpha};
}

// `state` has three rows, which are updated in place: the parameters and two moments of each.
template <class Real>
py::tuple train(const Layout& layout, Exact<Real> state, const py::tuple& given,
                const UpdateTuple& update, std::int64_t steps, size_t batch,
                std::optional<std::pair<std::uint64_t, std::uint64_t>> shuffle, bool with_outputs,
                const Work& work) {
  require(state.ndim() == 2 && state.shape(0) == 3 && batch > 0, "The training state was altered.");
  const auto tuple = given.cast<LessonTuple<Real>>();
  const Architecture net = architecture_from(layout, state.shape(1), std::get<0>(tuple));
  const Lesson<Real> lesson = lesson_from(tuple, net);
  const auto& [rule, rate, first, second, epsilon] = update;
  Learner<Real> learner{{parse<simd::Rule>(rule, {"sgd", "nesterov", "adam", "rmsprop"}), rate,
                         first, second, epsilon},
                        steps,
                        state.mutable_data(0),
                        state.mutable_data(1),
                        state.mutable_data(2)};
  Buffer<Real> outputs(with_outputs ? lesson.targets.stored() : 0);
  const double loss = without_gil(work, [&](const Team& team) {
    Buffer<Index> order = all_rows(lesson.targets.rows);
    if (shuffle)
      RandomStream({shuffle->first, shuffle->second}).shuffle(order.data(), order.size());
    return train_epoch(net, lesson, learner, order, std::min(batch, order.size()),
                       with_outputs ? outputs.data() : nullptr, team);
  });
  return py::make_tuple(
      loss, learner.steps,
      with_outputs
          ? py::object(to_numpy(std::move(outputs), {lesson.targets.rows, lesson.targets.cols}))
          : py::none());
}

template <class Real>
py::tuple measure(const Layout& layout, const Exact<Real>& parameters, const py::tuple& given,
                  bool with_gradient, const Work& work) {
  const auto tuple = given.cast<LessonTuple<Real>>();
  const Architecture net = architecture_from(layout, parameters.size(), std::get<0>(tuple));
  const Lesson<Real> lesson = lesson_from(tuple, net);
  Buffer<Real> gradient(with_gradient ? parameters.size() : 0);
  const double loss = without_gil(work, [&](const Team& team) {
    return objective(net, lesson, parameters.data(), with_gradient ? gradient.data() : nullptr,
                     team);
  });
  return py::make_tuple(loss, to_numpy(std::move(gradient)));
}

template <class Real>
py::array outputs_for(const Layout& layout, const std::vector<Exact<Real>>& arrays, const Matrix& x,
                      const Work& work) {
  size_t count = 0;
  for (const auto& array : arrays) count += array.size();
  const Architecture net = architecture_from(layout, count, x);
  std::vector<const Real*> parts;
  for (size_t at = 0; at < 2 * net.layers(); ++at) {
    const size_t size = (at % 2 ? 1 : net.units[at / 2]) * net.units[at / 2 + 1];
    require(at < arrays.size() && size_t(arrays[at].size()) == size, kAltered);
    parts.push_back(arrays[at].data());
  }
  return to_numpy(
      without_gil(work, [&](const Team& team) { return predict(net, parts, x.rows(), team); }),
      {x.size(), net.units.back()});
}

// The parameters' dtype chooses between the two precisions.
template <class Real>
void bind_precision(py::module_& module) {
  using py::literals::operator""_a;
  module.def("train_epoch", train<Real>, "layout"_a, "state"_a.noconvert(), "lesson"_a, "update"_a,
             "steps"_a, "batch"_a, "shuffle"_a, "with_outputs"_a, "work"_a);
  module.def("network_objective", measure<Real>, "layout"_a, "parameters"_a.noconvert(), "lesson"_a,
             "with_gradient"_a, "work"_a);
  module.def("network_outputs", outputs_for<Real>, "layout"_a, "parts"_a.noconvert(), "X"_a,
             "work"_a);
}

}  // namespace

void bind_networks(py::module_& module) {
  bind_precision<double>(module);
  bind_precision<float>(module);
}

}  // namespace briskfit::python
