#include "ga/survival.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace briskfit::ga {
namespace {

// Sorts `order` by keys[candidate], and keeps equal ones as they stand. Counting each key's rank
// with vector instructions beats any sort with branches at the usual population sizes.
void sort_by(const double* keys, std::span<std::int64_t> order) {
  constexpr size_t kMostCounted = 256;
  const auto is_less = [&](size_t a, size_t b) { return keys[a] < keys[b]; };
  if (std::ranges::is_sorted(order, is_less)) return;
  if (order.size() > kMostCounted) {
    const size_t half = order.size() / 2;
    sort_by(keys, order.first(half));
    sort_by(keys, order.subspan(half));
    return std::inplace_merge(order.begin(), order.begin() + half, order.end(), is_less);
  }
  double own[kMostCounted + simd::kPadding] = {}, ranks[kMostCounted + simd::kPadding];
  std::int64_t before[kMostCounted];
  for (size_t i = 0; i < order.size(); ++i) own[i] = keys[before[i] = order[i]];
  simd::kernels().genetic.ranks(own, order.size(), ranks);
  for (size_t i = 0; i < order.size(); ++i) order[static_cast<int>(ranks[i])] = before[i];
}

// Marks the candidates of a tied group that repeat an earlier one of it.
void mark_copies(const Candidates& candidates, std::span<const std::int64_t> group,
                 std::vector<char>& is_copy) {
  const size_t parts = candidates.children.size();
  const auto are_equal = [&](size_t a, size_t b) {
    for (size_t part = 0; part < parts; ++part) {
      if (std::memcmp(candidates.genes(part, a), candidates.genes(part, b), candidates.width(part)))
        return false;
    }
    return true;
  };
  if (group.size() <= 3) {
    for (size_t at = 1; at < group.size(); ++at)
      is_copy[group[at]] =
          are_equal(group[0], group[at]) || (at == 2 && are_equal(group[1], group[2]));
    return;
  }
  struct Entry {
    std::uint64_t key;
    std::int64_t candidate;
  };
  std::vector<Entry> seen(std::bit_ceil(2 * group.size()), {0, -1});
  for (std::int64_t candidate : group) {
    std::uint64_t hash = 0;
    for (size_t part = 0; part < parts; ++part) {
      hash = hash * 31 + simd::kernels().genetic.hash(candidates.genes(part, candidate),
                                                      candidates.width(part));
    }
    size_t at = hash >> 24 & (seen.size() - 1);
    while (seen[at].candidate >= 0 &&
           !(seen[at].key == hash && are_equal(seen[at].candidate, candidate)))
      at = (at + 1) & (seen.size() - 1);
    is_copy[candidate] = seen[at].candidate >= 0;
    if (!is_copy[candidate]) seen[at] = {hash, candidate};
  }
}

Choices by_score(const Candidates& candidates, Dense<double> scores, size_t count) {
  Buffer<double> values(scores.rows), violations(candidates.violations ? scores.rows : 0);
  std::transform(scores.values, scores.values + scores.rows, values.begin(), worst_if_nan);
  std::transform(candidates.violations, candidates.violations + violations.size(),
                 violations.begin(), worst_if_nan);
  Choices ranked(scores.rows);
  std::iota(ranked.begin(), ranked.end(), 0);
  sort_by(values.data(), ranked);
  if (!violations.empty()) sort_by(violations.data(), ranked);
  const auto ties = [&](size_t a, size_t b) {
    return values[a] == values[b] && (violations.empty() || violations[a] == violations[b]);
  };
  Choices chosen, copies, group;
  chosen.reserve(scores.rows);
  std::vector<char> is_copy(scores.rows);
  for (auto next = ranked.begin(); next != ranked.end() && chosen.size() < count;) {
    if (next + 1 == ranked.end() || !ties(next[0], next[1])) {
      chosen.push_back(*next++);
      continue;
    }
    group.clear();
    for (const size_t head = *next; next != ranked.end() && ties(head, *next); ++next)
      group.push_back(*next);
    mark_copies(candidates, group, is_copy);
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
