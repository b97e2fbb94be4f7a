#include "spatial/frame.h"

#include <array>
#include <cmath>

#include "simd/row_kernels.h"
#include "simd/typed.h"

namespace briskfit {
namespace {

// Row number `i` of `samples` that are spread evenly over the rows.
template <class Matrix>
auto sample(const Matrix& x, size_t i, size_t samples) {
  return x.row((2 * i + 1) * x.rows / (2 * samples));
}

ColumnMoments moments_of(const Csr& x, const Team&) {
  ColumnMoments moments{std::vector<double>(x.cols), std::vector<double>(x.cols)};
  std::vector<size_t> zeros(x.cols, x.rows);
  for (auto at = x.offsets[0]; at < x.offsets[x.rows]; ++at) {
    moments.mean[x.columns[at]] += x.values[at];
  }
  for (double& sum : moments.mean) sum /= x.rows;
  // The gaps' mean is the rounding of the mean. Taking it out leaves a constant column no variance.
  std::vector<double> gaps(x.cols);
  for (auto at = x.offsets[0]; at < x.offsets[x.rows]; ++at) {
    const double gap = x.values[at] - moments.mean[x.columns[at]];
    moments.variance[x.columns[at]] += gap * gap;
    gaps[x.columns[at]] += gap;
    --zeros[x.columns[at]];
  }
  for (size_t c = 0; c < x.cols; ++c) {
    moments.variance[c] += zeros[c] * moments.mean[c] * moments.mean[c];
    const double error = (gaps[c] - zeros[c] * moments.mean[c]) / x.rows;
    moments.variance[c] = std::max(0.0, moments.variance[c] / x.rows - error * error);
    moments.mean[c] += error;
  }
  return moments;
}

template <class T>
ColumnMoments moments_of(const Dense<T>& x, const Team& team) {
  // Sums about one of the rows cancel by a factor of n at the very worst, whatever the offset.
  const std::vector<double> origin(x.row(x.rows / 2), x.row(x.rows / 2) + x.cols);
  const size_t chunk = std::max(chunk_for(x.cols / 4, 64), ceil_div(x.rows, 256));
  const auto parts = team.map_chunks(x.rows, chunk, [&](size_t begin, size_t end, size_t) {
    std::vector<double> sums(2 * x.cols);
    row_kernels(x).moments(x.row(begin), x.cols, end - begin, origin.data(), sums.data(),
                           sums.data() + x.cols);
    return sums;
  });
  ColumnMoments moments{origin, origin};
  for (size_t c = 0; c < x.cols; ++c) {
    double shift = 0, square = 0;
    for (const auto& sums : parts) {
      shift += sums[c];
      square += sums[x.cols + c];
    }
    shift /= x.rows;
    moments.mean[c] += shift;
    moments.variance[c] = std::max(0.0, square / x.rows - shift * shift);
  }
  return moments;
}

}  // namespace

template <class Real>
void Frame::apply(const DenseRows& x, size_t begin, size_t end, Real* out) const {
  std::visit(
      [&](const auto& rows) {
        const auto run = [&](auto center) {
          center(rows.row(begin), rows.cols, end - begin, origin.data(), scale, out);
        };
        if constexpr (std::is_same_v<Real, float>) {
          run(row_kernels(rows).center_float);
        } else {
          run(row_kernels(rows).center_double);
        }
      },
      x);
}
template void Frame::apply(const DenseRows&, size_t, size_t, float*) const;
template void Frame::apply(const DenseRows&, size_t, size_t, double*) const;

void Frame::apply_to_panels(const DenseRows& x, float* panels) const {
  std::visit(
      [&](const auto& rows) {
        row_kernels(rows).center_panels(rows.values, rows.cols, rows.rows, origin.data(), scale,
                                        panels);
      },
      x);
}

double max_abs(const Rows& x, const Team& team) {
  const auto parts = std::visit(
      [&](const auto& rows) {
        const auto* values = rows.values;
        if constexpr (kIsSparse<decltype(rows)>) values += rows.offsets[0];
        return team.map_chunks(rows.stored(), 1 << 18, [&](size_t begin, size_t end, size_t) {
          return row_kernels(rows).max_abs(values + begin, end - begin);
        });
      },
      x);
  return std::accumulate(parts.begin(), parts.end(), 0.0, larger);
}

double scale_for(double magnitude) {
  if (!std::isnormal(magnitude)) return 1;
  return std::ldexp(1.0, std::clamp(20 - std::ilogb(magnitude), -480, 480));
}

std::vector<double> typical_row(const DenseRows& x) {
  return std::visit(
      [](const auto& rows) {
        std::vector<double> middle(rows.cols);
        if (rows.rows == 0) return middle;
        for (size_t c = 0; c < rows.cols; ++c) {
          std::array<double, 3> three;
          for (size_t i = 0; i < 3; ++i) three[i] = sample(rows, i, 3)[c];
          const auto [low, high] = std::minmax(three[0], three[1]);
          middle[c] = std::max(low, std::min(high, three[2]));
        }
        const size_t samples =
            std::min(rows.rows, std::clamp<size_t>((1 << 18) / (rows.cols + 1), 16, 256));
        std::vector<double> costs(samples);
        for (size_t i = 0; i < samples; ++i) {
          row_kernels(rows).costs(simd::Norm::euclidean, sample(rows, i, samples), rows.cols,
                                  nullptr, middle.data(), nullptr, 1, &costs[i]);
          if (std::isnan(costs[i])) costs[i] = kInfinity;
        }
        std::vector<double> ranked = costs;
        std::nth_element(ranked.begin(), ranked.begin() + samples / 2, ranked.end());
        std::vector<double> sums(rows.cols), squares(rows.cols);
        size_t kept = 0;
        for (size_t i = 0; i < samples; ++i) {
          if (costs[i] > 100 * ranked[samples / 2]) continue;
          row_kernels(rows).moments(sample(rows, i, samples), rows.cols, 1, middle.data(),
                                    sums.data(), squares.data());
          ++kept;
        }
        for (size_t c = 0; c < rows.cols; ++c) middle[c] += sums[c] / kept;
        return middle;
      },
      x);
}

std::vector<double> column_offsets(const DenseRows& x, size_t samples) {
  return std::visit(
      [&](const auto& rows) {
        samples = std::min(samples, rows.rows);
        std::vector<double> low(rows.cols, kInfinity), high(rows.cols, -kInfinity);
        for (size_t i = 0; i < samples; ++i) {
          const auto* row = sample(rows, i, samples);
          for (size_t c = 0; c < rows.cols; ++c) {
            low[c] = std::min<double>(low[c], row[c]);
            high[c] = std::max<double>(high[c], row[c]);
          }
        }
        std::vector<double> offsets(rows.cols);
        for (size_t c = 0; c < rows.cols && samples > 0; ++c) {
          if (high[c] - low[c] <= std::max(low[c], -high[c]))
            offsets[c] = sample(rows, 0, samples)[c];
        }
        return offsets;
      },
      x);
}

void ColumnRanges::take(const DenseRows& x, size_t begin, size_t end) {
  std::visit(
      [&](const auto& rows) {
        row_kernels(rows).ranges(rows.row(begin), rows.cols, end - begin, bounds_.data(),
                                 bounds_.data() + rows.cols);
      },
      x);
}

void ColumnRanges::take(const ColumnRanges& other) {
  const size_t cols = bounds_.size() / 2;
  for (size_t c = 0; c < cols; ++c) {
    bounds_[c] = std::min(bounds_[c], other.bounds_[c]);
    bounds_[cols + c] = larger(bounds_[cols + c], other.bounds_[cols + c]);
  }
}

Buffer<double> column_ranges(const Rows& x, const Team& team) {
  const size_t rows = row_count(x), cols = column_count(x);
  require(rows > 0 && cols > 0, "X is empty.");
  ColumnRanges whole(cols);
  if (const Csr* sparse = std::get_if<Csr>(&x)) {
    double *lows = whole.bounds().data(), *highs = lows + cols;
    std::vector<size_t> stored(cols);
    const auto take = [&](size_t c, double value) {
      lows[c] = std::min(lows[c], value);
      highs[c] = std::isfinite(value) ? std::max(highs[c], value) : std::nan("");
      ++stored[c];
    };
    for (size_t i = 0; i < rows; ++i) sparse->for_each_in_row(i, take);
    for (size_t c = 0; c < cols; ++c) {
      if (stored[c] < rows) take(c, 0);
    }
    return std::move(whole.bounds());
  }
  const auto measure = [&](size_t begin, size_t end, size_t) {
    ColumnRanges part(cols);
    part.take(as_dense(x), begin, end);
    return part;
  };
  for (const ColumnRanges& part :
       team.map_chunks(rows, std::max(chunk_for(cols / 4), ceil_div(rows, 16)), measure))
    whole.take(part);
  return std::move(whole.bounds());
}

ColumnMoments column_moments(const Rows& x, const Team& team) {
  require(row_count(x) > 0, "X has no rows.");
  return std::visit([&](const auto& rows) { return moments_of(rows, team); }, x);
}

}  // namespace briskfit
