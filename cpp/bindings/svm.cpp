#include "svm/svm.h"

#include "bindings/convert.h"

namespace briskfit::python {
namespace {

// Name, gamma, coef0 and degree.
using KernelTuple = std::tuple<std::string, double, double, int>;

Kernel kernel_from(const KernelTuple& tuple) {
  const auto& [name, gamma, coef0, degree] = tuple;
  return {parse<KernelKind>(name, {"linear", "poly", "rbf", "sigmoid", "precomputed"}), gamma,
          coef0, degree};
}

std::span<const Index> rows_below(const Array<Index>& array, size_t bound, const char* name) {
  const auto rows = vector_view(array, array.size(), name);
  require(std::ranges::all_of(rows, [&](Index row) { return size_t(row) < bound; }),
          "support_ points outside the rows.");
  return rows;
}

std::span<const Index> class_ranges(const Array<Index>& array, size_t rows) {
  const auto begin = vector_view(array, array.size(), "class_begin");
  require(begin.size() >= 2 && begin[0] == 0 && std::ranges::is_sorted(begin) &&
              size_t(begin.back()) == rows,
          "n_support_ does not add up to the support vectors: the model was altered.");
  return begin;
}

py::tuple train(const Matrix& x, const Array<Index>& row_order, const Array<Index>& class_begin,
                const KernelTuple& kernel_tuple, const std::string& formulation,
                const Array<double>& bounds, const Array<double>& targets, double nu,
                double epsilon, double tol, std::int64_t max_iter, bool shrinking,
                double cache_bytes, const OptionalWeights& origin, const Work& work) {
  const Kernel kernel = kernel_from(kernel_tuple);
  const auto order = rows_below(row_order, x.size(), "order");
  const auto ranges = class_ranges(class_begin, order.size());
  if (kernel.kind == KernelKind::precomputed)
    require(row_count(x.dense()) == x.cols(), "A precomputed kernel must be square.");
  const SvmTask task{
      parse<Formulation>(formulation, {"c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"}),
      vector_view(bounds, order.size(), "bounds").data(),
      vector_view(targets, order.size(), "targets").data(),
      nu,
      epsilon,
      {tol, max_iter, shrinking}};
  require((task.formulation <= Formulation::nu_svc) == (ranges.size() > 2) && cache_bytes >= 0,
          "The classes do not fit the task.");
  const double* given_origin = weights_view(origin, x.cols()).values;
  auto fit = without_gil(work, [&](const Team& team) {
    Frame frame = kernel.frame_for(x.rows());
    if (given_origin) frame.origin.assign(given_origin, given_origin + column_count(x.rows()));
    TrainingSet set(x.rows(), order, ranges, kernel, std::move(frame), cache_bytes);
    return train_svm(set, task, team);
  });
  const size_t lines = std::max<size_t>(ranges.size() - 2, 1);
  return py::make_tuple(to_numpy(std::move(fit.coefficients), {lines, order.size()}),
                        to_numpy(std::move(fit.intercepts)), to_numpy(std::move(fit.objectives)),
                        to_numpy(std::move(fit.gaps)), to_numpy(std::move(fit.iterations)),
                        to_numpy(std::move(fit.statuses)), to_numpy(std::move(fit.outputs)));
}

py::array float64_rows(const Matrix& x, const Array<Index>& ids, const Work& work) {
  const auto rows = rows_below(ids, x.size(), "support_");
  const DenseRows dense = x.dense();
  const size_t cols = x.cols();
  auto values = without_gil(work, [&](const Team& team) {
    Buffer<double> taken(rows.size() * cols);
    team.for_chunks(rows.size(), chunk_for(cols), [&](size_t begin, size_t end, size_t) {
      for (size_t i = begin; i < end; ++i)
        std::visit(
            [&](const auto& from) { std::copy_n(from.row(rows[i]), cols, &taken[i * cols]); },
            dense);
    });
    return taken;
  });
  return to_numpy(std::move(values), {rows.size(), cols});
}

class BoundSupportVectors {
 public:
  BoundSupportVectors(const Matrix& x, const Array<Index>& ids, const KernelTuple& kernel,
                      const Work& work)
      : cols_(x.cols()),
        precomputed_(kernel_from(kernel).kind == KernelKind::precomputed),
        sparse_(x.is_sparse()),
        vectors_([&] {
          const auto rows = rows_below(ids, precomputed_ ? x.cols() : x.size(), "support_");
          const Kernel function = kernel_from(kernel);
          return without_gil(work, [&](const Team& team) {
            return SupportVectors(x.rows(), rows, function, team);
          });
        }()) {}

  py::array decide(const Matrix& queries, const Array<double>& dual_coef,
                   const Array<Index>& class_begin, const Work& work) const {
    queries.require_cols(cols_, "support_vectors_");
    require(queries.is_sparse() == (sparse_ && !precomputed_),
            "X must be sparse if the support vectors are, and only then.");
    const auto coefficients = matrix_view(dual_coef, "dual_coef_");
    const auto ranges = class_ranges(class_begin, vectors_.size());
    require(coefficients.cols == vectors_.size() &&
                coefficients.rows == std::max<size_t>(ranges.size() - 2, 1),
            "dual_coef_ does not fit the support vectors: the model was altered.");
    auto decisions = without_gil(work, [&](const Team& team) {
      return vectors_.decide(queries.rows(), coefficients, ranges, team);
    });
    return to_numpy(std::move(decisions), {queries.size(), pair_count(ranges.size() - 1)});
  }

 private:
  size_t cols_;
  bool precomputed_, sparse_;
  SupportVectors vectors_;
};

}  // namespace

void bind_svm(py::module_& module) {
  using py::literals::operator""_a;
  module.def("train_svm", train, "X"_a, "order"_a, "class_begin"_a, "kernel"_a, "formulation"_a,
             py::kw_only(), "bounds"_a, "targets"_a, "nu"_a, "epsilon"_a, "tol"_a, "max_iter"_a,
             "shrinking"_a, "cache_bytes"_a, "origin"_a, "work"_a);
  module.def("float64_rows", float64_rows);
  py::class_<BoundSupportVectors>(module, "SupportVectors")
      .def(py::init<const Matrix&, const Array<Index>&, const KernelTuple&, const Work&>())
      .def("decide", &BoundSupportVectors::decide);
  module.def("tally_votes",
             [](const Array<double>& values, size_t classes, bool confidence, const Work& work) {
               const auto decisions = matrix_view(values, "decisions");
               require(classes >= 2 && decisions.cols == pair_count(classes),
                       "classes_ does not fit the model: it was altered.");
               auto scores = without_gil(work, [&](const Team& team) {
                 return tally_votes(decisions, classes, confidence, team);
               });
               return to_numpy(std::move(scores), {decisions.rows, classes});
             });
}

}  // namespace briskfit::python
