// Vector types for the instruction set being compiled, and the few operations that xsimd lacks.
// Only *_kernels.cpp files include this. Everything has internal linkage: see kernels.h.
#pragma once

#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "simd/kernels.h"
#include "simd/xsimd.h"

#if defined(__GNUC__)
#define BRISKFIT_INLINE inline __attribute__((always_inline))
#define BRISKFIT_LAMBDA __attribute__((always_inline))
#else
#define BRISKFIT_INLINE __forceinline
#define BRISKFIT_LAMBDA
#endif

namespace briskfit::simd {
namespace {

#if XSIMD_WITH_AVX512BW
using Arch = xsimd::avx512bw;
constexpr int kRegisters = 32;
#elif XSIMD_WITH_AVX2
using Arch = xsimd::fma3<xsimd::avx2>;
constexpr int kRegisters = 16;
#elif XSIMD_WITH_NEON64
using Arch = xsimd::neon64;
constexpr int kRegisters = 32;
#else
using Arch = xsimd::sse2;
constexpr int kRegisters = 16;
#endif

template <class T>
using Vec = xsimd::batch<T, Arch>;
template <class T>
using Mask = xsimd::batch_bool<T, Arch>;
template <class T>
constexpr size_t kLanes = Vec<T>::size;
// A vector of at most this many bytes.
template <class T, size_t kBytes>
using NarrowVec = std::conditional_t<(sizeof(Vec<T>) <= kBytes), Vec<T>,
                                     xsimd::make_sized_batch_t<T, kBytes / sizeof(T)>>;
template <class T>
constexpr T kInf = std::numeric_limits<T>::infinity();

template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <size_t N>
using Size = std::integral_constant<size_t, N>;

// Calls step(0), ..., step(N - 1) with constants, which keeps arrays of vectors in registers.
template <size_t N, class Step>
BRISKFIT_INLINE void unroll(Step step) {
  [&]<size_t... I>(std::index_sequence<I...>)
      BRISKFIT_LAMBDA { (step(Size<I>{}), ...); }(std::make_index_sequence<N>{});
}

template <class T>
BRISKFIT_INLINE Vec<T> load(const T* from) {
  return Vec<T>::load_unaligned(from);
}

template <class T>
BRISKFIT_INLINE void store(T* to, Vec<T> value) {
  value.store_unaligned(to);
}

template <class T>
BRISKFIT_INLINE Vec<T> lane_numbers() {
  T numbers[kLanes<T>];
  unroll<kLanes<T>>([&](auto i) BRISKFIT_LAMBDA { numbers[i] = T(i()); });
  return load(numbers);
}

// Loads `count` values, at most a full vector, as type T. The other lanes are zero, and no
// memory past the last value is touched.
template <class T, class From>
BRISKFIT_INLINE Vec<T> load_first(const From* from, size_t count) {
#if XSIMD_WITH_AVX512BW
  const auto mask = static_cast<__mmask16>((1u << count) - 1);
  if constexpr (std::is_same_v<From, double> && std::is_same_v<T, double>) {
    return _mm512_maskz_loadu_pd(static_cast<__mmask8>(mask), from);
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<T, double>) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(static_cast<__mmask8>(mask), from));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<T, float>) {
    return _mm512_maskz_loadu_ps(mask, from);
  } else if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<T, int32_t>) {
    return _mm512_maskz_loadu_epi32(mask, from);
  }
#elif XSIMD_WITH_AVX2
  const auto lanes = [&](int shift) BRISKFIT_LAMBDA {
    return (Vec<int32_t>(int32_t(count)) > (lane_numbers<int32_t>() >> shift)).data;
  };
  if constexpr (std::is_same_v<From, double> && std::is_same_v<T, double>) {
    return _mm256_maskload_pd(from, lanes(1));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<T, double>) {
    return _mm256_cvtps_pd(_mm_maskload_ps(from, _mm256_castsi256_si128(lanes(0))));
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<T, float>) {
    return _mm256_maskload_ps(from, lanes(0));
  } else if constexpr (std::is_same_v<From, int32_t> && std::is_same_v<T, int32_t>) {
    return _mm256_maskload_epi32(from, lanes(0));
  }
