#include <optional>

#include "base/routes.h"
#include "cluster/assigner.h"
#include "cluster/center_search.h"
#include "simd/row_kernels.h"
#include "simd/typed.h"

namespace briskfit {
namespace {

DenseRows slice(const DenseRows& x, size_t begin, size_t end) {
  return std::visit([&](const auto& rows) { return DenseRows(rows.slice(begin, end)); }, x);
}

CenterSearch::Effort total(const std::vector<CenterSearch::Effort>& efforts) {
  CenterSearch::Effort sum;
  for (const auto& effort : efforts) {
    sum.keys += effort.keys;
    sum.exact_costs += effort.exact_costs;
  }
  return sum;
}

// Enough rows to fill the lanes of every scan, few enough to keep their sketch in the L2 cache and
// to give each thread several blocks.
size_t block_rows(size_t rows, const Sketcher& sketcher, size_t centers, const Team& team) {
  const size_t cached = std::clamp<size_t>((size_t{1} << 17) / sketcher.stride(), 512, 4096);
  const size_t worth_a_task = chunk_for(size_t(10 + centers * sketcher.key_cycles()) * 2);
  const size_t shared = std::max(worth_a_task, ceil_div(rows, 4 * team.size()));
  return round_up(std::min(cached, shared), kSketchLanes);
}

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
    effort_ =
        total(team.map_chunks(row_count(x_), block_, [&](size_t begin, size_t end, size_t slot) {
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
    block_ =
        std::min(block_rows(rows, sketcher, centers_.rows, team), round_up(rows, kSketchLanes));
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
    assign_once(x_, centers_, metric_, labels, team);
  }

 private:
  DenseRows x_;
  Dense<double> centers_;
  Metric metric_;
};

// Measures every centre from every row: the quickest way for a few rows.
void assign_directly(const DenseRows& x, const DenseRows& centers, Metric metric, Index* labels,
                     const Team& team) {
  std::visit(
      [&]<class T>(const auto& rows, const Dense<T>& all) {
        Buffer<double> row(rows.cols), costs(all.rows);
        for (size_t i = 0; i < rows.rows; ++i) {
          team.poll();
          copy_row(rows, i, row.data());
          simd::typed<T>(simd::kernels().row)
              .costs(metric.norm, all.values, all.cols, nullptr, row.data(), nullptr, all.rows,
                     costs.data());
          Closest closest;
          for (size_t j = 0; j < all.rows; ++j) {
            closest.offer(Index(j), costs[j], summing_error(all.cols),
                          [&](Index c) { return metric.cost(row.data(), all.row(c), all.cols); });
          }
          labels[i] = closest.center;
        }
      },
      x, centers);
}

}  // namespace

std::unique_ptr<Assigner> dense_assigner(const DenseRows& x, Dense<double> centers, Metric metric,
                                         const Team& team) {
  return std::make_unique<DenseAssigner>(x, centers, metric, team);
}

std::unique_ptr<Assigner> streaming_assigner(const DenseRows& x, Dense<double> centers,
                                             Metric metric) {
  return std::make_unique<StreamingAssigner>(x, centers, metric);
}

void assign_once(const DenseRows& x, const DenseRows& centers, Metric metric, Index* labels,
                 const Team& team) {
  const size_t rows = row_count(x), cols = column_count(x);
  if (rows <= 16) return assign_directly(x, centers, metric, labels, team);

  Buffer<double> values;
  std::visit([&](const auto& c) { values.assign(c.values, c.values + c.stored()); }, centers);
  const Dense<double> wide{values.data(), row_count(centers), cols};
  const double magnitude = max_abs(wide, team);
  const Frame frame{typical_row(wide), scale_for(magnitude)};
  struct Scratch {
    CenterSearch::Scratch search;
    Buffer<float> sketch, bounds;
  };
  PerThread<Scratch> scratches(team);

  const auto assign_range = [&](const CenterSearch& search, size_t first, size_t last) {
    const Sketcher& sketcher = search.sketcher();
    const size_t step = std::min<size_t>(block_rows(last - first, sketcher, wide.rows, team), 1024);
    return total(team.map_chunks(last - first, step, [&](size_t begin, size_t end, size_t slot) {
      const DenseRows part = slice(x, first + begin, first + end);
      Scratch& scratch = scratches[slot];
      float* sketch = room_for(scratch.sketch, sketcher.size_for(step));
      float* bounds = room_for(scratch.bounds, 2 * step);
      const float residual =
          sketcher.encode(part, nullptr, 0, end - begin, sketch, scratch.search.encoding);
      bool in_frame = true;
      for (size_t i = 0; i < end - begin; ++i)
        in_frame &= sketcher.length(sketch, i) < kLongestSketch;
      if (!in_frame) {
        assign_directly(part, wide, metric, labels + first + begin, team);
        return CenterSearch::Effort{};
      }
      const RowBlock block{part,   sketch,        residual, labels + first + begin,
                           bounds, bounds + step, step};
      return search.assign(block, true, scratch.search, team);
    }));
  };

  // Encoding as int16 costs about as much as it saves on 16 centres.
  Coding coding = best_coding(metric.norm, cols);
  if (coding == Coding::int16 && wide.rows < 16)
    coding = choose(Choice::sketch_coding, Coding::euclidean);
  std::optional<CenterSearch> search(std::in_place, Sketcher(frame, coding), metric, wide, 1, team);
  const size_t trial = rows < 2048 ? rows : 256;
  const auto effort = assign_range(*search, 0, trial);
  if (trial < rows && search->is_too_coarse(effort)) {
    search.emplace(Sketcher(frame, Coding::euclidean), metric, wide, 1, team);
  }
  assign_range(*search, trial, rows);
}

}  // namespace briskfit
