#include "linear/cholesky.h"

#include <cmath>

#include "simd/gram_kernels.h"
#include "simd/layer_kernels.h"

namespace briskfit {

size_t factor_in_place(double* matrix, size_t size, double least_pivot, const Team& team) {
  constexpr size_t kBlock = 24;
  const auto row = [=](size_t i) { return matrix + i * size; };
  size_t rank = 0;
  Buffer<double> negated(size * kBlock);
  for (size_t first = 0; first < size; first += kBlock) {
    team.poll();
    // One product takes all the earlier blocks' rows out of this block's.
    const size_t count = std::min(kBlock, size - first);
    for (size_t k = 0; k < first; ++k) {
      for (size_t r = 0; r < count; ++r) negated[k * kBlock + r] = -row(k)[first + r];
    }
    team.for_chunks(first ? size - first : 0, chunk_for(first * kBlock / 8, 32),
                    [&](size_t begin, size_t end, size_t) {
                      simd::kernels().layer.f64.multiply(
                          {negated.data(), 1, kBlock, row(0) + first + begin, size,
                           row(first) + first + begin, size, count, end - begin, first, true});
                    });
    for (size_t i = first; i < first + count; ++i) {
      const double* earlier[kBlock];
      double factors[kBlock];
      for (size_t k = first; k < i; ++k) {
        earlier[k - first] = row(k) + i;
        factors[k - first] = -row(k)[i];
      }
      simd::kernels().gram.f64.add_rows(earlier, factors, i - first, size - i, row(i) + i);
      const bool is_independent = row(i)[i] > least_pivot;
      rank += is_independent;
      const double scale = is_independent ? 1 / std::sqrt(row(i)[i]) : 0;
      for (size_t j = i; j < size; ++j) row(i)[j] *= scale;
    }
  }
  return rank;
}

}  // namespace briskfit