#endif
  T values[kLanes<T>];
  unroll<kLanes<T>>([&](auto i) BRISKFIT_LAMBDA { values[i] = i < count ? T(from[i]) : T(0); });
  return load(values);
}

// Loads a full vector of T from values of the same or a narrower type.
template <class T, class From>
BRISKFIT_INLINE Vec<T> load_as(const From* from) {
  if constexpr (std::is_same_v<T, From>) {
    return load(from);
  } else {
#if XSIMD_WITH_AVX512BW
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif XSIMD_WITH_AVX2
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return load_first<T>(from, kLanes<T>);
#endif
  }
}

BRISKFIT_INLINE Vec<float> narrow(Vec<double> low, Vec<double> high) {
#if XSIMD_WITH_AVX512BW
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif XSIMD_WITH_AVX2
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif XSIMD_WITH_NEON64
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#else
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#endif
}

// Stores the first `count` lanes, at most a full vector, as type To.
template <class To, class T>
BRISKFIT_INLINE void store_first(To* to, Vec<T> value, size_t count) {
#if XSIMD_WITH_AVX512BW
  const auto mask = static_cast<__mmask16>((1u << count) - 1);
  if constexpr (std::is_same_v<To, double> && std::is_same_v<T, double>) {
    return _mm512_mask_storeu_pd(to, static_cast<__mmask8>(mask), value);
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<T, double>) {
    return _mm256_mask_storeu_ps(to, static_cast<__mmask8>(mask), _mm512_cvtpd_ps(value));
  } else if constexpr (std::is_same_v<To, float> && std::is_same_v<T, float>) {
    return _mm512_mask_storeu_ps(to, mask, value);
  }
#endif
  T values[kLanes<T>];
  store(values, value);
  unroll<kLanes<T>>([&](auto i) BRISKFIT_LAMBDA {
    if (i < count) to[i] = To(values[i]);
  });
}

// Walks over `count` values in vectors of T. step(get, put) reads an array with get(array) and
// writes one with put(array, vector); both know the position, and stop at the end of the values.
template <class T, class Step>
BRISKFIT_INLINE void sweep(size_t count, Step step) {
  size_t at = 0;
  for (; at + kLanes<T> <= count; at += kLanes<T>) {
    step([&](const auto* from) BRISKFIT_LAMBDA { return load_as<T>(from + at); },
         [&]<class To>(To* to, Vec<T> value) BRISKFIT_LAMBDA {
           if constexpr (std::is_same_v<To, T>) {
             store(to + at, value);
           } else {
             store_first(to + at, value, kLanes<T>);
           }
         });
  }
  if (const size_t rest = count - at) {
    step([&](const auto* from) BRISKFIT_LAMBDA { return load_first<T>(from + at, rest); },
         [&](auto* to, Vec<T> value) BRISKFIT_LAMBDA { store_first(to + at, value, rest); });
  }
}

BRISKFIT_INLINE unsigned lowest_bit(uint64_t bits) {
#if defined(__GNUC__)
  return static_cast<unsigned>(__builtin_ctzll(bits));
#else
  unsigned long position;
  _BitScanForward64(&position, bits);
  return position;
#endif
}

BRISKFIT_INLINE void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512BW
// For each 8-bit mask: the positions of its set bits, a byte each.
struct Selections {
  uint64_t positions[256] = {};
  constexpr Selections() {
    for (unsigned mask = 0; mask < 256; ++mask) {
      for (unsigned lane = 8; lane-- > 0;) {
        if (mask >> lane & 1) positions[mask] = positions[mask] << 8 | lane;
      }
    }
  }
};
constexpr Selections kSelections;
#endif

