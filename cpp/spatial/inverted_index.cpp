#include "spatial/inverted_index.h"

#include <numeric>

namespace briskfit {

InvertedIndex::InvertedIndex(const Csr& rows, Metric metric)
    : rows_(rows),
      metric_(metric),
      row_numbers_(rows.stored()),
      values_(rows.stored()),
      from_zero_(rows.rows) {
  const Index* first = rows.columns + rows.offsets[0];
  const bool very_wide = rows.cols > 4 * rows.stored();
  if (very_wide) {
    used_columns_.assign(first, first + rows.stored());
    std::ranges::sort(used_columns_);
    used_columns_.erase(std::ranges::unique(used_columns_).begin(), used_columns_.end());
  }
  const auto list_of = [&](Index column) -> size_t {
    return very_wide ? std::ranges::lower_bound(used_columns_, column) - used_columns_.begin()
                     : column;
  };
  offsets_.assign((very_wide ? used_columns_.size() : rows.cols) + 2, 0);
  for (size_t at = 0; at < rows.stored(); ++at) ++offsets_[list_of(first[at]) + 2];
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  for (size_t i = 0; i < rows.rows; ++i) {
    const SparseRow row = rows.row(i);
    for (size_t at = 0; at < row.size; ++at) {
      const auto place = offsets_[list_of(row.columns[at]) + 1]++;
      row_numbers_[place] = static_cast<Index>(i);
      values_[place] = row.values[at];
    }
    from_zero_[i] = metric.cost_from_zero(row);
    longest_ = std::max(longest_, row.size);
  }
}

template <class Term>
void InvertedIndex::sum_shared(SparseRow row, size_t begin, size_t end, double* out,
                               Term term) const {
  std::fill(out, out + (end - begin), 0.0);
  if (values_.empty()) return;
  for (size_t at = 0; at < row.size; ++at) {
    size_t list = row.columns[at];
    if (!used_columns_.empty()) {
      const auto found = std::ranges::lower_bound(used_columns_, row.columns[at]);
      if (found == used_columns_.end() || *found != row.columns[at]) continue;
      list = found - used_columns_.begin();
    }
    const Index* from = row_numbers_.data() + offsets_[list];
    const Index* to = row_numbers_.data() + offsets_[list + 1];
    if (begin > 0) from = std::lower_bound(from, to, static_cast<Index>(begin));
    if (end < rows_.rows) to = std::lower_bound(from, to, static_cast<Index>(end));
    const double* value = values_.data() + (from - row_numbers_.data());
    for (const double x = row.values[at]; from != to; ++from)
      out[*from - begin] += term(x, *value++);
  }
}

void InvertedIndex::dots(SparseRow row, size_t begin, size_t end, double* out) const {
  sum_shared(row, begin, end, out, [](double x, double y) { return x * y; });
}

void InvertedIndex::costs(SparseRow row, size_t begin, size_t end, double* out) const {
  const Metric metric = metric_;
  if (metric.norm == Norm::chebyshev) {
    for (size_t j = begin; j < end; ++j) out[j - begin] = metric.cost(row, rows_.row(j));
    return;
  }
  // A cost is the two rows' costs from zero, corrected in the columns that they share.
  if (metric.norm == Norm::euclidean) {
    sum_shared(row, begin, end, out, [](double x, double y) { return -2 * x * y; });
  } else {
    sum_shared(row, begin, end, out, [metric](double x, double y) {
      return metric.extend(0, x - y) - metric.extend(0, x) - metric.extend(0, y);
    });
  }
  const double own = metric.cost_from_zero(row);
  const double* theirs = from_zero_.data() + begin;
  for (size_t j = 0; j < end - begin; ++j) out[j] += own + theirs[j];
  for (size_t j = 0; j < end - begin; ++j) {
    if (out[j] < kCancellationCut * (own + theirs[j]))
      out[j] = metric.cost(row, rows_.row(begin + j));
  }
}

}  // namespace briskfit
