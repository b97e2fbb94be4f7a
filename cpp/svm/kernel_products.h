// Adds K * change to the outputs of one DualProblem: the bulk of the work in a fit.
//
// Values that are dear to compute are cached. Cheap ones are computed afresh in tiles, which is
// quicker than fetching them from memory. The linear kernel goes through the change in w, unless
// there are about as many columns as rows.
#pragma once

#include "svm/dual_problem.h"
#include "svm/training_set.h"

namespace briskfit {

// Rows of a DualProblem, and how much each one's coefficient has changed.
struct Changes {
  std::vector<Index> rows;
  std::vector<double> amounts;
};

template <class Real>
class KernelProducts {
 public:
  KernelProducts(TrainingSet& set, const DualProblem& problem, const Team& team);
  ~KernelProducts();

  void add_to_all(const Changes& changes, double* outputs);

  // Prepares for add_to_chosen, which touches only the outputs of these rows.
  void choose(std::vector<Index> rows);
  void add_to_chosen(const Changes& changes, double* outputs);

  // Whether a working set should read its kernel values from the cache, through gather().
  bool serves_working_sets() const { return route_ == Route::whole; }
  // out[a * stride + b] = K(positions[a], positions[b]), for positions in the TrainingSet.
  void gather(std::span<const Index> positions, Real* out, size_t stride);

  // Whether leaving rows out would save time, with this many rows in use.
  bool gains_from_shrinking(size_t support) const;

 private:
  // `whole` is `cached` with room for all the rows, so that no value is computed twice.
  enum class Route { by_cost, fresh, cached, whole };

  Route cheapest_route() const;
  const KernelColumns<Real>& columns_of(size_t class_number);
  void add_linear(const Changes& changes, std::span<const Index> targets, double* outputs);
  void add_fresh(const KernelColumns<Real>& columns, std::span<const Index> rows,
                 const double* amounts, double* sums);
  // Calls use(first, values, begin, end) until it has seen all the rows against the whole class:
  // values[r] has row rows[first + r] against the class's members from `begin` to `end`.
  template <class Use>
  void with_cached(size_t class_number, std::span<const Index> rows, Use use);
  size_t column_chunk(const KernelColumns<Real>& columns, size_t rows) const;
  std::vector<Index> positions_of(std::span<const Index> rows) const;

  TrainingSet& set_;
  const DualProblem& problem_;
  const Team& team_;
  const TrainingSet::Layout<Real>& layout_;
  const Route route_;
  const bool linear_;
  std::span<const KernelColumns<Real>> classes_;
  std::vector<Index> all_, chosen_;
  KernelColumns<Real> chosen_columns_;
  std::vector<RowCache::Key>
      private_keys_;  // A row against the other class: no other pair needs it.
  Buffer<double> w_;
  PerThread<Buffer<Real>> tiles_;
};

}  // namespace briskfit
