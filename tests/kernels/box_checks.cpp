#include <bit>

#include "check.h"
#include "simd/box_kernels.h"
#include "spatial/metric.h"

namespace briskfit::checks {
namespace {

// From low[c * stride] to high[c * stride].
struct Box {
  const double *low, *high;
  size_t stride;
};

struct CostRange {
  double least = 0, greatest = 0;
};

// Two leaves and the boxes of a node's children, in the unit cube.
struct Scene {
  Metric metric;
  bool periodic;
  size_t cols, count;
  Doubles periods, points, boxes, query;

  Scene(Inputs& inputs, Metric metric, bool periodic, size_t cols, size_t count)
      : metric(metric),
        periodic(periodic),
        cols(cols),
        count(count),
        periods(cols, kInf),
        points(padded(inputs.reals(cols * 2 * count, 0, 1))),
        boxes(inputs.reals(cols * kBoxStride, 0, 1)),
        query(inputs.reals(cols, 0, 1)) {
    for (size_t c = 0; c < cols; ++c) {
      if (periodic && c % 3 != 1) periods[c] = 1 + 0.125 * c;
      double* low = &boxes[c * kBoxStride];
      for (size_t k = 0; k < kFanOut; ++k) {
        if (low[k] > low[k + kFanOut]) std::swap(low[k], low[k + kFanOut]);
      }
      low[kFanOut] = low[0];  // A box of copies of one point.
    }
  }

  const NormKernels& table() const { return kernels().box.by_norm[periodic][int(metric.norm)]; }
  Space space() const { return {cols, 2 * count, metric.p, periodic ? periods.data() : nullptr}; }
  Run leaf(size_t which) const { return {&points[which * count], count}; }
  Box point(size_t i) const { return {&points[i], &points[i], 2 * count}; }
  Box child(size_t k) const { return {&boxes[k], &boxes[k + kFanOut], kBoxStride}; }
  Box query_box() const { return {query.data(), query.data(), 1}; }
  // Minkowski costs of boxes come from approximate powers, and err on the safe side by this share.
  double slack() const { return metric.norm == Norm::minkowski ? 2e-11 : 0; }

