// Sparse rows stored by column, so that one row meets all of them at the cost of the columns that
// they share.
#pragma once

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
  template <class Term>
  void sum_shared(SparseRow row, size_t begin, size_t end, double* out, Term term) const;

  Csr rows_;
  Metric metric_;
  Buffer<Index> used_columns_;  // Only these have a list, so that empty columns cost nothing.
  Buffer<std::int64_t> offsets_;
  Buffer<Index> row_numbers_;
  Buffer<double> values_, from_zero_;
  size_t longest_ = 0;
};

}  // namespace briskfit
