#include "svm/working_set.h"

#include "svm/newton.h"

namespace briskfit {

template <class Real>
void WorkingSet<Real>::load(std::span<const Index> variables, const double* outputs,
                            std::array<double, 2> levels) {
  std::vector<Index> slots;
  for (size_t group = 0; group < 2; ++group) {
    std::ranges::copy_if(variables, std::back_inserter(slots),
                         [&](Index v) { return problem_.group_of(v) == group; });
    slots.resize(round_up(slots.size(), 16), kFiller);
    group_begin_[group + 1] = slots.size();
  }
  const size_t size = slots.size();
  for (auto* array : {&beta_, &low_, &high_}) array->assign(size, 0.0);
  for (auto* array : {&gradient_, &diagonal_}) array->assign(size, 0);
  for (auto* array : {&rise_block_, &fall_block_})
    array->assign(size, std::numeric_limits<Real>::infinity());
  positions_.assign(size, problem_.rows[problem_.row_of(variables[0])]);
  const bool same_as_before = slots == variables_;
  variables_ = std::move(slots);
  free_ = 0;
  for (size_t slot = 0; slot < size; ++slot) {
    const Index v = variables_[slot];
    if (v == kFiller) continue;
    positions_[slot] = problem_.rows[problem_.row_of(v)];
    low_[slot] = beta_[slot] = problem_.low[v];
    high_[slot] = problem_.high[v];
    set_beta(slot, problem_.beta[v]);
    // Only differences within a group matter, and small values keep their digits in a float.
    gradient_[slot] = static_cast<Real>(outputs[problem_.row_of(v)] + problem_.linear[v] -
                                        levels[problem_.group_of(v)]);
    diagonal_[slot] = static_cast<Real>(layout_.diagonal[positions_[slot]]);
  }
  used_.assign(size, false);
  if (same_as_before) return;
  // An odd number of cache lines keeps the rows of a tile from evicting each other.
  stride_ = round_up(size, KernelColumns<Real>::kAlignment) + 64 / sizeof(Real);
  room_for(kernel_, size * stride_);
  computed_.assign(size, products_.serves_working_sets());
  if (computed_[0]) return products_.gather(positions_, kernel_.data(), stride_);
  columns_.assign(layout_.rows, positions_, team_);
  // Rows cost half as much in tiles, and can be shared out. Their values are the same either way.
  if (share_used_ * 2.5 * std::min<size_t>(team_.size(), 4) > 1) compute_all_rows();
}

template <class Real>
void WorkingSet<Real>::compute_all_rows() {
  const size_t size = positions_.size();
  const size_t chunk = chunk_for(size_t(3 * size * layout_.rows.value_cycles()), 24);
  team_.for_chunks(size, chunk, [&](size_t begin, size_t end, size_t) {
    columns_.fill(layout_.rows, std::span(positions_).subspan(begin, end - begin), 0, size,
                  &kernel_[begin * stride_], stride_);
  });
  computed_.assign(size, true);
}

template <class Real>
const Real* WorkingSet<Real>::row(size_t slot) {
  Real* values = &kernel_[slot * stride_];
  used_[slot] = true;
  if (!std::exchange(computed_[slot], true)) {
    columns_.fill(layout_.rows, {&positions_[slot], 1}, 0, positions_.size(), values, stride_);
  }
  return values;
}

template <class Real>
void WorkingSet<Real>::set_beta(size_t slot, double beta) {
  constexpr Real kBlocks[] = {std::numeric_limits<Real>::infinity(), 0};
  const auto is_free = [&] {
    return int{low_[slot] < beta_[slot]} & int{beta_[slot] < high_[slot]};
  };
  free_ -= is_free();
  beta_[slot] = beta;
  free_ += is_free();
  rise_block_[slot] = kBlocks[beta < high_[slot]];
  fall_block_[slot] = kBlocks[beta > low_[slot]];
}

template <class Real>
simd::SmoArrays<Real> WorkingSet<Real>::arrays(size_t group) {
  const size_t at = group_begin_[group];
  return {&gradient_[at], &rise_block_[at], &fall_block_[at], &diagonal_[at],
          group_begin_[group + 1] - at};
}

template <class Real>
void WorkingSet<Real>::update(const Real* risen, const Real* fallen, double step) {
  worst_ = {kInfinity, -kInfinity, 0};
  for (size_t group = 0; group < 2; ++group) {
    const size_t at = group_begin_[group];
    if (at == group_begin_[group + 1]) continue;
    const simd::Extremes found =
        kernels_.update(arrays(group), risen + at, fallen + at, static_cast<Real>(step));
    if (!(found.greatest - found.least > worst_.greatest - worst_.least)) continue;
    worst_ = found;
    worst_group_ = group;
  }
}

template <class Real>
void WorkingSet<Real>::step() {
  const size_t first = group_begin_[worst_group_], i = first + worst_.least_at;
  const Real* risen = row(i);
  // A pair without curvature moves until a bound stops it.
  constexpr bool kSingle = std::is_same_v<Real, float>;
  const double least_curvature =
      std::abs(diagonal_[i]) * (kSingle ? 1e-12 : 1e-24) + (kSingle ? 1e-30 : 1e-280);
  const size_t j = first + kernels_.partner(arrays(worst_group_), risen + first, diagonal_[i],
                                            gradient_[i], static_cast<Real>(least_curvature));
  const Real* fallen = row(j);
  const double curvature = (double(risen[i]) - risen[j]) + (double(fallen[j]) - fallen[i]);
  const double slope = std::max(0.0, double(gradient_[j]) - gradient_[i]);
  const double rise_room = high_[i] - beta_[i], fall_room = beta_[j] - low_[j];
  const double amount =
      std::min({slope / std::max(curvature, least_curvature), rise_room, fall_room});
  // A variable that lands within rounding of its bound is at it.
  const double reach = amount * (1 + 0x1p-48);
  set_beta(i, reach >= rise_room ? high_[i] : beta_[i] + amount);
  set_beta(j, reach >= fall_room ? low_[j] : beta_[j] - amount);
  update(risen, fallen, amount);
}

template <class Real>
void WorkingSet<Real>::try_newton() {
  FreeVariables free{};
  free.kernel_error = std::numeric_limits<Real>::epsilon();
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < beta_.size(); ++slot) {
    if (!(low_[slot] < beta_[slot] && beta_[slot] < high_[slot])) continue;
    slots.push_back(slot);
    free.beta.push_back(beta_[slot]);
    free.low.push_back(low_[slot]);
    free.high.push_back(high_[slot]);
    free.gradient.push_back(gradient_[slot]);
    free.group.push_back(slot >= group_begin_[1]);
  }
  std::vector<const Real*> rows;
  free.kernel.reserve(slots.size() * slots.size());
  for (size_t slot : slots) {
    rows.push_back(row(slot));
    for (size_t other : slots) free.kernel.push_back(rows.back()[other]);
  }
  newton_descent(free, team_);
  std::vector<double> amounts, sums(gradient_.begin(), gradient_.end());
  for (size_t f = 0; f < slots.size(); ++f) {
    amounts.push_back(free.beta[f] - beta_[slots[f]]);
    set_beta(slots[f], free.beta[f]);
  }
  gram_kernels<Real>().add_rows(rows.data(), amounts.data(), rows.size(), sums.size(), sums.data());
  for (size_t slot = 0; slot < sums.size(); ++slot) gradient_[slot] = static_cast<Real>(sums[slot]);
  update(diagonal_.data(), diagonal_.data(), 0);
}

