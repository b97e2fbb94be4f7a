#include "base/routes.h"
#include "bindings/convert.h"
#include "simd/dispatch.h"
#include "spatial/frame.h"

namespace briskfit::python {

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

  module.def("max_abs", [](const Matrix& x, const Work& work) {
    return without_gil(work, [&](const Team& team) { return max_abs(x.rows(), team); });
  });
  module.def("column_moments", [](const Matrix& x, const Work& work) {
    const auto moments =
        without_gil(work, [&](const Team& team) { return column_moments(x.rows(), team); });
    return py::make_tuple(py::array_t<double>(x.cols(), moments.mean.data()),
                          py::array_t<double>(x.cols(), moments.variance.data()));
  });
}

}  // namespace briskfit::python
