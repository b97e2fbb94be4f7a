#include <numeric>

#include "base/routes.h"
#include "cluster/assigner.h"
#include "cluster/cluster_sums.h"
#include "cluster/kmeans.h"
#include "cluster/medians.h"
#include "simd/row_kernels.h"
#include "spatial/frame.h"

namespace briskfit {
namespace {

class Lloyd {
 public:
  Lloyd(const Rows& x, Weights weights, Dense<double> start, const LloydOptions& options,
        const Team& team)
      : x_(x),
        weights_(weights),
        options_(options),
        team_(team),
        metric_(metric_of(options.objective)),
        rows_(row_count(x)),
        cols_(start.cols),
        clusters_(start.rows),
        sums_(x, weights, start.rows),
        zero_(start.cols),
        moves_(start.rows),
        shifts_(start.rows) {
    fit_.centers.assign(start.values, start.values + start.stored());
    fit_.labels.resize(rows_);
    assigner_ = best_assigner();
  }

  Clustering run() {
    assigner_->assign({}, fit_.labels.data(), team_);
    for (std::int64_t iteration = 1;; ++iteration) {
      size_t moved = sums_.accumulate(fit_.labels.data(), team_);
      if (iteration == 1) weighted_rows_ = moved;
      moved = std::min(weighted_rows_, moved + fill_empty_clusters());
      const double shift = update_centers();
      fit_.rows_moved.push_back(static_cast<std::int64_t>(moved));
      fit_.center_shift.push_back(shift);
      team_.monitor().advance(1, static_cast<double>(moved));
      assigner_->assign(moves_, fit_.labels.data(), team_);

      const StopRules& rules = options_.stop;
      if (const auto reason = rules.first_met(iteration, moved, weighted_rows_, shift,
                                              rules.target_inertia ? inertia() : kInfinity))
        return stop(*reason);
    }
  }

 private:
  Dense<double> centers() const { return {fit_.centers.data(), clusters_, cols_}; }

  std::unique_ptr<Assigner> best_assigner() const {
    if (const Csr* sparse = std::get_if<Csr>(&x_))
      return sparse_assigner(*sparse, centers(), metric_);
    if (options_.streaming) return streaming_assigner(as_dense(x_), centers(), metric_);
    // By the number of columns: from this many centres, a tree beats bounds.
    constexpr size_t kLeastCenters[] = {8, 16, 48, 192, 256};
    const bool tree_pays =
        cols_ <= std::size(kLeastCenters) && clusters_ >= kLeastCenters[cols_ - 1] &&
        rows_ >= std::max<size_t>(8192, 32 * clusters_) && options_.stop.max_iter >= 4;
    const auto route =
        choose(Choice::neighbor_search, tree_pays ? SearchRoute::tree : SearchRoute::tiles);
    return (route == SearchRoute::tree ? tree_assigner : dense_assigner)(as_dense(x_), centers(),
                                                                         metric_, team_);
  }

  double cost(Norm norm, const double* a, const double* b) const {
    double value;
    simd::kernels().row.f64.costs(norm, a, cols_, nullptr, b, nullptr, 1, &value);
    return value;
  }

  double inertia(double* costs = nullptr) const {
    return cost_factor(options_.objective) *
           total_cost(x_, weights_, centers(), fit_.labels.data(), metric_, costs, team_);
  }

  Clustering stop(StopReason reason) {
    fit_.stop_reason = reason;
    fit_.inertia = inertia();
    return std::move(fit_);
  }

  // Hands the farthest rows to the empty clusters in the sums alone; the labels stay true to the
  // bounds that the assigner keeps. Returns how many rows it moved.
  size_t fill_empty_clusters() {
    std::vector<size_t> sizes(clusters_), empty;
    for (size_t j = 0; j < clusters_; ++j) {
      if ((sizes[j] = sums_.size_of(j)) == 0) empty.push_back(j);
    }
    if (empty.empty()) return 0;

    Buffer<double> costs(rows_);
    inertia(costs.data());
    // Copies of one row can differ from their mean by rounding. Splitting them would never end.
    std::vector<double> noise(clusters_);
    for (size_t j = 0; j < clusters_; ++j) {
      const double share =
          options_.float32_centers && options_.objective == Objective::cosine ? 1e-6 : 1e-12;
      noise[j] = metric_.cost_of(share) * cost(metric_.norm, centers().row(j), zero_.data());
    }
    Buffer<Index> heap, members = fit_.labels;
    for (size_t i = 0; i < rows_; ++i) {
      if (weights_[i] > 0 && costs[i] > noise[members[i]]) heap.push_back(static_cast<Index>(i));
    }
    const auto is_nearer = [&](Index a, Index b) {
      return costs[a] != costs[b] ? costs[a] < costs[b] : a > b;
    };
    std::ranges::make_heap(heap, is_nearer);
    size_t filled = 0;
    for (; filled < empty.size() && !heap.empty(); heap.pop_back()) {
      std::ranges::pop_heap(heap, is_nearer);
      Index& cluster = members[heap.back()];
      if (sizes[cluster] == 1) continue;
      --sizes[cluster];
      cluster = static_cast<Index>(empty[filled++]);
    }
    if (filled > 0) sums_.accumulate(members.data(), team_);
    return filled;
  }

