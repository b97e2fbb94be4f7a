#include <optional>

#include "base/routes.h"
#include "cluster/assigner.h"
#include "cluster/center_search.h"

namespace briskfit {
namespace {

// More groups skip more centres, but each scan has a fixed cost, and each group a bound per row.
size_t group_count(const DenseRows& x, const Sketcher& sketcher, size_t centers) {
  const double scan_overhead = 25 + 0.3 * sketcher.words();
  const double group_size = std::max(16.0, 2 * scan_overhead / sketcher.key_cycles());
  const size_t row_bytes = column_count(x) * (x.index() == 0 ? sizeof(float) : sizeof(double));
  const size_t budget = std::max(row_bytes + 48, (size_t{24} << 20) / row_count(x));
  const auto by_cost = std::min<size_t>({size_t(centers / group_size + 0.5), budget / 4, 128});
  return std::clamp<size_t>(choose(Choice::center_groups, by_cost), 1, centers);
}

class DenseAssigner final : public Assigner {
 public:
  DenseAssigner(const DenseRows& x, Dense<double> centers, Metric metric, const Team& team)
      : x_(x), centers_(centers), metric_(metric), scratch_(team) {
    // Later centres are means or medians of rows, or of unit length, so they stay in this frame.
    const double magnitude = std::max(max_abs(as_rows(x), team), max_abs(centers, team));
    frame_ = {typical_row(x), scale_for(magnitude)};
  }

  void assign(std::span<const double> moves, Index* labels, const Team& team) override {
    const bool refine = search_ && search_->is_too_coarse(effort_);
    const bool fresh = moves.empty() || refine;
    if (fresh) {
      start(refine ? Coding::euclidean : best_coding(metric_.norm, centers_.cols), team);
    } else {
      search_->centers_moved(moves, team);
    }
    const Sketcher& sketcher = search_->sketcher();
    effort_ = CenterSearch::total(
        team.map_chunks(row_count(x_), block_, [&](size_t begin, size_t end, size_t slot) {
          float* sketch = sketch_.data() + begin / block_ * sketcher.size_for(block_);
          float* bounds = bounds_.data() + begin * (search_->groups() + 1);
          float& residual = residuals_[begin / block_];
          if (fresh)
            residual = sketcher.encode(x_, nullptr, begin, end, sketch, scratch_[slot].encoding);
          const RowBlock block{slice(x_, begin, end), sketch, residual, labels + begin, bounds,
                               bounds + block_,       block_};
          return search_->assign(block, fresh, scratch_[slot], team);
        }));
  }

 private:
  void start(Coding coding, const Team& team) {
    const Sketcher sketcher(frame_, coding);
    const size_t rows = row_count(x_), groups = group_count(x_, sketcher, centers_.rows);
    search_.emplace(sketcher, metric_, centers_, groups, team);
    block_ = std::min(search_->block_rows(rows, team), round_up(rows, kSketchLanes));
    const size_t blocks = ceil_div(rows, block_);
    sketch_ = bounds_ = Buffer<float>();
    sketch_.shrink_to_fit();
    sketch_.resize(blocks * sketcher.size_for(block_));
    bounds_.resize(blocks * block_ * (groups + 1));
    residuals_.resize(blocks);
  }

  DenseRows x_;
  Dense<double> centers_;
  Metric metric_;
  Frame frame_;
  std::optional<CenterSearch> search_;
  size_t block_ = 0;
  Buffer<float> sketch_, bounds_, residuals_;
  PerThread<CenterSearch::Scratch> scratch_;
  CenterSearch::Effort effort_;
};

class StreamingAssigner final : public Assigner {
 public:
  StreamingAssigner(const DenseRows& x, Dense<double> centers, Metric metric)
      : x_(x), centers_(centers), metric_(metric) {}

  void assign(std::span<const double>, Index* labels, const Team& team) override {
    assign_once(x_, centers_, metric_, kInfinity, labels, team);
  }

 private:
  DenseRows x_;
  Dense<double> centers_;
  Metric metric_;
};

}  // namespace

std::unique_ptr<Assigner> dense_assigner(const DenseRows& x, Dense<double> centers, Metric metric,
                                         const Team& team) {
  return std::make_unique<DenseAssigner>(x, centers, metric, team);
}

std::unique_ptr<Assigner> streaming_assigner(const DenseRows& x, Dense<double> centers,
                                             Metric metric) {
  return std::make_unique<StreamingAssigner>(x, centers, metric);
}

}  // namespace briskfit