// Writes the lanes whose bits are set, one after another, and returns how many. May write a full
// vector.
template <class T>
BRISKFIT_INLINE size_t store_selected(T* to, Vec<T> value, uint64_t bits) {
  static_assert(sizeof(T) == sizeof(float));
#if XSIMD_WITH_AVX512BW
  store(to, xsimd::compress(value, Mask<T>(static_cast<__mmask16>(bits))));
  return static_cast<size_t>(_mm_popcnt_u64(bits));
#elif XSIMD_WITH_AVX2
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kSelections.positions[bits]));
  const Vec<float> moved = _mm256_permutevar8x32_ps(xsimd::bitwise_cast<float>(value), order);
  store(to, xsimd::bitwise_cast<T>(moved));
  return static_cast<size_t>(_mm_popcnt_u64(bits));
#else
  T values[kLanes<T>];
  store(values, value);
  size_t count = 0;
  unroll<kLanes<T>>([&](auto i) BRISKFIT_LAMBDA {
    to[count] = values[i];
    count += bits >> i & 1;
  });
  return count;
#endif
}

// Adds to each lane of `sum` the dot product of the two int16 values in that lane of a and of b.
BRISKFIT_INLINE Vec<int32_t> add_pair_products(Vec<int32_t> sum, Vec<int32_t> a, Vec<int32_t> b) {
#if defined(__AVX512VNNI__)
  // With the intrinsic, GCC 12 copies every accumulator in and out of a register on each step.
  __m512i total = sum;
  asm("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(__m512i(a)), "v"(__m512i(b)));
  return total;
#elif XSIMD_WITH_AVX2 && defined(__GNUC__)
  // The same, and with 16 registers it also keeps one in memory, which halves the speed.
  auto total = sum.data, products = a.data;
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
      : "+v"(total), "=&v"(products)
      : "v"(a.data), "v"(b.data));
  return total;
#elif XSIMD_WITH_AVX512BW
  return sum + Vec<int32_t>(_mm512_madd_epi16(a, b));
#elif XSIMD_WITH_AVX2
  return sum + Vec<int32_t>(_mm256_madd_epi16(a, b));
#elif XSIMD_WITH_NEON64
  const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
  const int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
  return sum + Vec<int32_t>(vpaddq_s32(low, vmull_high_s16(x, y)));
#else
  return sum + Vec<int32_t>(_mm_madd_epi16(a, b));
#endif
}

// sum + value in the chosen lanes, and sum in the others.
BRISKFIT_INLINE Vec<double> add_where(Mask<double> chosen, Vec<double> sum, Vec<double> value) {
#if XSIMD_WITH_AVX512BW
  return _mm512_mask_add_pd(sum, chosen, sum, value);
#else
  return sum + (value & xsimd::bitwise_cast(chosen));
#endif
}

// The full products of the lower 32 bits of each lane.
BRISKFIT_INLINE Vec<uint64_t> multiply_low_halves(Vec<uint64_t> a, Vec<uint64_t> b) {
#if XSIMD_WITH_AVX512BW
  return _mm512_mul_epu32(a, b);
#elif XSIMD_WITH_AVX2
  return _mm256_mul_epu32(a, b);
#elif XSIMD_WITH_NEON64
  return vmull_u32(vmovn_u64(a), vmovn_u64(b));
#else
  return _mm_mul_epu32(a, b);
#endif
}

// Stores whole numbers that fit in int16, as the first `words` pairs.
BRISKFIT_INLINE void store_int16(float* to, Vec<float> whole, size_t words) {
  const Vec<int32_t> numbers = xsimd::to_int(whole);
#if XSIMD_WITH_AVX512BW
  _mm256_mask_storeu_epi32(to, static_cast<__mmask8>((1u << words) - 1),
                           _mm512_cvtepi32_epi16(numbers));
#else
#if XSIMD_WITH_AVX2
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(numbers), _mm256_extracti128_si256(numbers, 1));
#elif XSIMD_WITH_NEON64
  const int16x4_t shorts = vmovn_s32(numbers);
#else
  const __m128i shorts = _mm_packs_epi32(numbers, numbers);
#endif
  if (words == kLanes<float> / 2) return void(std::memcpy(to, &shorts, kLanes<float> * 2));
  unroll<kLanes<float> / 2>([&](auto w) BRISKFIT_LAMBDA {
    if (w < words) std::memcpy(to + w, reinterpret_cast<const char*>(&shorts) + 4 * w, 4);
  });
