// Finds the few small values among many.
#pragma once

#include <cmath>

#include "base/matrix.h"
#include "simd/box_kernels.h"

namespace briskfit {

// Calls visit(i), in order, for the values that are at most limit(), which may fall on the way.
template <class Limit, class Visit>
void for_each_at_most(std::span<const double> values, Limit limit, Visit visit) {
  constexpr size_t kLargestBlock = 1024;
  Index found[kLargestBlock + simd::kPadding];
  for (size_t first = 0, block = 32; first < values.size();
       first += block, block = std::min(2 * block, kLargestBlock)) {
    const size_t count =
        simd::kernels().box.list_side(&values[first], std::min(block, values.size() - first),
                                      std::nextafter(limit(), kInfinity), true, found);
    for (size_t f = 0; f < count; ++f) visit(first + found[f]);
  }
}

}  // namespace briskfit
