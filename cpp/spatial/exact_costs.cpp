#include "spatial/exact_costs.h"

#include "spatial/frame.h"

namespace briskfit {
namespace {

// Each sum must run in column order, so speed has to come from running several side by side.
template <Norm kNorm, size_t kPairs, class Q, class T>
void measure(const Q* query, const Dense<T>& x, const Index* rows, double p, const double* periods,
             double* costs) {
  const Metric metric{kNorm, p};
  const T* others[kPairs];
  double sums[kPairs] = {};
  for (size_t j = 0; j < kPairs; ++j) others[j] = x.row(rows[j]);
  for (size_t c = 0; c < x.cols; ++c) {
    for (size_t j = 0; j < kPairs; ++j) {
      const double gap = double(query[c]) - double(others[j][c]);
      sums[j] = metric.extend(sums[j],
                              periods ? std::min(std::abs(gap), periods[c] - std::abs(gap)) : gap);
    }
  }
  std::copy_n(sums, kPairs, costs);
}

template <Norm kNorm>
void measure_all(const DenseRows& queries, size_t i, const DenseRows& x,
                 std::span<const Index> rows, double p, const double* periods, double* costs) {
  std::visit(
      [&](const auto& from, const auto& to) {
        size_t j = 0;
        for (; j + 4 <= rows.size(); j += 4)
          measure<kNorm, 4>(from.row(i), to, &rows[j], p, periods, costs + j);
        for (; j < rows.size(); ++j)
          measure<kNorm, 1>(from.row(i), to, &rows[j], p, periods, costs + j);
      },
      queries, x);
}

bool suits_row_kernels(const DenseRows& x, Metric metric) {
  return column_count(x) >= 32 &&
         (metric.norm == Norm::euclidean || metric.norm == Norm::manhattan);
}

template <Norm kNorm>
void merge_all(SparseRow query, const Csr& x, std::span<const Index> rows, double p,
               double* costs) {
  constexpr size_t kPairs = 3;
  const Metric metric{kNorm, p};
  for (size_t first = 0; first < rows.size(); first += kPairs) {
    SparseRow others[kPairs];
    Metric::Merge merges[kPairs] = {};
    for (size_t j = 0; j < kPairs; ++j)
      others[j] = x.row(rows[std::min(first + j, rows.size() - 1)]);
    for (;;) {
      size_t steps = query.size;
      for (size_t j = 0; j < kPairs; ++j)
        steps = std::min({steps, query.size - merges[j].i, others[j].size - merges[j].j});
      if (steps == 0) break;
      while (steps-- > 0) {
        for (size_t j = 0; j < kPairs; ++j) metric.merge_column(merges[j], query, others[j]);
      }
    }
    double totals[kPairs];
    for (size_t j = 0; j < kPairs; ++j) totals[j] = metric.finish_cost(merges[j], query, others[j]);
    std::copy_n(totals, std::min(kPairs, rows.size() - first), costs + first);
  }
}

}  // namespace

void exact_costs(SparseRow query, const Csr& x, std::span<const Index> rows, Metric metric,
                 double* costs) {
  constexpr decltype(&merge_all<Norm::euclidean>) kByNorm[] = {
      merge_all<Norm::euclidean>, merge_all<Norm::manhattan>, merge_all<Norm::chebyshev>,
      merge_all<Norm::minkowski>};
  kByNorm[static_cast<int>(metric.norm)](query, x, rows, metric.p, costs);
}

void exact_costs(const DenseRows& queries, size_t i, const DenseRows& x,
                 std::span<const Index> rows, Metric metric, const double* periods, double* costs) {
  if (!periods && rows.size() > 2 && suits_row_kernels(x, metric)) {
    Buffer<double> storage;
    const double* query = widen(slice(queries, i, i + 1), storage).values;
    const auto in_lanes = [&](const auto& to) {
      row_kernels(to).ordered_costs(metric.norm, to.values, to.cols, rows.data(), query,
                                    rows.size(), costs);
    };
    return std::visit(in_lanes, x);
  }
  constexpr decltype(&measure_all<Norm::euclidean>) kByNorm[] = {
      measure_all<Norm::euclidean>, measure_all<Norm::manhattan>, measure_all<Norm::chebyshev>,
      measure_all<Norm::minkowski>};
  kByNorm[static_cast<int>(metric.norm)](queries, i, x, rows, metric.p, periods, costs);
}

bool is_within(const DenseRows& queries, size_t i, const DenseRows& x, Index row, Metric metric,
               double limit) {
  double cost;
  if (queries.index() == x.index() && suits_row_kernels(x, metric)) {
    const auto in_any_order = [&]<class T>(const Dense<T>& to) {
      return row_kernels(to).pair_cost(metric.norm, std::get<Dense<T>>(queries).row(i), to.row(row),
                                       to.cols);
    };
    cost = std::visit(in_any_order, x);
    if (std::abs(cost - limit) > 2 * summing_error(column_count(x)) * cost) return cost < limit;
  }
  exact_costs(queries, i, x, {&row, 1}, metric, nullptr, &cost);
  return cost <= limit;
}

}  // namespace briskfit
