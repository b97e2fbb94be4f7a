#include "spatial/inverted_index.h"

#include "spatial/gram.h"

namespace briskfit {

InvertedIndex::InvertedIndex(const Csr& rows, Metric metric)
    : rows_(rows),
      metric_(metric),
      very_wide_(rows.cols > 32 * rows.stored()),
      from_zero_(rows.rows) {
  const std::span columns(rows.columns + rows.offsets[0], rows.stored());
  if (very_wide_) {
    used_columns_.assign(columns.begin(), columns.end());
    std::ranges::sort(used_columns_);
    used_columns_.erase(std::unique(used_columns_.begin(), used_columns_.end()),
                        used_columns_.end());
  }
  offsets_.assign((very_wide_ ? used_columns_.size() : rows.cols) + 1, 0);
  for (Index column : columns) ++offsets_[list_of(column) + 1];
  const auto strip = static_cast<std::int64_t>(rows.rows);
  for (size_t list = 1; list < offsets_.size(); ++list) {
    const bool is_common = metric.norm == Norm::euclidean && 6 * offsets_[list] > strip;
    offsets_[list] = offsets_[list - 1] + (is_common ? strip : offsets_[list]);
  }
  row_numbers_.resize(offsets_.back());
  values_.assign(offsets_.back(), 0.0);
  Buffer<std::int64_t> next = offsets_;
  for (size_t i = 0; i < rows.rows; ++i) {
    const SparseRow row = rows.row(i);
    for (size_t at = 0; at < row.size; ++at) {
      const size_t list = list_of(row.columns[at]);
      const auto place =
          offsets_[list + 1] - offsets_[list] == strip ? offsets_[list] + i : next[list]++;
      row_numbers_[place] = static_cast<Index>(i);
      values_[place] = row.values[at];
    }
    from_zero_[i] = metric.cost_from_zero(row);
    farthest_ = std::max(farthest_, from_zero_[i]);
    longest_ = std::max(longest_, row.size);
  }
}

size_t InvertedIndex::list_of(Index column) const {
  if (!very_wide_) return column;
  const auto found = std::ranges::lower_bound(used_columns_, column);
  return found == used_columns_.end() || *found != column ? kNoList : found - used_columns_.begin();
}

template <class Term>
void InvertedIndex::add_shared(SparseRow row, size_t begin, size_t end, double* out, Term term,
                               double factor) const {
  constexpr size_t kBatch = 32;
  const double* strips[kBatch];
  double factors[kBatch];
  size_t waiting = 0;
  const auto add_strips = [&] {
    gram_kernels<double>().add_rows(strips, factors, std::exchange(waiting, 0), end - begin, out);
  };
  for (size_t at = 0; at < row.size; ++at) {
    const size_t list = list_of(row.columns[at]);
    if (list == kNoList) continue;
    const double x = row.values[at];
    const Index* from = row_numbers_.data() + offsets_[list];
    const Index* to = row_numbers_.data() + offsets_[list + 1];
    if (factor != 0 && size_t(to - from) == rows_.rows) {
      strips[waiting] = values_.data() + offsets_[list] + begin;
      factors[waiting] = factor * x;
      if (++waiting == kBatch) add_strips();
      continue;
    }
    if (begin > 0) from = std::lower_bound(from, to, static_cast<Index>(begin));
    if (end < rows_.rows) to = std::lower_bound(from, to, static_cast<Index>(end));
    const double* value = values_.data() + (from - row_numbers_.data());
    for (; from != to; ++from) out[*from - begin] += term(x, *value++);
  }
  add_strips();
}

void InvertedIndex::dots(SparseRow row, size_t begin, size_t end, double* out) const {
  std::fill(out, out + (end - begin), 0.0);
  add_shared(row, begin, end, out, std::multiplies{}, 1);
}

void InvertedIndex::costs(SparseRow row, size_t begin, size_t end, double* out) const {
  const Metric metric = metric_;
  if (metric.norm == Norm::chebyshev) {
    for (size_t j = begin; j < end; ++j) out[j - begin] = metric.cost(row, rows_.row(j));
    return;
  }
  // A cost is the two rows' costs from zero, corrected in the columns that they share.
  const double own = metric.cost_from_zero(row);
  const double* theirs = from_zero_.data() + begin;
  for (size_t j = 0; j < end - begin; ++j) out[j] = own + theirs[j];
  if (metric.norm == Norm::euclidean) {
    add_shared(row, begin, end, out, [](double x, double y) { return -2 * x * y; }, -2);
  } else {
    add_shared(row, begin, end, out, [metric](double x, double y) {
      return metric.extend(0, x - y) - metric.extend(0, x) - metric.extend(0, y);
    });
  }
  for_each_at_most(
      {out, end - begin}, [&] { return kCancellationCut * (own + farthest_); },
      [&](size_t j) {
        if (out[j] < kCancellationCut * (own + theirs[j]))
          out[j] = metric.cost(row, rows_.row(begin + j));
      });
}

}  // namespace briskfit
