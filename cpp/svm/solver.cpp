#include "svm/solver.h"

#include <numeric>

#include "spatial/at_most.h"
#include "svm/violators.h"
#include "svm/working_set.h"

namespace briskfit {
namespace {

struct Range {
  double least = kInfinity;      // Gradient, among the variables that can rise.
  double greatest = -kInfinity;  // Among those that can fall.
  double gap() const { return greatest - least; }
  double middle() const {
    if (std::isinf(least)) return std::isinf(greatest) ? 0 : greatest;
    return std::isinf(greatest) ? least : least / 2 + greatest / 2;
  }
};

Changes changes_between(const Buffer<double>& from, const Buffer<double>& to) {
  Changes changes;
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i] == from[i]) continue;
    changes.rows.push_back(static_cast<Index>(i));
    changes.amounts.push_back(to[i] - from[i]);
  }
  return changes;
}

template <class Real>
class Solver {
 public:
  Solver(TrainingSet& set, DualProblem& problem, const SolverOptions& options,
         DualSolution& solution, const Team& team)
      : set_(set),
        problem_(problem),
        options_(options),
        solution_(solution),
        team_(team),
        layout_(set.layout<Real>(team)),
        outputs_(solution.outputs),
        products_(set, problem, team),
        working_set_(layout_, problem, products_, team),
        max_iter_(options.max_iter < 0 ? iteration_bound(problem.rows.size()) : options.max_iter),
        active_(problem.size()),
        age_(problem.size(), kNever) {
    std::iota(active_.begin(), active_.end(), 0);
    for (double value : problem.linear)
      largest_linear_ = std::max(largest_linear_, std::abs(value));
    for (Index row : problem.rows)
      largest_diagonal_ = std::max(largest_diagonal_, std::abs(layout_.diagonal[row]));
  }

  // False if float32 turns out too coarse.
  bool run() {
    if (kSingle && !suits_float()) return false;
    require(
        std::isfinite(largest_diagonal_),
        "The kernel values are too large for float64. Scale the data, or lower gamma or degree.");
    coefficients_ = problem_.coefficients();
    if (!compute_outputs()) return false;

    for (Changes changes;; ++round_) {
      survey();
      if (is_hopeless()) return false;
      // A float32 solution leaves a tenth of `tol` for its rounding error.
      const double target = kSingle ? 0.9 * options_.tol : options_.tol;
      const bool out_of_steps = solution_.iterations >= max_iter_;
      // A gap that could be all rounding gets a few more rounds to close.
      const bool gives_up = !(significant_gap_ > target) && ++noisy_rounds_ > 8;
      if (!(gap_ > target) || out_of_steps || stalled_ || gives_up) {
        const bool stalled = std::exchange(stalled_, false);
        if (is_shrunk() || has_drifted()) {
          is_shrunk() ? restore_all() : void(compute_outputs());
          // Without a limit, shrinking and restoring could take turns for ever.
          if (!gives_up || ++fresh_tries_ <= 8) noisy_rounds_ = 0;
          continue;
        }
        if (kSingle && !out_of_steps && (stalled || gap_ > target || !is_accurate())) return false;
        finish(out_of_steps);
        return true;
      }
      if (options_.shrinking) shrink();
      choose_working_set();
      const bool whole = chosen_.size() == active_.size();
      const double tol =
          whole ? std::max(0.95 * target, 1e-4 * gap_) : std::max(0.5 * target, kRoundShare * gap_);
      const std::int64_t steps = working_set_.optimize(
          chosen_, outputs_.data(), {ranges_[0].middle(), ranges_[1].middle()}, tol,
          std::min<std::int64_t>(max_iter_ - solution_.iterations,
                                 (significant_gap_ > target ? 50 : 1) * (chosen_.size() + 20)),
          changes);
      is_shrunk() ? products_.add_to_chosen(changes, outputs_.data())
                  : products_.add_to_all(changes, outputs_.data());
      note_support(changes);
      stalled_ = changes.rows.empty();
      solution_.iterations += steps;
      team_.monitor().advance(steps, gap_);
    }
  }

 private:
  static constexpr bool kSingle = std::is_same_v<Real, float>;
  static constexpr Index kNever = -2;
  // A round ends when the working set's gap is down to this share of the whole problem's.
  static constexpr double kRoundShare = 0.1;
  // An estimated float32 error of this many times `tol` is not worth measuring.
  static constexpr double kHopeless = 4;

  double gradient(size_t v) const { return outputs_[problem_.row_of(v)] + problem_.linear[v]; }
  bool is_shrunk() const { return active_.size() < problem_.size(); }

