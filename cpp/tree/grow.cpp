#include <bit>
#include <deque>
#include <queue>

#include "tree/bulk_splitter.h"
#include "tree/tree.h"

namespace briskfit {
namespace {

// A node while the tree grows.
struct Draft {
  size_t begin, end, depth;
  std::uint64_t path;
  double weight = 0, impurity = 0, cost = 0;
  const double* prediction = nullptr;
  Index feature = -1;  // Of the best split, if there is one.
  Split split{};
  Draft* children[2] = {};
  size_t size() const { return end - begin; }
};

// What one thread needs. Drafts stay where they are made.
struct Workshop {
  std::deque<Draft> drafts;
  std::vector<Buffer<double>> predictions;
  NodeTargets node;
  Splitter splitter;
  BulkSplitter bulk_splitter;
  Buffer<Index> features, candidates, spare_rows;  // Candidates: drawn, and not screened out.
  Buffer<Rank> ranks;
  Buffer<size_t> swaps;
  Buffer<double> shares;
  std::vector<Split> splits;
  std::vector<char> is_used;

  double* room_for_prediction(size_t outputs) {
    if (predictions.empty() || predictions.back().size() == predictions.back().capacity())
      predictions.emplace_back().reserve(256 * outputs);
    predictions.back().resize(predictions.back().size() + outputs);
    return &predictions.back().back() - (outputs - 1);
  }
};

class Grower {
 public:
  Grower(const RankedColumns& columns, const Targets& targets, const double* weights,
         const TreeOptions& options, std::uint64_t key, const Team& team)
      : columns_(columns),
        targets_(targets),
        weights_(weights),
        options_(options),
        key_(key),
        team_(team),
        workshops_(team) {
    rows_.reserve(columns.rows());
    for (size_t i = 0; i < columns.rows(); ++i) {
      if (!(weights[i] > 0)) continue;
      rows_.push_back(static_cast<Index>(i));
      total_weight_ += weights[i];
    }
    require(!rows_.empty(), "All samples have zero weight.");
    // The order of a sum must not decide a leaf that weighs exactly the limit.
    limits_ = {options.min_samples_leaf,
               options.min_weight_fraction_leaf * total_weight_ * (1 - 1e-12)};
  }

  Tree run() {
    Draft root{0, rows_.size(), 0, 1};
    options_.max_leaf_nodes ? grow_best_first(root) : grow_depth_first(root);
    if (options_.ccp_alpha > 0) prune(root);
    return finish(root);
  }

 private:
  // Large nodes share out their columns; the subtrees below them are shared out whole.
  void grow_depth_first(Draft& root) {
    std::vector<Draft*> subtrees;
    const size_t small =
        std::max(rows_.size() / (8 * team_.size()),
                 chunk_for(4 * std::min(options_.max_features, columns_.row_work())));
    grow_down(root, team_.size() > 1 ? small : 0, subtrees, workshops_[0], team_);
    std::ranges::sort(subtrees, std::greater{}, &Draft::size);
    team_.run(subtrees.size(), [&](size_t i, size_t slot) {
      grow_down(*subtrees[i], 0, subtrees, workshops_[slot], team_.alone());
    });
  }

  void grow_down(Draft& top, size_t small, std::vector<Draft*>& set_aside, Workshop& shop,
                 const Team& team) {
    for (std::vector<Draft*> stack{&top}; !stack.empty();) {
      Draft& draft = *stack.back();
      stack.pop_back();
      if (draft.size() <= small) {
        set_aside.push_back(&draft);
      } else if (evaluate(draft, shop, team)) {
        divide(draft, shop);
        stack.insert(stack.end(), {draft.children[1], draft.children[0]});
      }
    }
  }

