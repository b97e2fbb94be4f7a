// Lays a table's columns out as rows.
#pragma once

#include <variant>

#include "base/matrix.h"
#include "base/team.h"

namespace briskfit {

// NumPy reads any byte but zero as True.
struct Flag {
  std::uint8_t byte;
  template <class Real>
  explicit operator Real() const {
    return byte != 0;
  }
};

struct Column {
  std::variant<const double*, const float*, const std::int64_t*, const std::int32_t*,
               const std::uint8_t*, const Flag*>
      first;
  std::ptrdiff_t step;  // From one row's value to the next one's.
};

template <class Real>
Buffer<Real> rows_from_columns(std::span<const Column> columns, size_t rows, const Team& team);

}  // namespace briskfit
