#include "base/columns.h"

namespace briskfit {

template <class Real>
Buffer<Real> rows_from_columns(std::span<const Column> columns, size_t rows, const Team& team) {
  // A tile reads a few whole cache lines of each column, and its output stays in the L1 cache.
  constexpr size_t kTileRows = 64, kTileColumns = 32;
  const size_t cols = columns.size();
  Buffer<Real> out(rows * cols);
  const auto copy = [&](size_t c, size_t begin, size_t end) {
    std::visit(
        [&, step = columns[c].step](const auto* from) {
          from += static_cast<std::ptrdiff_t>(begin) * step;
          Real* to = &out[begin * cols + c];
          for (size_t ahead = 0; step == 1 && ahead < kTileRows && end + ahead < rows; ahead += 8)
            prefetch(from + kTileRows + ahead);
          for (size_t i = 0; i < end - begin; ++i)
            to[i * cols] = static_cast<Real>(from[static_cast<std::ptrdiff_t>(i) * step]);
        },
        columns[c].first);
  };
  team.for_chunks(rows, chunk_for(cols, 4 * kTileRows), [&](size_t begin, size_t end, size_t) {
    for (size_t left = 0; left < cols; left += kTileColumns) {
      for (size_t top = begin; top < end; top += kTileRows) {
        for (size_t c = left; c < std::min(cols, left + kTileColumns); ++c)
          copy(c, top, std::min(end, top + kTileRows));
      }
    }
  });
  return out;
}
template Buffer<float> rows_from_columns(std::span<const Column>, size_t, const Team&);
template Buffer<double> rows_from_columns(std::span<const Column>, size_t, const Team&);

}  // namespace briskfit
