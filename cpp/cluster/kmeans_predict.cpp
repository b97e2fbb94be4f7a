// What a fitted k-means model computes from its centres.
#include "cluster/assigner.h"
#include "cluster/closest.h"
#include "cluster/kmeans.h"
#include "cluster/sparse_centers.h"
#include "simd/row_kernels.h"

namespace briskfit {
namespace {

// Laying the centres out as a table reads and writes all of them, which a few rows cannot repay.
bool repays_a_table(const Csr& x) { return x.stored() > x.cols; }

double distance_from_cost(Objective objective, double cost) {
  return objective == Objective::euclidean ? std::sqrt(cost) : cost_factor(objective) * cost;
}

template <class Real>
void sparse_distances(const Csr& x, Dense<double> centers, Objective objective, Real* out,
                      const Team& team) {
  const Metric metric = metric_of(objective);
  SparseCosts costs(centers, metric);
  costs.refresh({}, team);
  std::optional<CenterTable<double>> table;
  if (repays_a_table(x))
    table.emplace(centers.rows, centers.cols, metric, 1, team).fill(centers, {}, team);
  team.for_chunks(
      x.rows, chunk_for(row_work(x) * centers.rows / 4), [&](size_t begin, size_t end, size_t) {
        Buffer<double> values(table ? table->lanes() : 0);
        for (size_t i = begin; i < end; ++i) {
          const SparseRow row = x.row(i);
          if (table) table->measure(row, values.data());
          const double squares = table ? table->own_part(row) : 0;
          for (size_t j = 0; j < centers.rows; ++j) {
            const double lengths = squares + costs.from_zero(j);
            double cost = table ? lengths + table->factor() * values[j] : costs.cost(row, j);
            if (cost < kCancellationCut * lengths) cost = costs.exact(row, j);
            out[i * centers.rows + j] = static_cast<Real>(distance_from_cost(objective, cost));
          }
        }
      });
}

template <class Real>
void distances_directly(const DenseRows& x, size_t i, const DenseRows& centers, Objective objective,
                        Real* out) {
  Buffer<double> row(column_count(x)), costs(row_count(centers));
  std::visit([&](const auto& rows) { copy_row(rows, i, row.data()); }, x);
  std::visit(
      [&]<class T>(const Dense<T>& all) {
        simd::typed<T>(simd::kernels().row)
            .costs(metric_of(objective).norm, all.values, all.cols, nullptr, row.data(), nullptr,
                   all.rows, costs.data());
      },
      centers);
  for (double cost : costs) *out++ = static_cast<Real>(distance_from_cost(objective, cost));
}

template <class Real>
void dense_distances(const DenseRows& x, const DenseRows& centers, Objective objective, Real* out,
                     const Team& team) {
  const size_t rows = row_count(x), k = row_count(centers), cols = column_count(x);
  if (rows <= 4) {
    for (size_t i = 0; i < rows; ++i) distances_directly(x, i, centers, objective, out + i * k);
    return;
  }
  constexpr bool kSingle = std::is_same_v<Real, float>;
  const double scale = kSingle ? std::min(scale_for(max_abs(as_rows(centers), team)), 0x1p120) : 1;
  const Frame frame{column_offsets(centers, k), scale};
  FramedRows<Real> framed_centers;
  framed_centers.assign(centers, frame, nullptr, 0, k, team);
  Panels<Real> panels;
  panels.assign(framed_centers, nullptr, k, team);
  const Pairing pairing =
      objective == Objective::manhattan ? Pairing::manhattan : Pairing::squared_distance;
  const Finish finish{objective == Objective::euclidean ? Shape::root : Shape::identity,
                      objective == Objective::cosine ? 0.5 / (scale * scale) : 1 / scale};

  // In float32, squares overflow for a row far outside the frame, and vanish for a tiny row beside
  // a tiny centre.
  Real shortest = 0;
  for (size_t j = 0; j < k; ++j)
    shortest = framed_centers.squared_length(j) < 0x1p-80 ? Real(0x1p-80) : shortest;
  const auto fits = [&](Real squared_length) {
    return !kSingle || (squared_length >= shortest && squared_length < 0x1p110);
  };

  constexpr size_t kBatch = 48;
  const size_t stride = round_up(k, Panels<Real>::kLanes);
  struct Scratch {
    FramedRows<Real> rows;
    Buffer<Real> values;
  };
  PerThread<Scratch> scratches(team);
  team.for_chunks(rows, chunk_for(cols + k * (cols + 32) / 16, kBatch),
                  [&](size_t begin, size_t end, size_t slot) {
                    auto& [framed, storage] = scratches[slot];
                    Real* values = room_for(storage, kBatch * stride);
                    for (size_t first = begin; first < end; first += kBatch) {
                      const size_t count = std::min(kBatch, end - first);
                      framed.assign(x, frame, nullptr, first, first + count, team.alone());
                      const Real* pointers[kBatch];
                      for (size_t r = 0; r < count; ++r) pointers[r] = framed.row(r);
                      panels.pair_with(pointers, count, pairing, kDistanceCut<Real>, 0, k, values,
                                       stride);
                      for (size_t r = 0; r < count; ++r) {
                        Real* to = out + (first + r) * k;
                        if (!fits(framed.squared_length(r))) {
                          distances_directly(x, first + r, centers, objective, to);
                        } else {
                          gram_kernels<Real>().finish(finish, values + r * stride, k, to);
                        }
                      }
                    }
                  });
}

}  // namespace

Buffer<Index> nearest_centers(const Rows& x, const DenseRows& centers, Metric metric, double limit,
                              const Team& team) {
  Buffer<Index> labels(row_count(x));
  const Csr* sparse = std::get_if<Csr>(&x);
  if (!sparse) {
    assign_once(as_dense(x), centers, metric, limit, labels.data(), team);
    return labels;
  }
  require_within(x, limit, team);
  Buffer<double> storage;
  const Dense<double> wide = widen(centers, storage);
  if (repays_a_table(*sparse)) {
    sparse_assigner(*sparse, wide, metric)->assign({}, labels.data(), team);
    return labels;
  }
  SparseCosts costs(wide, metric);
  costs.refresh({}, team);
  team.for_chunks(sparse->rows, chunk_for(row_work(x) * wide.rows),
                  [&](size_t begin, size_t end, size_t) {
                    for (size_t i = begin; i < end; ++i) {
                      const SparseRow row = sparse->row(i);
                      Closest closest;
                      for (size_t j = 0; j < wide.rows; ++j) {
                        closest.offer(Index(j), costs.cost(row, j), costs.error(row),
                                      [&](Index c) { return costs.exact(row, c); });
                      }
                      labels[i] = closest.center;
                    }
                  });
  return labels;
}

double total_cost(const Rows& x, Weights weights, Dense<double> centers, const Index* labels,
                  Metric metric, double* costs, const Team& team) {
  SparseCosts sparse_costs(centers, metric);
  if (std::holds_alternative<Csr>(x)) sparse_costs.refresh({}, team);
  return team.sum_chunks(row_count(x), chunk_for(row_work(x) / 2 + 8),
                         [&](size_t begin, size_t end, size_t) {
                           Buffer<double> own(costs ? 0 : end - begin);
                           double* out = costs ? costs + begin : own.data();
                           std::visit(
                               [&]<class Matrix>(const Matrix& rows) {
                                 if constexpr (kIsSparse<Matrix>) {
                                   for (size_t i = begin; i < end; ++i)
                                     out[i - begin] = sparse_costs.cost(rows.row(i), labels[i]);
                                 } else {
                                   simd::typed<typename Matrix::Value>(simd::kernels().row)
                                       .costs(metric.norm, rows.row(begin), rows.cols, nullptr,
                                              centers.values, labels + begin, end - begin, out);
                                 }
                               },
                               x);
                           double sum = 0;
                           for (size_t i = begin; i < end; ++i) sum += weights[i] * out[i - begin];
                           return sum;
                         });
}

template <class Real>
Buffer<Real> center_distances(const Rows& x, const DenseRows& centers, Objective objective,
                              const Team& team) {
  Buffer<Real> out(row_count(x) * row_count(centers));
  if (const Csr* sparse = std::get_if<Csr>(&x)) {
    Buffer<double> storage;
    sparse_distances(*sparse, widen(centers, storage), objective, out.data(), team);
  } else {
    dense_distances(as_dense(x), centers, objective, out.data(), team);
  }
  return out;
}
template Buffer<float> center_distances(const Rows&, const DenseRows&, Objective, const Team&);
template Buffer<double> center_distances(const Rows&, const DenseRows&, Objective, const Team&);

}  // namespace briskfit
