// Random words in bulk, and the genetic operators' passes over rows.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

// A block is eight consecutive Philox counters: first each one's words 0 and 1, then 2 and 3.
inline constexpr size_t kBlockWords = 32;

struct GeneticKernels {
  // Philox4x32-10 (Salmon, Moraes, Dror and Shaw), with the counter (position, stream).
  void (*philox)(uint64_t key, uint64_t stream, uint64_t first_block, size_t blocks, uint32_t* out);

  // Simulated binary crossover's weight for each word. Bit 0 says whether the gene is crossed, bit
  // 1 whether the children swap sides, and the rest give the spread.
  void (*sbx_weights)(const uint32_t* words, size_t count, double eta, double* weights);

  // out = a + weights * (b - a), held between low and high.
  void (*mix)(const double* a, const double* b, const double* weights, const double* low,
              const double* high, size_t count, double* out);

  // out = (a + b) / 2 + scale * (to - from), held between low and high.
  void (*step_from_middle)(const double* const (&a_b_from_to)[4], double scale, const double* low,
                           const double* high, size_t count, double* out);

  // out = b where a bit of `coins` is set, and else a, for genes of 1 or 8 bytes. `coins` has two
  // words to spare.
  void (*choose_genes)(const void* a, const void* b, const uint32_t* coins, size_t count,
                       size_t gene_size, void* out);

  // How many values come before each in a stable sort. None is NaN; both arrays are padded.
  void (*ranks)(const double* values, size_t count, double* out);

  // For finding equal rows. It differs between instruction sets.
  uint64_t (*hash)(const void* bytes, size_t count);
};

}  // namespace briskfit::simd
