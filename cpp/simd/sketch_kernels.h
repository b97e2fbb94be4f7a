// Kernels on sketches: low-precision copies of rows, whose "keys" bound the true costs.
// spatial/sketch.h defines the format and proves the bounds.
#pragma once

#include "simd/kernels.h"

namespace briskfit::simd {

enum class Coding { int16 = 1, euclidean, manhattan, chebyshev };

// A row is `words` 32-bit words and then its length, a float. With int16 coding, a word holds two
// coordinates of the row scaled to length `radius`; otherwise it holds one, as a float.
struct SketchFormat {
  Coding coding;
  size_t cols, words;
  float radius;
};

// Rows to compare with the lanes of panels.
struct Targets {
  const float* rows;
  size_t count;
  int32_t margin;  // int16 coding: the most that rounding can have taken off a dot product.
};

// Pairs of a lane and a target, as lane << 16 | target, and their keys.
struct Hits {
  int32_t* pairs;
  float* keys;
};

// For each row: the least key, the first target that has it, and the least key of the others.
struct NearestTwo {
  float* best;
  int32_t* index;
  float* second;
  float* length;  // The row's own.
};

// How keys bound costs: see SketchBounds in spatial/sketch.h.
struct KeyError {
  float relative;
  float floor_per_size;  // Times the row's squared length (Euclidean), or its length.
  float least_floor;
  float cross;  // Times the product of the two lengths.
};

// How far centres have moved, at most.
struct GroupDrift {
  float most, second_most;
  int32_t farthest;  // The centre that moved most. Its own rows need only the second most.
};
struct Drift {
  const float* by_center;
  const GroupDrift* by_group;
  size_t centers, groups;
};

struct CodingKernels {
  // Lists the pairs whose key is not above the lane's threshold, each lane's in order of target.
  // `hits` needs room for every pair, and `thresholds` a value for every lane of the last panel.
  size_t (*within)(size_t words, float radius, const float* panels, size_t lanes,
                   const float* thresholds, Targets targets, Hits hits);
  // keys[target * 32 + lane], for one panel.
  void (*all_keys)(size_t words, float radius, const float* panel, size_t lanes, Targets targets,
                   float* keys);
  // For rows[ids[0]], rows[ids[1]], ... `panel` is scratch space for one panel. If `rows` is
  // null, it holds all of them as panels instead.
  void (*nearest_two)(size_t words, float radius, const float* rows, const int32_t* ids,
                      size_t count, Targets targets, float* panel, NearestTwo out);
  // keys[i] is the key of rows[ids[i]] and the target target_ids[i].
  void (*paired_keys)(size_t words, float radius, const float* rows, const int32_t* ids,
                      size_t count, Targets targets, const int32_t* target_ids, float* keys);
};

struct SketchKernels {
  // Turns rows of cols + 1 floats from RowKernels::center_float into sketch rows. With float
  // coding that happens in place. Returns the greatest length of a vector of rounding errors.
  float (*encode)(const SketchFormat& format, const float* centered, size_t count, float* rows);

  // Lays out rows[ids[0]], rows[ids[1]], ... as panels. Null `ids` stands for 0, 1, 2, ...
  void (*pack)(const float* rows, size_t stride, const int32_t* ids, size_t count, float* panels);

  // Turns keys into bounds on distances. `lengths` are the rows'; `target_lengths` may be null,
  // for lower bounds.
  void (*distance_bounds)(const float* keys, const float* lengths, const float* target_lengths,
                          size_t count, KeyError error, bool squared, float* out);

  // Moves bounds apart by how far the centres drifted, then lists the rows for which some lower
  // bound does not exceed the upper one. Group g's lower bounds start at lower + g * stride.
  size_t (*loosen_bounds)(const Drift& drift, const int32_t* labels, float* upper, float* lower,
                          size_t stride, size_t count, int32_t* ids);

  // Lists the i below count for which lower[i] > upper[i] is false.
  size_t (*list_overlaps)(const float* lower, const float* upper, size_t count, int32_t* ids);

  CodingKernels by_coding[4];
  size_t lanes;  // Floats in a vector.
};

}  // namespace briskfit::simd
