#include "cluster/center_search.h"

#include <numeric>

#include "simd/row_kernels.h"
#include "simd/typed.h"

namespace briskfit {
namespace {

constexpr float kFar = std::numeric_limits<float>::infinity();

// Orders `ids` so that each of `groups` equal parts holds centres that lie close together, by
// halving along the line between two far-apart centres.
void split_into_groups(Dense<double> centers, std::span<Index> ids, size_t groups,
                       std::vector<size_t>& ends) {
  if (groups == 1) return ends.push_back(ends.back() + ids.size());
  const auto costs_from = [&](Index pole) {
    std::vector<double> costs(ids.size());
    simd::kernels().row.f64.costs(Norm::euclidean, centers.values, centers.cols, ids.data(),
                                  centers.row(pole), nullptr, ids.size(), costs.data());
    return costs;
  };
  const auto farthest = [&](const auto& costs) {
    return ids[std::ranges::max_element(costs) - costs.begin()];
  };
  const auto from_one = costs_from(farthest(costs_from(ids[0])));
  const auto from_other = costs_from(farthest(from_one));
  std::vector<std::pair<double, Index>> along(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) along[i] = {from_one[i] - from_other[i], ids[i]};
  std::ranges::sort(along);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = along[i].second;
  const size_t half = ids.size() * (groups / 2) / groups;
  split_into_groups(centers, ids.first(half), groups / 2, ends);
  split_into_groups(centers, ids.subspan(half), groups - groups / 2, ends);
}

}  // namespace

CenterSearch::CenterSearch(Sketcher sketcher, Metric metric, Dense<double> centers, size_t groups,
                           const Team& team)
    : sketcher_(std::move(sketcher)),
      metric_(metric),
      centers_(centers),
      order_(centers.rows),
      position_of_(centers.rows),
      group_of_(centers.rows),
      group_begin_{0},
      sketch_(sketcher_.size_for(centers.rows)),
      residuals_(centers.rows),
      lengths_(centers.rows),
      drift_(centers.rows + simd::kPadding),
      group_drift_(groups) {
  std::iota(order_.begin(), order_.end(), 0);
  split_into_groups(centers, order_, groups, group_begin_);
  for (size_t g = 0; g < groups; ++g) {
    for (size_t at = group_begin_[g]; at < group_begin_[g + 1]; ++at) {
      position_of_[order_[at]] = static_cast<Index>(at);
      group_of_[order_[at]] = static_cast<Index>(g);
    }
  }
  encode_centers(nullptr, team);
}

void CenterSearch::encode_centers(const double* moves, const Team& team) {
  team.for_chunks(centers_.rows, chunk_for(centers_.cols + 32),
                  [&](size_t begin, size_t end, size_t) {
                    Buffer<float> scratch;
                    for (size_t j = begin; j < end; ++j) {
                      if (moves && moves[j] == 0) continue;
                      float* row = sketch_.data() + position_of_[j] * sketcher_.stride();
                      residuals_[j] = sketcher_.encode(centers_, nullptr, j, j + 1, row, scratch);
                      lengths_[j] = sketcher_.length(row, 0);
                    }
                  });
  residual_ = *std::ranges::max_element(residuals_);
}

float CenterSearch::distance_above(double cost) const {
  const double distance = metric_.distance_of(cost) * sketcher_.frame().scale;
  return cost == 0 ? 0 : static_cast<float>(distance * (1 + 0x1p-20) + 0x1p-100);
}

void CenterSearch::centers_moved(std::span<const double> moves, const Team& team) {
  encode_centers(moves.data(), team);
  std::ranges::fill(group_drift_, simd::GroupDrift{0, 0, -1});
  for (size_t j = 0; j < moves.size(); ++j) {
    drift_[j] = distance_above(moves[j]);
    auto& [most, second_most, farthest] = group_drift_[group_of_[j]];
    second_most = std::max(second_most, std::min(most, drift_[j]));
    if (drift_[j] > most) farthest = static_cast<Index>(j);
    most = std::max(most, drift_[j]);
  }
}

size_t CenterSearch::block_rows(size_t rows, const Team& team) const {
  const size_t cached = std::clamp<size_t>((size_t{1} << 17) / sketcher_.stride(), 512, 4096);
  const size_t worth_a_task = chunk_for(size_t(10 + centers_.rows * sketcher_.key_cycles()) * 2);
  const size_t shared = std::max(worth_a_task, ceil_div(rows, 4 * team.size()));
  return round_up(std::min(cached, shared), kSketchLanes);
}

CenterSearch::Effort CenterSearch::total(const std::vector<Effort>& efforts) {
  Effort sum;
  for (const Effort& effort : efforts) {
    sum.keys += effort.keys;
    sum.exact_costs += effort.exact_costs;
  }
  return sum;
}

bool CenterSearch::is_too_coarse(Effort effort) const {
  // A float sketch makes keys three times dearer, and spares nearly all of the exact costs.
  const double cycles_per_row = 20 + sketcher_.words();
  return sketcher_.coding() == Coding::int16 &&
         effort.exact_costs * sketcher_.exact_cycles() >
             3 * effort.keys * (sketcher_.key_cycles() + cycles_per_row / centers_.rows);
}

size_t CenterSearch::label_clear_rows(const DenseRows& rows, Index* labels, Index* unsure,
                                      Scratch& scratch) const {
  const size_t count = row_count(rows), room = round_up(count, kSketchLanes) + simd::kPadding;
  float* panels = room_for(scratch.panel, sketcher_.size_for(count));
  sketcher_.frame().apply_to_panels(rows, panels);
  float *keys = room_for(scratch.floats, 3 * room), *seconds = keys + room,
        *lengths = seconds + room;
  Index* found = room_for(scratch.ids, room);
  const SketchBounds bounds = sketcher_.bounds(0, 0);
  sketcher_.nearest_two(nullptr, nullptr, count, {sketch_.data(), centers_.rows, 0}, panels,
                        {keys, found, seconds, lengths});
  std::copy_n(found, count, labels);
  // With float coding, an upper bound does not depend on the target's length.
  const auto& kernels = sketcher_.kernels();
  kernels.distance_bounds(keys, lengths, lengths, count, bounds.error, true, keys);
  kernels.distance_bounds(seconds, lengths, nullptr, count, bounds.error, true, seconds);
  for (size_t i = 0; i < count; ++i) seconds[i] = lengths[i] < kLongestSketch ? seconds[i] : 0;
  return kernels.list_overlaps(seconds, keys, count, unsure);
}

// One assignment of one block.
class CenterSearch::Pass {
 public:
  Pass(const CenterSearch& search, const RowBlock& block, Scratch& scratch, const Team& team)
      : search_(search),
        sketcher_(search.sketcher_),
        kernels_(sketcher_.kernels()),
        block_(block),
        scratch_(scratch),
        team_(team),
        count_(row_count(block.rows)),
        bounds_(sketcher_.bounds(block.residual, search.residual_)) {
    const size_t room = round_up(count_, kSketchLanes) + simd::kPadding;
    float* floats = room_for(scratch.floats, 9 * room);
    for (float** array : {&own_key_, &own_low_, &rival_low_, &keys_, &seconds_, &lengths_,
                          &target_lengths_, &low_, &high_}) {
      *array = std::exchange(floats, floats + room);
    }
    Index* ids = room_for(scratch.ids, 4 * room);
    for (Index** array : {&active_, &listed_, &found_, &unsure_}) {
      *array = std::exchange(ids, ids + room);
    }
    panel_ = room_for(scratch.panel, sketcher_.size_for(kSketchLanes));
  }

