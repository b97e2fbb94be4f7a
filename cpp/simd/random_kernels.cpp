#include "simd/random_kernels.h"

#include "simd/vector.h"

namespace briskfit::simd {
namespace {

// Each word of the state has a 64-bit lane, whose upper half is ignored.
using Words = Vec<uint64_t>;

void philox(uint64_t key, uint64_t stream, uint64_t first_block, size_t blocks, uint32_t* out) {
  constexpr size_t kStep = kLanes<uint64_t>, kCounters = 8;
  for (size_t at = 0; at < blocks * kCounters; at += kStep) {
    const Words position = lane_numbers<uint64_t>() + (first_block * kCounters + at);
    Words x0 = position, x1 = position >> 32, x2(stream), x3(stream >> 32);
    unroll<10>([&](auto round) BRISKFIT_LAMBDA {
      const Words low = multiply_low_halves(x0, Words(0xD2511F53));
      const Words high = multiply_low_halves(x2, Words(0xCD9E8D57));
      x0 = (high >> 32) ^ x1 ^ Words(key + round * uint64_t{0x9E3779B9});
      x2 = (low >> 32) ^ x3 ^ Words((key >> 32) + round * uint64_t{0xBB67AE85});
      x1 = high;
      x3 = low;
    });
    uint32_t* place = out + at / kCounters * kBlockWords + at % kCounters * 2;
    const Words mask(0xFFFFFFFF);
    store(place, xsimd::bitwise_cast<uint32_t>((x0 & mask) | (x1 << 32)));
    store(place + kBlockWords / 2, xsimd::bitwise_cast<uint32_t>((x2 & mask) | (x3 << 32)));
  }
}

void sbx_weights(const uint32_t* words, size_t count, double eta, double* weights) {
  using V = Vec<double>;
  for (size_t i = 0; i < count; ++i) weights[i] = static_cast<int32_t>(words[i] >> 2);
  sweep<double>(count, [&](auto get, auto put) BRISKFIT_LAMBDA {
    const V twice = (get(weights) + 0.5) * 0x1p-29;
    const auto contracts = twice <= 1;
    const V exponent(1 / (eta + 1));
    put(weights,
        exp(log(select(contracts, twice, 2 - twice)) * select(contracts, exponent, -exponent)));
  });
  for (size_t i = 0; i < count; ++i) {
    const double crossed = static_cast<int32_t>(words[i] & 1),
                 side = static_cast<int32_t>(words[i] & 2) - 1;
    weights[i] = crossed * 0.5 * (1 + side * weights[i]);
  }
}

void mix(const double* a, const double* b, const double* weights, const double* low,
         const double* high, size_t count, double* out) {
  sweep<double>(count, [&](auto get, auto put) BRISKFIT_LAMBDA {
    put(out, min(max(get(a) + get(weights) * (get(b) - get(a)), get(low)), get(high)));
  });
}

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const RandomKernels random{philox, sbx_weights, mix};
}

}  // namespace briskfit::simd
