#include <optional>

#include "base/routes.h"
#include "cluster/assigner.h"
#include "cluster/center_search.h"
#include "simd/row_kernels.h"
#include "simd/typed.h"

namespace briskfit {
namespace {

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

class SingleAssignment {
 public:
  SingleAssignment(Dense<double> centers, Metric metric, double limit, const Team& team)
      : centers_(centers),
        metric_(metric),
        limit_(limit),
        team_(team),
        scratches_(team),
        frame_{typical_row(centers), scale_for(max_abs(centers, team))} {}

  void run(const DenseRows& x, Index* labels) {
    const size_t rows = row_count(x), cols = column_count(x);
    // Otherwise a row within the frame is within the limit, and needs no check of its own.
    if (2 * kLongestSketch / frame_.scale > limit_) require_within(as_rows(x), limit_, team_);
    // Encoding as int16 costs about as much as it saves on this many centres.
    Coding coding = best_coding(metric_.norm, cols);
    if (coding == Coding::int16 && centers_.rows < 32 + 1600 / cols)
      coding = choose(Choice::sketch_coding, Coding::euclidean);
    search_.emplace(Sketcher(frame_, coding), metric_, centers_, 1, team_);
    const size_t trial = coding == Coding::int16 && rows >= 2048 ? 256 : 0;
    if (search_->is_too_coarse(assign_all(slice(x, 0, trial), labels)))
      search_.emplace(Sketcher(frame_, Coding::euclidean), metric_, centers_, 1, team_);
    assign_all(slice(x, trial, rows), labels + trial);
  }

 private:
  struct Scratch {
    CenterSearch::Scratch search;
    Buffer<float> sketch, bounds;
    Buffer<double> unsure_rows;
    Buffer<Index> unsure, labels;
  };

  CenterSearch::Effort assign_all(const DenseRows& x, Index* labels) {
    const bool by_panels = search_->sketcher().coding() == Coding::euclidean;
    const size_t step = std::min<size_t>(search_->block_rows(row_count(x), team_), 1024);
    return CenterSearch::total(
        team_.map_chunks(row_count(x), step, [&](size_t begin, size_t end, size_t slot) {
          const DenseRows block = slice(x, begin, end);
          return by_panels ? assign_by_panels(block, labels + begin, scratches_[slot])
                           : assign_by_sketch(block, labels + begin, scratches_[slot]);
        }));
  }

  // Going straight from rows to panels saves most of the time, and settles nearly every row.
  CenterSearch::Effort assign_by_panels(const DenseRows& block, Index* labels, Scratch& scratch) {
    const size_t rows = row_count(block), cols = column_count(block);
    const size_t step = round_up(ceil_div(8192, cols + 4), kSketchLanes);
    Index* unsure = room_for(scratch.unsure, rows + simd::kPadding);
    size_t count = 0;
    for (size_t first = 0; first < rows; first += step) {
      if (centers_.stored() > 1 << 16) team_.poll();
      const size_t found =
          search_->label_clear_rows(slice(block, first, std::min(rows, first + step)),
                                    labels + first, unsure + count, scratch.search);
      for (size_t u = 0; u < found; ++u) unsure[count++] += Index(first);
    }
    if (count == 0) return {};
    double* copies = room_for(scratch.unsure_rows, count * cols);
    for (size_t u = 0; u < count; ++u)
      std::visit([&](const auto& x) { copy_row(x, unsure[u], copies + u * cols); }, block);
    Index* settled = room_for(scratch.labels, count);
    assign_by_sketch(Dense<double>{copies, count, cols}, settled, scratch);
    for (size_t u = 0; u < count; ++u) labels[unsure[u]] = settled[u];
    return {};
  }

  CenterSearch::Effort assign_by_sketch(const DenseRows& block, Index* labels, Scratch& scratch) {
    const Sketcher& sketcher = search_->sketcher();
    const size_t rows = row_count(block), room = round_up(rows, kSketchLanes);
    float* sketch = room_for(scratch.sketch, sketcher.size_for(rows));
    float* bounds = room_for(scratch.bounds, 2 * room);
    const float residual =
        sketcher.encode(block, nullptr, 0, rows, sketch, scratch.search.encoding);
    bool in_frame = true;
    for (size_t i = 0; i < rows; ++i) in_frame &= sketcher.length(sketch, i) < kLongestSketch;
    if (in_frame) {
      return search_->assign({block, sketch, residual, labels, bounds, bounds + room, room}, true,
                             scratch.search, team_);
    }
    require_within(as_rows(block), limit_, team_.alone());
    assign_directly(block, centers_, metric_, labels, team_);
    return {};
  }

  const Dense<double> centers_;
  const Metric metric_;
  const double limit_;
  const Team& team_;
  PerThread<Scratch> scratches_;
  const Frame frame_;
  std::optional<CenterSearch> search_;
};

}  // namespace

void assign_once(const DenseRows& x, const DenseRows& centers, Metric metric, double limit,
                 Index* labels, const Team& team) {
  if (row_count(x) <= 16) {
    require_within(as_rows(x), limit, team);
    return assign_directly(x, centers, metric, labels, team);
  }
  Buffer<double> values;
  std::visit([&](const auto& c) { values.assign(c.values, c.values + c.stored()); }, centers);
  SingleAssignment({values.data(), row_count(centers), column_count(x)}, metric, limit, team)
      .run(x, labels);
}

}  // namespace briskfit
