// Picks the float32 or the float64 half of a kernel table. Not for *_kernels.cpp files.
#pragma once

#include <type_traits>

#include "simd/kernels.h"

namespace briskfit::simd {

template <class T, class Table>
const auto& typed(const Table& table) {
  if constexpr (std::is_same_v<T, float>) {
    return table.f32;
  } else {
    return table.f64;
  }
}

}  // namespace briskfit::simd
