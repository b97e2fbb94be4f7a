#include <array>

#include "check.h"
#include "simd/genetic_kernels.h"

namespace briskfit::checks {
namespace {

using Words = std::vector<uint32_t>;
using Bytes = std::vector<std::uint8_t>;

Words random_words(Inputs& inputs, size_t count) {
  Words words(count);
  for (uint32_t& word : words) word = uint32_t(inputs.bits());
  return words;
}

std::array<uint32_t, 4> philox(uint64_t key, uint64_t stream, uint64_t position) {
  std::array x{uint32_t(position), uint32_t(position >> 32), uint32_t(stream),
               uint32_t(stream >> 32)};
  uint32_t key0 = uint32_t(key), key1 = uint32_t(key >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const uint64_t a = x[0] * uint64_t{0xD2511F53}, b = x[2] * uint64_t{0xCD9E8D57};
    x = {uint32_t(b >> 32) ^ x[1] ^ key0, uint32_t(b), uint32_t(a >> 32) ^ x[3] ^ key1,
         uint32_t(a)};
  }
  return x;
}

void check_philox(Inputs& inputs, uint64_t first_block, size_t blocks) {
  Case test("genetic.philox", {{"first_block", first_block}, {"blocks", blocks}});
  test.expect(
      "the oracle gives the known answer for zeros",
      philox(0, 0, 0) == std::array<uint32_t, 4>{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  const uint64_t key = inputs.bits(), stream = inputs.bits();
  Words out(blocks * kBlockWords);
  kernels().genetic.philox(key, stream, first_block, blocks, out.data());
  for (size_t i = 0; i < 8 * blocks; ++i) {
    const auto words = philox(key, stream, 8 * first_block + i);
    for (size_t w = 0; w < 4; ++w) {
      test.equal("a word", out[i / 8 * kBlockWords + w / 2 * 16 + i % 8 * 2 + w % 2], words[w]);
    }
  }
}

void check_sbx_weights(Inputs& inputs, size_t count, double eta) {
  Case test("genetic.sbx_weights", {{"count", count}, {"eta", eta}});
  Words words = random_words(inputs, count);
  words[inputs.below(count)] = 1;  // The least and the greatest spread.
  words[inputs.below(count)] = ~uint32_t{0};
  Doubles weights(count);
  kernels().genetic.sbx_weights(words.data(), count, eta, weights.data());
  for (size_t i = 0; i < count; ++i) {
    const double u = ((words[i] >> 2) + 0.5) * 0x1p-30;
    const double spread = std::pow(u <= 0.5 ? 2 * u : 1 / (2 - 2 * u), 1 / (eta + 1));
    const double weight = (words[i] & 2 ? 1 + spread : 1 - spread) / 2;
    if (words[i] & 1) {
      test.close("a weight", weights[i], weight, 1e-14 * (1 + spread));
    } else {
      test.equal("the weight of a gene that is not crossed", weights[i], 0);
    }
  }
}

void check_blends(Inputs& inputs, size_t count) {
  const Doubles a = inputs.reals(count), b = inputs.reals(count), from = inputs.reals(count),
                to = inputs.reals(count), weights = inputs.reals(count, -1, 2),
                low = inputs.reals(count, -1, 0), high = inputs.reals(count, 0, 1);
  Doubles mixed(count), stepped(count);
  kernels().genetic.mix(a.data(), b.data(), weights.data(), low.data(), high.data(), count,
                        mixed.data());
  kernels().genetic.step_from_middle({a.data(), b.data(), from.data(), to.data()}, 0.7, low.data(),
                                     high.data(), count, stepped.data());
  Case mix("genetic.mix", {{"count", count}}), step("genetic.step_from_middle", {{"count", count}});
  for (size_t i = 0; i < count; ++i) {
    mix.equal("a gene", mixed[i], std::clamp(a[i] + weights[i] * (b[i] - a[i]), low[i], high[i]));
    step.equal("a gene", stepped[i],
               std::clamp((a[i] + b[i]) / 2 + 0.7 * (to[i] - from[i]), low[i], high[i]));
  }
}

void check_choose_genes(Inputs& inputs, size_t count, size_t gene_size) {
  Case test("genetic.choose_genes", {{"count", count}, {"gene_size", gene_size}});
  const Bytes a = inputs.wholes<std::uint8_t>(count * gene_size, 0, 255),
              b = inputs.wholes<std::uint8_t>(count * gene_size, 0, 255);
  const Words coins = random_words(inputs, (count + 31) / 32 + 2);
  Bytes out(a.size());
  kernels().genetic.choose_genes(a.data(), b.data(), coins.data(), count, gene_size, out.data());
  for (size_t at = 0; at < out.size(); ++at) {
    const size_t gene = at / gene_size;
    test.equal("a byte", out[at], coins[gene / 32] >> gene % 32 & 1 ? b[at] : a[at]);
  }
}

void check_ranks(Inputs& inputs, size_t count, int spread) {
  Case test("genetic.ranks", {{"count", count}, {"spread", spread}});
  Doubles values = padded(inputs.wholes(count, -spread, spread), -kInf), out(count + kPadding);
  values[inputs.below(count)] = kInf;
  values[inputs.below(count)] = -kInf;
  kernels().genetic.ranks(values.data(), count, out.data());
  for (size_t i = 0; i < count; ++i) {
    size_t rank = 0;
    for (size_t j = 0; j < count; ++j)
      rank += j < i ? values[j] <= values[i] : values[j] < values[i];
    test.equal("a rank", out[i], rank);
  }
}

void check_hash(Inputs& inputs, size_t count) {
  Case test("genetic.hash", {{"count", count}});
  Bytes bytes = inputs.wholes<std::uint8_t>(count, 0, 1), shifted(count + 1, 0xFF);
  std::copy(bytes.begin(), bytes.end(), shifted.begin() + 1);
  const auto hash = kernels().genetic.hash;
  const uint64_t original = hash(bytes.data(), count);
  test.expect("a copy has the same hash", hash(shifted.data() + 1, count) == original);
  for (auto& byte : bytes) {
    byte ^= 1;
    test.expect("every byte counts", hash(bytes.data(), count) != original);
    byte ^= 1;
  }
}

}  // namespace

void check_genetic_kernels() {
  Inputs inputs;
  // The second start carries into the upper word of the position.
  for (uint64_t first_block : {uint64_t{0}, (uint64_t{1} << 29) - 1, uint64_t{1} << 60}) {
    for (size_t blocks : {1, 2, 5}) check_philox(inputs, first_block, blocks);
  }
  for (size_t count : kLengths) {
    for (double eta : {0.0, 2.5, 30.0}) check_sbx_weights(inputs, count, eta);
    check_blends(inputs, count);
    for (size_t gene_size : {1, 8}) check_choose_genes(inputs, count, gene_size);
    for (int spread : {0, 3, 1000}) check_ranks(inputs, count, spread);
    check_hash(inputs, count);
  }
}

}  // namespace briskfit::checks
