// Sequential minimal optimisation over a few hundred variables of a DualProblem, whose kernel
// values stay in the CPU's cache. Each step raises the variable with the least gradient, and lowers
// the partner that a second-order estimate favours (Fan, Chen and Lin).
#pragma once

#include "simd/smo_kernels.h"
#include "svm/kernel_products.h"

namespace briskfit {

template <class Real>
class WorkingSet {
 public:
  WorkingSet(const TrainingSet::Layout<Real>& layout, DualProblem& problem,
             KernelProducts<Real>& products, const Team& team)
      : layout_(layout), problem_(problem), products_(products), team_(team) {}

  // Improves the listed variables, which ascend, until their own KKT gap is at most `tol`, or for
  // at most `max_steps`. Returns the steps taken; `changes` gets the rows that moved.
  std::int64_t optimize(std::span<const Index> variables, const double* outputs,
                        std::array<double, 2> levels, double tol, std::int64_t max_steps,
                        Changes& changes);

 private:
  static constexpr Index kFiller = -1;

  void load(std::span<const Index> variables, const double* outputs, std::array<double, 2> levels);
  void compute_all_rows();
  const Real* row(size_t slot);
  void set_beta(size_t slot, double beta);
  simd::SmoArrays<Real> arrays(size_t group);
  // Applies a step to the gradient, and finds the group with the widest gap.
  void update(const Real* risen, const Real* fallen, double step);
  void step();
  void try_newton();
  void report(Changes& changes);

  const TrainingSet::Layout<Real>& layout_;
  DualProblem& problem_;
  KernelProducts<Real>& products_;
  const Team& team_;
  const simd::TypedSmoKernels<Real>& kernels_ = simd::typed<Real>(simd::kernels().smo);

  // A slot holds a variable, or is a filler that pads its group to whole vectors.
  std::vector<Index> variables_, positions_;
  size_t group_begin_[3] = {};
  Buffer<double> beta_, low_, high_;
  Buffer<Real> gradient_, rise_block_, fall_block_, diagonal_, kernel_;
  std::vector<char> computed_, used_;
  size_t stride_ = 0;
  KernelColumns<Real> columns_;
  double share_used_ = 0;

  simd::Extremes worst_{};
  size_t worst_group_ = 0, free_ = 0;
};

}  // namespace briskfit
