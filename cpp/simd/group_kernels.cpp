#include "simd/group_kernels.h"

#include "simd/geometry.h"

namespace briskfit::simd {
namespace {

template <Norm kNorm>
class GroupSearch {
 public:
  static size_t run(const Space& space, const TreeArrays& tree, const QueryGroup& group) {
    GroupSearch search{space, tree, group};
    search.visit(0);
    return search.visits;
  }

  void visit(size_t number) {
    const TreeNode& node = tree.nodes[number];
    const double* boxes = tree.boxes + number * space.cols * kBoxStride;
    ++visits;
    V costs[kGroupSize][kChildVectors], keys[kChildVectors], least_rows[kChildVectors];
    unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
      unroll<kGroupSize>([&](auto q) BRISKFIT_LAMBDA { costs[q][v] = V(0); });
      for (size_t c = 0; c < space.cols; ++c) {
        const double* sides = boxes + c * kBoxStride + v * kStep;
        const V low = load(sides), high = load(sides + kFanOut);
        unroll<kGroupSize>([&](auto q) BRISKFIT_LAMBDA {
          const V x(group.points[c * kGroupSize + q]);
          costs[q][v] = Shape::extend(space, costs[q][v], x - min(max(x, low), high));
        });
      }
      // The child that is nearest to the group as a whole goes first. Its number is in the key's
      // lowest bits.
      V sum(0x1p-1000);
      unroll<kGroupSize>([&](auto q) BRISKFIT_LAMBDA { sum += costs[q][v]; });
      keys[v] = xsimd::bitwise_cast<double>(
          (xsimd::bitwise_cast<uint64_t>(min(sum, V(0x1p1023))) & Vec<uint64_t>(~uint64_t{7})) |
          (lane_numbers<uint64_t>() + v * kStep));
      double rows[kStep];
      unroll<kStep>([&](auto i) BRISKFIT_LAMBDA { rows[i] = node.least_row[v * kStep + i]; });
      least_rows[v] = load(rows);
    });
    const double *worst_costs = group.costs + (group.k - 1) * kGroupSize,
                 *worst_rows = group.rows + (group.k - 1) * kGroupSize;
    for (uint64_t waiting = node.used; waiting;) {
      V first(kInf<double>);
      unroll<kChildVectors>([&](auto v) BRISKFIT_LAMBDA {
        Mask<double> wanted(false);
        unroll<kGroupSize>([&](auto q) BRISKFIT_LAMBDA {
          wanted = wanted |
                   comes_before(costs[q][v], least_rows[v], V(worst_costs[q]), V(worst_rows[q]));
        });
        waiting &= ~((~wanted).mask() << v * kStep);
        const auto is_waiting =
            xsimd::batch_bool_cast<double>(mask_from_bits<uint64_t>(waiting >> v * kStep));
        first = min(first, select(is_waiting, keys[v], V(kInf<double>)));
      });
      if (!waiting) return;
      const double key = reduce_min(first);
      uint64_t child;
      std::memcpy(&child, &key, sizeof child);
      waiting ^= uint64_t{1} << (child &= 7);
      if (node.child[child] >= 0) {
        visit(size_t(node.child[child]));
      } else {
        ++visits;
        for (size_t lane = 0; lane < kGroupSize; lane += kStep)
          measure_leaf(size_t(node.begin[child]), size_t(node.begin[child + 1]), lane);
      }
    }
  }

  void measure_leaf(size_t begin, size_t end, size_t lane) {
    constexpr size_t kPoints = 8;
    const size_t k = group.k;
    double *const best_costs = group.costs + lane, *const best_rows = group.rows + lane;
    const V worst = load(best_costs + (k - 1) * kGroupSize);
    V near_costs[kLeafSize + 1];
    size_t near_places[kLeafSize + 1], count = 0;
    for (size_t first = begin; first < end; first += kPoints) {
      V costs[kPoints];
      unroll<kPoints>([&](auto p) BRISKFIT_LAMBDA { costs[p] = V(0); });
      const double* column = tree.points + first;
      for (size_t c = 0; c < space.cols; ++c, column += space.stride) {
        const V x = load(group.points + c * kGroupSize + lane);
        unroll<kPoints>([&](auto p) BRISKFIT_LAMBDA {
          costs[p] = Shape::extend(space, costs[p], x - column[p]);
        });
      }
      unroll<kPoints>([&](auto p) BRISKFIT_LAMBDA {
        near_costs[count] = costs[p];
        near_places[count] = first + p;
        count += any(costs[p] <= worst);
      });
    }
    // Each entry stays, takes the new pair, or takes the entry before it.
    for (size_t n = 0; n < count && near_places[n] < end; ++n) {
      const V cost = near_costs[n], row(tree.rows[near_places[n]]);
      V earlier_cost(-kInf<double>), incoming_row = row;
      for (size_t at = 0; at < k * kGroupSize; at += kGroupSize) {
        const V own_cost = load(best_costs + at), own_row = load(best_rows + at);
        const auto moves_on = comes_before(cost, row, own_cost, own_row);
        store(best_costs + at, min(max(earlier_cost, cost), own_cost));
        store(best_rows + at, select(moves_on, incoming_row, own_row));
        incoming_row = select(moves_on, own_row, row);
        earlier_cost = own_cost;
      }
    }
  }

  using Shape = Geometry<kNorm, false>;
  const Space space;
  const TreeArrays tree;
  const QueryGroup group;
  size_t visits = 0;
};

}  // namespace

namespace BRISKFIT_ISA {
using enum Norm;
extern constinit const GroupKernels group{
    {GroupSearch<euclidean>::run, GroupSearch<manhattan>::run, GroupSearch<chebyshev>::run}, kStep};
}  // namespace BRISKFIT_ISA

}  // namespace briskfit::simd
