// Sparse rows stored by column, so that one row meets all of them at the cost of the columns that
// they share. Columns that many rows use, such as common words, are stored densely.
#pragma once

#include "spatial/at_most.h"
#include "spatial/metric.h"

namespace briskfit {

class InvertedIndex {
 public:
  explicit InvertedIndex(const Csr& rows, Metric metric = {});

  const Csr& rows() const { return rows_; }

  // For every stored row j in [begin, end), out[j - begin] = its dot product with `row`.
  void dots(SparseRow row, size_t begin, size_t end, double* out) const;

  // The same for costs, to a relative error of cost_error(row).
  void costs(SparseRow row, size_t begin, size_t end, double* out) const;
  double cost_error(SparseRow row) const {
    return static_cast<double>(row.size + longest_ + 8) * 0x1p-51 / kCancellationCut;
  }

 private:
  static constexpr size_t kNoList = ~size_t{0};
  size_t list_of(Index column) const;
  // Adds term(x, y) for each shared column. With `factor`, the term is factor * x * y.
  template <class Term>
  void add_shared(SparseRow row, size_t begin, size_t end, double* out, Term term,
                  double factor = 0) const;

  Csr rows_;
  Metric metric_;
  // If most columns are empty, only the listed ones have a list.
  bool very_wide_;
  Buffer<Index> used_columns_;
  // A list as long as the rows is a strip: it has a value for every row, and needs no row numbers.
  Buffer<std::int64_t> offsets_;
  Buffer<Index> row_numbers_;
  Buffer<double> values_, from_zero_;
  size_t longest_ = 0;
  double farthest_ = 0;
};

}  // namespace briskfit