  void grow_best_first(Draft& root) {
    // Rounding must not decide between equal gains: the node whose rows come first does.
    const auto is_worse = [](const Draft* a, const Draft* b) {
      const auto rounded = [](double gain) {
        return (std::bit_cast<std::uint64_t>(gain > 0 ? gain : 0.0) + (1 << 19)) >> 20;
      };
      return std::pair{rounded(a->split.gain), b->begin} <
             std::pair{rounded(b->split.gain), a->begin};
    };
    std::priority_queue<Draft*, std::vector<Draft*>, decltype(is_worse)> queue(is_worse);
    if (evaluate(root, workshops_[0], team_)) queue.push(&root);
    for (size_t leaves = 1; leaves < options_.max_leaf_nodes && !queue.empty(); ++leaves) {
      Draft& draft = *queue.top();
      queue.pop();
      divide(draft, workshops_[0]);
      for (Draft* child : draft.children) {
        if (evaluate(*child, workshops_[0], team_)) queue.push(child);
      }
    }
  }

  // Measures the node, and returns whether it has a split worth making.
  bool evaluate(Draft& draft, Workshop& shop, const Team& team) {
    if (draft.size() * options_.max_features > 4096 || draft.path % 64 == 0) team.poll();
    if (draft.size() == 1) {  // Half of a regression tree's nodes.
      draft.weight = weights_[rows_[draft.begin]];
      draft.prediction = targets_.row(rows_[draft.begin]);
      return false;
    }
    double* prediction =
        targets_.are_classes() ? nullptr : shop.room_for_prediction(targets_.outputs);
    shop.node.assign(targets_, weights_, std::span(rows_).subspan(draft.begin, draft.size()),
                     prediction);
    draft.prediction = prediction;
    draft.weight = shop.node.weight;
    draft.impurity = shop.node.impurity;
    if (shop.node.is_pure || draft.depth >= options_.max_depth ||
        draft.weight < 2 * limits_.weight ||
        draft.size() < std::max(options_.min_samples_split, 2 * limits_.rows)) {
      return false;
    }
    search_columns(draft, shop, team);
    // Rounding must not rank the splits that gain nothing.
    if (std::abs(draft.split.gain) <= tie_margin(shop.node)) draft.split.gain = 0;
    const double least_gain = options_.min_impurity_decrease * total_weight_ * targets_.outputs;
    return draft.feature >= 0 &&
           (least_gain == 0 || draft.split.gain + tie_margin(shop.node) >= least_gain);
  }