  Effort run(bool fresh) {
    size_t active = count_;
    if (fresh) {
      std::iota(active_, active_ + count_, 0);
    } else {
      const simd::Drift drift{search_.drift_.data(), search_.group_drift_.data(),
                              search_.centers_.rows, search_.groups()};
      active = kernels_.loosen_bounds(drift, block_.labels, block_.upper, block_.lower,
                                      block_.stride, count_, active_);
    }
    if (active == 0) return effort_;
    if (search_.groups() == 1) {
      // Measuring a row's own centre first pays only if it can save a long scan.
      const bool long_scan =
          search_.centers_.rows * sketcher_.key_cycles() > 30 + sketcher_.words() / 2;
      if (!fresh && long_scan) {
        measure_own_centers(active);
        active = kernels_.list_overlaps(block_.lower, block_.upper, count_, active_);
      }
      scan_all_centers(active);
    } else {
      fresh ? forget() : measure_own_centers(active);
      for (size_t g = 0; g < search_.groups(); ++g) scan_group(g, fresh);
      update_upper_bounds(active);
    }
    if (unsure_count_ > 0) std::visit([&](const auto& rows) { settle(rows); }, block_.rows);
    return effort_;
  }

 private:
  float* lower(size_t group) const { return block_.lower + group * block_.stride; }

  simd::Targets targets(size_t begin, size_t end) const {
    return {search_.sketch_.data() + begin * sketcher_.stride(), end - begin, bounds_.margin};
  }
  void bound_below(const float* keys, size_t count, float* out) const {
    kernels_.distance_bounds(keys, lengths_, nullptr, count, bounds_.error, bounds_.squared, out);
  }
  void bound_above(size_t count) const {
    kernels_.distance_bounds(keys_, lengths_, target_lengths_, count, bounds_.error,
                             bounds_.squared, high_);
  }

