#include "base/columns.h"
#include "base/routes.h"
#include "bindings/convert.h"
#include "simd/dispatch.h"
#include "spatial/frame.h"

namespace briskfit::python {

namespace {

// Handing the GIL to another thread would take longer than a pass over a small matrix.
template <class Pass>
auto one_pass(const Matrix& x, const Work& work, Pass pass) {
  const auto task = [&](const Team& team) { return pass(x.rows(), team); };
  Monitor idle;
  return x.size() * row_work(x.rows()) < (1 << 17) ? task(Team(1, idle)) : without_gil(work, task);
}

// Lists the columns of a matrix of any layout, if its values are aligned and of type T.
template <class T>
bool list_columns(const py::array& part, std::vector<Column>& columns) {
  const bool fits =
      py::isinstance<py::array_t<std::conditional_t<std::is_same_v<T, Flag>, bool, T>>>(part);
  if (!fits || !(part.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) return false;
  for (py::ssize_t c = 0; c < part.shape(1); ++c) {
    columns.push_back({static_cast<const T*>(part.data(0, c)),
                       part.strides(0) / static_cast<py::ssize_t>(sizeof(T))});
  }
  return true;
}

// The matrices side by side, in C order.
template <class Real>
py::array join_columns(std::vector<py::array> parts, const Work& work) {
  require(!parts.empty(), "There are no columns.");
  std::vector<Column> columns;
  for (py::array& part : parts) {
    require(part.ndim() == 2 && part.size() > 0 && part.shape(0) == parts[0].shape(0),
            "The columns differ in length.");
    if (list_columns<double>(part, columns) || list_columns<float>(part, columns) ||
        list_columns<std::int64_t>(part, columns) || list_columns<std::int32_t>(part, columns) ||
        list_columns<std::uint8_t>(part, columns) || list_columns<Flag>(part, columns))
      continue;
    part = part.attr("astype")(py::dtype::of<Real>());
    list_columns<Real>(part, columns);
  }
  const size_t rows = parts[0].shape(0);
  auto values = without_gil(
      work, [&](const Team& team) { return rows_from_columns<Real>(columns, rows, team); });
  return to_numpy(std::move(values), {rows, columns.size()});
}

}  // namespace

void bind_base(py::module_& module) {
  module.attr("version") = BRISKFIT_VERSION;
  module.attr("compiler") = BRISKFIT_COMPILER;
  module.def("available_isas", simd::available_isas);
  module.def("active_isa", [] { return simd::kernels().name; });
  module.def("use_isa", simd::use_isa);
  module.def("force_route", [](const std::string& choice, int route) {
    const auto which = parse<Choice>(
        choice, {"sketch_coding", "center_groups", "neighbor_search", "tree_walk", "svm_kernel"});
    forced_routes[static_cast<int>(which)] = route;
  });

  module.def("rows_from_columns", [](std::vector<py::array> parts, bool float32, const Work& work) {
    return (float32 ? join_columns<float> : join_columns<double>)(std::move(parts), work);
  });
  module.def("max_abs",
             [](const Matrix& x, const Work& work) { return one_pass(x, work, max_abs); });
  module.def("column_ranges", [](const Matrix& x, const Work& work) {
    return to_numpy(one_pass(x, work, column_ranges), {2, x.cols()});
  });
  module.def("column_moments", [](const Matrix& x, const Work& work) {
    const auto moments = one_pass(x, work, column_moments);
    return py::make_tuple(py::array_t<double>(x.cols(), moments.mean.data()),
                          py::array_t<double>(x.cols(), moments.variance.data()));
  });
}

}  // namespace briskfit::python
