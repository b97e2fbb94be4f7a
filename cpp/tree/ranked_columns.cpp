#include "tree/ranked_columns.h"

#include <cmath>

namespace briskfit {

std::uint64_t* radix_sort(std::uint64_t* items, std::uint64_t* spare, size_t count, int shift,
                          int bits) {
  if (bits == 0) return items;
  constexpr int kWidest = 11;
  const int passes = int(ceil_div(bits, std::min(kWidest, int(std::bit_width(count)) + 1)));
  const int width = int(ceil_div(bits, passes));
  const std::uint64_t mask = (1u << width) - 1;
  std::uint32_t places[1 << kWidest];
  for (int pass = 0; pass < passes && shift < 64; ++pass, shift += width, std::swap(items, spare)) {
    std::fill_n(places, mask + 1, 0);
    for (size_t i = 0; i < count; ++i) ++places[items[i] >> shift & mask];
    std::exclusive_scan(places, places + mask + 1, places, std::uint32_t{0});
    for (size_t i = 0; i < count; ++i) spare[places[items[i] >> shift & mask]++] = items[i];
  }
  return items;
}

namespace {

// Orders as the value does, with NaN last.
std::uint64_t order_key(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value + 0.0);
  return std::isnan(value) ? ~std::uint64_t{0}
                           : bits ^ ((0 - (bits >> 63)) | std::uint64_t{1} << 63);
}

class Ranker {
 public:
  void run(std::span<const double> values, Rank* ranks, Buffer<double>& levels) {
    if (values.size() < 512 || !by_hashing(values, ranks, levels))
      by_sorting(values, ranks, levels);
  }

 private:
  // For a column with few distinct values. False if it has more.
  bool by_hashing(std::span<const double> values, Rank* ranks, Buffer<double>& levels) {
    constexpr size_t kBits = 12, kSlots = size_t{1} << kBits;
    const size_t most = std::min(kSlots / 4, values.size() / 4);
    items_.assign(kSlots, 0);  // No value has the key 0.
    std::vector<double> distinct;
    std::vector<Rank> number_in(kSlots);
    for (size_t i = 0; i < values.size(); ++i) {
      const std::uint64_t key = order_key(values[i]);
      size_t slot = (key ^ key >> 32) * 0x9E3779B97F4A7C15 >> (64 - kBits);
      for (; items_[slot] != key; slot = (slot + 1) % kSlots) {
        if (items_[slot] != 0) continue;
        if (distinct.size() == most) return false;
        items_[slot] = key;
        number_in[slot] = static_cast<Rank>(distinct.size());
        distinct.push_back(values[i]);
        break;
      }
      ranks[i] = number_in[slot];
    }
    by_sorting(distinct, number_in.data(), levels);
    for (size_t i = 0; i < values.size(); ++i) ranks[i] = number_in[ranks[i]];
    return true;
  }

  // The upper halves of the keys are sorted by radix, and the few that tie there by comparison.
  void by_sorting(std::span<const double> values, Rank* ranks, Buffer<double>& levels) {
    const size_t count = values.size();
    items_.resize(count);
    for (size_t i = 0; i < count; ++i) items_[i] = order_key(values[i]) >> 32 << 32 | i;
    std::uint64_t* sorted = radix_sort(items_.data(), room_for(spare_, count), count, 32, 32);
    const auto value_of = [&](std::uint64_t item) { return values[Rank(item)]; };
    levels.reserve(count);
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && sorted[end] >> 32 == sorted[begin] >> 32) ++end;
      const std::span run(sorted + begin, sorted + end);
      const bool missing = std::isnan(value_of(run[0]));
      if (run.size() > 1 && !missing && !std::ranges::is_sorted(run, {}, value_of))
        std::ranges::sort(run, {}, value_of);
      for (std::uint64_t item : run) {
        if (!missing && (levels.empty() || levels.back() != value_of(item)))
          levels.push_back(value_of(item) + 0.0);
        ranks[Rank(item)] = static_cast<Rank>(levels.size() - !missing);
      }
    }
    if (levels.size() < count / 2) levels.shrink_to_fit();
  }

  Buffer<std::uint64_t> items_, spare_;
};