  bool suits_float() const {
    const KernelRows<Real>& rows = layout_.rows;
    double longest = 0;
    if (rows.framed().size() > 0) {
      for (Index row : problem_.rows)
        longest = std::max<double>(longest, rows.framed().squared_length(row));
    }
    const auto is_moderate = [](double value) { return std::abs(value) < 1e12; };
    // Rounding rows to float moves an RBF value by about 2^-24 times their length.
    return is_moderate(largest_diagonal_) && largest_diagonal_ > 1e-12 &&
           longest < 1e5 + 1e12 * (rows.kernel().kind != KernelKind::rbf) &&
           is_moderate(largest_linear_);
  }

  double diagonal_of(size_t row) const { return std::abs(layout_.diagonal[problem_.rows[row]]); }

  // From the coefficients, afresh. False if that is not worth doing in float32.
  bool compute_outputs() {
    outputs_.assign(problem_.rows.size(), 0.0);
    const Changes support = changes_between(outputs_, coefficients_);
    support_ = support.rows.size();
    rows_changed_ += support_;
    held_squares_ = added_squares_ = exact_squares();
    if (is_hopeless()) return false;
    products_.add_to_all(support, outputs_.data());
    return true;
  }

  void note_support(const Changes& changes) {
    for (size_t c = 0; c < changes.rows.size(); ++c) {
      const size_t row = changes.rows[c], twin = row + problem_.rows.size();
      const double now = problem_.beta[row] + (twin < problem_.size() ? problem_.beta[twin] : 0);
      const double before = std::exchange(coefficients_[row], now);
      support_ += (now != 0) - (before != 0);
      held_squares_ += (now * now - before * before) * diagonal_of(row);
      added_squares_ += changes.amounts[c] * changes.amounts[c] * diagonal_of(row);
    }
    rows_changed_ += changes.rows.size();
  }

  double exact_squares() const {
    double sum = 0;
    for (size_t row = 0; row < coefficients_.size(); ++row)
      sum += coefficients_[row] * coefficients_[row] * diagonal_of(row);
    return sum;
  }

  // With independent errors, rounding moves row i's output by about this times sqrt(K_ii), where
  // `squares` sums K_jj times the square of each amount that went into it.
  template <class Precision>
  double rounding(double squares) const {
    const Kernel& kernel = set_.kernel();
    const double roundings = kernel.kind == KernelKind::poly ? 1 + kernel.degree : 2;
    return roundings * std::numeric_limits<Precision>::epsilon() *
           std::sqrt(std::max(0.0, squares));
  }

  // A float32 kernel value has the same error each time, so only the present coefficients count.
  double float_error() const {
    return rounding<float>(held_squares_) * std::sqrt(largest_diagonal_);
  }
  bool is_hopeless() const { return kSingle && !(float_error() <= kHopeless * options_.tol); }

  // Whether the outputs carry rounding errors of amounts that have since cancelled.
  bool has_drifted() const {
    return rounding<double>(added_squares_) * std::sqrt(largest_diagonal_) > options_.tol / 50 &&
           added_squares_ > 4 * exact_squares();
  }

  // Recomputes a sample of the deciding gradients from float64 kernel values.
  bool is_accurate() {
    if (float_error() < options_.tol / 40) return true;
    constexpr size_t kSamples = 32;
    std::vector<Index> deciding, sample;
    for (Index v : active_) {
      if (std::abs(gradient(v) - ranges_[problem_.group_of(v)].middle()) <= 4 * options_.tol)
        deciding.push_back(Index(problem_.row_of(v)));
    }
    std::ranges::stable_sort(deciding, std::greater{}, [&](Index row) { return diagonal_of(row); });
    const size_t count = std::min(kSamples, deciding.size());
    for (size_t s = 0; s < count; ++s) sample.push_back(deciding[s * deciding.size() / count]);
    if (sample.empty()) return true;
    KernelProducts<double> exact(set_, problem_, team_);
    Buffer<double> outputs(outputs_.size(), 0.0);
    const Changes support = changes_between(outputs, coefficients_);
    exact.choose(sample);
    exact.add_to_chosen(support, outputs.data());
    double low = kInfinity, high = -kInfinity;
    for (Index row : sample) {
      low = std::min(low, outputs[row] - outputs_[row]);
      high = std::max(high, outputs[row] - outputs_[row]);
    }
    return std::max(high - low, std::abs(high + low) / 4) < options_.tol / 15;
  }

  // The places in active_ of a group's variables.
  std::pair<size_t, size_t> places_of(size_t group) const {
    const size_t middle =
        std::ranges::lower_bound(active_, static_cast<Index>(problem_.second_group)) -
        active_.begin();
    return group == 0 ? std::pair{size_t{0}, middle} : std::pair{middle, active_.size()};
  }

