// The leaf kernels: each *_kernels.cpp file is compiled once per instruction set, and fills one
// table of function pointers.
//
// The headers that those files include hold declarations and plain data only. An inline function
// emitted from an AVX-512 object could replace its baseline twin at link time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace briskfit::simd {

using std::int32_t;
using std::size_t;
using std::uint32_t;
using std::uint64_t;

enum class Norm { euclidean, manhattan, chebyshev, minkowski };

// A panel holds a few rows side by side, one column after another, so that one vector load takes
// the same column from several rows. The width is the same for every instruction set.
inline constexpr size_t kPanelBytes = 128;
template <class T>
inline constexpr size_t kPanelLanes = kPanelBytes / sizeof(T);
// Kernels may read or write this many elements past the end of our own lists.
inline constexpr size_t kPadding = 32;

struct RowKernels;
struct SketchKernels;
struct GramKernels;
struct BoxKernels;
struct GroupKernels;
struct SmoKernels;
struct GeneticKernels;
struct LayerKernels;
struct SplitKernels;

struct Kernels {
  const char* name;
  const RowKernels& row;
  const SketchKernels& sketch;
  const GramKernels& gram;
  const BoxKernels& box;
  const GroupKernels& group;
  const SmoKernels& smo;
  const GeneticKernels& genetic;
  const LayerKernels& layer;
  const SplitKernels& split;
};

const Kernels& kernels();

}  // namespace briskfit::simd