template <class Real>
void WorkingSet<Real>::report(Changes& changes) {
  std::vector<std::pair<Index, double>> moves;
  for (size_t slot = 0; slot < beta_.size(); ++slot) {
    const Index v = variables_[slot];
    if (v == kFiller || beta_[slot] == problem_.beta[v]) continue;
    moves.emplace_back(Index(problem_.row_of(v)),
                       beta_[slot] - std::exchange(problem_.beta[v], beta_[slot]));
  }
  if (problem_.size() > problem_.rows.size()) std::ranges::sort(moves);
  changes.rows.clear();
  changes.amounts.clear();
  for (const auto& [row, amount] : moves) {
    if (!changes.rows.empty() && changes.rows.back() == row) {
      changes.amounts.back() += amount;
    } else {
      changes.rows.push_back(row);
      changes.amounts.push_back(amount);
    }
  }
  share_used_ = double(std::ranges::count(used_, true)) / used_.size();
}

template <class Real>
std::int64_t WorkingSet<Real>::optimize(std::span<const Index> variables, const double* outputs,
                                        std::array<double, 2> levels, double tol,
                                        std::int64_t max_steps, Changes& changes) {
  load(variables, outputs, levels);
  update(diagonal_.data(), diagonal_.data(), 0);
  // Newton's method gets a turn whenever the pairs have spent as long as it would take.
  const double step_cycles = 150 + beta_.size() * sizeof(Real) / 8.0;
  std::int64_t steps = 0, last_newton = 0;
  for (; steps < max_steps && worst_.greatest - worst_.least > tol; ++steps) {
    if (steps % 32 == 31) team_.poll();
    const auto since = static_cast<double>(steps - last_newton);
    if (free_ > 2 && since > 2.0 * free_ + 16 && since * step_cycles > newton_cycles(free_)) {
      try_newton();
      last_newton = steps;
    } else {
      step();
    }
  }
  report(changes);
  return steps;
}

template class WorkingSet<float>;
template class WorkingSet<double>;

}  // namespace briskfit
