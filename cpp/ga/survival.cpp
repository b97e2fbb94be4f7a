#include "ga/survival.h"

#include <cmath>
#include <cstring>

namespace briskfit::ga {
namespace {

double worst_if_nan(double score) { return std::isnan(score) ? kInfinity : score; }

struct Standing {
  double first, second;
  std::int64_t candidate;
  bool ties_with(const Standing& other) const {
    return first == other.first && second == other.second;
  }
  bool operator<(const Standing& other) const {
    if (first != other.first) return first < other.first;
    return second < other.second || (second == other.second && candidate < other.candidate);
  }
};

// Marks the candidates of a tied group that repeat an earlier one of it.
void mark_copies(const Candidates& candidates, std::span<const std::int64_t> group,
                 std::vector<char>& is_copy) {
  const auto compare = [&](size_t a, size_t b) {
    for (size_t part = 0; part < candidates.children.size(); ++part) {
      if (const int order = std::memcmp(candidates.genes(part, a), candidates.genes(part, b),
                                        candidates.width(part)))
        return order;
    }
    return 0;
  };
  std::vector<std::int64_t> sorted(group.begin(), group.end());
  std::ranges::sort(sorted, [&](size_t a, size_t b) {
    const int order = compare(a, b);
    return order < 0 || (order == 0 && a < b);
  });
  for (size_t at = 1; at < sorted.size(); ++at)
    is_copy[sorted[at]] = compare(sorted[at - 1], sorted[at]) == 0;
}

Choices by_score(const Candidates& candidates, Dense<double> scores, size_t count) {
  const size_t children = candidates.child_count();
  std::vector<Standing> standings(scores.rows), merged(scores.rows);
  for (size_t i = 0; i < scores.rows; ++i) {
    standings[i] = {candidates.violations ? worst_if_nan(candidates.violations[i]) : 0,
                    worst_if_nan(scores.values[i]), std::int64_t(i)};
  }
  // The elders come in order, but for their copies. Children behind all of them rarely survive,
  // so those are sorted only when needed.
  const auto elders = standings.begin() + children;
  if (!std::is_sorted(elders, standings.end())) std::sort(elders, standings.end());
  const auto laggards = elders == standings.end()
                            ? elders
                            : std::partition(standings.begin(), elders, [&](const Standing& child) {
                                return child < standings.back();
                              });
  std::sort(standings.begin(), laggards);
  const auto sorted_end =
      std::merge(standings.begin(), laggards, elders, standings.end(), merged.begin());
  std::copy(laggards, elders, sorted_end);

  Choices chosen, copies, group;
  std::vector<char> is_copy(scores.rows);
  for (auto next = merged.begin(); next != merged.end() && chosen.size() < count;) {
    if (next == sorted_end) std::sort(next, merged.end());
    group.clear();
    for (const Standing& head = *next; next != merged.end() && head.ties_with(*next); ++next)
      group.push_back(next->candidate);
    if (group.size() > 1) mark_copies(candidates, group, is_copy);
    for (std::int64_t candidate : group)
      (is_copy[candidate] ? copies : chosen).push_back(candidate);
  }
  chosen.insert(chosen.end(), copies.begin(), copies.end());
  return chosen;
}

// Adds to each member of a front the gap between its neighbours, as a share of each objective's
// range.
void add_crowding(Dense<double> scores, Choices members, std::vector<double>& crowding) {
  for (size_t objective = 0; objective < scores.cols; ++objective) {
    const auto value = [&](size_t i) { return worst_if_nan(scores.row(i)[objective]); };
    std::ranges::sort(members, {}, [&](std::int64_t i) { return std::pair{value(i), i}; });
    const double range = value(members.back()) - value(members.front());
    if (!(range > 0)) continue;
    crowding[members.front()] = crowding[members.back()] = kInfinity;
    for (size_t at = 1; at + 1 < members.size() && std::isfinite(range); ++at) {
      crowding[members[at]] += (value(members[at + 1]) - value(members[at - 1])) / range;
    }
  }
}

Choices lexicographic_order(Dense<double> scores, const double* violations) {
  Choices order(scores.rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) {
    for (size_t c = violations ? 0 : 1; c <= scores.cols; ++c) {
      const double x = worst_if_nan(c ? scores.row(a)[c - 1] : violations[a]);
      const double y = worst_if_nan(c ? scores.row(b)[c - 1] : violations[b]);
      if (x != y) return x < y;
    }
    return a < b;
  });
  return order;
}

bool have_equal_scores(Dense<double> scores, size_t a, size_t b) {
  return std::ranges::equal(std::span(scores.row(a), scores.cols),
                            std::span(scores.row(b), scores.cols), {}, worst_if_nan, worst_if_nan);
}

// In lexicographic order a row can be dominated only by earlier ones, and whether a front dominates
// it is monotonic, so a binary search finds its front (Zhang, Tian, Cheng and Jin).
Choices fronts_in_order(Dense<double> scores, const double* violations, const Choices& order,
                        const Team& team) {
  const auto dominates = [&](size_t earlier, size_t row) {
    if (violations && worst_if_nan(violations[earlier]) < worst_if_nan(violations[row]))
      return true;
    for (size_t c = 1; c < scores.cols; ++c) {
      if (worst_if_nan(scores.row(earlier)[c]) > worst_if_nan(scores.row(row)[c])) return false;
    }
    return !have_equal_scores(scores, earlier, row);
  };
  Choices front_of(scores.rows);
  std::vector<Choices> fronts;
  for (std::int64_t row : order) {
    if (row % 64 == 0) team.poll();
    const auto front = std::ranges::partition_point(fronts, [&](const Choices& members) {
      // With two objectives, a front's latest row has its best second score.
      const auto last = scores.cols <= 2 ? members.rbegin() + 1 : members.rend();
      return std::any_of(members.rbegin(), last,
                         [&](size_t member) { return dominates(member, row); });
    });
    front_of[row] = front - fronts.begin();
    (front == fronts.end() ? fronts.emplace_back() : *front).push_back(row);
  }
  return front_of;
}

Choices by_front(const Candidates& candidates, Dense<double> scores, const Team& team) {
  const Choices order = lexicographic_order(scores, candidates.violations);
  const Choices front_of = fronts_in_order(scores, candidates.violations, order, team);
  std::vector<char> is_copy(scores.rows);
  for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    while (end < order.size() && front_of[order[end]] == front_of[order[begin]] &&
           have_equal_scores(scores, order[end], order[begin]))
      ++end;
    if (end - begin > 1)
      mark_copies(candidates, std::span(order).subspan(begin, end - begin), is_copy);
  }
  std::vector<Choices> fronts(std::ranges::max(front_of) + 1);
  for (std::int64_t row : order) {
    if (!is_copy[row]) fronts[front_of[row]].push_back(row);
  }
  std::vector<double> crowding(scores.rows);
  for (const Choices& members : fronts) add_crowding(scores, members, crowding);
  Choices chosen = order;
  std::ranges::sort(chosen, {}, [&](std::int64_t i) {
    return std::tuple{is_copy[i], front_of[i], -crowding[i], i};
  });
  return chosen;
}

}  // namespace

Choices pareto_fronts(Dense<double> scores, const double* violations, const Team& team) {
  return fronts_in_order(scores, violations, lexicographic_order(scores, violations), team);
}

Choices survivors(const Candidates& candidates, Dense<double> scores, size_t count,
                  const Team& team) {
  Choices chosen =
      scores.cols == 1 ? by_score(candidates, scores, count) : by_front(candidates, scores, team);
  chosen.resize(std::min(count, scores.rows));
  return chosen;
}

}  // namespace briskfit::ga