  // Moves the centres whose rows have changed, and returns their summed squared movement.
  double update_centers() {
    const bool medians = options_.objective == Objective::manhattan;
    if (medians) list_members();
    const size_t work = 4 * (medians ? rows_ / clusters_ * row_work(x_) + cols_ : cols_);
    team_.for_chunks(clusters_, chunk_for(work + 64), [&](size_t begin, size_t end, size_t) {
      Buffer<double> next(cols_);
      for (size_t j = begin; j < end; ++j) {
        moves_[j] = shifts_[j] = 0;
        if (!sums_.take_change(j) || sums_.size_of(j) == 0 || !place_center(j, next.data()))
          continue;
        double* center = &fit_.centers[j * cols_];
        if (std::equal(next.begin(), next.end(), center)) continue;
        shifts_[j] = cost(Norm::euclidean, next.data(), center);
        // The assigner must hear of a move even if its square underflows.
        moves_[j] = std::max(medians ? cost(Norm::manhattan, next.data(), center) : shifts_[j],
                             std::numeric_limits<double>::min());
        std::ranges::copy(next, center);
      }
    });
    return std::accumulate(shifts_.begin(), shifts_.end(), 0.0);
  }

  // False if the centre should stay where it is.
  bool place_center(size_t j, double* center) const {
    if (options_.objective == Objective::manhattan) {
      const auto members = std::span(members_).subspan(member_begin_[j], sums_.size_of(j));
      weighted_medians(x_, weights_, members, center, team_);
    } else {
      sums_.mean_of(j, center);
    }
    if (options_.objective == Objective::cosine && !scale_to_unit_length({center, cols_}))
      return false;
    if (options_.float32_centers) {
      for (size_t c = 0; c < cols_; ++c) center[c] = static_cast<float>(center[c]);
    }
    return true;
  }

  void list_members() {
    member_begin_.assign(clusters_ + 1, 0);
    for (size_t j = 0; j < clusters_; ++j)
      member_begin_[j + 1] = member_begin_[j] + sums_.size_of(j);
    members_.resize(member_begin_.back());
    std::vector<size_t> next = member_begin_;
    for (size_t i = 0; i < rows_; ++i) {
      if (weights_[i] > 0) members_[next[sums_.members()[i]]++] = static_cast<Index>(i);
    }
  }

  const Rows& x_;
  const Weights weights_;
  const LloydOptions& options_;
  const Team& team_;
  const Metric metric_;
  const size_t rows_, cols_, clusters_;
  size_t weighted_rows_ = 0;
  Clustering fit_;
  ClusterSums sums_;
  std::unique_ptr<Assigner> assigner_;
  std::vector<double> zero_, moves_, shifts_;
  std::vector<size_t> member_begin_;
  Buffer<Index> members_;
};

}  // namespace

std::optional<StopReason> StopRules::first_met(std::int64_t iteration, size_t moved, size_t rows,
                                               double shift, double inertia) const {
  if (target_inertia && inertia <= *target_inertia) return StopReason::target_inertia;
  if (moved <= reassign_tol * rows) return StopReason::reassign_tol;
  if (shift <= tol) return StopReason::tol;
  if (iteration >= max_iter) return StopReason::max_iter;
  return std::nullopt;
}

bool scale_to_unit_length(std::span<double> mean) {
  const double length =
      std::sqrt(std::transform_reduce(mean.begin(), mean.end(), mean.begin(), 0.0));
  if (length < 1e-12) return false;
  for (double& value : mean) value /= length;
  return true;
}

Clustering lloyd(const Rows& x, Weights weights, Dense<double> start, const LloydOptions& options,
                 const Team& team) {
  return Lloyd(x, weights, start, options, team).run();
}

}  // namespace briskfit
