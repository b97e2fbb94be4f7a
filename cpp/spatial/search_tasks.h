// The things that a search can be asked for. A task has one Query for each query in flight,
// which either drives a TreeSearch, or is offered rows whose costs are known between bounds.
#pragma once

#include "spatial/exact_costs.h"
#include "spatial/neighbor_index.h"
#include "spatial/tree_search.h"

namespace briskfit {

// Exact costs between the queries and the indexed rows.
struct Pairs {
  const Rows &queries, &x;
  Metric metric;
  const double* periods;

  void costs(size_t i, std::span<const Index> rows, double* out) const {
    if (const Csr* sparse = std::get_if<Csr>(&x)) {
      exact_costs(std::get<Csr>(queries).row(i), *sparse, rows, metric, out);
    } else {
      exact_costs(as_dense(queries), i, as_dense(x), rows, metric, periods, out);
    }
  }
  bool is_within(size_t i, Index row, double limit) const {
    if (!periods && !std::holds_alternative<Csr>(x))
      return briskfit::is_within(as_dense(queries), i, as_dense(x), row, metric, limit);
    double cost;
    costs(i, {&row, 1}, &cost);
    return cost <= limit;
  }
};

struct NearestTask {
  Pairs pairs;
  size_t k;
  double limit;
  NearestRows& result;

  struct Query {
    NearestK nearest;
    Shortlist shortlist;
    std::vector<Index> rows;
    Buffer<double> costs;
    double guess = kInfinity, slack = 0;
  };

  void search(Query& query, size_t, TreeSearch& search, const KdTree& tree) const {
    const auto finds_all_within = [&](double cost) {
      query.nearest.reset(k, cost);
      search.find_nearest(query.nearest);
      query.nearest.tighten();
      return query.nearest.worst().row != NearestK::kNobody;
    };
    if (!(query.guess < limit && finds_all_within(query.guess))) finds_all_within(limit);
    if (!NearestK::is_long(k)) return;
    // Queries come in spatial order, and many neighbours fill nearly the same ball each time.
    // Starting from one of twice the volume spares most of the sorting.
    if (query.slack == 0) query.slack = pairs.metric.cost_of(std::pow(2, 1.0 / tree.cols()));
    query.guess = query.nearest.worst().cost * query.slack;
  }

  double start(Query& query, size_t) const {
    query.shortlist.reset(k, limit);
    return limit;
  }
  // Returns the limit from now on.
  double offer(Query& query, size_t, Index row, double low, double high) const {
    query.shortlist.offer(row, low, high);
    return query.shortlist.limit();
  }
  // Returns how many exact costs it took.
  size_t settle(Query& query, size_t i) const {
    query.shortlist.list_rows(query.rows);
    double* costs = room_for(query.costs, query.rows.size());
    pairs.costs(i, query.rows, costs);
    query.nearest.reset(k, limit);
    for (size_t j = 0; j < query.rows.size(); ++j) query.nearest.offer({costs[j], query.rows[j]});
    query.nearest.tighten();
    return query.rows.size();
  }

  void store(Query& query, size_t i, size_t) const {
    store(i, [&](size_t j) { return query.nearest[j]; });
  }
  template <class Found>
  void store(size_t i, Found found_at) const {
    const auto missing = static_cast<std::int64_t>(row_count(pairs.x));
    double* distances = &result.distances[i * k];
    std::int64_t* rows = &result.rows[i * k];
    const Metric metric = pairs.metric;
    for (size_t j = 0; j < k; ++j) {
      const Neighbor found = found_at(j);
      const bool exists = found.row != NearestK::kNobody;
      distances[j] = exists ? metric.distance_of(found.cost) : kInfinity;
      rows[j] = exists ? found.row : missing;
    }
  }

  void will_store(size_t i) const {
    for (size_t j = 0; j < std::min<size_t>(k + 7, 64); j += 8) {
      prefetch(&result.distances[i * k + std::min(j, k - 1)]);
      prefetch(&result.rows[i * k + std::min(j, k - 1)]);
    }
  }
};

// What the radius tasks share: only a cost that straddles the limit is measured exactly.
template <class Task>
struct RadiusTask {
  Pairs pairs;
  Limits limits;

  void will_store(size_t) const {}

