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

}  // namespace

void bind_base(py::module_& module) {
  module.attr("version") = BRISKFIT_VERSION;
  module.attr("compiler") = BRISKFIT_COMPILER;
  module.def("available_isas", simd::available_isas);
  module.def("active_isa", [] { return simd::kernels().name; });
  module.def("use_isa", simd::use_isa);
  module.def("force_route", [](const std::string& choice, int route) {
    const auto which =
        parse<Choice>(choice, {"sketch_coding", "center_groups", "neighbor_search", "svm_kernel"});
    forced_routes[static_cast<int>(which)] = route;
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