  void survey() {
    double *const falling = room_for(urgencies_[0], active_.size()), *const rising =
                                                                         room_for(urgencies_[1],
                                                                                  active_.size());
    size_t free = 0;
    double poison = 0;
    for (size_t group = 0; group < 2; ++group) {
      constexpr double kBlocks[] = {kInfinity, 0};
      double least_rising = kInfinity, least_falling = kInfinity;
      for (auto [at, end] = places_of(group); at < end; ++at) {
        const size_t v = active_[at];
        const bool rise = problem_.can_rise(v), fall = problem_.can_fall(v);
        const double value = gradient(v), up = kBlocks[rise] + value, down = kBlocks[fall] - value;
        rising[at] = up;
        falling[at] = down;
        least_rising = least_rising < up ? least_rising : up;
        least_falling = least_falling < down ? least_falling : down;
        free += rise & fall;
        poison += value;
      }
      ranges_[group] = {least_rising, -least_falling};
    }
    free_ = free;
    gap_ =
        std::isfinite(poison) ? std::max({0.0, ranges_[0].gap(), ranges_[1].gap()}) : std::nan("");
    significant_gap_ = gap_ > 8 * uncertainty_bound() ? gap_ : significant_gap();
  }

  double uncertainty(double diagonal, double gradient_size) const {
    return rounding<double>(added_squares_) * std::sqrt(diagonal) + 0x1p-50 * gradient_size;
  }
  double uncertainty_of(size_t v) const {
    return uncertainty(diagonal_of(problem_.row_of(v)),
                       std::abs(outputs_[problem_.row_of(v)]) + std::abs(problem_.linear[v]));
  }
  double uncertainty_bound() const {
    return uncertainty(largest_diagonal_, std::abs(ranges_[0].middle()) +
                                              std::abs(ranges_[1].middle()) + 2 * largest_linear_);
  }

  // The gap that is left if every gradient's float64 rounding is counted in its favour.
  double significant_gap() const {
    std::array<Range, 2> ranges;
    for (Index v : active_) {
      Range& range = ranges[problem_.group_of(v)];
      if (problem_.can_rise(v))
        range.least = std::min(range.least, gradient(v) + uncertainty_of(v));
      if (problem_.can_fall(v))
        range.greatest = std::max(range.greatest, gradient(v) - uncertainty_of(v));
    }
    return std::max(ranges[0].gap(), ranges[1].gap());
  }

  size_t working_size() const {
    const size_t least = 256;
    return std::clamp(round_up(free_ + free_ / 2, 64), least, size_t{1024});
  }

  // Keeps free variables of the last working set, newest first, and fills up with the variables
  // whose gradients lie farthest on the wrong side of the middle.
  void choose_working_set() {
    const size_t size = working_size();
    if (active_.size() <= size + size / 2) {
      chosen_ = active_;
      return;
    }
    std::erase_if(chosen_, [&](Index v) { return !problem_.is_free(v); });
    std::ranges::stable_sort(chosen_, std::greater{}, [&](Index v) { return age_[v]; });
    chosen_.resize(std::min(chosen_.size(), size * 2 / 3));
    kept_.assign(problem_.size(), false);
    for (Index v : chosen_) kept_[v] = true;

    const size_t kept = chosen_.size();
    for (Violators& list : violators_) list.reset(size - kept);
    for (size_t list = 0; list < 4; ++list) {
      const bool rising = list % 2;
      const auto [begin, end] = places_of(list / 2);
      const Range range = ranges_[list / 2];
      const double *own = urgencies_[rising].data() + begin,
                   *other = urgencies_[!rising].data() + begin;
      // It needs a partner on the other side. A free variable moves towards the middle.
      const double useful = rising ? range.greatest : -range.least, middle = range.middle();
      const Index* variables = active_.data() + begin;
      for_each_at_most(
          {own, end - begin}, [&] { return std::min(useful, violators_[list].bar()); },
          [&](size_t at) {
            const bool is_free = other[at] < kInfinity;
            if (own[at] < useful && !kept_[variables[at]] &&
                (!is_free || (rising ? own[at] < middle : -own[at] >= middle)))
              violators_[list].offer(own[at], variables[at]);
          });
    }
    std::array<size_t, 4> order{0, 1, 2, 3};
    std::ranges::sort(order, {},
                      [&](size_t list) { return std::pair{violators_[list].size(), list}; });
    for (size_t rank = 0; rank < 4; ++rank) {
      Violators& list = violators_[order[rank]];
      list.append_first(std::min(list.size(), (size - chosen_.size()) / (4 - rank)), chosen_);
    }
    for (Index v : std::span(chosen_).subspan(kept)) age_[v] = round_;
    std::ranges::sort(chosen_);
  }

