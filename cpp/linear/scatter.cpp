#include "linear/scatter.h"

#include <bit>
#include <cmath>

#include "simd/gram_kernels.h"
#include "simd/layer_kernels.h"
#include "simd/row_kernels.h"
#include "simd/typed.h"
#include "spatial/frame.h"

namespace briskfit {
namespace {

constexpr size_t kBlockRows = 128;

size_t stride_for(size_t cols) { return (ceil_div(cols, 8) | 1) * 8; }

void fill_block(const Design& design, size_t begin, size_t end, double* block) {
  const size_t features = column_count(design.x), cols = design.cols();
  const double* shift = design.shift;
  const size_t stride = stride_for(cols), count = end - begin, targets = design.y.cols;
  std::visit(
      [&]<class Matrix>(const Matrix& x) {
        if constexpr (kIsSparse<Matrix>) {
          for (size_t r = 0; r < count; ++r) {
            double* row = block + r * stride;
            for (size_t c = 0; c < features; ++c) row[c] = -shift[c];
            x.for_each_in_row(begin + r,
                              [=](size_t c, double value) { row[c] = value - shift[c]; });
          }
        } else {
          simd::typed<typename Matrix::Value>(simd::kernels().row)
              .shift(x.row(begin), features, count, shift, stride, block);
        }
      },
      design.x);
  for (size_t t = 0; t < targets; ++t) {
    for (size_t r = 0; r < count; ++r)
      block[r * stride + features + t] = design.y.row(begin + r)[t] - shift[features + t];
  }
  for (size_t r = 0; r < count; ++r) block[r * stride + cols - 1] = 1;
  for (size_t r = 0; r < count && design.weights.values; ++r) {
    const double root = std::sqrt(design.weights[begin + r]);
    for (size_t c = 0; c < cols; ++c) block[r * stride + c] *= root;
  }
}

// Sums add(block, rows, part) over the blocks of Z, in stripes that ignore the thread count.
// Dense rows also widen `ranges`, if given, while they are in the cache.
template <class Add>
Buffer<double> sum_blocks(const Design& design, size_t size, ColumnRanges* ranges, const Team& team,
                          Add add) {
  const size_t rows = design.y.rows,
               stripes = std::bit_floor(std::clamp<size_t>(
                   std::min((size_t{1} << 21) / size, rows / design.cols()), 1, 64));
  const size_t chunk = std::max(chunk_for(design.cols() + size / 16, kBlockRows),
                                round_up(ceil_div(rows, stripes), kBlockRows));
  auto parts = team.map_chunks(rows, chunk, [&](size_t begin, size_t end, size_t) {
    Buffer<double> part(size, 0.0),
        block(std::min(kBlockRows, rows) * stride_for(design.cols()), 0.0);
    ColumnRanges own(ranges ? column_count(design.x) : 0);
    for (size_t first = begin; first < end; first += kBlockRows) {
      if (size > 4096 || first % 65536 == 0) team.poll();
      const size_t last = std::min(end, first + kBlockRows);
      fill_block(design, first, last, block.data());
      if (ranges) own.take(as_dense(design.x), first, last);
      add(block.data(), last - first, part.data());
    }
    return std::pair{std::move(part), std::move(own)};
  });
  Buffer<double>& sums = parts[0].first;
  team.for_chunks(size, chunk_for(parts.size()), [&](size_t begin, size_t end, size_t) {
    for (const auto& part : std::span(parts).subspan(1)) {
      for (size_t at = begin; at < end; ++at) sums[at] += part.first[at];
    }
  });
  for (size_t p = 0; ranges && p < parts.size(); ++p) ranges->take(parts[p].second);
  return std::move(sums);
}

// Adds the products of each row's nonzero values alone, if those are few enough for that to pay.
bool add_if_thin(const double* block, size_t rows, size_t cols, double* sums) {
  const size_t stride = stride_for(cols), most = cols / 6;
  size_t nonzeros = 0;
  for (size_t r = 0; r < rows; r += 16) {
    nonzeros += cols - std::count(block + r * stride, block + r * stride + cols, 0.0);
    if (nonzeros > most * (r / 16 + 1)) return false;
  }
  Buffer<Index> places(cols + 1);
  for (const double* row = block; row < block + rows * stride; row += stride) {
    size_t count = 0;
    for (size_t c = 0; c < cols; ++c) {
      places[count] = Index(c);
      count += std::bit_cast<std::uint64_t>(row[c]) << 1 != 0;
    }
    for (size_t a = 0; a < count; ++a) {
      double* line = sums + places[a] * cols;
      const double value = row[places[a]];
      for (size_t b = a; b < count; ++b) line[places[b]] += value * row[places[b]];
    }
  }
  return true;
}

}  // namespace

Scatter scatter_matrix(const Design& design, const Team& team) {
  const bool is_dense = !std::holds_alternative<Csr>(design.x);
  ColumnRanges ranges(column_count(design.x));
  const size_t cols = design.cols(), stride = stride_for(cols);
  // Wider strips multiply faster, but reach farther below the diagonal.
  const size_t strip = cols > 96 ? 32 : 16;
  Buffer<double> sums =
      sum_blocks(design, cols * cols, is_dense ? &ranges : nullptr, team,
                 [&](const double* block, size_t rows, double* part) {
                   if (cols >= 128 && add_if_thin(block, rows, cols, part)) return;
                   // Only the upper triangle. With a single stripe, the threads are free to share
                   // it.
                   (cols > 256 ? team : team.alone())
                       .for_chunks(cols, strip, [&](size_t begin, size_t end, size_t) {
                         simd::kernels().layer.f64.multiply(
                             {block, 1, stride, block + begin, stride, part + begin, cols,
                              end == cols ? end : std::min(end, column_count(design.x)),
                              end - begin, rows, true});
                       });
                 });
  for (size_t i = 0; i < cols; ++i) {
    for (size_t j = 0; j < i; ++j) sums[i * cols + j] = sums[j * cols + i];
  }
  return {std::move(sums), is_dense ? std::move(ranges.bounds()) : column_ranges(design.x, team)};
}

Buffer<double> scatter_times(const Design& design, Dense<double> probes, const Team& team) {
  const size_t cols = design.cols();
  const auto& kernels = simd::kernels().gram.f64;
  return sum_blocks(design, probes.stored(), nullptr, team,
                    [&](const double* block, size_t rows, double* part) {
                      const double* pointers[kBlockRows];
                      double residuals[kBlockRows];
                      for (size_t r = 0; r < rows; ++r) pointers[r] = block + r * stride_for(cols);
                      for (size_t p = 0; p < probes.rows; ++p) {
                        kernels.dot_rows(pointers, rows, probes.row(p), cols, residuals);
                        kernels.add_rows(pointers, residuals, rows, cols, part + p * cols);
                      }
                    });
}

}  // namespace briskfit