  CostRange costs(Box a, Box b) const {
    CostRange range;
    for (size_t c = 0; c < cols; ++c) {
      const double from = a.low[c * a.stride] - b.high[c * b.stride];
      const double to = a.high[c * a.stride] - b.low[c * b.stride];
      const double shortest = from <= 0 && to >= 0 ? 0 : std::min(std::abs(from), std::abs(to));
      const double longest = std::max(std::abs(from), std::abs(to)), half = periods[c] / 2;
      const auto wrap = [&](double gap) { return gap > half ? periods[c] - gap : gap; };
      range.least = metric.extend(range.least, std::min(wrap(shortest), wrap(longest)));
      range.greatest = metric.extend(range.greatest, shortest <= half && half <= longest
                                                         ? half
                                                         : std::max(wrap(shortest), wrap(longest)));
    }
    return range;
  }
};

bool has(uint32_t mask, size_t bit) { return mask >> bit & 1; }

// Limits that tie with a cost and just miss it, and the two extremes.
Doubles limits_near(double cost) { return {0, std::nextafter(cost, 0.0), cost, kInf}; }

// The mask must have the costs within the limit, and may have those within `slack` of it.
void compare_mask(Case& test, const char* what, uint32_t mask, const Doubles& costs, double limit,
                  double slack = 0) {
  test.equal("the mask past its end", uint64_t{mask} >> costs.size(), 0);
  for (size_t i = 0; i < costs.size(); ++i) {
    test.between(what, has(mask, i), costs[i] <= limit, costs[i] * (1 - slack) <= limit);
  }
}

void check_leaves(Case& test, Inputs& inputs, const Scene& scene) {
  const auto costs_from = [&](Box box) {
    Doubles costs(scene.count);
    for (size_t i = 0; i < scene.count; ++i)
      costs[i] = scene.costs(box, scene.point(scene.count + i)).least;
    return costs;
  };
  const Doubles costs = costs_from(scene.query_box());
  for (double limit : limits_near(costs[inputs.below(scene.count)])) {
    Doubles out(kLeafSize);
    const uint32_t mask = scene.table().leaf_costs(scene.space(), scene.query.data(), scene.leaf(1),
                                                   limit, out.data());
    compare_mask(test, "a bit of leaf_costs", mask, costs, limit);
    for (size_t i = 0; i < scene.count; ++i) {
      if (costs[i] <= limit) test.equal("a cost of leaf_costs", out[i], costs[i]);
    }
  }

  const Box box = scene.child(inputs.below(kFanOut));
  const Doubles box_costs = costs_from(box);
  for (double limit : limits_near(box_costs[inputs.below(scene.count)])) {
    compare_mask(test, "a bit of near_box",
                 scene.table().near_box(scene.space(), scene.leaf(1), box.low, limit), box_costs,
                 limit, scene.slack());
  }

  const uint32_t chosen = uint32_t(inputs.bits() >> (64 - scene.count)) | 1;
  const double limit = costs_from(scene.point(0)).back();
  std::vector<uint32_t> masks(scene.count);
  scene.table().leaf_pairs(scene.space(), scene.leaf(0), chosen, scene.leaf(1), limit,
                           masks.data());
  for (size_t i = 0; i < scene.count; ++i) {
    if (has(chosen, i))
      compare_mask(test, "a bit of leaf_pairs", masks[i], costs_from(scene.point(i)), limit);
  }
}

void check_child_costs(Case& test, Inputs& inputs, const Scene& scene) {
  Doubles least(kFanOut), costs(kFanOut);
  for (size_t k = 0; k < kFanOut; ++k)
    least[k] = scene.costs(scene.query_box(), scene.child(k)).least;
  const uint32_t used = uint32_t(inputs.below(1 << kFanOut));
  std::vector<uint64_t> keys(kFanOut);
  const double limit = least[inputs.below(kFanOut)];
  scene.table().child_costs(scene.space(), scene.query.data(), scene.boxes.data(), used, limit,
                            costs.data(), keys.data());
  for (size_t k = 0; k < kFanOut; ++k) {
    if (!has(used, k)) {
      test.expect("an unused child has no key", keys[k] == kNoChild);
      continue;
    }
    const double low = least[k] * (1 - scene.slack());
    test.between("a child's cost", costs[k], least[k] == limit ? limit : low, least[k]);
    test.equal("the child in a key", keys[k] & 7, k);
    const auto upper_bits = [](double cost) { return std::bit_cast<uint64_t>(cost) >> 3; };
    test.expect("a key has the bits of the cost",
                upper_bits(low) <= keys[k] >> 3 && keys[k] >> 3 <= upper_bits(least[k]));
  }
}

void check_child_masks(Case& test, Inputs& inputs, const Scene& scene, Box box) {
  Doubles least(kFanOut), greatest(kFanOut);
  for (size_t k = 0; k < kFanOut; ++k) {
    const CostRange range = scene.costs(box, scene.child(k));
    least[k] = range.least;
    greatest[k] = range.greatest;
  }
  const size_t tied = inputs.below(kFanOut);
  for (double cost : {least[tied], greatest[tied]}) {
    for (double limit : limits_near(cost)) {
      const ChildMasks masks = scene.table().child_masks(scene.space(), box.low, box.high,
                                                         box.stride, scene.boxes.data(), limit);
      compare_mask(test, "a bit of touched", masks.touched, least, limit, scene.slack());
      for (size_t k = 0; k < kFanOut; ++k) {
        test.between("a bit of covered", has(masks.covered, k),
                     greatest[k] * (1 + scene.slack()) <= limit, greatest[k] <= limit);
      }
    }
  }
}

void check_geometry(Inputs& inputs, double p, bool periodic, size_t cols, size_t count) {
  Case test("box.by_norm", {{"p", p}, {"periodic", periodic}, {"cols", cols}, {"count", count}});
  const Scene scene(inputs, Metric::of_order(p), periodic, cols, count);
  check_leaves(test, inputs, scene);
  check_child_costs(test, inputs, scene);
  check_child_masks(test, inputs, scene, scene.query_box());
  check_child_masks(test, inputs, scene, scene.child(inputs.below(kFanOut)));
}

// Centres that are listed out of order, with copies, which tie.
struct Centers {
  size_t cols;
  Doubles values;
  Ids ids;

