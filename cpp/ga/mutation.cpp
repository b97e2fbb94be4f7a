#include <cmath>
#include <cstring>
#include <numbers>

#include "ga/operators.h"

namespace briskfit::ga {
namespace {

// Calls mutate(position) for each of `count` genes with probability `rate`. Drawing the gaps
// between them takes one word for each mutation, not one for each gene.
template <class Mutate>
void for_rare_genes(size_t count, double rate, Seed seed, Mutate mutate) {
  if (!(rate > 0)) return;
  RandomStream random(seed);
  const double spacing = rate < 1 ? 1 / std::log1p(-rate) : 0;
  for (size_t at = 0;; ++at) {
    const double gap = std::log(random.unit()) * spacing;
    if (!(gap < static_cast<double>(count - at))) return;
    mutate(at += static_cast<size_t>(gap));
  }
}

// A step as a share of the range.
double random_step(Perturbation method, double parameter, double u, double v) {
  if (method == Perturbation::gaussian) {
    return parameter * std::sqrt(-2 * std::log(u)) * std::cos(2 * std::numbers::pi * v);
  }
  return std::copysign(1 - std::pow(u, 1 / (parameter + 1)), v - 0.5);
}

}  // namespace

void flip_bits(std::span<std::uint8_t> genes, double rate, Seed seed) {
  for_rare_genes(genes.size(), rate, seed, [&](size_t at) { genes[at] = !genes[at]; });
}

void perturb(Perturbation method, double parameter, std::span<double> genes, size_t cols,
             Bounds bounds, double rate, Seed seed) {
  RandomStream random(seed.next_stream());
  for_rare_genes(genes.size(), rate, seed, [&](size_t at) {
    const double low = bounds.low[at % cols], high = bounds.high[at % cols];
    const double u = random.unit(), v = random.unit();
    double value;
    if (method == Perturbation::reset) {
      value = low + (bounds.whole ? std::floor(u * (high - low + 1)) : u * (high - low));
    } else {
      // A whole number moves by at least 1, or most mutations would round to nothing.
      const double step = random_step(method, parameter, u, v) * (high - low);
      value = genes[at] + (bounds.whole ? std::copysign(std::ceil(std::abs(step)), step) : step);
    }
    genes[at] = std::min(std::max(value, low), high);
  });
}

void rearrange(Rearrangement method, std::byte* genes, size_t rows, size_t cols, size_t gene_size,
               double rate, Seed seed) {
  RandomStream random(seed);
  for (size_t i = 0; i < rows && cols > 1; ++i, genes += cols * gene_size) {
    const bool mutates = random.unit() < rate;
    const size_t first = random.index(cols), second = random.index(cols - 1);
    const auto [low, high] = std::minmax({first, second + (second >= first)});
    const auto move = [&, low = low, high = high]<class Gene>(Gene* row) {
      method == Rearrangement::swap ? std::swap(row[low], row[high])
                                    : std::reverse(row + low, row + high + 1);
    };
    if (mutates) gene_size == 1 ? move(genes) : move(reinterpret_cast<std::uint64_t*>(genes));
  }
}

Buffer<double> decode_bits(Dense<std::uint8_t> bits, std::span<const std::int64_t> widths,
                           std::span<const std::uint8_t> gray) {
  Buffer<double> numbers(bits.rows * widths.size());
  const std::uint8_t* next = bits.values;
  for (size_t i = 0; i < bits.rows; ++i) {
    for (size_t n = 0; n < widths.size(); ++n) {
      std::uint64_t number = 0;
      const std::uint8_t* end = next + widths[n];
      for (std::uint64_t eight; next + 8 <= end; next += 8) {
        // The product gathers the lowest bit of each byte into the top byte, the first one highest.
        std::memcpy(&eight, next, 8);
        number = number << 8 | (eight & 0x0101010101010101) * 0x8040201008040201 >> 56;
      }
      while (next < end) number = number << 1 | (*next++ & 1);
      for (int shift = 1; gray[n] && shift < 64; shift *= 2) number ^= number >> shift;
      numbers[i * widths.size() + n] = static_cast<double>(static_cast<std::int64_t>(number));
    }
  }
  return numbers;
}

}  // namespace briskfit::ga
