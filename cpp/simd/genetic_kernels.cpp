#include "simd/genetic_kernels.h"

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

void step_from_middle(const double* const (&rows)[4], double scale, const double* low,
                      const double* high, size_t count, double* out) {
  const auto [a, b, from, to] = rows;
  sweep<double>(count, [&, a = a, b = b, from = from, to = to](auto get, auto put) BRISKFIT_LAMBDA {
    put(out, min(max((get(a) * 0.5 + get(b) * 0.5) + (get(to) - get(from)) * scale, get(low)),
                 get(high)));
  });
}

template <class T>
void choose_by_bits(const T* a, const T* b, const uint32_t* coins, size_t count, T* out) {
  constexpr size_t kStep = kLanes<T>;
  // The last vector may overlap the one before it.
  for (size_t next = 0; next < count && count >= kStep; next += kStep) {
    const size_t at = lesser(next, count - kStep);
    uint64_t bits = (coins[at / 32] | uint64_t{coins[at / 32 + 1]} << 32) >> at % 32;
    if constexpr (kStep > 32) bits |= uint64_t{coins[at / 32 + 2]} << 32 << (32 - at % 32);
    store(out + at, select(mask_from_bits<T>(bits), load(b + at), load(a + at)));
  }
  for (size_t at = 0; at < count && count < kStep; ++at) {
    const T* const sources[] = {a, b};
    std::memcpy(out + at, sources[coins[at / 32] >> at % 32 & 1] + at, sizeof(T));
  }
}

void choose_genes(const void* a, const void* b, const uint32_t* coins, size_t count,
                  size_t gene_size, void* out) {
  const auto choose = [&]<class T>(T* to) {
    choose_by_bits(static_cast<const T*>(a), static_cast<const T*>(b), coins, count, to);
  };
  gene_size == 1 ? choose(static_cast<std::uint8_t*>(out)) : choose(static_cast<uint64_t*>(out));
}

void ranks(const double* values, size_t count, double* out) {
  using V = Vec<double>;
  constexpr size_t kStep = kLanes<double>, kVectors = 4;
  for (size_t first = 0; first < count; first += kVectors * kStep) {
    V own[kVectors], rank[kVectors];
    unroll<kVectors>([&](auto v) BRISKFIT_LAMBDA {
      own[v] = load(values + first + v * kStep);
      rank[v] = V(0);
    });
    const auto count_if = [&](size_t begin, size_t end, auto comes_before) BRISKFIT_LAMBDA {
      for (size_t j = begin; j < end; ++j) {
        unroll<kVectors>([&](auto v) BRISKFIT_LAMBDA {
          rank[v] = select(comes_before(j, v), rank[v] + 1, rank[v]);
        });
      }
    };
    const size_t last = lesser(count, first + kVectors * kStep);
    count_if(0, first, [&](size_t j, size_t v) BRISKFIT_LAMBDA { return own[v] >= values[j]; });
    count_if(first, last, [&](size_t j, size_t v) BRISKFIT_LAMBDA {
      const auto is_later = lane_numbers<double>() + double(v * kStep) > double(int(j - first));
      return (own[v] > values[j]) | ((own[v] == values[j]) & is_later);
    });
    count_if(last, count, [&](size_t j, size_t v) BRISKFIT_LAMBDA { return own[v] > values[j]; });
    unroll<kVectors>([&](auto v) BRISKFIT_LAMBDA { store(out + first + v * kStep, rank[v]); });
  }
}

// Each word is offset by a number that depends on its place, and its two halves are multiplied.
uint64_t hash(const void* start, size_t count) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const auto* bytes = static_cast<const std::uint8_t*>(start);
  uint64_t total = 0;
  if (count < sizeof(Words)) {
    for (size_t at = 0; at < count; ++at) total = (total + bytes[at]) * kOdd;
    return total;
  }
  Words sums(0), place = (lane_numbers<uint64_t>() + 1) * Words(kOdd);
  for (size_t at = 0; at < count; at += sizeof(Words)) {
    const Words word =
        xsimd::bitwise_cast<uint64_t>(load(bytes + lesser(at, count - sizeof(Words))));
    const Words mixed = word ^ place;
    sums += multiply_low_halves(mixed, mixed >> 32) + word;
    place += kLanes<uint64_t> * kOdd;
  }
  total = reduce_add(sums);
  return (total ^ total >> 32) * kOdd;
}

}  // namespace

namespace BRISKFIT_ISA {
extern constinit const GeneticKernels genetic{philox,       sbx_weights, mix, step_from_middle,
                                              choose_genes, ranks,       hash};
}

}  // namespace briskfit::simd