  void find_nearest_two(const Index* ids, size_t count, size_t group) {
    const auto centers = targets(search_.group_begin_[group], search_.group_begin_[group + 1]);
    const size_t step =
        round_up(ceil_div(1 << 28, centers.count * sketcher_.stride()), kSketchLanes);
    for (size_t at = 0; at < count; at += step) {
      team_.poll();
      sketcher_.nearest_two(block_.sketch, ids + at, std::min(step, count - at), centers, panel_,
                            {keys_ + at, found_ + at, seconds_ + at, lengths_ + at});
    }
    bound_below(seconds_, count, seconds_);
    effort_.keys += double(count) * centers.count;
  }

  void forget() {
    for (float* array : {own_key_, own_low_, rival_low_, block_.upper})
      std::fill_n(array, count_, kFar);
    std::fill_n(block_.labels, count_, 0);
  }

  void measure_own_centers(size_t active) {
    for (size_t t = 0; t < active; ++t) {
      const Index center = block_.labels[active_[t]];
      found_[t] = search_.position_of_[center];
      target_lengths_[t] = search_.lengths_[center];
    }
    sketcher_.paired_keys(block_.sketch, active_, active, targets(0, 0), found_, keys_);
    for (size_t t = 0; t < active; ++t) lengths_[t] = sketcher_.length(block_.sketch, active_[t]);
    bound_below(keys_, active, low_);
    bound_above(active);
    for (size_t t = 0; t < active; ++t) {
      const Index i = active_[t];
      own_key_[i] = keys_[t];
      own_low_[i] = low_[t];
      rival_low_[i] = kFar;
      block_.upper[i] = std::min(block_.upper[i], high_[t]);
    }
  }

  void scan_all_centers(size_t active) {
    find_nearest_two(active_, active, 0);
    if (bounds_.error.cross > 0) {
      for (size_t t = 0; t < active; ++t) target_lengths_[t] = search_.lengths_[found_[t]];
    } else {
      std::fill_n(target_lengths_, active, 0.0f);
    }
    bound_above(active);
    const auto scatter = [&](const auto* from, auto* to) {
      if (active == count_) return void(std::copy_n(from, active, to));
      const Index* ids = active_;
      for (size_t t = 0; t < active; ++t) to[ids[t]] = from[t];
    };
    scatter(found_, block_.labels);
    scatter(high_, block_.upper);
    scatter(seconds_, block_.lower);
    unsure_count_ = kernels_.list_overlaps(seconds_, high_, active, unsure_);
    for (size_t u = 0; u < unsure_count_; ++u) unsure_[u] = active_[unsure_[u]];
  }

  void scan_group(size_t group, bool fresh) {
    float* bound = lower(group);
    const Index* ids = fresh ? active_ : listed_;
    const size_t count =
        fresh ? count_ : kernels_.list_overlaps(bound, block_.upper, count_, listed_);
    if (count == 0) return;
    find_nearest_two(ids, count, group);
    bound_below(keys_, count, low_);
    const Index* centers = search_.order_.data() + search_.group_begin_[group];
    for (size_t t = 0; t < count; ++t) {
      const Index i = ids[t], center = centers[found_[t]];
      Index& label = block_.labels[i];
      if ((center != label || fresh) && keys_[t] < own_key_[i]) {
        // The centre that the row leaves now counts among its group's others.
        float& old_group = lower(search_.group_of_[label])[i];
        if (own_low_[i] < kFar) old_group = std::min(old_group, own_low_[i]);
        rival_low_[i] = std::min(rival_low_[i], own_low_[i]);
        label = center;
        own_key_[i] = keys_[t];
        own_low_[i] = low_[t];
      }
      bound[i] = center == label ? seconds_[t] : low_[t];
      rival_low_[i] = std::min(rival_low_[i], bound[i]);
    }
  }

  void update_upper_bounds(size_t active) {
    for (size_t t = 0; t < active; ++t) {
      const Index i = active_[t];
      keys_[t] = own_key_[i];
      lengths_[t] = sketcher_.length(block_.sketch, i);
      target_lengths_[t] = search_.lengths_[block_.labels[i]];
    }
    bound_above(active);
    for (size_t t = 0; t < active; ++t) {
      const Index i = active_[t];
      block_.upper[i] = high_[t];
      unsure_[unsure_count_] = i;
      unsure_count_ += !(rival_low_[i] > high_[t]);
    }
  }

