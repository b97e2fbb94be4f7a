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
    for (std::uint32_t& cut : couple.cuts) cut = random.word();
    const size_t first = mating.parents[child],
                 second = mating.parents[child + 1 < count ? child + 1 : 0];
    prepare(couple);
    breed(couple, first, second, child);
    if (child + 1 < count) breed(couple, second, first, child + 1);
  }
}

// A coin for each gene of each couple.
class Coins {
 public:
  Coins(Seed seed, size_t cols) : random_(seed), words_(ceil_div(cols, 32) + 2, 0) {}
  void toss() {
    for (size_t at = 0; at + 2 < words_.size(); ++at) words_[at] = random_.word();
  }
  const std::uint32_t* data() const { return words_.data(); }

 private:
  RandomStream random_;
  Buffer<std::uint32_t> words_;
};

void round_genes(Bounds bounds, size_t cols, double* genes) {
  for (size_t c = 0; bounds.whole && c < cols; ++c) genes[c] = std::floor(genes[c] + 0.5);
}

// Range is all that keeps memory safe; the operators' shells check for repeats.
void require_in_range(std::span<const std::int64_t> permutation) {
  std::uint64_t outside = 0;
  for (std::uint64_t value : permutation) outside |= value | (permutation.size() - 1 - value);
  require(!(outside >> 63),
          "Each row of the population must be a permutation of 0, 1, ..., n - 1.");
}

}  // namespace

void exchange_genes(Exchange method, RawGenes population, const Mating& mating,
                    std::byte* children) {
  const size_t cols = population.cols, size = population.gene_size, width = cols * size;
  Coins coins(mating.seed.next_stream(), method == Exchange::uniform ? cols : 0);
  for_each_child(
      mating, [&](const Couple&) { coins.toss(); },
      [&](const Couple& couple, size_t own, size_t mate, size_t child) {
        const std::byte *ours = population.row(own), *theirs = population.row(mate);
        std::byte* out = children + child * width;
        if (couple.mates && method == Exchange::uniform) {
          return simd::kernels().genetic.choose_genes(ours, theirs, coins.data(), cols, size, out);
        }
        std::copy_n(ours, width, out);
        if (!couple.mates) return;
        const auto [begin, end] = method == Exchange::two_point
                                      ? couple.segment(cols)
                                      : std::pair{1 + index_from(couple.cuts[0], cols - 1), cols};
        std::copy(theirs + begin * size, theirs + end * size, out + begin * size);
      });
}

void differential(double scale, Dense<double> population, Bounds bounds, const Mating& mating,
                  double* children) {
  const auto& kernels = simd::kernels().genetic;
  const size_t cols = population.cols, count = mating.parents.size();
  Coins coins(mating.seed.next_stream(), cols);
  for_each_child(
      mating, [&](const Couple&) { coins.toss(); },
      [&](const Couple& couple, size_t own, size_t mate, size_t child) {
        const double *ours = population.row(own), *theirs = population.row(mate);
        double* out = children + child * cols;
        if (!couple.mates) return void(std::copy_n(ours, cols, out));
        if (couple.cuts[0] & 1)
          return kernels.choose_genes(ours, theirs, coins.data(), cols, sizeof(double), out);
        const auto parent = [&](size_t at) { return mating.parents[at < count ? at : at % count]; };
        const auto [earlier, later] = std::minmax({parent(child + 2), parent(child + 3)});
        kernels.step_from_middle({ours, theirs, population.row(later), population.row(earlier)},
                                 scale * (0.5 + unit_from(couple.cuts[child % 2])), bounds.low,
                                 bounds.high, cols, out);
        round_genes(bounds, cols, out);
      });
}

void blend_genes(Blend method, double parameter, Dense<double> population, Bounds bounds,
                 const Mating& mating, double* children) {
  const auto& kernels = simd::kernels().genetic;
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
                   round_genes(bounds, cols, out);
                 });
}

void cross_permutations(Reorder method, Dense<std::int64_t> population, const Mating& mating,
                        std::int64_t* children) {
  const size_t cols = population.cols;
  Buffer<std::int64_t> places(cols, -1), rest(cols + 1, 0);
  for_each_child(
      mating, [](const Couple&) {},
      [&](const Couple& couple, size_t own, size_t mate, size_t child) {
        const std::int64_t *ours = population.row(own), *theirs = population.row(mate);
        std::int64_t* out = children + child * cols;
        std::copy_n(ours, cols, out);
        if (!couple.mates) return;
        require_in_range({ours, cols});
        require_in_range({theirs, cols});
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
            out[at] = theirs[at];
            for (size_t hops = begin; hops < end && places[out[at]] >= 0; ++hops)
              out[at] = theirs[places[out[at]]];
          }
        }
        for (size_t at = begin; at < end; ++at) places[ours[at]] = -1;
      });
}

}  // namespace briskfit::ga
