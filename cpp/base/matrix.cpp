#include "base/matrix.h"

namespace briskfit {

bool is_well_formed(const Csr& x, size_t capacity) {
  if (x.offsets[0] < 0 || !std::is_sorted(x.offsets, x.offsets + x.rows + 1)) return false;
  if (static_cast<size_t>(x.offsets[x.rows]) > capacity) return false;
  // One flat pass counts the places where the columns fail to rise. Each must start a row.
  const Index* columns = x.columns + x.offsets[0];
  const size_t stored = x.stored();
  size_t falls = 0;
  for (size_t first = 1; first < stored; first += kMaxIndex) {
    Index count = 0;
    for (size_t at = first; at < std::min(stored, first + kMaxIndex); ++at)
      count += columns[at - 1] >= columns[at];
    falls += count;
  }
  for (size_t i = 0; i < x.rows; ++i) {
    const SparseRow row = x.row(i);
    if (row.size == 0) continue;
    if (row.columns[0] < 0 || static_cast<size_t>(row.columns[row.size - 1]) >= x.cols)
      return false;
    falls -= row.columns != columns && row.columns[-1] >= row.columns[0];
  }
  return falls == 0;
}

}  // namespace briskfit
