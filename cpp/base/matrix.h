// Views of the rows that an algorithm reads. They own nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>
#include <variant>

#include "base/buffer.h"

namespace briskfit {

// Rows and columns are numbered in 32 bits; offsets into the values take 64.
using Index = std::int32_t;
inline constexpr size_t kMaxIndex = std::numeric_limits<Index>::max();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class T>
struct Dense {
  using Value = T;
  const T* values = nullptr;
  size_t rows = 0, cols = 0;

  const T* row(size_t i) const { return values + i * cols; }
  size_t stored() const { return rows * cols; }
  Dense slice(size_t begin, size_t end) const { return {row(begin), end - begin, cols}; }
  template <class Visit>
  void for_each_in_row(size_t i, Visit visit) const {
    for (size_t c = 0; c < cols; ++c) visit(c, static_cast<double>(row(i)[c]));
  }
};

struct SparseRow {
  const Index* columns;  // Strictly ascending.
  const double* values;
  size_t size;

  // With a dense row. Four running sums hide the latency of their additions.
  double dot(const double* dense) const {
    double sums[4] = {};
    size_t at = 0;
    for (; at + 4 <= size; at += 4) {
      for (size_t s = 0; s < 4; ++s) sums[s] += values[at + s] * dense[columns[at + s]];
    }
    for (; at < size; ++at) sums[0] += values[at] * dense[columns[at]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
};

struct Csr {
  using Value = double;
  const double* values = nullptr;
  const Index* columns = nullptr;
  const std::int64_t* offsets = nullptr;
  size_t rows = 0, cols = 0;

  SparseRow row(size_t i) const {
    return {columns + offsets[i], values + offsets[i],
            static_cast<size_t>(offsets[i + 1] - offsets[i])};
  }
  size_t stored() const { return offsets[rows] - offsets[0]; }
  Csr slice(size_t begin, size_t end) const {
    return {values, columns, offsets + begin, end - begin, cols};
  }
  template <class Visit>
  void for_each_in_row(size_t i, Visit visit) const {
    for (auto at = offsets[i]; at < offsets[i + 1]; ++at) visit(size_t(columns[at]), values[at]);
  }
};

// Whether the rows lie within arrays of `capacity` values, with columns in order and in range.
bool is_well_formed(const Csr& x, size_t capacity);

using DenseRows = std::variant<Dense<float>, Dense<double>>;
using Rows = std::variant<Dense<float>, Dense<double>, Csr>;

template <class Matrix>
inline constexpr bool kIsSparse = std::is_same_v<std::remove_cvref_t<Matrix>, Csr>;

template <class... Kinds>
size_t row_count(const std::variant<Kinds...>& x) {
  return std::visit([](const auto& rows) { return rows.rows; }, x);
}

template <class... Kinds>
size_t column_count(const std::variant<Kinds...>& x) {
  return std::visit([](const auto& rows) { return rows.cols; }, x);
}

// Mean number of stored values in a row, plus one: what a pass over a row costs.
inline size_t row_work(const Rows& x) {
  return std::visit([](const auto& m) { return m.stored() / (m.rows ? m.rows : 1) + 1; }, x);
}

template <class Matrix, class Out>
void copy_row(const Matrix& x, size_t i, Out* out) {
  if constexpr (kIsSparse<Matrix>) std::fill_n(out, x.cols, Out{0});
  x.for_each_in_row(i, [&](size_t c, double value) { out[c] = static_cast<Out>(value); });
}

// A CSR matrix that owns its arrays.
struct CsrMatrix {
  Buffer<double> values;
  Buffer<Index> columns;
  Buffer<std::int64_t> offsets = {0};
  size_t cols = 0;

  Csr view() const {
    return {values.data(), columns.data(), offsets.data(), offsets.size() - 1, cols};
  }
  template <class Matrix>
  void append_row(const Matrix& x, size_t i) {
    x.for_each_in_row(i, [&](size_t c, double value) {
      if (value == 0) return;
      columns.push_back(static_cast<Index>(c));
      values.push_back(value);
    });
    offsets.push_back(static_cast<std::int64_t>(values.size()));
  }
};

// 0, 1, ..., count - 1.
inline Buffer<Index> all_rows(size_t count) {
  Buffer<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// Sample weights; without values, every row weighs 1.
struct Weights {
  const double* values = nullptr;
  double operator[](size_t i) const { return values ? values[i] : 1.0; }
  Weights from(size_t begin) const { return {values ? values + begin : nullptr}; }
};

// Python sees this as a ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace briskfit
