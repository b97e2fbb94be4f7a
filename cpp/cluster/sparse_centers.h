// Dense centres laid out for sparse rows: one line per column holds that column of every centre,
// so each stored value of a row meets all the centres in a few vector instructions.
#pragma once

#include <atomic>
#include <bit>
#include <memory>
#include <mutex>

#include "base/team.h"
#include "spatial/gram.h"

namespace briskfit {

template <class Real>
class CenterTable {
 public:
  CenterTable(size_t centers, size_t cols, Metric metric, double scale, const Team& team)
      : pairing_(metric.norm == Norm::manhattan ? Pairing::manhattan : Pairing::dot),
        lanes_(round_up(centers,
                        std::clamp(std::bit_ceil(centers), 16 / sizeof(Real), 64 / sizeof(Real)))),
        scale_(scale),
        factor_(pairing_ == Pairing::dot ? -2 / (scale * scale) : 1 / scale),
        table_(lanes_ * cols) {
    team.for_chunks(table_.size(), size_t{1} << 20, [&](size_t begin, size_t end, size_t) {
      std::fill_n(&table_[begin], end - begin, Real{0});
    });
  }

  size_t lanes() const { return lanes_; }
  void set(size_t center, size_t column, double value) {
    table_[column * lanes_ + center] = static_cast<Real>(value * scale_);
  }

  // Copies the centres that moved, or all of them if `moves` is empty.
  void fill(Dense<double> centers, std::span<const double> moves, const Team& team) {
    constexpr size_t kColumns = 256;  // Their lines stay in the cache while every centre visits.
    team.for_chunks(centers.cols, chunk_for(centers.rows, kColumns),
                    [&](size_t begin, size_t end, size_t) {
                      for (size_t first = begin; first < end; first += kColumns) {
                        for (size_t j = 0; j < centers.rows; ++j) {
                          if (!moves.empty() && moves[j] == 0) continue;
                          for (size_t c = first; c < std::min(end, first + kColumns); ++c)
                            set(j, c, centers.row(j)[c]);
                        }
                      }
                    });
  }

  // The cost from `row` to centre j is the centre's cost from zero, plus factor() * out[j], plus
  // own_part(row).
  void measure(SparseRow row, Real* out) const {
    gram_kernels<Real>().sparse_values(pairing_, row.columns, row.values, row.size, scale_,
                                       table_.data(), lanes_, out);
  }
  double own_part(SparseRow row) const {
    double squares = 0;
    if (pairing_ == Pairing::dot)
      gram_kernels<double>().dot_rows(&row.values, 1, row.values, row.size, &squares);
    return squares;
  }
  double factor() const { return factor_; }

 private:
  Pairing pairing_;
  size_t lanes_;
  double scale_, factor_;
  Buffer<Real> table_;
};

// Float64 costs from sparse rows to dense centres, in time that follows the stored values.
class SparseCosts {
 public:
  SparseCosts(Dense<double> centers, Metric metric)
      : centers_(centers),
        metric_(metric),
        from_zero_(centers.rows + simd::kPadding, kInfinity),
        nonzeros_(centers.rows) {}

  // Reads the centres that moved, or all of them if `moves` is empty.
  void refresh(std::span<const double> moves, const Team& team);

  double from_zero(size_t j) const { return from_zero_[j]; }
  const double* all_from_zero() const { return from_zero_.data(); }  // Padded with infinity.
  double exact(SparseRow row, size_t j) const;
  // To the relative error of error().
  double cost(SparseRow row, size_t j) const;
  double error(SparseRow row) const {
    return static_cast<double>(row.size + centers_.cols + 8) * 0x1p-51 / kCancellationCut;
  }

 private:
  // One row for a centre that is mostly zero, else none. Found when an exact cost first needs it.
  struct Nonzeros {
    std::mutex mutex;
    std::atomic<bool> is_known;
    CsrMatrix center;
  };
  Csr nonzeros_of(size_t j) const;

  Dense<double> centers_;
  Metric metric_;
  std::vector<double> from_zero_;
  std::vector<std::unique_ptr<Nonzeros>> nonzeros_;
};

}  // namespace briskfit