  // Draws max_features columns, and then more for as long as all of them are constant.
  void search_columns(Draft& draft, Workshop& shop, const Team& team) {
    const size_t cols = columns_.cols();
    if (shop.features.empty()) {
      shop.features = all_rows(cols);
      shop.swaps.resize(cols);
      shop.candidates.resize(cols);
      shop.shares.resize(options_.random_thresholds ? cols : 0);
    }
    RandomStream random({key_, draft.path});
    NodeTargets& node = shop.node;
    if (columns_.is_sparse()) {
      node.place_of_row.resize(columns_.rows(), -1);
      for (size_t i = 0; i < draft.size(); ++i)
        node.place_of_row[node.rows[i]] = static_cast<Index>(i);
    }
    // Most sparse columns are empty in a small node, and its rows tell which more quickly.
    const bool screens =
        columns_.is_sparse() && draft.size() * columns_.row_work() < 8 * options_.max_features;
    shop.is_used.assign(screens ? cols : 0, false);
    if (screens) columns_.mark_used(node.rows, shop.is_used.data());

    const double margin = tie_margin(node),
                 perfect = node.impurity * node.weight * targets_.outputs - margin / 2;
    const bool in_bulk = !options_.random_thresholds && BulkSplitter::serves(columns_, node);
    const size_t batch = in_bulk ? BulkSplitter::kColumns : 1;
    const auto search = [&](size_t begin, size_t end, Workshop& tools, double known, Split* out) {
      const auto features = std::span(shop.candidates).subspan(begin, end - begin);
      if (in_bulk) return tools.bulk_splitter.find(columns_, features, node, limits_, known, out);
      *out = tools.splitter.find(
          columns_, features[0], node, limits_,
          options_.random_thresholds ? std::optional(shop.shares[begin]) : std::nullopt);
    };
    bool all_constant = true;
    const auto consider = [&](size_t at, const Split& split) {
      all_constant &= split.is_constant;
      if (!(split.gain > draft.split.gain + margin)) return;
      draft.split = split;
      draft.feature = shop.candidates[at];
    };
    size_t drawn = 0, listed = 0;
    const auto draw_up_to = [&](size_t end) {
      for (; drawn < end; ++drawn) {
        std::swap(shop.features[drawn],
                  shop.features[shop.swaps[drawn] = drawn + random.index(cols - drawn)]);
        if (options_.random_thresholds) shop.shares[listed] = random.unit();
        shop.candidates[listed] = shop.features[drawn];
        listed += !screens || shop.is_used[shop.features[drawn]];
      }
    };
    const size_t wanted = std::min(cols, options_.max_features);
    const size_t worth_a_task =
        chunk_for(columns_.is_sparse() ? 32 : (in_bulk ? 3 : 8) * draft.size());
    if (team.size() > 1 && wanted > worth_a_task) {
      draw_up_to(wanted);
      shop.splits.resize(listed);
      // Splits found in one chunk spare work on its later columns, so bulk chunks are long.
      const size_t chunk = std::max(worth_a_task, in_bulk ? ceil_div(wanted, team.size()) : 1);
      team.for_chunks(listed, chunk, [&](size_t begin, size_t end, size_t slot) {
        double known = -kInfinity;
        for (size_t at = begin; at < end; at += batch) {
          const size_t last = std::min(end, at + batch);
          search(at, last, workshops_[slot], known, &shop.splits[at]);
          for (size_t done = at; done < last; ++done)
            known = std::max(known, shop.splits[done].gain);
          if (draft.size() > 1 << 14) team.poll();
        }
      });
      for (size_t at = 0; at < listed; ++at) consider(at, shop.splits[at]);
    }
    // Nothing beats a split that leaves both sides pure. With two rows, any split does.
    while (drawn < cols && (all_constant || (drawn < wanted && draft.split.gain < perfect))) {
      const size_t begin = listed;
      draw_up_to(drawn < wanted && draft.size() > 2 ? std::min(wanted, drawn + batch) : drawn + 1);
      if (listed == begin) continue;
      Split splits[BulkSplitter::kColumns];
      search(begin, listed, shop, draft.split.gain, splits);
      for (size_t at = begin; at < listed; ++at) consider(at, splits[at - begin]);
      if (draft.size() > 1 << 14) team.poll();
    }
    for (size_t i = 0; columns_.is_sparse() && i < draft.size(); ++i)
      node.place_of_row[node.rows[i]] = -1;
    for (size_t at = drawn; at-- > 0;) std::swap(shop.features[at], shop.features[shop.swaps[at]]);
  }

  // Both children keep their rows in ascending order.
  void divide(Draft& draft, Workshop& shop) {
    Index *rows = &rows_[draft.begin],
          *spare = room_for(shop.spare_rows, draft.size() + simd::kPadding);
    Rank* ranks = room_for(shop.ranks, draft.size());
    columns_.gather(draft.feature, {rows, draft.size()}, ranks);
    Split& split = draft.split;
    const Rank also_left =
        split.has_missing && split.missing_left ? Rank(columns_.levels(draft.feature).size()) : 0;
    const size_t left =
        simd::kernels().split.partition(rows, reinterpret_cast<const Index*>(ranks), draft.size(),
                                        Index(split.last_left), Index(also_left), spare);
    // Missing values that training never saw follow the majority.
    if (!split.has_missing) split.missing_left = 2 * left > draft.size();
    const size_t bounds[] = {draft.begin, draft.begin + left, draft.end};
    for (size_t side = 0; side < 2; ++side) {
      const std::uint64_t mixed = (draft.path * 2 + side) * 0x9E3779B97F4A7C15;
      draft.children[side] = &shop.drafts.emplace_back(
          Draft{bounds[side], bounds[side + 1], draft.depth + 1, mixed ^ mixed >> 32});
    }
  }

