// Random words in bulk, and the real-valued crossovers that consume them.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

// A block is eight consecutive Philox counters: first each one's words 0 and 1, then 2 and 3.
inline constexpr size_t kBlockWords = 32;

struct RandomKernels {
  // Philox4x32-10 (Salmon, Moraes, Dror and Shaw), with the counter (position, stream).
  void (*philox)(uint64_t key, uint64_t stream, uint64_t first_block, size_t blocks, uint32_t* out);

  // Simulated binary crossover's weight for each word. Bit 0 says whether the gene is crossed, bit
  // 1 whether the children swap sides, and the rest give the spread.
  void (*sbx_weights)(const uint32_t* words, size_t count, double eta, double* weights);

  // out = a + weights * (b - a), held between low and high.
  void (*mix)(const double* a, const double* b, const double* weights, const double* low,
              const double* high, size_t count, double* out);
};

}  // namespace briskfit::simd