  void shrink() {
    // Bringing rows back costs one pass over the changed support, so wait until rows change again.
    if (rows_changed_ < 1.5 * support_ || active_.size() <= 384 ||
        !products_.gains_from_shrinking(support_))
      return;
    std::vector<Index> unsettled(active_.size());
    size_t count = 0;
    for (size_t group = 0; group < 2; ++group) {
      const Range range = ranges_[group];
      for (auto [at, end] = places_of(group); at < end; ++at) {
        unsettled[count] = active_[at];
        count += int{urgencies_[1][at] <= range.greatest} | int{urgencies_[0][at] <= -range.least};
      }
    }
    unsettled.resize(count);
    if (unsettled.size() > active_.size() * (is_shrunk() ? 0.8 : 0.5)) return;
    if (!is_shrunk()) {
      saved_outputs_ = outputs_;
      saved_coefficients_ = coefficients_;
    }
    active_ = std::move(unsettled);
    products_.choose(rows_in_play(true));
    survey();
  }

  std::vector<Index> rows_in_play(bool wanted) const {
    std::vector<char> in_play(problem_.rows.size());
    for (Index v : active_) in_play[problem_.row_of(v)] = true;
    std::vector<Index> rows;
    for (size_t row = 0; row < in_play.size(); ++row) {
      if (bool(in_play[row]) == wanted) rows.push_back(static_cast<Index>(row));
    }
    return rows;
  }

  void restore_all() {
    std::vector<Index> rows = rows_in_play(false);
    for (Index row : rows) outputs_[row] = saved_outputs_[row];
    products_.choose(std::move(rows));
    products_.add_to_chosen(changes_between(saved_coefficients_, coefficients_), outputs_.data());
    active_.resize(problem_.size());
    std::iota(active_.begin(), active_.end(), 0);
  }

  void finish(bool out_of_steps) {
    std::array<double, 2> sums{}, counts{};
    solution_.objective = 0;
    for (size_t v = 0; v < problem_.size(); ++v) {
      solution_.objective += problem_.beta[v] * (gradient(v) + problem_.linear[v]) / 2;
      if (!problem_.is_free(v)) continue;
      sums[problem_.group_of(v)] += gradient(v);
      ++counts[problem_.group_of(v)];
    }
    for (size_t g = 0; g < 2; ++g)
      solution_.levels[g] = counts[g] > 0 ? sums[g] / counts[g] : ranges_[g].middle();
    solution_.gap = gap_;
    // A `tol` finer than float64 can resolve is met as well as it can be, and is no failure.
    const double level = std::max(std::abs(solution_.levels[0]), std::abs(solution_.levels[1]));
    const bool scales_with_kernel = largest_linear_ == 0;
    const double enough = std::max({options_.tol, 1e-7, scales_with_kernel * 1e-10 * level});
    bool resolved = gap_ <= enough;
    for (size_t v = 0; v < problem_.size() && uncertainty_bound() > 10 * enough; ++v) {
      resolved &= !problem_.is_free(v) || uncertainty_of(v) <= 10 * enough;
    }
    solution_.status = out_of_steps && gap_ > options_.tol ? SolverStatus::iteration_limit
                       : resolved                          ? SolverStatus::converged
                                                           : SolverStatus::precision_limit;
  }

  TrainingSet& set_;
  DualProblem& problem_;
  const SolverOptions& options_;
  DualSolution& solution_;
  const Team& team_;
  const TrainingSet::Layout<Real>& layout_;
  Buffer<double>& outputs_;
  KernelProducts<Real> products_;
  WorkingSet<Real> working_set_;
  const std::int64_t max_iter_;

  std::vector<Index> active_, chosen_, age_;  // Age: the round in which a variable was last chosen.
  std::vector<char> kept_;
  // For each active variable: minus its gradient if it can fall, and then its gradient if it can
  // rise. Otherwise infinity.
  std::array<Buffer<double>, 2> urgencies_;
  std::array<Violators, 4> violators_;
  std::array<Range, 2> ranges_;
  Buffer<double> coefficients_, saved_coefficients_, saved_outputs_;
  double gap_ = 0, significant_gap_ = 0, largest_diagonal_ = 0, largest_linear_ = 0;
  double held_squares_ = 0, added_squares_ = 0;  // See rounding().
  size_t free_ = 0, support_ = 0, rows_changed_ = 0;
  Index round_ = 0, noisy_rounds_ = 0, fresh_tries_ = 0;
  bool stalled_ = false;
};

}  // namespace

DualSolution solve(TrainingSet& set, DualProblem& problem, const SolverOptions& options,
                   const Team& team) {
  DualSolution solution;
  // A small problem has little to gain from float32, and may have an answer to show in full.
  const bool try_float = set.kernel().kind != KernelKind::precomputed && options.tol >= 1e-5 &&
                         problem.rows.size() > 160;
  if (!(try_float && Solver<float>(set, problem, options, solution, team).run())) {
    Solver<double>(set, problem, options, solution, team).run();
  }
  return solution;
}

}  // namespace briskfit