  static std::vector<Draft*> in_order(Draft& root) {
    std::vector<Draft*> order, stack{&root};
    while (!stack.empty()) {
      const Draft* draft = order.emplace_back(stack.back());
      stack.pop_back();
      if (draft->children[0]) stack.insert(stack.end(), {draft->children[1], draft->children[0]});
    }
    return order;
  }

  // Keeps the smallest subtree with the least impurity + ccp_alpha * leaves.
  void prune(Draft& root) const {
    const std::vector<Draft*> order = in_order(root);
    for (size_t at = order.size(); at-- > 0;) {
      Draft& draft = *order[at];
      draft.cost = draft.impurity * draft.weight / total_weight_ + options_.ccp_alpha;
      if (!draft.children[0]) continue;
      const double below = draft.children[0]->cost + draft.children[1]->cost;
      if (draft.cost <= below * (1 + 1e-12)) draft.children[0] = draft.children[1] = nullptr;
      draft.cost = std::min(draft.cost, below);
    }
  }

  // Left until the end, when the lookups for many nodes can wait for memory together.
  double threshold_of(const Draft& draft) const {
    const Buffer<double>& levels = columns_.levels(draft.feature);
    if (draft.split.first_right == levels.size()) return kInfinity;
    const double low = levels[draft.split.last_left], high = levels[draft.split.first_right];
    return held_between(
        options_.random_thresholds ? draft.split.drawn_threshold : low / 2 + high / 2, low, high);
  }

  Tree finish(Draft& root) const {
    const std::vector<Draft*> order = in_order(root);
    const size_t count = order.size(), width = targets_.outputs * targets_.classes;
    require(count <= kMaxIndex, "The tree has too many nodes.");
    Tree tree{Buffer<Node>(count), Buffer<double>(count), Buffer<double>(count),
              Buffer<std::int64_t>(count), Buffer<double>(count * width)};
    std::vector<Index> after(count);  // The first node beyond each one's subtree.
    for (size_t at = count; at-- > 0;) {
      const Draft& draft = *order[at];
      const Index left = Index(at + 1), right = draft.children[0] ? after[left] : -1;
      after[at] = right < 0 ? left : after[right];
      tree.nodes[at] = right < 0 ? Node{-2, -1, -1, -2, 0}
                                 : Node{threshold_of(draft), left, right, draft.feature,
                                        draft.split.missing_left};
      tree.impurity[at] = draft.impurity;
      tree.weight[at] = draft.weight;
      tree.samples[at] = static_cast<std::int64_t>(draft.size());
      tree.depth = std::max(tree.depth, static_cast<Index>(draft.depth));
      double* values = &tree.values[at * width];
      if (!targets_.are_classes()) {
        std::copy_n(draft.prediction, width, values);
      } else if (right < 0) {
        std::fill_n(values, width, 0.0);
        for (Index row : std::span(rows_).subspan(draft.begin, draft.size())) {
          for (size_t o = 0; o < targets_.outputs; ++o)
            values[o * targets_.classes + Index(targets_.row(row)[o])] += weights_[row];
        }
      } else {
        for (size_t c = 0; c < width; ++c)
          values[c] = tree.values[left * width + c] + tree.values[right * width + c];
      }
    }
    for (size_t at = 0; at < count && targets_.are_classes(); ++at) {
      for (double& value : std::span(&tree.values[at * width], width)) value /= tree.weight[at];
    }
    return tree;
  }

  const RankedColumns& columns_;
  const Targets& targets_;
  const double* weights_;
  const TreeOptions& options_;
  const std::uint64_t key_;
  const Team& team_;
  PerThread<Workshop> workshops_;
  Buffer<Index> rows_;
  double total_weight_ = 0;
  LeafLimits limits_;
};

}  // namespace

Tree grow_tree(const RankedColumns& columns, const Targets& targets, const double* weights,
               const TreeOptions& options, std::uint64_t key, const Team& team) {
  return Grower(columns, targets, weights, options, key, team).run();
}

}  // namespace briskfit
