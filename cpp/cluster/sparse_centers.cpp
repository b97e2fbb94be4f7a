#include "cluster/sparse_centers.h"

#include <optional>

#include "cluster/assigner.h"
#include "cluster/closest.h"
#include "simd/row_kernels.h"

namespace briskfit {

void SparseCosts::refresh(std::span<const double> moves, const Team& team) {
  static constexpr size_t kStretch = 2048;
  static constexpr double kZeros[kStretch] = {};
  team.for_chunks(centers_.rows, chunk_for(centers_.cols), [&](size_t begin, size_t end, size_t) {
    for (size_t j = begin; j < end; ++j) {
      if (!moves.empty() && moves[j] == 0) continue;
      from_zero_[j] = 0;
      for (size_t c = 0; c < centers_.cols; c += kStretch) {
        from_zero_[j] += simd::kernels().row.f64.pair_cost(
            metric_.norm, centers_.row(j) + c, kZeros, std::min(kStretch, centers_.cols - c));
      }
      nonzeros_[j] = std::make_unique<Nonzeros>();
    }
  });
}

Csr SparseCosts::nonzeros_of(size_t j) const {
  auto& [mutex, is_known, center] = *nonzeros_[j];
  if (is_known) return center.view();
  const std::lock_guard lock(mutex);
  if (!is_known) {
    CsrMatrix found;
    size_t stored = 0, c = 0;
    for (; c < centers_.cols && stored <= centers_.cols / 32; ++c)
      stored += centers_.row(j)[c] != 0;
    if (c == centers_.cols) found.append_row(centers_, j);
    center = std::move(found);
    is_known = true;
  }
  return center.view();
}

double SparseCosts::exact(SparseRow row, size_t j) const {
  const Csr center = nonzeros_of(j);
  return center.rows ? metric_.cost(row, center.row(0))
                     : metric_.cost(row, centers_.row(j), centers_.cols);
}

double SparseCosts::cost(SparseRow row, size_t j) const {
  const double* center = centers_.row(j);
  double stored = 0, covered = 0;
  for (size_t at = 0; at < row.size; ++at) {
    const double value = center[row.columns[at]];
    stored = metric_.extend(stored, row.values[at] - value);
    covered = metric_.extend(covered, value);
  }
  const double total = stored + (from_zero_[j] - covered);
  return total < kCancellationCut * from_zero_[j] ? exact(row, j) : total;
}

namespace {

// A float32 table rules out most centres; float64 costs decide among the rest. A row is skipped
// while the centres' moves have not used up its lead over the runner-up (Hamerly).
class SparseAssigner final : public Assigner {
 public:
  SparseAssigner(const Csr& x, Dense<double> centers, Metric metric)
      : x_(x),
        centers_(centers),
        metric_(metric),
        costs_(centers, metric),
        leads_(x.rows, 0.0),
        from_zero_(x.rows) {}

  void assign(std::span<const double> moves, Index* labels, const Team& team) override {
    if (!table_) {
      const double scale = scale_for(std::max(max_abs(x_, team), max_abs(centers_, team)));
      table_.emplace(centers_.rows, centers_.cols, metric_, scale, team);
    }
    table_->fill(centers_, moves, team);
    costs_.refresh(moves, team);
    std::vector<double> drifts;
    for (double move : moves) drifts.push_back(metric_.distance_of(move) * (1 + 0x1p-20));
    const double most = moves.empty() ? 0 : std::ranges::max(drifts);
    const size_t chunk = chunk_for(row_work(x_) * ceil_div(table_->lanes(), 16));
    team.for_chunks(x_.rows, chunk, [&](size_t begin, size_t end, size_t) {
      Buffer<float> values(table_->lanes() + simd::kPadding, 0.0f);
      for (size_t i = begin; i < end; ++i) {
        if (!moves.empty() && (leads_[i] -= drifts[labels[i]] + most) > 0) continue;
        const SparseRow row = x_.row(i);
        if (moves.empty())
          from_zero_[i] =
              metric_.norm == Norm::euclidean ? table_->own_part(row) : metric_.cost_from_zero(row);
        labels[i] = nearest(row, from_zero_[i], values.data(), leads_[i]);
      }
    });
  }

 private:
  Index nearest(SparseRow row, double own, float* values, double& lead) const {
    table_->measure(row, values);
    // Rounding to float and summing err by (stored + 4) 2^-24 times 2 |x| |c|, or times 2 (|x| +
    // |c|) for Manhattan, and the two costs from zero bound both. The floor covers underflow.
    const double error = static_cast<double>(row.size + 8) * 0x1p-23 + summing_error(centers_.cols);
    const double floor = 0x1p-80 * std::abs(table_->factor());
    const auto estimate = [&](size_t j, double sign) {
      return costs_.from_zero(j) + table_->factor() * values[j] +
             sign * (error * (own + costs_.from_zero(j)) + floor);
    };
    const simd::LeastTwo lows = simd::kernels().gram.least_two(
        costs_.all_from_zero(), std::max(1 - error, 0.5), values, table_->factor(), centers_.rows);
    const double high = estimate(lows.least_at, 1), runner_up = lows.second - (error * own + floor);
    lead = 0;
    if (runner_up > high && error < 0.5) {
      lead = metric_.distance_of(own + runner_up) * (1 - 0x1p-40) - metric_.distance_of(own + high);
      return static_cast<Index>(lows.least_at);
    }
    Closest closest;
    for (size_t j = 0; j < centers_.rows; ++j) {
      if (estimate(j, -1) > high) continue;
      closest.offer(Index(j), costs_.cost(row, j), costs_.error(row),
                    [&](Index c) { return costs_.exact(row, c); });
    }
    return closest.center;
  }

  Csr x_;
  Dense<double> centers_;
  Metric metric_;
  SparseCosts costs_;
  Buffer<double> leads_, from_zero_;
  std::optional<CenterTable<float>> table_;
};

}  // namespace

std::unique_ptr<Assigner> sparse_assigner(const Csr& x, Dense<double> centers, Metric metric) {
  return std::make_unique<SparseAssigner>(x, centers, metric);
}

}  // namespace briskfit
