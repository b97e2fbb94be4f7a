#include <bit>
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

void hold_tournaments(std::span<const double> scores, size_t size, RandomStream& random,
                      Choices& winners) {
  // Whole numbers that order as the scores do can be compared without branches.
  Buffer<std::uint64_t> keys(scores.size());
  std::ranges::transform(scores, keys.begin(), [](double score) {
    const auto bits = std::bit_cast<std::uint64_t>(score + 0.0);
    return bits ^ ((0 - (bits >> 63)) | std::uint64_t{1} << 63);
  });
  const size_t batch = ceil_div(1024, size), rows = keys.size();
  Buffer<std::uint32_t> words(batch * size);
  for (size_t first = 0; first < winners.size(); first += batch) {
    const size_t count = std::min(batch, winners.size() - first);
    random.fill(words.data(), count * size);
    for (size_t t = 0; t < count; ++t) {
      size_t best = 0;
      std::uint64_t best_key = ~std::uint64_t{0};
      for (std::uint32_t word : std::span(&words[t * size], size)) {
        const size_t rival = index_from(word, rows);
        best ^= (best ^ rival) & (0 - size_t{keys[rival] < best_key});
        best_key = std::min(best_key, keys[rival]);
      }
      winners[first + t] = static_cast<std::int64_t>(best);
    }
  }
}

}  // namespace

Choices select(Selection method, double parameter, std::span<const double> given, size_t count,
               Seed seed) {
  Buffer<double> scores(given.size());
  std::ranges::transform(given, scores.begin(), worst_if_nan);
  RandomStream random(seed);
  Choices chosen(count);
  const auto anywhere = [&](size_t) { return random.unit(); };
  switch (method) {
    case Selection::tournament:
      hold_tournaments(scores, static_cast<size_t>(std::max(parameter, 1.0)), random, chosen);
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
