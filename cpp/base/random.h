// The one random generator: a counter-based stream of 32-bit words. Any part of any stream can be
// produced on its own, so results do not depend on threads, and a saved run needs only its key.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/buffer.h"
#include "simd/genetic_kernels.h"

namespace briskfit {

struct Seed {
  std::uint64_t key, stream;
  Seed next_stream() const { return {key, stream + 1}; }
};

// Strictly between 0 and 1.
inline double unit_from(std::uint32_t word) { return (word + 0.5) * 0x1p-32; }
// From 0 to bound - 1, for a bound of at most 2^32.
inline size_t index_from(std::uint32_t word, size_t bound) {
  return std::uint64_t{word} * bound >> 32;
}

class RandomStream {
 public:
  explicit RandomStream(Seed seed) : seed_(seed) {}

  std::uint32_t word() {
    if (taken_ == filled_) refill();
    return words_[taken_++];
  }
  double unit() { return unit_from(word()); }
  size_t index(size_t bound) { return index_from(word(), bound); }

  void fill(std::uint32_t* out, size_t count) {
    while (count > 0) {
      if (taken_ == filled_) refill();
      const size_t part = std::min(count, filled_ - taken_);
      out = std::copy_n(words_ + taken_, part, out);
      taken_ += part;
      count -= part;
    }
  }

  // Fisher and Yates, with one word for each value.
  template <class T>
  void shuffle(T* values, size_t count) {
    for (size_t i = 0; i < count; ++i) std::swap(values[i], values[index(i + 1)]);
  }

 private:
  static constexpr size_t kBlocks = 8, kWords = kBlocks * simd::kBlockWords;

  void refill() {
    // Many streams need only a few words.
    const size_t blocks = next_block_ == 0 ? 1 : kBlocks;
    simd::kernels().genetic.philox(seed_.key, seed_.stream, next_block_, blocks, words_);
    next_block_ += blocks;
    filled_ = blocks * simd::kBlockWords;
    taken_ = 0;
  }

  Seed seed_;
  std::uint64_t next_block_ = 0;
  size_t taken_ = 0, filled_ = 0;
  std::uint32_t words_[kWords];
};

}  // namespace briskfit