  Centers(Inputs& inputs, size_t cols, size_t count)
      : cols(cols),
        values(inputs.reals(2 * count * cols, -0.5, 1.5)),
        ids(inputs.ids(count, 2 * count)) {
    for (size_t copy = 0; copy < count; ++copy) {
      const size_t from = inputs.below(2 * count), to = inputs.below(2 * count);
      for (size_t c = 0; c < cols; ++c) values[to * cols + c] = values[from * cols + c];
    }
  }
  Box box(int32_t id) const { return {&values[id * cols], &values[id * cols], 1}; }
};

void check_filter_centers(Case& test, const Scene& scene, const Centers& centers) {
  const size_t count = centers.ids.size(), stride = count + kPadding;
  Doubles scratch(count * kFanOut);
  Ids kept(kFanOut * stride);
  std::vector<size_t> kept_counts(kFanOut, 99);
  scene.table().filter_centers(scene.space(), scene.boxes.data(), centers.values.data(),
                               centers.ids.data(), count, scratch.data(), kept.data(), stride,
                               kept_counts.data());
  for (size_t k = 0; k < kFanOut; ++k) {
    // No point of the box is farther than this from its nearest centre.
    double bar = kInf;
    for (int32_t id : centers.ids)
      bar = std::min(bar, scene.costs(centers.box(id), scene.child(k)).greatest);
    Ids expected;
    for (int32_t id : centers.ids) {
      if (scene.costs(centers.box(id), scene.child(k)).least <= bar) expected.push_back(id);
    }
    test.lists(Ids(kept.begin() + k * stride, kept.end()), kept_counts[k], expected);
  }
}

void check_nearest_centers(Case& test, Inputs& inputs, const Scene& scene, const Centers& centers) {
  Ids expected(scene.count), before(scene.count), nearest(kLeafSize, -2);
  uint32_t changed = 0;
  for (size_t i = 0; i < scene.count; ++i) {
    expected[i] = std::ranges::min(centers.ids, {}, [&](int32_t id) {
      return scene.costs(centers.box(id), scene.point(scene.count + i)).least;
    });
    before[i] = expected[i] - int32_t(inputs.below(2));
    changed |= uint32_t(before[i] != expected[i]) << i;
  }
  test.equal("the mask of changed labels",
             scene.table().nearest_centers(scene.space(), scene.leaf(1), centers.values.data(),
                                           centers.ids.data(), centers.ids.size(), before.data(),
                                           nearest.data()),
             changed);
  test.expect("each point has its first nearest centre",
              std::equal(expected.begin(), expected.end(), nearest.begin()));
}

void check_centers(Inputs& inputs, double p, size_t cols, size_t points, size_t count) {
  Case test("box.filter_centers and nearest_centers",
            {{"p", p}, {"cols", cols}, {"points", points}, {"centers", count}});
  const Scene scene(inputs, Metric::of_order(p), false, cols, points);
  const Centers centers(inputs, cols, count);
  check_filter_centers(test, scene, centers);
  check_nearest_centers(test, inputs, scene, centers);
}

void check_insert_sorted(Inputs& inputs, size_t k, int spread) {
  Case test("box.insert_sorted", {{"k", k}, {"spread", spread}});
  SortedList list;
  std::fill_n(list.costs, SortedList::kCapacity, kInf);
  std::fill_n(list.rows, SortedList::kCapacity, kMaxIndex);
  std::vector<std::pair<double, double>> offered(k, {kInf, kMaxIndex});
  for (uint32_t chosen : {1u, ~0u, uint32_t(inputs.bits()), 0u, ~0u, 1u, 1u << 31}) {
    const size_t count = chosen == 1 ? 1 : kLeafSize;
    const Doubles costs = inputs.wholes(count, 0, spread);
    const Ids rows = inputs.ids(count, kMaxIndex);
    kernels().box.insert_sorted(list, k, costs.data(), rows.data(), chosen);
    for (size_t i = 0; i < count; ++i) {
      if (has(chosen, i)) offered.emplace_back(costs[i], rows[i]);
    }
    std::sort(offered.begin(), offered.end());
    for (size_t i = 0; i < k; ++i) {
      test.equal("a cost", list.costs[i], offered[i].first);
      test.equal("a row", list.rows[i], offered[i].second);
    }
  }
}

// The missing lanes of the last vector load as zeros, which are below these values.
void check_extent(Inputs& inputs, size_t count) {
  Case test("box.extent", {{"count", count}});
  Doubles values = inputs.reals(count, 1, 2);
  for (size_t turn = 0; turn < count; ++turn) {
    std::rotate(values.begin(), values.begin() + 1, values.begin() + count);
    double low, high;
    kernels().box.extent(values.data(), count, &low, &high);
    test.equal("the least", low, *std::min_element(values.begin(), values.begin() + count));
    test.equal("the greatest", high, *std::max_element(values.begin(), values.begin() + count));
  }
}

void check_split(Inputs& inputs, size_t count) {
  Case test("box.count_below and list_side", {{"count", count}});
  const Doubles values = inputs.wholes(count, 0, 4);
  for (double split : {0, 2, 5}) {
    Ids sides[2], ids(count + kPadding);
    for (size_t i = 0; i < count; ++i) sides[values[i] < split].push_back(int32_t(i));
    test.equal("count_below", kernels().box.count_below(values.data(), count, split),
               sides[true].size());
    for (bool below : {false, true}) {
      test.lists(ids, kernels().box.list_side(values.data(), count, split, below, ids.data()),
                 sides[below]);
    }
  }
}

// `filler` stands after the keys, where it would change the result if it took part.
void check_rank_few(Inputs& inputs, size_t count, int32_t filler) {
  Case test("box.rank_few", {{"count", count}, {"filler", filler}});
  Ids keys(64, filler), ranks(64);
  for (size_t i = 0; i < count; ++i) keys[i] = int32_t(inputs.below(1 << 25) << 6 | i);
  kernels().box.rank_few(keys.data(), count, ranks.data());
  for (size_t i = 0; i < count; ++i) {
    test.equal("a rank", ranks[i],
               std::count_if(keys.begin(), keys.begin() + count,
                             [&](int32_t key) { return key < keys[i]; }));
  }
}

}  // namespace

void check_box_kernels() {
  Inputs inputs;
  for (double p : {1.0, 2.0, kInf, 1.5, 3.0, 9.0}) {
    for (bool periodic : {false, true}) {
      for (size_t cols : {1, 3, 6}) {
        for (size_t count : kLengths) {
          if (count <= kLeafSize) check_geometry(inputs, p, periodic, cols, count);
        }
      }
    }
  }
  for (size_t k = 1; k <= SortedList::kCapacity; ++k) {
    for (int spread : {0, 5, 1000}) check_insert_sorted(inputs, k, spread);
  }
  for (size_t count : kLengths) {
    check_extent(inputs, count);
    check_split(inputs, count);
  }
  for (double p : {1.0, 2.0, kInf}) {
    for (size_t cols : {1, 3, 6}) {
      for (size_t count : kLengths) {
        check_centers(inputs, p, cols, 5, count);
        if (count <= kLeafSize) check_centers(inputs, p, cols, count, 7);
      }
    }
  }
  for (size_t count = 1; count <= 64; ++count) {
    for (int32_t filler : {-1, int32_t{kMaxIndex}}) check_rank_few(inputs, count, filler);
  }
}

}  // namespace briskfit::checks
