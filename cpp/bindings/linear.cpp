#include "bindings/convert.h"
#include "linear/cholesky.h"
#include "linear/lsqr.h"
#include "linear/outputs.h"
#include "linear/scatter.h"

namespace briskfit::python {
namespace {

Design design_of(const Matrix& x, const Array<double>& targets, const OptionalWeights& weights,
                 const Array<double>& shift) {
  const auto y = matrix_view(targets, "y");
  require(y.rows == x.size() && y.rows > 0 && x.cols() > 0, "y does not fit X.");
  return {x.rows(), y, weights_view(weights, x.size()),
          vector_view(shift, x.cols() + y.cols, "shift").data()};
}

py::tuple scatter(const Matrix& x, const Array<double>& y, const OptionalWeights& weights,
                  const Array<double>& shift, const Work& work) {
  const Design design = design_of(x, y, weights, shift);
  auto found = without_gil(work, [&](const Team& team) { return scatter_matrix(design, team); });
  return py::make_tuple(to_numpy(std::move(found.sums), {design.cols(), design.cols()}),
                        to_numpy(std::move(found.ranges), {2, x.cols()}));
}

py::array probe(const Matrix& x, const Array<double>& y, const OptionalWeights& weights,
                const Array<double>& shift, const Array<double>& probe_array, const Work& work) {
  const Design design = design_of(x, y, weights, shift);
  const auto probes = matrix_view(probe_array, "probes");
  require(probes.rows > 0 && probes.cols == design.cols(), "The probes do not fit X.");
  return to_numpy(
      without_gil(work, [&](const Team& team) { return scatter_times(design, probes, team); }),
      {probes.rows, probes.cols});
}

py::array cholesky(const Array<double>& array, double least_pivot, const Work& work) {
  const auto matrix = matrix_view(array, "The matrix");
  const size_t size = matrix.rows;
  require(size == matrix.cols, "The matrix must be square.");
  Buffer<double> factor(matrix.values, matrix.values + matrix.stored());
  without_gil(work, [&](const Team& team) {
    return factor_in_place(factor.data(), size, least_pivot, team);
  });
  for (size_t i = 0; i < size; ++i) std::fill_n(&factor[i * size], i, 0.0);
  return to_numpy(std::move(factor), {size, size});
}

py::tuple iterate(const Matrix& x, const Array<double>& roots, const Array<double>& means,
                  const Array<double>& factors, const Array<double>& target_array, double tol,
                  size_t most_steps, const Work& work) {
  require(x.is_sparse() && x.size() > 0 && x.cols() > 0, "X must be sparse, and not empty.");
  const CenteredCsr matrix{std::get<Csr>(x.rows()), vector_view(roots, x.size(), "roots").data(),
                           vector_view(means, x.cols(), "means").data(),
                           vector_view(factors, x.cols(), "factors").data()};
  const double* target = vector_view(target_array, x.size(), "y").data();
  auto found = without_gil(
      work, [&](const Team& team) { return lsqr(matrix, target, tol, most_steps, team); });
  return py::make_tuple(to_numpy(std::move(found.solution)), found.converged);
}

py::tuple predict(const Matrix& x, bool transposed, const Array<double>& coefficient_array,
                  const Array<double>& intercept_array, const Work& work) {
  const auto coefficients = matrix_view(coefficient_array, "coef_");
  require(!(transposed && x.is_sparse()) && coefficients.stored() > 0 &&
              coefficients.cols == (transposed ? x.size() : x.cols()),
          "coef_ does not fit X: the model was altered.");
  const double* intercepts = vector_view(intercept_array, coefficients.rows, "intercept_").data();
  auto found = without_gil(work, [&](const Team& team) {
    return linear_outputs(x.rows(), transposed, coefficients, intercepts, team);
  });
  const size_t rows = transposed ? x.cols() : x.size();
  return py::make_tuple(to_numpy(std::move(found.values), {rows, coefficients.rows}),
                        found.magnitude);
}

}  // namespace

void bind_linear(py::module_& module) {
  module.def("scatter", scatter);
  module.def("scatter_times", probe);
  module.def("cholesky", cholesky);
  module.def("lsqr", iterate);
  module.def("linear_outputs", predict);
}

}  // namespace briskfit::python
