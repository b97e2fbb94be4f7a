// Genetic operators on a population: a matrix with one individual in each row. Lower scores are
// better, and NaN is worst. Each operator draws from its Seed's stream, and from the next one.
#pragma once

#include <cmath>

#include "base/matrix.h"
#include "base/random.h"

namespace briskfit::ga {

using Choices = Buffer<std::int64_t>;

inline double worst_if_nan(double score) { return std::isnan(score) ? kInfinity : score; }

// Each gene's range. With `whole`, results are whole numbers.
struct Bounds {
  const double *low, *high;
  bool whole;
};

// Rows of genes, of 1 or 8 bytes, whose values do not matter to the operator.
struct RawGenes {
  const std::byte* bytes;
  size_t rows, cols, gene_size;
  const std::byte* row(size_t i) const { return bytes + i * cols * gene_size; }
};

// The parameter is the tournament's size, the best row's expected count under rank selection, or
// the share that truncation keeps.
enum class Selection { tournament, roulette, rank, sus, truncation };
Choices select(Selection method, double parameter, std::span<const double> scores, size_t count,
               Seed seed);

// Parents 2i and 2i + 1 mate with probability `rate`, and children 2i and 2i + 1 take after them.
// A last parent without a mate takes the first.
struct Mating {
  std::span<const std::int64_t> parents;
  double rate;
  Seed seed;
};

enum class Exchange { one_point, two_point, uniform };
void exchange_genes(Exchange method, RawGenes population, const Mating& mating,
                    std::byte* children);

// The parameter is blend's alpha, or SBX's eta.
enum class Blend { blend, sbx };
void blend_genes(Blend method, double parameter, Dense<double> population, Bounds bounds,
                 const Mating& mating, double* children);

// Half of the couples that mate swap genes at random. The other children start midway between their
// parents, and step along the difference of two other parents, from the later row to the earlier
// one, by `scale` times a factor from 0.5 to 1.5.
void differential(double scale, Dense<double> population, Bounds bounds, const Mating& mating,
                  double* children);

// Rows must be permutations of 0, ..., cols - 1.
enum class Reorder { order, pmx };
void cross_permutations(Reorder method, Dense<std::int64_t> population, const Mating& mating,
                        std::int64_t* children);

// In these two, `rate` is each gene's chance. The parameter is the Gaussian's deviation as a share
// of the range, or the polynomial's eta.
void flip_bits(std::span<std::uint8_t> genes, double rate, Seed seed);
enum class Perturbation { reset, gaussian, polynomial };
void perturb(Perturbation method, double parameter, std::span<double> genes, size_t cols,
             Bounds bounds, double rate, Seed seed);

// Here `rate` is each row's chance.
enum class Rearrangement { swap, inversion };
void rearrange(Rearrangement method, std::byte* genes, size_t rows, size_t cols, size_t gene_size,
               double rate, Seed seed);

// The whole number that each group of `widths` bits spells, most significant first.
Buffer<double> decode_bits(Dense<std::uint8_t> bits, std::span<const std::int64_t> widths,
                           std::span<const std::uint8_t> gray);

}  // namespace briskfit::ga
