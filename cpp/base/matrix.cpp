#include "base/matrix.h"

namespace briskfit {

bool is_well_formed(const Csr& x, size_t capacity) {
  if (x.offsets[0] < 0 || !std::is_sorted(x.offsets, x.offsets + x.rows + 1)) return false;
  if (static_cast<size_t>(x.offsets[x.rows]) > capacity) return false;
  for (size_t i = 0; i < x.rows; ++i) {
    const SparseRow row = x.row(i);
    if (row.size == 0) continue;
    int faults = row.columns[0] < 0 || static_cast<size_t>(row.columns[row.size - 1]) >= x.cols;
    for (size_t at = 1; at < row.size; ++at) faults |= row.columns[at - 1] >= row.columns[at];
    if (faults) return false;
  }
  return true;
}

}  // namespace briskfit
