#include "svm/kernel_products.h"

#include <numeric>

#include "base/routes.h"

namespace briskfit {

template <class Real>
KernelProducts<Real>::KernelProducts(TrainingSet& set, const DualProblem& problem, const Team& team)
    : set_(set),
      problem_(problem),
      team_(team),
      layout_(set.layout<Real>(team)),
      route_(briskfit::choose(Choice::svm_kernel, cheapest_route())),
      linear_(set.kernel().kind == KernelKind::linear && route_ != Route::whole),
      tiles_(team) {
  if (!linear_) return;
  all_.resize(problem.rows.size());
  std::iota(all_.begin(), all_.end(), 0);
  w_.assign(layout_.rows.cols(), 0.0);
}

template <class Real>
KernelProducts<Real>::~KernelProducts() {
  for (RowCache::Key key : private_keys_) set_.cache().erase(key);
}

template <class Real>
auto KernelProducts<Real>::cheapest_route() const -> Route {
  // Storing a value and reading it back costs about as much as computing one this dear.
  constexpr double kLeastCachedCycles = 3;
  const KernelRows<Real>& rows = layout_.rows;
  if (rows.value_cycles() <= kLeastCachedCycles) return Route::fresh;
  const double count = problem_.rows.size();
  const bool is_linear = rows.kernel().kind == KernelKind::linear;
  // A sparse row costs nearly as much against a few rows as against a whole class.
  // With many columns, most rows end up as support vectors, or pass through many working sets.
  const bool pays = rows.sparse()
                        ? !is_linear
                        : rows.cols() >= 256 && count <= (is_linear ? 1.5 : 6) * rows.cols();
  return pays && count * count * sizeof(Real) < set_.cache().budget() ? Route::whole
                                                                      : Route::cached;
}

template <class Real>
const KernelColumns<Real>& KernelProducts<Real>::columns_of(size_t class_number) {
  if (classes_.empty()) classes_ = set_.class_columns<Real>(team_);
  return classes_[class_number];
}

template <class Real>
std::vector<Index> KernelProducts<Real>::positions_of(std::span<const Index> rows) const {
  std::vector<Index> positions;
  positions.reserve(rows.size());
  for (Index row : rows) positions.push_back(problem_.rows[row]);
  return positions;
}

template <class Real>
bool KernelProducts<Real>::gains_from_shrinking(size_t support) const {
  return linear_ || route_ == Route::fresh ||
         double(support) * problem_.rows.size() * sizeof(Real) > 2 * set_.cache().budget();
}

template <class Real>
size_t KernelProducts<Real>::column_chunk(const KernelColumns<Real>& columns, size_t rows) const {
  const size_t worth_a_task = chunk_for(size_t(3 * rows * layout_.rows.value_cycles()));
  const size_t shared = std::min(columns.tile_columns(), ceil_div(columns.size(), team_.size()));
  return round_up(std::max(worth_a_task, shared), KernelColumns<Real>::kAlignment);
}

template <class Real>
void KernelProducts<Real>::add_linear(const Changes& changes, std::span<const Index> targets,
                                      double* outputs) {
  const KernelRows<Real>& rows = layout_.rows;
  const auto& kernels = gram_kernels<Real>();
  const std::vector<Index> changed = positions_of(changes.rows);
  const auto pointers_to = [&](std::span<const Index> listed) {
    std::vector<const Real*> pointers;
    pointers.reserve(listed.size());
    for (Index i : listed) pointers.push_back(rows.framed().row(problem_.rows[i]));
    return pointers;
  };
  const auto for_each_stored = [&](auto visit) {
    for (size_t r = 0; r < changed.size(); ++r) {
      const SparseRow row = rows.sparse_row(changed[r]);
      for (size_t at = 0; at < row.size; ++at)
        visit(w_[row.columns[at]], changes.amounts[r] * row.values[at]);
    }
  };
  if (rows.sparse()) {
    for_each_stored([](double& weight, double part) { weight += part; });
  } else {
    kernels.add_rows(pointers_to(changes.rows).data(), changes.amounts.data(), changed.size(),
                     w_.size(), w_.data());
  }
  team_.for_chunks(targets.size(), chunk_for(size_t(32 * rows.value_cycles())),
                   [&](size_t begin, size_t end, size_t) {
                     const auto part = targets.subspan(begin, end - begin);
                     std::vector<double> dots(part.size());
                     if (!rows.sparse())
                       kernels.dot_rows(pointers_to(part).data(), part.size(), w_.data(), w_.size(),
                                        dots.data());
                     for (size_t i = 0; i < part.size(); ++i) {
                       outputs[part[i]] +=
                           rows.sparse() ? rows.sparse_row(problem_.rows[part[i]]).dot(w_.data())
                                         : dots[i];
                     }
                   });
  rows.sparse() ? for_each_stored([](double& weight, double) { weight = 0; })
                : void(std::ranges::fill(w_, 0.0));
}

template <class Real>
void KernelProducts<Real>::add_fresh(const KernelColumns<Real>& columns,
                                     std::span<const Index> rows, const double* amounts,
                                     double* sums) {
  const size_t height = columns.tile_rows(), width = columns.tile_columns();
  team_.for_chunks(columns.size(), column_chunk(columns, rows.size()),
                   [&](size_t begin, size_t end, size_t slot) {
                     Real* tile = room_for(tiles_[slot], height * width);
                     std::vector<const Real*> pointers(height);
                     for (size_t r = 0; r < height; ++r) pointers[r] = tile + r * width;
                     for (size_t first = begin; first < end; first += width) {
                       const size_t last = std::min(end, first + width);
                       for (size_t at = 0; at < rows.size(); at += height) {
                         if (at % 1024 >= 1024 - height) team_.poll();
                         const auto part = rows.subspan(at, std::min(height, rows.size() - at));
                         columns.fill(layout_.rows, part, first, last, tile, width);
                         gram_kernels<Real>().add_rows(pointers.data(), amounts + at, part.size(),
                                                       last - first, sums + first);
                       }
                     }
                   });
}

template <class Real>
template <class Use>
void KernelProducts<Real>::with_cached(size_t class_number, std::span<const Index> rows, Use use) {
  const KernelColumns<Real>& columns = columns_of(class_number);
  const size_t height = columns.tile_rows(), width = columns.tile_columns();
  const size_t bytes = columns.size() * sizeof(Real);
  const auto key_of = [&](Index row) { return RowCache::key(row, class_number, sizeof(Real)); };
  // A batch ends after this many new rows, which bounds what is held outside the cache.
  constexpr size_t kMostMissing = 96;
  for (size_t done = 0; done < rows.size();) {
    std::vector<RowCache::Values> held, made;
    std::vector<Index> missing;
    while (done + held.size() < rows.size() && missing.size() < kMostMissing) {
      const Index row = rows[done + held.size()];
      if (held.emplace_back(set_.cache().find(key_of(row)))) continue;
      made.push_back(held.back() = RowCache::allocate(bytes));
      missing.push_back(row);
    }
    const size_t chunk =
        column_chunk(columns, missing.size() + size_t(held.size() / layout_.rows.value_cycles()));
    // Short stretches of a row are slow to read, which matters unless its values are far dearer.
    const bool are_dear =
        !layout_.rows.sparse() && layout_.rows.value_cycles() * missing.size() > 16 * held.size();
    team_.for_chunks(columns.size(), are_dear ? chunk : round_up(chunk, 512),
                     [&](size_t begin, size_t end, size_t slot) {
                       Real* tile = room_for(tiles_[slot], height * width);
                       for (size_t first = begin; first < end; first += width) {
                         const size_t last = std::min(end, first + width);
                         for (size_t at = 0; at < missing.size(); at += height) {
                           const auto part = std::span(missing).subspan(
                               at, std::min(height, missing.size() - at));
                           columns.fill(layout_.rows, part, first, last, tile, width);
                           for (size_t r = 0; r < part.size(); ++r) {
                             std::copy_n(tile + r * width, last - first,
                                         static_cast<Real*>(made[at + r].get()) + first);
                           }
                         }
                       }
                       std::vector<const Real*> pointers;
                       for (const auto& values : held)
                         pointers.push_back(static_cast<const Real*>(values.get()) + begin);
                       use(done, pointers, begin, end);
                     });
    for (size_t r = 0; r < missing.size(); ++r) {
      set_.cache().insert(key_of(missing[r]), std::move(made[r]), bytes);
      const bool other_class =
          size_t(missing[r]) - set_.class_begin(class_number) >= columns.size();
      if (other_class && set_.classes() > 2) private_keys_.push_back(key_of(missing[r]));
    }
    done += held.size();
    team_.poll();
  }
}

template <class Real>
void KernelProducts<Real>::gather(std::span<const Index> positions, Real* out, size_t stride) {
  for (size_t c : problem_.classes) {
    with_cached(
        c, positions, [&](size_t first, std::span<const Real*> values, size_t begin, size_t end) {
          std::vector<std::pair<size_t, size_t>> places;
          for (size_t b = 0; b < positions.size(); ++b) {
            if (const size_t at = positions[b] - set_.class_begin(c) - begin; at < end - begin)
              places.emplace_back(b, at);
          }
          for (size_t r = 0; r < values.size(); ++r) {
            for (const auto& [b, at] : places) out[(first + r) * stride + b] = values[r][at];
          }
        });
  }
}

template <class Real>
void KernelProducts<Real>::add_to_all(const Changes& changes, double* outputs) {
  if (changes.rows.empty()) return;
  if (linear_) return add_linear(changes, all_, outputs);
  const std::vector<Index> rows = positions_of(changes.rows);
  for (size_t c : problem_.classes) {
    const double* amounts = changes.amounts.data();
    if (route_ != Route::fresh) {
      with_cached(c, rows,
                  [&](size_t first, std::span<const Real*> values, size_t begin, size_t end) {
                    gram_kernels<Real>().add_rows(values.data(), amounts + first, values.size(),
                                                  end - begin, outputs + begin);
                  });
    } else {
      add_fresh(columns_of(c), rows, amounts, outputs);
    }
    outputs += set_.class_size(c);
  }
}

template <class Real>
void KernelProducts<Real>::choose(std::vector<Index> rows) {
  chosen_ = std::move(rows);
  if (!linear_) chosen_columns_.assign(layout_.rows, positions_of(chosen_), team_);
}

template <class Real>
void KernelProducts<Real>::add_to_chosen(const Changes& changes, double* outputs) {
  if (changes.rows.empty()) return;
  if (linear_) return add_linear(changes, chosen_, outputs);
  Buffer<double> sums(chosen_.size(), 0.0);
  add_fresh(chosen_columns_, positions_of(changes.rows), changes.amounts.data(), sums.data());
  for (size_t i = 0; i < chosen_.size(); ++i) outputs[chosen_[i]] += sums[i];
}

template class KernelProducts<float>;
template class KernelProducts<double>;

}  // namespace briskfit
