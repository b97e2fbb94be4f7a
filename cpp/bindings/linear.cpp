#include "bindings/convert.h"
#include "linear/scatter.h"

namespace briskfit::python {

void bind_linear(py::module_& module) {
  module.def("scatter", [](const Matrix& x, const Array<double>& targets,
                           const OptionalWeights& weights, const Array<double>& shift,
                           const std::optional<Array<double>>& probe_array, const Work& work) {
    const auto y = matrix_view(targets, "y");
    const Design design{x.rows(), y, weights_view(weights, x.size()),
                        vector_view(shift, x.cols() + y.cols, "shift").data()};
    const auto probes = probe_array ? matrix_view(*probe_array, "probes")
                                    : Dense<double>{nullptr, design.cols(), design.cols()};
    require(y.rows == x.size() && y.rows > 0 && probes.rows > 0 && probes.cols == design.cols(),
            "y does not fit X.");
    auto sums = without_gil(work, [&](const Team& team) {
      return probes.values ? scatter_times(design, probes, team) : scatter_matrix(design, team);
    });
    return to_numpy(std::move(sums), {probes.rows, probes.cols});
  });
}

}  // namespace briskfit::python
