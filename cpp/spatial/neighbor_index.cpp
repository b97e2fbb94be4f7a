#include "spatial/neighbor_index.h"

#include <numeric>

#include "base/routes.h"
#include "spatial/group_search.h"
#include "spatial/search_tasks.h"

namespace briskfit {

// Runs one task for all the queries, on the route that a trial on a few of them finds cheapest.
template <class Task>
class Search {
 public:
  Search(const NeighborIndex& index, const Task& task, const Team& team)
      : index_(index),
        task_(task),
        team_(team),
        queries_(task.pairs.queries),
        count_(row_count(queries_)) {
    if constexpr (std::is_same_v<Task, NearestTask>) {
      in_groups_ = index.tree_ && GroupSearch::suits(*index.tree_, task.pairs.metric,
                                                     task.pairs.periods, count_, task.k);
    }
  }

  void run() {
    const Metric metric = task_.pairs.metric;
    require(std::holds_alternative<Csr>(queries_) == index_.inverted_.has_value(),
            "Queries must be sparse if the indexed rows are, and only then.");
    require(metric.p == index_.metric_.p || index_.tree_, "This index serves one metric only.");
    if (count_ == 0) return;
    if (index_.inverted_) return by_inverted_index();
    if (!index_.tiles_ || metric.p != index_.metric_.p) return by_tree();
    const SearchRoute route = choose(Choice::neighbor_search, SearchRoute::by_cost);
    if (index_.tree_ &&
        (route == SearchRoute::tree || (route == SearchRoute::by_cost && count_ < 16)))
      return by_tree();
    const bool compare = index_.tree_ && route == SearchRoute::by_cost;
    const double tree_cycles = compare ? try_tree() : kInfinity;
    if (tree_cycles < kLeastTileCycles) return by_tree();
    const SortedSketch sorted = index_.tiles_->sort(as_dense(queries_), all_rows(count_), team_);
    if (compare && tree_cycles < try_tiles(*index_.tiles_, sorted).cycles) return by_tree();
    by_tiles(sorted);
  }

  struct Trial {
    double cycles, exact_costs;  // For one query.
  };

  Trial try_tiles(const TileIndex& tiles, const SortedSketch& sorted) const {
    const size_t count = sorted.rows.size(), panels = std::clamp<size_t>(count / 4096, 1, 4);
    TileScan scan(tiles, sorted);
    std::vector<Query> lanes(kSketchLanes);
    double exact_costs = 0, queries = 0;
    for (size_t p = 0; p < panels; ++p) {
      const size_t begin =
          count > kSketchLanes ? (2 * p + 1) * (count - kSketchLanes) / (2 * panels) : 0;
      scan.load(begin, std::min(count, begin + kSketchLanes));
      exact_costs += scan_panel(tiles, scan, lanes);
      queries += scan.lanes();
    }
    return {(scan.cycles() + exact_costs * tiles.sketcher().exact_cycles()) / queries,
            exact_costs / queries};
  }

 private:
  using Query = typename Task::Query;
  // Encoding, sorting and scanning its own cell cost a query about this much.
  static constexpr double kLeastTileCycles = 3000;

  double try_tree() const {
    const size_t samples = std::clamp<size_t>(count_ / 128, 2, 32);
    TreeSearch search(*index_.tree_, task_.pairs.metric, task_.pairs.periods);
    Query query;
    for (size_t s = 0; s < samples; ++s) {
      const size_t i = (2 * s + 1) * count_ / (2 * samples);
      search.start_at(as_dense(queries_), i);
      task_.search(query, i, search, *index_.tree_);
      team_.poll();
    }
    return search.visits() * index_.tree_->visit_cycles() / samples;
  }