// In place. No rank is above `greatest`.
PackedRanks pack(std::span<Rank> ranks, size_t greatest) {
  const int shift = greatest < 1 << 8 ? 0 : greatest < 1 << 16 ? 1 : 2;
  auto* bytes = reinterpret_cast<std::byte*>(ranks.data());
  for (size_t i = 0; shift < 2 && i < ranks.size(); ++i) {
    const auto rank = static_cast<std::uint16_t>(ranks[i]);
    std::memcpy(bytes + (i << shift), &rank, sizeof rank);
  }
  return {bytes, shift, ~Rank{0} >> (32 - (8 << shift))};
}

}  // namespace

RankedColumns::RankedColumns(const Rows& x, const Team& team)
    : rows_(row_count(x)), levels_(column_count(x)), has_missing_(levels_.size()) {
  std::visit([&](const auto& matrix) { rank(matrix, team); }, x);
}

template <class T>
void RankedColumns::rank(const Dense<T>& x, const Team& team) {
  ranks_.resize(x.stored());
  packed_.resize(x.cols);
  // Several columns at a time, so that each row's cache line is fetched less often.
  const size_t batch =
      std::clamp<size_t>(std::min(x.cols / (2 * team.size()), (size_t{1} << 20) / x.rows), 1, 8);
  team.for_chunks(x.cols, chunk_for(16 * x.rows, batch), [&](size_t begin, size_t end, size_t) {
    Ranker ranker;
    Buffer<double> values(batch * rows_);
    for (size_t first = begin; first < end; first += batch) {
      const size_t width = std::min(batch, end - first);
      for (size_t i = 0; i < rows_; ++i) {
        for (size_t c = 0; c < width; ++c) values[c * rows_ + i] = x.row(i)[first + c];
      }
      for (size_t c = first; c < first + width; ++c) {
        const std::span ranks(&ranks_[c * rows_], rows_);
        ranker.run({&values[(c - first) * rows_], rows_}, ranks.data(), levels_[c]);
        has_missing_[c] = std::ranges::count(ranks, Rank(levels_[c].size())) > 0;
        packed_[c] = pack(ranks, levels_[c].size() - !has_missing_[c]);
      }
    }
  });
}

void RankedColumns::rank(const Csr& x, const Team& team) {
  const auto for_each_nonzero = [&](auto visit) {
    for (size_t i = 0; i < x.rows; ++i) {
      x.for_each_in_row(i, [&](size_t c, double value) {
        if (value != 0) visit(i, c, value);
      });
    }
  };
  sparse_ = x;
  offsets_.assign(x.cols + 1, 0);
  for_each_nonzero([&](size_t, size_t c, double) { ++offsets_[c + 1]; });
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  Buffer<std::int64_t> next = offsets_;
  Buffer<double> values(offsets_.back());
  row_numbers_.resize(values.size());
  ranks_.resize(values.size());
  for_each_nonzero([&](size_t i, size_t c, double value) {
    row_numbers_[next[c]] = static_cast<Index>(i);
    values[next[c]++] = value;
  });
  team.for_chunks(
      x.cols, chunk_for(64 + 16 * values.size() / x.cols), [&](size_t begin, size_t end, size_t) {
        Ranker ranker;
        for (size_t c = begin; c < end; ++c) {
          const std::span ranks(ranks_.data() + offsets_[c], ranks_.data() + offsets_[c + 1]);
          ranker.run({values.data() + offsets_[c], ranks.size()}, ranks.data(), levels_[c]);
          const Rank zero = zero_rank(c);
          levels_[c].insert(levels_[c].begin() + zero, 0.0);
          for (Rank& rank : ranks) rank += rank >= zero;
        }
      });
}

void RankedColumns::gather(size_t col, std::span<const Index> rows, Rank* out) const {
  if (is_sparse()) {
    std::fill_n(out, rows.size(), zero_rank(col));
    for_each_stored(col, rows, [&](size_t i, Rank rank) { out[i] = rank; });
    return;
  }
  const auto copy = [&]<class Narrow>(Narrow rank) {
    const std::byte* bytes = packed_[col].bytes;
    for (size_t row : rows) {
      std::memcpy(&rank, bytes + row * sizeof rank, sizeof rank);
      *out++ = rank;
    }
  };
  const int shift = packed_[col].shift;
  shift == 0 ? copy(std::uint8_t{}) : shift == 1 ? copy(std::uint16_t{}) : copy(Rank{});
}

}  // namespace briskfit
