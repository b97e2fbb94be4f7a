// Each column's values replaced by their ranks among its distinct values. Done once, this lets all
// the nodes of all the trees sort small whole numbers, or just count them.
#pragma once

#include <bit>
#include <cstring>

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

using Rank = std::uint32_t;

// A dense column's ranks, in as few bytes as they need, so that more of them stay in the cache.
struct PackedRanks {
  const std::byte* bytes;
  int shift;  // A rank has 2^shift bytes.
  Rank mask;

  Rank operator[](size_t row) const {
    static_assert(std::endian::native == std::endian::little);
    Rank word;
    std::memcpy(&word, bytes + (row << shift), sizeof word);
    return word & mask;
  }
};

class RankedColumns {
 public:
  RankedColumns(const Rows& x, const Team& team);

  size_t rows() const { return rows_; }
  size_t cols() const { return levels_.size(); }
  size_t row_work() const { return is_sparse() ? briskfit::row_work(sparse_) : cols(); }
  bool is_sparse() const { return !offsets_.empty(); }

  // The distinct values, ascending. NaN has the rank after the last; a sparse column has a zero.
  const Buffer<double>& levels(size_t col) const { return levels_[col]; }
  bool has_missing(size_t col) const { return has_missing_[col]; }
  Rank zero_rank(size_t col) const {
    return Rank(std::ranges::lower_bound(levels_[col], 0.0) - levels_[col].begin());
  }

  const PackedRanks& packed(size_t col) const { return packed_[col]; }
  // The ranks of some ascending rows.
  void gather(size_t col, std::span<const Index> rows, Rank* out) const;

  // The rows that a sparse column stores, and their ranks.
  std::pair<std::span<const Index>, const Rank*> stored(size_t col) const {
    return {{row_numbers_.data() + offsets_[col], row_numbers_.data() + offsets_[col + 1]},
            ranks_.data() + offsets_[col]};
  }
  // Sets is_used[col] for the columns in which some of these sparse rows store a value.
  void mark_used(std::span<const Index> rows, char* is_used) const {
    for (Index row : rows)
      sparse_.for_each_in_row(row, [=](size_t col, double) { is_used[col] = true; });
  }

  // Calls visit(i, rank) for those of the ascending rows[i] that a sparse column stores.
  template <class Visit>
  void for_each_stored(size_t col, std::span<const Index> rows, Visit visit) const {
    const Index *own = row_numbers_.data() + offsets_[col],
                *end = row_numbers_.data() + offsets_[col + 1];
    const Index *next = rows.data(), *last = next + rows.size();
    while (own != end && next != last) {
      if (*own < *next) {
        own = gallop(own, end, *next);
      } else if (*next < *own) {
        next = gallop(next, last, *own);
      } else {
        visit(size_t(next++ - rows.data()), ranks_[own++ - row_numbers_.data()]);
      }
    }
  }

 private:
  // The first place that holds at least `wanted`, given that the first holds less.
  static const Index* gallop(const Index* first, const Index* end, Index wanted) {
    std::ptrdiff_t step = 1;
    for (; step < end - first && first[step] < wanted; step *= 2) first += step;
    return std::lower_bound(first + 1, first + std::min(step, end - first), wanted);
  }

  template <class T>
  void rank(const Dense<T>& x, const Team& team);
  void rank(const Csr& x, const Team& team);

  size_t rows_;
  Csr sparse_;
  std::vector<Buffer<double>> levels_;
  std::vector<char> has_missing_;
  std::vector<PackedRanks> packed_;
  Buffer<Rank> ranks_;  // Column by column.
  Buffer<std::int64_t> offsets_;
  Buffer<Index> row_numbers_;
};

// Sorts by the bits from `shift` to shift + bits, keeping equal ones in order. Returns where the
// result is: in `items`, or in `spare`.
std::uint64_t* radix_sort(std::uint64_t* items, std::uint64_t* spare, size_t count, int shift,
                          int bits);

}  // namespace briskfit
