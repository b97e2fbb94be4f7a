#include "cluster/kmeans.h"

#include "bindings/convert.h"
#include "cluster/cluster_sums.h"
#include "cluster/silhouette.h"

namespace briskfit::python {
namespace {

Objective objective_named(const std::string& metric) {
  return parse<Objective>(metric, {"euclidean", "manhattan", "cosine"});
}

void require_centers(const Matrix& x, size_t rows, size_t cols) {
  require(rows > 0 && cols > 0, "cluster_centers_ is empty.");
  x.require_cols(cols, "cluster_centers_");
}

using RulesTuple = std::tuple<std::int64_t, double, double, std::optional<double>>;

StopRules rules_from(const RulesTuple& rules) {
  const auto& [max_iter, tol, reassign_tol, target_inertia] = rules;
  return {max_iter, tol, reassign_tol, target_inertia};
}

const char* name_of(StopReason reason) {
  constexpr const char* kNames[] = {"max_iter", "tol", "reassign_tol", "target_inertia"};
  return kNames[static_cast<int>(reason)];
}

py::tuple fit(const Matrix& x, const OptionalWeights& weights, const Array<double>& start,
              const std::string& metric, const RulesTuple& rules, bool float32_centers,
              const Work& work, bool streaming) {
  const auto centers = matrix_view(start, "init");
  require_centers(x, centers.rows, centers.cols);
  require(x.size() > 0, "X has no rows.");
  const LloydOptions options{objective_named(metric), rules_from(rules), float32_centers,
                             streaming};
  const Weights row_weights = weights_view(weights, x.size());
  auto result = without_gil(
      work, [&](const Team& team) { return lloyd(x.rows(), row_weights, centers, options, team); });
  return py::make_tuple(to_numpy(std::move(result.centers), {centers.rows, centers.cols}),
                        to_numpy(std::move(result.labels)), result.inertia,
                        name_of(result.stop_reason), to_numpy(std::move(result.rows_moved)),
                        to_numpy(std::move(result.center_shift)));
}

// Each cluster's weighted mean, which is zero if it is empty, and its rows of positive weight.
py::tuple means_of(const Matrix& x, const OptionalWeights& weights, const Array<Index>& labels,
                   size_t clusters, const Work& work) {
  const auto codes = vector_view(labels, x.size(), "labels");
  require(x.size() > 0 && std::ranges::all_of(codes, [&](Index j) { return size_t(j) < clusters; }),
          "The labels do not fit the clusters.");
  const Weights row_weights = weights_view(weights, x.size());
  const size_t cols = x.cols();
  Buffer<std::int64_t> sizes(clusters);
  auto means = without_gil(work, [&](const Team& team) {
    ClusterSums sums(x.rows(), row_weights, clusters);
    sums.accumulate(codes.data(), team);
    Buffer<double> found(clusters * cols, 0.0);
    for (size_t j = 0; j < clusters; ++j) {
      if ((sizes[j] = static_cast<std::int64_t>(sums.size_of(j))))
        sums.mean_of(j, &found[j * cols]);
    }
    return found;
  });
  return py::make_tuple(to_numpy(std::move(means), {clusters, cols}), to_numpy(std::move(sizes)));
}

py::array seed(const Matrix& x, const OptionalWeights& weights, const std::string& metric,
               Index first, const Array<double>& uniform_draws, const Work& work, bool streaming) {
  const auto draws = matrix_view(uniform_draws, "draws");
  require(size_t(first) < x.size() && draws.cols > 0, "The draws do not fit X.");
  const Metric costs = metric_of(objective_named(metric));
  const Weights row_weights = weights_view(weights, x.size());
  return to_numpy(without_gil(work, [&](const Team& team) {
    return seed_centers(x.rows(), row_weights, costs, first, draws, streaming, team);
  }));
}

py::array predict(const Matrix& x, const Matrix& centers, const std::string& metric,
                  const Work& work, double limit) {
  require_centers(x, centers.size(), centers.cols());
  const Metric costs = metric_of(objective_named(metric));
  const DenseRows dense = centers.dense();
  return to_numpy(without_gil(work, [&](const Team& team) {
    return nearest_centers(x.rows(), dense, costs, limit, team);
  }));
}

// `costs` is empty, or gets each row's cost to its labelled centre.
double inertia_of(const Matrix& x, const OptionalWeights& weights,
                  const Array<double>& center_values, const Array<Index>& label_array,
                  const std::string& metric, const Work& work, std::span<double> costs) {
  const auto centers = matrix_view(center_values, "cluster_centers_");
  require_centers(x, centers.rows, centers.cols);
  const auto labels = vector_view(label_array, x.size(), "labels");
  require(std::ranges::all_of(labels, [&](size_t label) { return label < centers.rows; }),
          "A label is out of range.");
  const Objective objective = objective_named(metric);
  const Weights row_weights = weights_view(weights, x.size());
  return without_gil(work, [&](const Team& team) {
    const double total = total_cost(x.rows(), row_weights, centers, labels.data(),
                                    metric_of(objective), costs.data(), team);
    for (double& cost : costs) cost *= cost_factor(objective);
    return total * cost_factor(objective);
  });
}

template <class Real>
py::array transform(const Matrix& x, const Matrix& centers, const std::string& metric,
                    const Work& work) {
  require_centers(x, centers.size(), centers.cols());
  const Objective objective = objective_named(metric);
  const DenseRows dense = centers.dense();
  auto distances = without_gil(work, [&](const Team& team) {
    return center_distances<Real>(x.rows(), dense, objective, team);
  });
  return to_numpy(std::move(distances), {x.size(), centers.size()});
}

}  // namespace

void bind_kmeans(py::module_& module) {
  using py::literals::operator""_a;
  module.def("lloyd", fit, "X"_a, "weights"_a, "start"_a, "metric"_a, "rules"_a, py::kw_only(),
             "float32_centers"_a, "work"_a, "streaming"_a = false);
  module.def("stop_reason", [](const RulesTuple& rules, std::int64_t iteration, size_t moved,
                               size_t rows, double shift, double inertia) {
    const auto reason = rules_from(rules).first_met(iteration, moved, rows, shift, inertia);
    return reason ? name_of(*reason) : nullptr;
  });
  module.def("unit_center", [](const Array<double>& mean) -> py::object {
    Buffer<double> center(mean.data(), mean.data() + mean.size());
    if (!scale_to_unit_length(center)) return py::none();
    return to_numpy(std::move(center));
  });
  module.def("seed_centers", seed, "X"_a, "weights"_a, "metric"_a, "first"_a, "draws"_a, "work"_a,
             "streaming"_a = false);
  module.def("nearest_centers", predict, "X"_a, "centers"_a, "metric"_a, "work"_a,
             "limit"_a = kInfinity);
  module.def("cluster_means", means_of);
  module.def("center_costs",
             [](const Matrix& x, const Array<double>& centers, const Array<Index>& labels,
                const std::string& metric, const Work& work) {
               Buffer<double> costs(x.size());
               inertia_of(x, {}, centers, labels, metric, work, costs);
               return to_numpy(std::move(costs));
             });
  module.def("inertia",
             [](const Matrix& x, const OptionalWeights& weights, const Array<double>& centers,
                const Array<Index>& labels, const std::string& metric, const Work& work) {
               return inertia_of(x, weights, centers, labels, metric, work, {});
             });
  module.def("center_distances", [](const Matrix& x, const Matrix& centers,
                                    const std::string& metric, bool float32, const Work& work) {
    return (float32 ? transform<float> : transform<double>)(x, centers, metric, work);
  });
  module.def("silhouettes", [](const Matrix& x, const Array<Index>& labels, size_t clusters,
                               const std::string& metric, const Work& work) {
    const Index* codes = vector_view(labels, x.size(), "labels").data();
    const Objective objective = objective_named(metric);
    return to_numpy(without_gil(work, [&](const Team& team) {
      return silhouettes(x.rows(), codes, clusters, objective, team);
    }));
  });
}

}  // namespace briskfit::python
