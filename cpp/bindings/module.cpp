#include "bindings/convert.h"

PYBIND11_MODULE(_briskfit, module) {
  using namespace briskfit::python;
  module.doc() = "briskfit's compiled engine. Private: the estimators check its input.";
  bind_base(module);
  bind_kmeans(module);
  bind_neighbors(module);
  bind_svm(module);
  bind_ga(module);
  bind_linear(module);
  bind_trees(module);
  bind_networks(module);
}
