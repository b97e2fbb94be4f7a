#include "tree/tree.h"

#include <pybind11/gil_safe_call_once.h>

#include "bindings/convert.h"

// Fetched on first use, because registering the dtype here would import NumPy along with the
// extension.
template <>
struct pybind11::detail::npy_format_descriptor<briskfit::Node> {
  static constexpr auto name = const_name("Node");
  static pybind11::dtype dtype() {
    PYBIND11_CONSTINIT static gil_safe_call_once_and_store<pybind11::dtype> stored;
    return stored
        .call_once_and_store_result([] {
          return module_::import("briskfit._tree_structure").attr("NODE").cast<pybind11::dtype>();
        })
        .get_stored();
  }
};

namespace briskfit::python {
namespace {

TreeOptions options_from(const py::dict& given) {
  const auto count = [&](const char* name) { return given[name].cast<size_t>(); };
  const auto number = [&](const char* name) { return given[name].cast<double>(); };
  return {count("max_depth"),
          count("min_samples_split"),
          std::max<size_t>(count("min_samples_leaf"), 1),
          std::max<size_t>(count("max_features"), 1),
          count("max_leaf_nodes"),
          number("min_weight_fraction_leaf"),
          number("min_impurity_decrease"),
          number("ccp_alpha"),
          given["random_thresholds"].cast<bool>()};
}

py::list grow(const Matrix& x, const Array<double>& target_array, size_t classes,
              const std::string& criterion, const OptionalWeights& weights,
              const py::dict& settings, const std::vector<std::uint64_t>& keys, size_t draws,
              bool balanced, const Work& work) {
  const auto y = matrix_view(target_array, "y");
  const Targets targets{parse<Criterion>(criterion, {"gini", "entropy", "squared_error",
                                                     "absolute_error", "poisson"}),
                        y.cols, classes, y.values};
  require(y.rows == x.size() && y.stored() > 0 && x.cols() > 0 &&
              (targets.are_classes() || (classes == 1 && !balanced)),
          "y does not fit X.");
  require(!targets.are_classes() ||
              std::all_of(y.values, y.values + y.stored(),
                          [&](double label) { return label >= 0 && label < classes; }),
          "A class number is out of range.");
  const Weights row_weights = weights_view(weights, x.size());
  const TreeOptions options = options_from(settings);
  auto trees = without_gil(work, [&](const Team& team) {
    return grow_forest(x.rows(), targets, row_weights, options, {draws, balanced}, keys, team);
  });
  py::list results;
  for (Tree& tree : trees) {
    const size_t count = tree.nodes.size();
    results.append(
        py::make_tuple(to_numpy(std::move(tree.nodes)), to_numpy(std::move(tree.impurity)),
                       to_numpy(std::move(tree.samples)), to_numpy(std::move(tree.weight)),
                       to_numpy(std::move(tree.values), {count, y.cols, classes}), tree.depth));
  }
  return results;
}

std::vector<TreeView> views_of(const std::vector<Array<Node>>& node_arrays) {
  std::vector<TreeView> trees;
  for (const auto& nodes : node_arrays)
    trees.push_back(
        {vector_view(nodes, std::max<size_t>(nodes.size(), 1), "A tree's nodes"), nullptr});
  require(!trees.empty(), "The model has no trees.");
  return trees;
}

}  // namespace

void bind_trees(py::module_& module) {
  using py::literals::operator""_a;
  module.def("grow_trees", grow, "X"_a, "y"_a, "classes"_a, "criterion"_a, "weights"_a, "options"_a,
             "keys"_a, py::kw_only(), "draws"_a, "balanced"_a, "work"_a);
  module.def("bootstrap_counts",
             [](const OptionalWeights& weights, size_t rows, size_t draws, std::uint64_t key) {
               require(rows > 0, "There are no rows to draw.");
               const Weights chances = weights_view(weights, rows);
               return to_numpy(without_gil({1, py::none()}, [&](const Team& team) {
                 return bootstrap_counts(chances, rows, draws, key, team);
               }));
             });
  module.def("find_leaves", [](const Matrix& x, bool has_gaps,
                               const std::vector<Array<Node>>& nodes, const Work& work) {
    const auto trees = views_of(nodes);
    return to_numpy(
        without_gil(
            work, [&](const Team& team) { return find_leaves({x.rows(), has_gaps}, trees, team); }),
        {x.size(), trees.size()});
  });
  module.def("find_paths", [](const Matrix& x, bool has_gaps, const std::vector<Array<Node>>& nodes,
                              const Work& work) {
    const auto trees = views_of(nodes);
    Paths paths = without_gil(
        work, [&](const Team& team) { return find_paths({x.rows(), has_gaps}, trees, team); });
    return py::make_tuple(to_numpy(std::move(paths.offsets)), to_numpy(std::move(paths.nodes)));
  });
  module.def("mean_values",
             [](const Matrix& x, bool has_gaps, const std::vector<Array<Node>>& nodes,
                const std::vector<Array<double>>& values, const Work& work) {
               auto trees = views_of(nodes);
               require(values.size() == trees.size() && values[0].ndim() == 3,
                       "The trees' values were altered.");
               const size_t outputs = values[0].shape(1), classes = values[0].shape(2);
               for (size_t t = 0; t < trees.size(); ++t) {
                 require(values[t].size() > 0 &&
                             size_t(values[t].size()) == trees[t].nodes.size() * outputs * classes,
                         "tree_.value does not fit its tree: the model was altered.");
                 trees[t].values = values[t].data();
               }
               return to_numpy(without_gil(work,
                                           [&](const Team& team) {
                                             return mean_values({x.rows(), has_gaps}, trees,
                                                                outputs * classes, team);
                                           }),
                               {x.size(), outputs, classes});
             });
}

}  // namespace briskfit::python