  template <class Query>
  double start(Query& query, size_t i) const {
    query.clear();
    return limits[i];
  }
  template <class Query>
  double offer(Query& query, size_t i, Index row, double low, double high) const {
    if (low > limits[i]) return limits[i];
    query.exact_costs += !(high <= limits[i]);
    if (high <= limits[i] || pairs.is_within(i, row, limits[i]))
      static_cast<const Task*>(this)->take(query, row);
    return limits[i];
  }
  template <class Query>
  size_t settle(Query& query, size_t) const {
    return query.exact_costs;
  }
};

struct WeightTask : RadiusTask<WeightTask> {
  Weights weights;
  const TreeWeights* tree_weights;
  Buffer<double>& result;

  struct Query {
    double sum;
    size_t exact_costs;
    void clear() { *this = {}; }
  };

  void search(Query& query, size_t i, TreeSearch& search, const KdTree&) const {
    query.clear();
    search.find_within(
        limits[i], [&](size_t slot) { query.sum += tree_weights->of_slot(slot); },
        [&](size_t slot, std::uint32_t mask) { query.sum += tree_weights->of_points(slot, mask); });
  }
  void take(Query& query, Index row) const { query.sum += weights[row]; }
  void store(Query& query, size_t i, size_t) const { result[i] = query.sum; }
};

struct LabelTask : RadiusTask<LabelTask> {
  const RowLabels& labels;
  Buffer<std::int64_t>& result;

  struct Query {
    Index label;
    size_t exact_costs;
    void clear() { *this = {-1, 0}; }
  };

  void search(Query& query, size_t i, TreeSearch& search, const KdTree& tree) const {
    query.clear();
    search.find_within(
        limits[i],
        [&](size_t slot) { query.label = lesser_label(query.label, labels.by_slot[slot]); },
        [&](size_t slot, std::uint32_t mask) {
          if (lesser_label(query.label, labels.by_slot[slot]) == query.label) return;
          for_each_bit(mask, [&](size_t at) { take(query, tree.rows()[tree.begin(slot) + at]); });
        });
  }
  void take(Query& query, Index row) const {
    query.label = lesser_label(query.label, labels.by_row[row]);
  }
  // No label is less than 0, so a query that has it is done.
  double offer(Query& query, size_t i, Index row, double low, double high) const {
    if (lesser_label(query.label, labels.by_row[row]) != query.label)
      RadiusTask::offer(query, i, row, low, high);
    return query.label == 0 ? -1 : limits[i];
  }
  void store(Query& query, size_t i, size_t) const { result[i] = query.label; }
};

// Each thread appends its queries' rows to pages of its own; `lists` says where they are.
struct ListTask : RadiusTask<ListTask> {
  bool later_rows_only;
  std::vector<std::span<Index>>& lists;
  PerThread<std::vector<Buffer<Index>>>& pages;

  struct Query {
    Buffer<Index> rows;
    size_t exact_costs;
    void clear() {
      rows.clear();
      exact_costs = 0;
    }
  };

  void search(Query& query, size_t i, TreeSearch& search, const KdTree& tree) const {
    query.clear();
    const Index* rows = tree.rows().data();
    search.find_within(
        limits[i],
        [&](size_t slot) {
          query.rows.insert(query.rows.end(), rows + tree.begin(slot), rows + tree.end(slot));
        },
        [&](size_t slot, std::uint32_t mask) {
          for_each_bit(mask,
                       [&, first = rows + tree.begin(slot)](size_t at) { take(query, first[at]); });
        });
  }
  void take(Query& query, Index row) const { query.rows.push_back(row); }

  void store(Query& query, size_t i, size_t slot) const {
    if (later_rows_only) std::erase_if(query.rows, [i](Index row) { return size_t(row) <= i; });
    auto& own = pages[slot];
    const size_t count = query.rows.size();
    if (own.empty() || own.back().size() + count > own.back().capacity()) {
      const size_t page = size_t{256} << std::min<size_t>(own.size(), 13);
      own.emplace_back().reserve(std::max(count, page));
    }
    Buffer<Index>& page = own.back();
    page.resize(page.size() + count);
    lists[i] = std::span(page).last(count);
    std::ranges::copy(query.rows, lists[i].begin());
  }
};

}  // namespace briskfit
