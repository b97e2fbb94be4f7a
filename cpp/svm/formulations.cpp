// States each kind of SVM as a DualProblem, and reads the model off the solution.
#include <numeric>

#include "svm/svm.h"

namespace briskfit {
namespace {

bool is_regression(Formulation kind) {
  return kind == Formulation::epsilon_svr || kind == Formulation::nu_svr;
}

// Fills variables to their bounds until their magnitudes sum to `total`. The order spreads over the
// range, because rows are often sorted, and a lopsided start takes longer to undo.
void fill_up(DualProblem& problem, size_t begin, size_t end, double total) {
  const size_t count = end - begin;
  size_t stride = static_cast<size_t>(0.618 * count) + 1;
  while (std::gcd(stride, count) > 1) ++stride;
  const double negligible = 0x1p-46 * total;
  for (size_t i = 0; i < count && total > negligible; ++i) {
    const size_t v = begin + i * stride % count;
    const double room = problem.high[v] - problem.low[v];
    const double amount = total + negligible >= room ? room : total;
    problem.beta[v] = problem.high[v] > 0 ? amount : -amount;
    total -= amount;
  }
}

// The positive variables come first: one class, or the upper side of the regression tube.
DualProblem pose(const TrainingSet& set, const SvmTask& task, std::vector<size_t> classes) {
  const Formulation kind = task.formulation;
  DualProblem problem{};
  for (size_t c : problem.classes = std::move(classes)) {
    for (size_t i = 0; i < set.class_size(c); ++i)
      problem.rows.push_back(static_cast<Index>(set.class_begin(c) + i));
  }
  const size_t positives = set.class_size(problem.classes[0]);
  const size_t size = problem.rows.size() * (is_regression(kind) ? 2 : 1);
  require(size <= kMaxIndex, "There are too many rows for an SVM.");
  for (auto* array : {&problem.beta, &problem.low, &problem.high, &problem.linear})
    array->assign(size, 0.0);
  for (size_t v = 0; v < size; ++v) {
    const Index row = problem.rows[problem.row_of(v)];
    const double sign = v < positives ? 1 : -1;
    (v < positives ? problem.high : problem.low)[v] = sign * task.bounds[row];
    if (kind == Formulation::c_svc) problem.linear[v] = -sign;
    if (is_regression(kind)) problem.linear[v] = -task.targets[row];
    if (kind == Formulation::epsilon_svr) problem.linear[v] += sign * task.epsilon;
  }
  const bool two_sums = kind == Formulation::nu_svc || kind == Formulation::nu_svr;
  problem.second_group = two_sums ? positives : size;
  double total = 0;
  for (Index row : problem.rows) total += task.nu * task.bounds[row];
  if (kind == Formulation::one_class) fill_up(problem, 0, size, total);
  if (two_sums) {
    fill_up(problem, 0, positives, total / 2);
    fill_up(problem, positives, size, total / 2);
  }
  return problem;
}

void train_pair(TrainingSet& set, const SvmTask& task, const std::vector<size_t>& classes,
                size_t pair, SvmFit& fit, const Team& team) {
  if (set.class_size(classes.front()) == 0 || set.class_size(classes.back()) == 0) {
    // A class without weight loses to every other.
    fit.intercepts[pair] =
        double(set.class_size(classes.front()) > 0) - double(set.class_size(classes.back()) > 0);
    return;
  }
  DualProblem problem = pose(set, task, classes);
  DualSolution solution = solve(set, problem, task.solver, team);
  const auto [first, second] = solution.levels;
  const bool two_sums = problem.second_group < problem.size();
  // In nu-SVC the two levels are the margins; dividing by half their distance puts them at +-1.
  const double scale = task.formulation == Formulation::nu_svc ? 2 / (first - second) : 1;
  fit.intercepts[pair] = -scale * (two_sums ? (first + second) / 2 : first);
  fit.objectives[pair] = -scale * scale * solution.objective;
  fit.gaps[pair] = solution.gap;
  fit.iterations[pair] = solution.iterations;
  fit.statuses[pair] = static_cast<Index>(solution.status);

  const size_t rows = set.class_begin(set.classes());
  const Buffer<double> coefficients = problem.coefficients();
  for (size_t i = 0; i < coefficients.size(); ++i) {
    const bool in_first = i < set.class_size(classes.front());
    const size_t line = in_first ? std::max<size_t>(classes.back(), 1) - 1 : classes.front();
    if (coefficients[i] != 0)
      fit.coefficients[line * rows + problem.rows[i]] = scale * coefficients[i];
  }
  if (set.classes() == 1) fit.outputs = std::move(solution.outputs);
}

}  // namespace

SvmFit train_svm(TrainingSet& set, const SvmTask& task, const Team& team) {
  const size_t classes = set.classes(), pairs = pair_count(classes);
  SvmFit fit;
  fit.coefficients.assign(std::max<size_t>(classes - 1, 1) * set.class_begin(classes), 0.0);
  for (auto* array : {&fit.intercepts, &fit.objectives, &fit.gaps}) array->assign(pairs, 0.0);
  fit.iterations.assign(pairs, 0);
  fit.statuses.assign(pairs, 0);
  if (classes == 1) {
    train_pair(set, task, {0}, 0, fit, team);
    return fit;
  }

  struct Pair {
    double work;
    size_t i, j;
  };
  std::vector<Pair> queue;
  double remaining = 0;
  for (size_t i = 0; i < classes; ++i) {
    for (size_t j = i + 1; j < classes; ++j) {
      const double a = set.class_size(i), b = set.class_size(j);
      remaining += queue.emplace_back(Pair{(a + b) * std::min(a, b), i, j}).work;
    }
  }
  std::ranges::stable_sort(queue, std::greater{}, &Pair::work);
  const auto train = [&](const Pair& pair, const Team& threads) {
    train_pair(set, task, {pair.i, pair.j}, pair_number(pair.i, pair.j, classes), fit, threads);
  };
  // A pair too large to be one thread's share gets all the threads. So does the first, which also
  // lays out the rows.
  size_t next = 0;
  for (; next < pairs && (next == 0 || queue[next].work * team.size() > remaining ||
                          remaining * (set.row_work() + 64) < 2e6);
       ++next) {
    train(queue[next], team);
    remaining -= queue[next].work;
  }
  team.run(pairs - next, [&](size_t p, size_t) { train(queue[next + p], team.alone()); });
  return fit;
}

}  // namespace briskfit
