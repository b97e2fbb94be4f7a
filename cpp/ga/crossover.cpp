#include <array>
#include <cmath>
#include <cstring>

#include "ga/operators.h"

namespace briskfit::ga {
namespace {

struct Couple {
  bool mates;
  std::uint32_t cuts[2];

  // Two different places among the cols + 1 around the genes, in order.
  std::pair<size_t, size_t> segment(size_t cols) const {
    const size_t first = index_from(cuts[0], cols + 1), second = index_from(cuts[1], cols);
    return std::minmax({first, second + (second >= first)});
  }
};

// Calls prepare(couple) for each couple, and breed(couple, own parent, mate, child) for its
// children.
template <class Prepare, class Breed>
void for_each_child(const Mating& mating, Prepare prepare, Breed breed) {
  RandomStream random(mating.seed);
  const size_t count = mating.parents.size();
  for (size_t child = 0; child < count; child += 2) {
    Couple couple{random.unit() < mating.rate, {}};
    random.fill(couple.cuts, 2);
    const size_t first = mating.parents[child], second = mating.parents[(child + 1) % count];
    prepare(couple);
    breed(couple, first, second, child);
    if (child + 1 < count) breed(couple, second, first, child + 1);
  }
}

// Spreads the bits of a byte over the bytes of a mask.
constexpr auto kByteMasks = [] {
  std::array<std::array<std::uint8_t, 8>, 256> masks{};
  for (size_t bits = 0; bits < 256; ++bits) {
    for (size_t at = 0; at < 8; ++at) masks[bits][at] = bits >> at & 1 ? 0xFF : 0;
  }
  return masks;
}();

}  // namespace

void exchange_genes(Exchange method, RawGenes population, const Mating& mating,
                    std::byte* children) {
  const size_t cols = population.cols, size = population.gene_size, width = cols * size;
  RandomStream coins(mating.seed.next_stream());
  Buffer<std::byte> mask(method == Exchange::uniform ? round_up(cols, 32) * size : 0);
  const auto toss_coins = [&](const Couple&) {
    for (size_t first = 0; first * size < mask.size(); first += 32) {
      const std::uint32_t bits = coins.word();
      std::byte* out = &mask[first * size];
      if (size == 1) {
        for (size_t at = 0; at < 32; at += 8)
          std::memcpy(out + at, &kByteMasks[bits >> at & 0xFF], 8);
      } else if (size == 8) {
        for (size_t at = 0; at < 32; ++at) std::memset(out + at * 8, -int(bits >> at & 1), 8);
      } else {
        for (size_t at = 0; at < 32; ++at) std::memset(out + at * size, -int(bits >> at & 1), size);
      }
    }
  };
  for_each_child(
      mating, toss_coins, [&](const Couple& couple, size_t own, size_t mate, size_t child) {
        const std::byte *ours = population.row(own), *theirs = population.row(mate),
                        *coin = mask.data();
        std::byte* out = children + child * width;
        if (couple.mates && method == Exchange::uniform) {
          for (size_t at = 0, end = width; at < end; ++at)
            out[at] = ours[at] ^ ((ours[at] ^ theirs[at]) & coin[at]);
          return;
        }
        std::copy_n(ours, width, out);
        if (!couple.mates) return;
        const auto [begin, end] = method == Exchange::two_point
                                      ? couple.segment(cols)
                                      : std::pair{1 + index_from(couple.cuts[0], cols - 1), cols};
        std::copy(theirs + begin * size, theirs + end * size, out + begin * size);
      });
}

void blend_genes(Blend method, double parameter, Dense<double> population, Bounds bounds,
                 const Mating& mating, double* children) {
  const auto& kernels = simd::kernels().random;
  // SBX's children mirror each other, so they share their weights.
  const size_t cols = population.cols, per_couple = method == Blend::sbx ? cols : 2 * cols;
  const size_t batch = ceil_div(1024, per_couple) * per_couple;
  RandomStream random(mating.seed.next_stream());
  Buffer<std::uint32_t> words(batch);
  Buffer<double> weights(batch);
  size_t at = batch - per_couple;
  const auto draw_weights = [&](const Couple&) {
    if ((at += per_couple) < batch) return;
    at = 0;
    random.fill(words.data(), batch);
    if (method == Blend::sbx)
      return kernels.sbx_weights(words.data(), batch, parameter, weights.data());
    for (size_t i = 0; i < batch; ++i)
      weights[i] = unit_from(words[i]) * (1 + 2 * parameter) - parameter;
  };
  for_each_child(mating, draw_weights,
                 [&](const Couple& couple, size_t own, size_t mate, size_t child) {
                   double* out = children + child * cols;
                   if (!couple.mates) return void(std::copy_n(population.row(own), cols, out));
                   kernels.mix(population.row(own), population.row(mate),
                               &weights[at + child % 2 * (per_couple - cols)], bounds.low,
                               bounds.high, cols, out);
                   for (size_t c = 0; bounds.whole && c < cols; ++c)
                     out[c] = std::floor(out[c] + 0.5);
                 });
}

void cross_permutations(Reorder method, Dense<std::int64_t> population, const Mating& mating,
                        std::int64_t* children) {
  const size_t cols = population.cols;
  Buffer<std::int64_t> places(cols, -1), rest(cols + 1);
  for_each_child(
      mating, [](const Couple&) {},
      [&](const Couple& couple, size_t own, size_t mate, size_t child) {
        const std::int64_t *ours = population.row(own), *theirs = population.row(mate);
        std::int64_t* out = children + child * cols;
        std::copy_n(ours, cols, out);
        if (!couple.mates) return;
        // The child keeps its own parent's segment, and takes the other values from the mate.
        const auto [begin, end] = couple.segment(cols);
        for (size_t at = begin; at < end; ++at) places[ours[at]] = static_cast<std::int64_t>(at);
        if (method == Reorder::order) {
          size_t count = 0;
          for (const auto part :
               {std::span(theirs + end, theirs + cols), std::span(theirs, theirs + end)}) {
            for (std::int64_t value : part) {
              rest[count] = value;
              count += places[value] < 0;
            }
          }
          std::copy_n(rest.begin(), cols - end, out + end);
          std::copy_n(rest.begin() + (cols - end), begin, out);
        } else {
          for (size_t at = 0; at < cols; ++at) {
            if (at >= begin && at < end) continue;
            for (out[at] = theirs[at]; places[out[at]] >= 0;) out[at] = theirs[places[out[at]]];
          }
        }
        for (size_t at = begin; at < end; ++at) places[ours[at]] = -1;
      });
}

}  // namespace briskfit::ga