  void by_tree() const {
    // Queries in spatial order find the nodes that they need in the cache.
    const KdTree& tree = *index_.tree_;
    const DenseRows queries = as_dense(queries_);
    const auto address = [](const Rows& x) {
      return std::visit([](const auto& m) -> const void* { return m.values; }, x);
    };
    std::optional<KdTree> own_order;
    const Index* order = nullptr;
    if (address(queries_) == address(index_.x_) && count_ == tree.size()) {
      order = tree.rows().data();
    } else if (in_groups_ ? count_ >= 256 : count_ >= 2048 && tree.size() >= 2048) {
      order = own_order.emplace(queries, team_).rows().data();
    }
    const size_t chunk =
        std::clamp<size_t>(count_ / (8 * team_.size()), tree.cols() > 8 ? 4 : 128, 1024);
    if constexpr (std::is_same_v<Task, NearestTask>) {
      if (order && in_groups_) return by_groups({order, count_}, round_up(chunk, kGroupSize));
    }
    team_.for_chunks(count_, chunk, [&](size_t begin, size_t end, size_t slot) {
      TreeSearch search(tree, task_.pairs.metric, task_.pairs.periods);
      Query query;
      for (size_t at = begin, next_poll = 1024; at < end; ++at) {
        const size_t i = order ? order[at] : at;
        if (order && at + 4 < end)
          std::visit([&](const auto& x) { prefetch(x.row(order[at + 4])); }, queries);
        if (search.visits() >= next_poll) {
          team_.poll();
          next_poll = search.visits() + 1024;
        }
        task_.will_store(i);
        search.start_at(queries, i);
        task_.search(query, i, search, tree);
        task_.store(query, i, slot);
      }
    });
  }

  void by_groups(std::span<const Index> order, size_t chunk) const {
    const DenseRows queries = as_dense(queries_);
    team_.for_chunks(count_, chunk, [&](size_t begin, size_t end, size_t) {
      GroupSearch search(*index_.tree_, task_.pairs.metric, task_.k, task_.limit);
      for (size_t at = begin, visits = 0; at < end; at += kGroupSize) {
        const auto group = order.subspan(at, std::min(kGroupSize, end - at));
        for (size_t next = at + kGroupSize; next < std::min(end, at + 2 * kGroupSize); ++next)
          std::visit([&](const auto& x) { prefetch(x.row(order[next])); }, queries);
        for (Index i : group) task_.will_store(i);
        if ((visits += search.run(queries, group)) > 1024) {
          team_.poll();
          visits = 0;
        }
        for (size_t q = 0; q < group.size(); ++q)
          task_.store(group[q], [&](size_t j) { return search.found(q, j); });
      }
    });
  }

  // Returns how many exact costs it took.
  size_t scan_panel(const TileIndex& tiles, TileScan& scan, std::vector<Query>& lanes) const {
    double limits[kSketchLanes], opened[kSketchLanes];
    for (size_t lane = 0; lane < scan.lanes(); ++lane) {
      scan.open(lane, limits[lane] = opened[lane] = task_.start(lanes[lane], scan.row(lane)));
    }
    const Index* rows = tiles.stored().rows.data();
    scan.run(
        team_, [](size_t) { return true; },
        [&](size_t lane, size_t position, double low, double high) {
          limits[lane] = task_.offer(lanes[lane], scan.row(lane), rows[position], low, high);
        },
        [&](size_t) {
          for (size_t lane = 0; lane < scan.lanes(); ++lane) {
            if (limits[lane] < opened[lane]) scan.open(lane, opened[lane] = limits[lane]);
          }
        });
    size_t exact_costs = 0;
    for (size_t lane = 0; lane < scan.lanes(); ++lane)
      exact_costs += task_.settle(lanes[lane], scan.row(lane));
    return exact_costs;
  }

  void by_tiles(const SortedSketch& sorted) const {
    const TileIndex& tiles = *index_.tiles_;
    struct Scratch {
      std::optional<TileScan> scan;
      std::vector<Query> lanes;
    };
    PerThread<Scratch> scratches(team_);
    team_.for_chunks(count_, kSketchLanes, [&](size_t begin, size_t end, size_t slot) {
      auto& [scan, lanes] = scratches[slot];
      if (!scan) scan.emplace(tiles, sorted);
      lanes.resize(std::min(kSketchLanes, count_));
      scan->load(begin, end);
      scan_panel(tiles, *scan, lanes);
      for (size_t lane = 0; lane < end - begin; ++lane)
        task_.store(lanes[lane], scan->row(lane), slot);
    });
  }