#endif
}

// The mask whose lane i is bit i of `bits`, for unsigned lanes.
template <class T>
BRISKFIT_INLINE Mask<T> mask_from_bits(uint64_t bits) {
#if XSIMD_WITH_AVX512BW
  return static_cast<typename Mask<T>::register_type>(bits);
#else
  // Each 64-bit lane gets copies of the byte that holds its bits, and tests one bit in each part.
  constexpr size_t kPerWord = 8 / sizeof(T);
  uint64_t copies[kLanes<uint64_t>], tests[kLanes<uint64_t>];
  unroll<kLanes<uint64_t>>([&](auto i) BRISKFIT_LAMBDA {
    copies[i] = kPerWord == 8 ? (bits >> 8 * i & 0xFF) * 0x0101010101010101 : bits;
    tests[i] = kPerWord == 8 ? 0x8040201008040201 : uint64_t{1} << i;
  });
  const Vec<T> test = xsimd::bitwise_cast<T>(load(tests));
  return (xsimd::bitwise_cast<T>(load(copies)) & test) == test;
#endif
}

// The last lane of `before`, and then all but the last of `own`.
BRISKFIT_INLINE Vec<double> shift_in(Vec<double> before, Vec<double> own) {
#if XSIMD_WITH_AVX512BW
  return _mm512_castsi512_pd(
      _mm512_alignr_epi64(_mm512_castpd_si512(own), _mm512_castpd_si512(before), 7));
#elif XSIMD_WITH_AVX2
  return _mm256_shuffle_pd(_mm256_permute2f128_pd(before, own, 0x21), own, 0b0101);
#elif XSIMD_WITH_NEON64
  return vextq_f64(before, own, 1);
#else
  return _mm_shuffle_pd(before, own, 0b01);
#endif
}

// table[index] in each lane, for a table of `size` values that has kPadding more to read.
BRISKFIT_INLINE Vec<float> look_up(const float* table, [[maybe_unused]] size_t size,
                                   Vec<int32_t> index) {
#if XSIMD_WITH_AVX512BW
  if (size <= 32) return _mm512_permutex2var_ps(load(table), index, load(table + 16));
#elif XSIMD_WITH_AVX2
  if (size <= 8) return _mm256_permutevar8x32_ps(load(table), index);
#endif
  return Vec<float>::gather(table, index);
}

template <class T>
BRISKFIT_INLINE void transpose(Vec<T> (&square)[kLanes<T>]) {
#if XSIMD_WITH_AVX512BW
  // Interleaving the two halves of the matrix, once for each bit of a lane's number, moves every
  // element to its mirror place.
  using Number = std::conditional_t<sizeof(T) == 4, int32_t, uint64_t>;
  constexpr size_t kHalf = kLanes<T> / 2, kBits = sizeof(T) == 4 ? 4 : 3;
  const Vec<Number> lane = lane_numbers<Number>();
  const Vec<Number> low = (lane >> 1) + ((lane & 1) << kBits), high = low + Number{kHalf};
  const auto mix = [](Vec<T> a, Vec<Number> order, Vec<T> b) BRISKFIT_LAMBDA -> Vec<T> {
    if constexpr (sizeof(T) == 4) return _mm512_permutex2var_ps(a, order, b);
    if constexpr (sizeof(T) == 8) return _mm512_permutex2var_pd(a, order, b);
  };
  unroll<kBits>([&](auto) BRISKFIT_LAMBDA {
    Vec<T> next[kLanes<T>];
    unroll<kHalf>([&](auto i) BRISKFIT_LAMBDA {
      next[2 * i] = mix(square[i], low, square[i + kHalf]);
      next[2 * i + 1] = mix(square[i], high, square[i + kHalf]);
    });
    unroll<kLanes<T>>([&](auto i) BRISKFIT_LAMBDA { square[i] = next[i]; });
  });
#else
  xsimd::transpose(square, square + kLanes<T>);
#endif
}

}  // namespace
}  // namespace briskfit::simd
