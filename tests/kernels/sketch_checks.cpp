#include <cstring>
#include <numeric>

#include "check.h"
#include "spatial/sketch.h"

namespace briskfit::checks {
namespace {

// Each strains a different term of the bounds in spatial/sketch.h.
enum class Layout { spread_out, near_copies, all_sizes };

Doubles make_rows(Inputs& inputs, Layout layout, const Doubles& hub, size_t count) {
  const size_t cols = hub.size();
  Doubles x = inputs.reals(count * cols);
  for (size_t i = 0; i < count && layout != Layout::spread_out; ++i) {
    const int most_halvings = layout == Layout::near_copies ? 32 : 110;
    const double size =
        inputs.below(8) == 0 ? 0 : std::ldexp(1.0, -int(inputs.below(most_halvings)));
    for (size_t c = 0; c < cols; ++c) {
      x[i * cols + c] = x[i * cols + c] * size + (layout == Layout::near_copies ? hub[c] : 0);
    }
  }
  return x;
}

Norm norm_of(Coding coding) {
  if (coding == Coding::manhattan) return Norm::manhattan;
  return coding == Coding::chebyshev ? Norm::chebyshev : Norm::euclidean;
}

// Rows and targets, sketched as the searches do it, with the true cost of every pair.
struct Pairs {
  size_t lanes, count;
  Sketcher sketcher;
  Floats rows, target_rows, panels;
  SketchBounds bounds;
  Doubles costs;  // These two are by lane, and then by target.
  Floats keys;

  Pairs(Inputs& inputs, Coding coding, Layout layout, size_t cols, size_t lanes, size_t count)
      : lanes(lanes),
        count(count),
        sketcher({Doubles(cols), scale_for(1)}, coding),
        rows(lanes * sketcher.stride() + kPadding),
        target_rows(count * sketcher.stride() + kPadding),
        panels(sketcher.size_for(lanes)),
        costs(lanes * count),
        keys(lanes * count) {
    const Doubles hub = inputs.reals(cols);
    const Doubles x = make_rows(inputs, layout, hub, lanes),
                  y = make_rows(inputs, layout, hub, count);
    bounds = sketcher.bounds(encode(x, lanes, rows), encode(y, count, target_rows));
    sketcher.pack(rows.data(), nullptr, lanes, panels.data());
    Floats out(count * kSketchLanes);
    for (size_t lane = 0; lane < lanes; ++lane) {
      if (lane % kSketchLanes == 0) {
        sketcher.all_keys(&panels[lane * sketcher.stride()], std::min(kSketchLanes, lanes - lane),
                          targets(), out.data());
      }
      for (size_t t = 0; t < count; ++t) {
        costs[lane * count + t] = Metric{norm_of(coding)}.cost(&x[lane * cols], &y[t * cols], cols);
        keys[lane * count + t] = out[t * kSketchLanes + lane % kSketchLanes];
      }
    }
  }

  float encode(const Doubles& x, size_t size, Floats& out) const {
    Buffer<float> scratch;
    return sketcher.encode(Dense<double>{x.data(), size, x.size() / size}, nullptr, 0, size,
                           out.data(), scratch);
  }
  Targets targets() const { return {target_rows.data(), count, bounds.margin}; }
  float length(size_t lane) const { return sketcher.length(rows.data(), lane); }
  float target_length(size_t t) const { return sketcher.length(target_rows.data(), t); }
  double cost(size_t lane, size_t t) const { return costs[lane * count + t]; }
  float key(size_t lane, size_t t) const { return keys[lane * count + t]; }