  void by_inverted_index() const {
    const InvertedIndex& inverted = *index_.inverted_;
    const size_t size = index_.size();
    PerThread<Buffer<double>> scratches(team_);
    team_.for_chunks(count_, chunk_for(4 * size), [&](size_t begin, size_t end, size_t slot) {
      double* costs = room_for(scratches[slot], size);
      Query query;
      for (size_t i = begin; i < end; ++i) {
        const SparseRow row = std::get<Csr>(queries_).row(i);
        inverted.costs(row, 0, size, costs);
        const double error = inverted.cost_error(row);
        double limit = task_.start(query, i);
        for_each_at_most(
            {costs, size}, [&] { return limit * (1 + 2 * error); },
            [&](size_t j) {
              limit =
                  task_.offer(query, i, Index(j), costs[j] * (1 - error), costs[j] * (1 + error));
            });
        task_.settle(query, i);
        task_.store(query, i, slot);
      }
    });
  }

  const NeighborIndex& index_;
  const Task& task_;
  const Team& team_;
  const Rows& queries_;
  const size_t count_;
  bool in_groups_ = false;
};

namespace {

// Sorts distinct rows below `bound`.
void sort_rows(std::span<Index> rows, size_t bound, Buffer<Index>& scratch) {
  Index* other = room_for(scratch, rows.size());
  if (rows.size() <= 64) {
    // Counting the smaller rows has no branch to mispredict.
    for (Index row : rows) {
      int rank = 0;
      for (Index rival : rows) rank += rival < row;
      other[rank] = row;
    }
    std::copy_n(other, rows.size(), rows.data());
    return;
  }
  Index* from = rows.data();
  for (int shift = 0; (bound - 1) >> shift; shift += 7, std::swap(from, other)) {
    std::uint32_t places[129] = {};
    for (size_t i = 0; i < rows.size(); ++i) ++places[(from[i] >> shift & 127) + 1];
    std::partial_sum(places, places + 128, places);
    for (size_t i = 0; i < rows.size(); ++i) other[places[from[i] >> shift & 127]++] = from[i];
  }
  if (from != rows.data()) std::copy_n(from, rows.size(), rows.data());
}

}  // namespace

void sort_by_distance(RowsWithin& found, const Team& team) {
  const size_t count = found.offsets.size() - 1;
  team.for_chunks(count, chunk_for(16 * found.rows.size() / (count + 1)),
                  [&](size_t begin, size_t end, size_t) {
                    NearestK sorter;
                    Buffer<std::int64_t> before;
                    for (size_t i = begin; i < end; ++i) {
                      const size_t first = found.offsets[i], size = found.offsets[i + 1] - first;
                      if (size < 2) continue;
                      double* distances = &found.distances[first];
                      before.assign(&found.rows[first], &found.rows[first] + size);
                      sorter.reset(size, kInfinity);
                      for (size_t j = 0; j < size; ++j) sorter.offer({distances[j], Index(j)});
                      sorter.tighten();
                      for (size_t j = 0; j < size; ++j) {
                        distances[j] = sorter[j].cost;
                        found.rows[first + j] = before[sorter[j].row];
                      }
                    }
                  });
}

NeighborIndex::NeighborIndex(const Rows& x, Metric metric, bool any_metric,
                             std::vector<double> periods, const Team& team)
    : x_(x), metric_(metric), periods_(std::move(periods)) {
  if (const Csr* sparse = std::get_if<Csr>(&x)) {
    inverted_.emplace(*sparse, metric);
    return;
  }
  const size_t cols = column_count(x);
  const SearchRoute route = choose(Choice::neighbor_search, SearchRoute::by_cost);
  bool needs_tree = any_metric || cols <= kTreeFirstColumns || route == SearchRoute::tree;
  if (size() > 0 && periods_.empty() && metric.norm != Norm::minkowski &&
      (route == SearchRoute::tiles || cols > (size() > 64 ? kTreeOnlyColumns : 64))) {
    // Where a trial on the rows themselves needs many exact costs, the sketch is too coarse for
    // them, or they hold many copies. A finer sketch mends the one, and a tree the other.
    NearestRows unused;
    const NearestTask task{{x_, x_, metric, nullptr}, 5, kInfinity, unused};
    const auto is_slow = [&](Coding coding) {
      const TileIndex& tiles = tiles_.emplace(as_dense(x), all_rows(size()), metric, coding, team);
      if (size() < 2048) return false;
      const auto trial = Search(*this, task, team).try_tiles(tiles, tiles.stored());
      return trial.exact_costs > 32 &&
             trial.exact_costs * tiles.sketcher().exact_cycles() > 0.6 * trial.cycles;
    };
    const Coding coding = best_coding(metric.norm, cols);
    needs_tree |= is_slow(coding) && (coding != Coding::int16 || is_slow(Coding::euclidean));
  }
  if (needs_tree || !tiles_) tree_.emplace(as_dense(x), team);
}

NearestRows NeighborIndex::nearest(const Rows& queries, size_t k, Metric metric, double limit,
                                   const Team& team) const {
  require(k > 0 && k <= kMaxIndex, "k must be between 1 and 2,147,483,647.");
  const size_t entries = row_count(queries) * k;
  NearestRows result{Buffer<double>(entries), Buffer<std::int64_t>(entries)};
  Search(*this, NearestTask{{queries, x_, metric, periods()}, k, limit, result}, team).run();
  return result;
}

Buffer<double> NeighborIndex::weight_within(const Rows& queries, Limits limits, Metric metric,
                                            Weights weights, const Team& team) const {
  Buffer<double> result(row_count(queries));
  std::optional<TreeWeights> tree_weights;
  if (tree_) tree_weights.emplace(*tree_, weights);
  const WeightTask task{{{queries, x_, metric, periods()}, limits},
                        weights,
                        tree_ ? &*tree_weights : nullptr,
                        result};
  Search(*this, task, team).run();
  return result;
}

RowLabels NeighborIndex::label_rows(std::span<const Index> labels) const {
  RowLabels result{{labels.begin(), labels.end()}, {}};
  const auto least_in_leaf = [&](size_t leaf) {
    Index least = -1;
    for (size_t at = tree_->begin(leaf); at < tree_->end(leaf); ++at)
      least = lesser_label(least, labels[tree_->rows()[at]]);
    return least;
  };
  if (tree_) result.by_slot = tree_->fold(Index{-1}, least_in_leaf, lesser_label);
  return result;
}

Buffer<std::int64_t> NeighborIndex::least_label(const Rows& queries, double limit,
                                                const RowLabels& labels, const Team& team) const {
  Buffer<std::int64_t> result(row_count(queries));
  Search(*this, LabelTask{{{queries, x_, metric_, periods()}, {{&limit, 1}}}, labels, result}, team)
      .run();
  return result;
}

RowsWithin NeighborIndex::within(const Rows& queries, Limits limits, Metric metric,
                                 WithinOptions options, const Team& team) const {
  const size_t count = row_count(queries);
  const Pairs pairs{queries, x_, metric, periods()};
  std::vector<std::span<Index>> lists(count);
  PerThread<std::vector<Buffer<Index>>> pages(team);
  Search(*this, ListTask{{pairs, limits}, options.later_rows_only, lists, pages}, team).run();

  RowsWithin result{Buffer<std::int64_t>(count + 1, 0), {}, {}};
  for (size_t i = 0; i < count; ++i) result.offsets[i + 1] = result.offsets[i] + lists[i].size();
  const size_t total = result.offsets.back();
  result.rows.resize(total);
  result.distances.resize(options.distances ? total : 0);
  const size_t work = (total / (count + 1) + 4) * (8 + (options.distances ? row_work(x_) : 0));
  team.for_chunks(count, chunk_for(work), [&](size_t begin, size_t end, size_t) {
    Buffer<Index> scratch;
    for (size_t i = begin; i < end; ++i) {
      sort_rows(lists[i], size(), scratch);
      std::ranges::copy(lists[i], result.rows.begin() + result.offsets[i]);
      if (!options.distances) continue;
      double* out = result.distances.data() + result.offsets[i];
      pairs.costs(i, lists[i], out);
      for (size_t j = 0; j < lists[i].size(); ++j) out[j] = metric.distance_of(out[j]);
    }
  });
  return result;
}

}  // namespace briskfit
