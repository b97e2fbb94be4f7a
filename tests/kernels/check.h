// What the kernel checks share: cases, seeded inputs and the lengths to try.
//
// An array gets exactly the room that its kernel may use, so a sanitizer sees any access past it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "simd/kernels.h"

namespace briskfit::checks {

using namespace simd;
using Ids = std::vector<int32_t>;
using Doubles = std::vector<double>;
using Floats = std::vector<float>;

void check_row_kernels();
void check_sketch_kernels();
void check_gram_kernels();
void check_box_kernels();
void check_group_kernels();
void check_smo_kernels();
void check_genetic_kernels();
void check_layer_kernels();
void check_split_kernels();

// Both sides of each multiple at which vectors of 2 to 64 lanes, tiles and panels fill up.
inline constexpr size_t kLengths[] = {1,  2,  3,  4,  5,  6,  7,  8,   9,   11,
                                      12, 13, 15, 16, 17, 23, 24, 25,  31,  32,
                                      33, 47, 48, 49, 63, 64, 65, 127, 128, 129};
// For the second axis of a kernel: both sides of tiles of 4, 6 and 8 rows, and every remainder.
inline constexpr size_t kRowCounts[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 17};

template <class T>
inline constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
template <class T>
inline constexpr size_t kBits = 8 * sizeof(T);
inline constexpr double kInf = std::numeric_limits<double>::infinity();

// One kernel on one input. Prints its first failure, and is counted when it goes out of scope.
class Case {
 public:
  struct Setting {
    template <class Value>
    Setting(const char* name, Value value) : name(name), value(static_cast<double>(value)) {}
    const char* name;
    double value;
  };
  Case(const char* kernel, std::initializer_list<Setting> settings);
  Case(const Case&) = delete;
  ~Case();

  void expect(const char* what, bool holds);
  // NaN fails all of these.
  void between(const char* what, double got, double low, double high);
  void equal(const char* what, double got, double expected) {
    between(what, got, expected, expected);
  }
  void close(const char* what, double got, double expected, double tolerance) {
    between(what, got, expected - tolerance, expected + tolerance);
  }
  // `got` holds `count` ids, and then anything.
  void lists(const Ids& got, size_t count, const Ids& expected) {
    expect("the listed ids",
           count == expected.size() && std::equal(expected.begin(), expected.end(), got.begin()));
  }

 private:
  const char* kernel_;
  std::vector<Setting> settings_;
  bool failed_ = false;
};

// Uses no std:: distribution, so that every platform sees the same inputs.
class Inputs {
 public:
  uint64_t bits() { return engine_(); }
  size_t below(size_t limit) { return bits() % limit; }
  double uniform(double low, double high) { return low + (high - low) * (bits() >> 11) * 0x1p-53; }

  template <class T = double>
  std::vector<T> reals(size_t count, double low = -1, double high = 1) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(uniform(low, high));
    return values;
  }
  // Whole numbers from low to high inclusive: they tie often, and their sums are exact.
  template <class T = double>
  std::vector<T> wholes(size_t count, int low, int high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(low + int(below(high - low + 1)));
    return values;
  }
  Ids ids(size_t count, size_t limit) { return wholes<int32_t>(count, 0, int(limit) - 1); }

 private:
  std::mt19937_64 engine_{1};
};

// One of our own lists, with the spare room that kernels may use.
template <class T>
std::vector<T> padded(const std::vector<T>& values, double filler = 0) {
  std::vector<T> longer(values.size() + kPadding, static_cast<T>(filler));
  std::copy(values.begin(), values.end(), longer.begin());
  return longer;
}

// Where a column of a lane lies, in panels of rows that have `stride` values.
template <class T>
size_t panel_offset(size_t stride, size_t lane, size_t column) {
  return (lane / kPanelLanes<T> * stride + column) * kPanelLanes<T> + lane % kPanelLanes<T>;
}

}  // namespace briskfit::checks
