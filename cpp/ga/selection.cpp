#include <cmath>

#include "ga/operators.h"

namespace briskfit::ga {
namespace {

Choices best_first(std::span<const double> scores) {
  Choices order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(scores))
    std::ranges::stable_sort(order, {}, [&](size_t i) { return scores[i]; });
  return order;
}

// How far each score is below the worst finite one, so that no shift or sign matters.
std::vector<double> proportional_weights(std::span<const double> scores) {
  const double best = std::ranges::min(scores);
  double worst = best;
  for (double score : scores) worst = std::isfinite(score) ? std::max(worst, score) : worst;
  const double range = worst / 2 - best / 2;
  std::vector<double> weights;
  for (double score : scores) {
    if (!std::isfinite(range) || range == 0) {
      weights.push_back(score == best);
    } else {
      weights.push_back(std::isfinite(score) ? (worst / 2 - score / 2) / range : 0);
    }
  }
  return weights;
}

std::vector<double> rank_weights(std::span<const double> scores, double pressure) {
  std::vector<double> weights(scores.size());
  const double last = std::max<double>(scores.size() - 1, 1);
  size_t rank = 0;
  for (size_t i : best_first(scores)) weights[i] = pressure - (2 * pressure - 2) * (rank++ / last);
  return weights;
}

// Finds each pointer(c), a share of the whole wheel, among the running sums of the weights.
template <class Pointer>
void spin(std::vector<double> weights, Choices& chosen, Pointer pointer) {
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  for (size_t c = 0; c < chosen.size(); ++c) {
    const double target = pointer(c) * weights.back();
    size_t first = 0;
    for (size_t size = weights.size(); size > 1; size -= size / 2) {
      first += weights[first + size / 2 - 1] < target ? size / 2 : 0;
    }
    chosen[c] = static_cast<std::int64_t>(first);
  }
}

}  // namespace

Choices select(Selection method, double parameter, std::span<const double> given, size_t count,
               Seed seed) {
  Buffer<double> scores(given.size());
  std::ranges::transform(given, scores.begin(),
                         [](double score) { return std::isnan(score) ? kInfinity : score; });
  RandomStream random(seed);
  Choices chosen(count);
  const auto anywhere = [&](size_t) { return random.unit(); };
  switch (method) {
    case Selection::tournament:
      for (auto& winner : chosen) {
        size_t best = random.index(scores.size());
        for (size_t round = 1; round < parameter; ++round) {
          const size_t rivals[] = {best, random.index(scores.size())};
          best = rivals[scores[rivals[1]] < scores[best]];
        }
        winner = static_cast<std::int64_t>(best);
      }
      break;
    case Selection::roulette:
      spin(proportional_weights(scores), chosen, anywhere);
      break;
    case Selection::rank:
      spin(rank_weights(scores, parameter), chosen, anywhere);
      break;
    case Selection::sus:
      spin(proportional_weights(scores), chosen,
           [&, offset = random.unit()](size_t c) { return (c + offset) / count; });
      random.shuffle(chosen.data(), count);  // Or each row would mate with its own copies.
      break;
    case Selection::truncation: {
      const Choices order = best_first(scores);
      const double kept =
          std::clamp<double>(std::ceil(parameter * scores.size()), 1, scores.size());
      for (auto& row : chosen) row = order[random.index(static_cast<size_t>(kept))];
    }
  }
  return chosen;
}

}  // namespace briskfit::ga