  void expect_bounded(Case& test, const char* what, float key, size_t lane, size_t t) const {
    test.between(what, cost(lane, t), bounds.least_cost(key, length(lane)),
                 bounds.greatest_cost(key, length(lane), target_length(t)));
    test.between("a key under its own cost's threshold", key, -kInf,
                 bounds.threshold(cost(lane, t), length(lane)));
  }
};

void check_all_keys(Case& test, const Pairs& pairs) {
  for (size_t lane = 0; lane < pairs.lanes; ++lane) {
    for (size_t t = 0; t < pairs.count; ++t) {
      pairs.expect_bounded(test, "a cost bounded by all_keys", pairs.key(lane, t), lane, t);
    }
  }
}

void check_within(Case& test, Inputs& inputs, const Pairs& pairs) {
  Floats thresholds(round_up(pairs.lanes, kSketchLanes), float(kInf));
  for (size_t lane = 0; lane < pairs.lanes; ++lane) {
    const float tie = pairs.key(lane, inputs.below(pairs.count));
    const float choices[] = {tie, std::nextafter(tie, -float(kInf)), float(kInf), -float(kInf)};
    thresholds[lane] = choices[inputs.below(4)];
  }
  Ids hits(pairs.keys.size() + kPadding);
  Floats keys(hits.size());
  const size_t found = pairs.sketcher.within(pairs.panels.data(), pairs.lanes, thresholds.data(),
                                             pairs.targets(), {hits.data(), keys.data()});
  std::vector<Ids> listed(pairs.lanes);
  for (size_t hit = 0; hit < found; ++hit) {
    const size_t lane = uint32_t(hits[hit]) >> 16, t = hits[hit] & 0xFFFF;
    if (lane >= pairs.lanes || t >= pairs.count)
      return test.expect("within lists real pairs", false);
    test.equal("a key of within", keys[hit], pairs.key(lane, t));
    listed[lane].push_back(int32_t(t));
  }
  for (size_t lane = 0; lane < pairs.lanes; ++lane) {
    Ids expected;
    for (size_t t = 0; t < pairs.count; ++t) {
      if (pairs.key(lane, t) <= thresholds[lane]) expected.push_back(int32_t(t));
    }
    test.expect("within lists a lane's targets, in order", listed[lane] == expected);
  }
}

void check_nearest_two(Case& test, Inputs& inputs, const Pairs& pairs, bool from_panels) {
  Ids ids = inputs.ids(pairs.lanes, pairs.lanes);
  if (from_panels) std::iota(ids.begin(), ids.end(), 0);
  const size_t room = pairs.lanes + kPadding;
  Floats panel = from_panels ? pairs.panels : Floats(pairs.sketcher.size_for(1));
  Floats best(room), second(room), length(room);
  Ids index(room);
  pairs.sketcher.nearest_two(
      from_panels ? nullptr : pairs.rows.data(), from_panels ? nullptr : ids.data(), ids.size(),
      pairs.targets(), panel.data(), {best.data(), index.data(), second.data(), length.data()});
  for (size_t i = 0; i < ids.size(); ++i) {
    const auto first = pairs.keys.begin() + ids[i] * pairs.count;
    Floats keys(first, first + pairs.count);
    const auto least = std::min_element(keys.begin(), keys.end());
    test.equal("the best of nearest_two", best[i], *least);
    test.equal("the index of nearest_two", index[i], least - keys.begin());
    *least = float(kInf);
    test.equal("the second of nearest_two", second[i], *std::min_element(keys.begin(), keys.end()));
    test.equal("the length of nearest_two", length[i], pairs.length(ids[i]));
  }
}

void check_paired_keys_and_distances(Case& test, Inputs& inputs, const Pairs& pairs) {
  const size_t count = pairs.lanes, room = count + kPadding;
  const Ids ids = inputs.ids(count, pairs.lanes), target_ids = inputs.ids(count, pairs.count);
  Floats keys(room), lengths(room), target_lengths(room), low(room), high(room);
  pairs.sketcher.paired_keys(pairs.rows.data(), ids.data(), count, pairs.targets(),
                             target_ids.data(), keys.data());
  for (size_t i = 0; i < count; ++i) {
    pairs.expect_bounded(test, "a cost bounded by paired_keys", keys[i], ids[i], target_ids[i]);
    lengths[i] = pairs.length(ids[i]);
    target_lengths[i] = pairs.target_length(target_ids[i]);
  }
  const SketchBounds& bounds = pairs.bounds;
  const auto distance_bounds = kernels().sketch.distance_bounds;
  distance_bounds(keys.data(), lengths.data(), nullptr, count, bounds.error, bounds.squared,
                  low.data());
  distance_bounds(keys.data(), lengths.data(), target_lengths.data(), count, bounds.error,
                  bounds.squared, high.data());
  const auto distance_of = [&](double cost) {
    return bounds.squared ? std::sqrt(cost * bounds.keys_per_cost) : cost * bounds.keys_per_cost;
  };
  for (size_t i = 0; i < count; ++i) {
    test.between("a distance in distance_bounds", distance_of(pairs.cost(ids[i], target_ids[i])),
                 low[i], high[i]);
    // Bounds of 0 and infinity would be true as well, but of no use.
    const double least = bounds.least_cost(keys[i] * (1 - 1e-6f), lengths[i]);
    const double greatest = bounds.greatest_cost(keys[i], lengths[i], target_lengths[i]);
    test.between("a lower bound", low[i], distance_of(std::max(least, 0.0)) * (1 - 1e-5), kInf);
    test.between("an upper bound", high[i], 0, distance_of(greatest) * (1 + 1e-5));
  }
}

void check_keys(Inputs& inputs, Coding coding, Layout layout, size_t cols, size_t lanes,
                size_t targets) {
  Case test("sketch.by_coding", {{"coding", coding},
                                 {"layout", layout},
                                 {"cols", cols},
                                 {"lanes", lanes},
                                 {"targets", targets}});
  const Pairs pairs(inputs, coding, layout, cols, lanes, targets);
  check_all_keys(test, pairs);
  check_within(test, inputs, pairs);
  for (bool from_panels : {false, true}) check_nearest_two(test, inputs, pairs, from_panels);
  check_paired_keys_and_distances(test, inputs, pairs);
}

void check_encode(Inputs& inputs, Coding coding, size_t cols, size_t count) {
  Case test("sketch.encode", {{"coding", coding}, {"cols", cols}, {"count", count}});
  const bool is_int16 = coding == Coding::int16;
  const SketchFormat format{coding, cols, is_int16 ? ceil_div(cols, 2) : cols, 32000};
  Floats centered = inputs.reals<float>(count * (cols + 1));
  const Floats zeros(cols);
  for (size_t i = 0; i < count; ++i) {
    centered[i * (cols + 1) + cols] =
        float(Metric{}.cost(&centered[i * (cols + 1)], zeros.data(), cols));
  }
  Floats rows = is_int16 ? Floats(count * (format.words + 1), 1.2345f) : centered;
  const float residual =
      kernels().sketch.encode(format, is_int16 ? centered.data() : rows.data(), count, rows.data());
  double worst = 0;
  for (size_t i = 0; i < count; ++i) {
    const float *from = &centered[i * (cols + 1)], *row = &rows[i * (format.words + 1)];
    const double length = norm_of(coding) == Norm::euclidean
                              ? std::sqrt(double(from[cols]))
                              : Metric{Norm::manhattan}.cost(from, zeros.data(), cols);
    test.close("a length", row[format.words], length, cols * kEpsilon<float> * length);
    if (!is_int16) {
      test.expect("float coding keeps the values", std::equal(from, from + cols, row));
      continue;
    }
    std::vector<std::int16_t> wholes(2 * format.words);
    std::memcpy(wholes.data(), row, format.words * sizeof(float));
    double square = 0;
    for (size_t c = 0; c < wholes.size(); ++c) {
      const double exact = c < cols ? from[c] * (format.radius / length) : 0;
      test.close("a coordinate", wholes[c], exact, 0.5 + 2 * kEpsilon<float> * std::abs(exact));
      square += (wholes[c] - exact) * (wholes[c] - exact);
    }
    worst = std::max(worst, std::sqrt(square));
  }
  test.close("the residual", residual, worst, 2 * kEpsilon<float> * format.radius);
}

void check_pack(Inputs& inputs, size_t stride, size_t count, bool has_ids) {
  Case test("sketch.pack", {{"stride", stride}, {"count", count}, {"ids", has_ids}});
  // Any bits, because a pair of int16 values can look like a NaN.
  Floats rows(count * stride + kPadding), panels(round_up(count, kSketchLanes) * stride);
  for (float& word : rows) {
    const uint32_t bits = uint32_t(inputs.bits());
    std::memcpy(&word, &bits, sizeof word);
  }
  const Ids ids = inputs.ids(count, count);
  kernels().sketch.pack(rows.data(), stride, has_ids ? ids.data() : nullptr, count, panels.data());
  for (size_t lane = 0; lane < count; ++lane) {
    const float* row = &rows[(has_ids ? ids[lane] : lane) * stride];
    for (size_t w = 0; w < stride; ++w) {
      test.expect(
          "a word keeps its bits",
          !std::memcmp(&panels[panel_offset<float>(stride, lane, w)], row + w, sizeof(float)));
    }
  }
}

void check_loosen_bounds(Inputs& inputs, size_t count, size_t centers, size_t groups) {
  Case test("sketch.loosen_bounds", {{"count", count}, {"centers", centers}, {"groups", groups}});
  const size_t stride = round_up(count, kSketchLanes);
  const Ids labels = inputs.ids(count, centers);
  const Floats by_center = padded(inputs.reals<float>(centers, 0, 1));
  std::vector<GroupDrift> by_group(groups);
  for (GroupDrift& group : by_group) {
    group = {float(inputs.uniform(0.5, 1)), float(inputs.uniform(0, 0.5)),
             labels[inputs.below(count)]};
  }
  const Floats old_upper = inputs.reals<float>(stride, 0, 1),
               old_lower = inputs.reals<float>(groups * stride, 0, 6);
  Floats upper = old_upper, lower = old_lower;
  Ids ids(count + kPadding), expected;
  const size_t found = kernels().sketch.loosen_bounds(
      {by_center.data(), by_group.data(), centers, groups}, labels.data(), upper.data(),
      lower.data(), stride, count, ids.data());
  for (size_t i = 0; i < count; ++i) {
    const double grown = double(old_upper[i]) + by_center[labels[i]];
    test.between("an upper bound", upper[i], grown, grown * (1 + 1e-6));
    bool overlaps = false;
    for (size_t g = 0; g < groups; ++g) {
      const GroupDrift& group = by_group[g];
      const double shrunk = double(old_lower[g * stride + i]) -
                            (labels[i] == group.farthest ? group.second_most : group.most);
      // Any bound below zero is true of a distance, however it was rounded.
      test.between("a lower bound", lower[g * stride + i], shrunk - 1e-5, std::max(shrunk, 0.0));
      overlaps |= lower[g * stride + i] <= upper[i];
    }
    if (overlaps) expected.push_back(int32_t(i));
  }
  test.lists(ids, found, expected);
}

void check_list_overlaps(Inputs& inputs, size_t count) {
  Case test("sketch.list_overlaps", {{"count", count}});
  Floats lower = padded(inputs.wholes<float>(count, 0, 3)),
         upper = padded(inputs.wholes<float>(count, 0, 3));
  lower[inputs.below(count)] = upper[inputs.below(count)] = std::nanf("");
  Ids ids(count + kPadding), expected;
  for (size_t i = 0; i < count; ++i) {
    if (!(lower[i] > upper[i])) expected.push_back(int32_t(i));
  }
  test.lists(ids, kernels().sketch.list_overlaps(lower.data(), upper.data(), count, ids.data()),
             expected);
}

}  // namespace

void check_sketch_kernels() {
  Inputs inputs;
  for (Coding coding : {Coding::int16, Coding::euclidean, Coding::manhattan, Coding::chebyshev}) {
    for (Layout layout : {Layout::spread_out, Layout::near_copies, Layout::all_sizes}) {
      for (size_t length : kLengths) {
        check_keys(inputs, coding, layout, length, 19, 9);
        check_keys(inputs, coding, layout, 9, length, 11);
      }
      for (size_t targets : kRowCounts) check_keys(inputs, coding, layout, 5, 49, targets);
      check_keys(inputs, coding, layout, 2049, 5, 3);
    }
    for (size_t length : kLengths) {
      check_encode(inputs, coding, length, 3);
      check_encode(inputs, coding, 3, length);
    }
  }
  for (size_t length : kLengths) {
    for (bool has_ids : {false, true}) {
      check_pack(inputs, length + 1, 35, has_ids);
      check_pack(inputs, 17, length, has_ids);
    }
    // Drifts of up to 8 or 32 centres are looked up in registers.
    for (size_t centers : {1, 8, 9, 17, 32, 33}) {
      for (size_t groups : {1, 3}) check_loosen_bounds(inputs, length, centers, groups);
    }
    check_list_overlaps(inputs, length);
  }
}

}  // namespace briskfit::checks
