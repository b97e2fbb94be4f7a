#include "linear/scatter.h"

#include <cmath>

#include "simd/gram_kernels.h"
#include "simd/layer_kernels.h"

namespace briskfit {
namespace {

constexpr size_t kBlockRows = 128;

size_t stride_for(size_t cols) { return (ceil_div(cols, 8) | 1) * 8; }

void fill_block(const Design& design, size_t begin, size_t end, double* block) {
  const size_t features = column_count(design.x), cols = design.cols();
  const double* shift = design.shift;
  std::visit(
      [&]<class Matrix>(const Matrix& x) {
        for (size_t i = begin; i < end; ++i, block += stride_for(cols)) {
          for (size_t c = 0; kIsSparse<Matrix> && c < features; ++c) block[c] = -shift[c];
          x.for_each_in_row(i, [=](size_t c, double value) { block[c] = value - shift[c]; });
          for (size_t c = features; c + 1 < cols; ++c)
            block[c] = design.y.row(i)[c - features] - shift[c];
          block[cols - 1] = 1;
          if (!design.weights.values) continue;
          const double root = std::sqrt(design.weights[i]);
          for (size_t c = 0; c < cols; ++c) block[c] *= root;
        }
      },
      design.x);
}

// Sums add(block, rows, part) over the blocks of Z, in stripes that ignore the thread count.
template <class Add>
Buffer<double> sum_blocks(const Design& design, size_t size, const Team& team, Add add) {
  const size_t rows = design.y.rows, stripes = std::clamp<size_t>((size_t{1} << 22) / size, 1, 64);
  const size_t chunk = std::max(chunk_for(design.cols() + size / 16, kBlockRows),
                                round_up(ceil_div(rows, stripes), kBlockRows));
  auto parts = team.map_chunks(rows, chunk, [&](size_t begin, size_t end, size_t) {
    Buffer<double> part(size, 0.0),
        block(std::min(kBlockRows, rows) * stride_for(design.cols()), 0.0);
    for (size_t first = begin; first < end; first += kBlockRows) {
      if (size > 4096) team.poll();
      const size_t last = std::min(end, first + kBlockRows);
      fill_block(design, first, last, block.data());
      add(block.data(), last - first, part.data());
    }
    return part;
  });
  for (size_t p = 1; p < parts.size(); ++p) {
    for (size_t at = 0; at < size; ++at) parts[0][at] += parts[p][at];
  }
  return std::move(parts[0]);
}

}  // namespace

Buffer<double> scatter_matrix(const Design& design, const Team& team) {
  const size_t cols = design.cols(), stride = stride_for(cols);
  constexpr size_t kStrip = 32;
  Buffer<double> sums =
      sum_blocks(design, cols * cols, team, [&](const double* block, size_t rows, double* part) {
        // Only the upper triangle. With a single stripe, the threads are free to share it.
        (cols > 256 ? team : team.alone())
            .for_chunks(cols, kStrip, [&](size_t begin, size_t end, size_t) {
              simd::kernels().layer.f64.multiply({block, 1, stride, block + begin, stride,
                                                  part + begin, cols, end, end - begin, rows,
                                                  true});
            });
      });
  for (size_t i = 0; i < cols; ++i) {
    for (size_t j = 0; j < i; ++j) sums[i * cols + j] = sums[j * cols + i];
  }
  return sums;
}

Buffer<double> scatter_times(const Design& design, Dense<double> probes, const Team& team) {
  const size_t cols = design.cols();
  const auto& kernels = simd::kernels().gram.f64;
  return sum_blocks(design, probes.stored(), team,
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