  // Lists the centres of a group that the sketch cannot rule out for these rows.
  template <class Offer>
  void list_candidates(size_t group, const Index* ids, size_t count, Offer offer) {
    constexpr size_t kBatch = 256;
    float thresholds[kSketchLanes] = {};
    for (size_t lane = 0; lane < count; ++lane) {
      const double distance = block_.upper[ids[lane]] / sketcher_.frame().scale;
      thresholds[lane] = bounds_.threshold(search_.metric_.cost_of(distance),
                                           sketcher_.length(block_.sketch, ids[lane]));
    }
    sketcher_.pack(block_.sketch, ids, count, panel_);
    const size_t end = search_.group_begin_[group + 1];
    for (size_t first = search_.group_begin_[group]; first < end; first += kBatch) {
      HitList& hits = scratch_.hits;
      const size_t found =
          sketcher_.within(panel_, count, thresholds, targets(first, std::min(end, first + kBatch)),
                           hits.room(count, kBatch));
      for (size_t h = 0; h < found; ++h)
        offer(ids[hits.lane(h)], search_.order_[first + hits.target(h)]);
    }
  }

  template <class T>
  void settle(const Dense<T>& rows) {
    if (scratch_.closest.size() < count_) scratch_.closest.resize(count_);
    scratch_.pair_rows.clear();
    scratch_.pair_centers.clear();
    const auto offer = [&](Index i, Index center) {
      scratch_.pair_rows.push_back(i);
      scratch_.pair_centers.push_back(center);
      if (scratch_.pair_rows.size() == 1024) compare_pairs(rows);
    };
    for (size_t u = 0; u < unsure_count_; ++u) {
      scratch_.closest[unsure_[u]] = {};
      offer(unsure_[u], block_.labels[unsure_[u]]);
    }
    for (size_t g = 0; g < search_.groups(); ++g) {
      size_t count = 0;
      for (size_t u = 0; u < unsure_count_; ++u) {
        listed_[count] = unsure_[u];
        count += !(lower(g)[unsure_[u]] > block_.upper[unsure_[u]]);
      }
      for (size_t at = 0; at < count; at += kSketchLanes) {
        list_candidates(g, listed_ + at, std::min(kSketchLanes, count - at), [&](Index i, Index j) {
          if (j != block_.labels[i]) offer(i, j);
        });
      }
    }
    compare_pairs(rows);
    for (size_t u = 0; u < unsure_count_; ++u) {
      const Index i = unsure_[u];
      const Closest closest = scratch_.closest[i];
      block_.upper[i] = search_.distance_above(closest.cost);
      if (closest.center == block_.labels[i]) continue;
      // The centre that the row leaves is no nearer than the one it joins.
      float& old_group = lower(search_.group_of_[block_.labels[i]])[i];
      old_group = std::min(old_group, block_.upper[i] * (1 - 0x1p-18f) - 0x1p-99f);
      block_.labels[i] = closest.center;
    }
  }

  template <class T>
  void compare_pairs(const Dense<T>& rows) {
    team_.poll();
    const size_t count = scratch_.pair_rows.size();
    const Dense<double> centers = search_.centers_;
    double* costs = room_for(scratch_.pair_costs, count);
    simd::typed<T>(simd::kernels().row)
        .costs(search_.metric_.norm, rows.values, rows.cols, scratch_.pair_rows.data(),
               centers.values, scratch_.pair_centers.data(), count, costs);
    for (size_t at = 0; at < count; ++at) {
      const Index i = scratch_.pair_rows[at];
      scratch_.closest[i].offer(
          scratch_.pair_centers[at], costs[at], summing_error(rows.cols),
          [&](Index j) { return search_.metric_.cost(rows.row(i), centers.row(j), rows.cols); });
    }
    effort_.exact_costs += count;
    scratch_.pair_rows.clear();
    scratch_.pair_centers.clear();
  }

  const CenterSearch& search_;
  const Sketcher& sketcher_;
  const simd::SketchKernels& kernels_;
  const RowBlock& block_;
  Scratch& scratch_;
  const Team& team_;
  const size_t count_;
  const SketchBounds bounds_;
  Effort effort_;
  // By row: the key of the best centre so far, a lower bound on its distance, and a lower bound
  // on the distance of every other centre that this pass has measured.
  float *own_key_, *own_low_, *rival_low_;
  // By position in the list of rows at hand.
  float *keys_, *seconds_, *lengths_, *target_lengths_, *low_, *high_, *panel_;
  Index *active_, *listed_, *found_, *unsure_;
  size_t unsure_count_ = 0;
};

CenterSearch::Effort CenterSearch::assign(const RowBlock& block, bool fresh, Scratch& scratch,
                                          const Team& team) const {
  return Pass(*this, block, scratch, team).run(fresh);
}

}  // namespace briskfit
