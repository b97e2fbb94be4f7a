// Support vector machines, in LIBSVM's five formulations. Several classes are trained one against
// one, and a pair's decision value is positive for its first class.
#pragma once

#include "svm/solver.h"

namespace briskfit {

enum class Formulation { c_svc, nu_svc, one_class, epsilon_svr, nu_svr };

// Arrays follow the order of the TrainingSet.
struct SvmTask {
  Formulation formulation;
  const double* bounds;   // The most that each row's coefficient may be, in magnitude. Positive.
  const double* targets;  // For regression.
  double nu = 0.5, epsilon = 0.1;
  SolverOptions solver;
};

struct SvmFit {
  // max(classes - 1, 1) rows. A training row of class i has its coefficient against class j in row
  // j - 1 if j > i, and else in row j.
  Buffer<double> coefficients;
  // One entry for each pair. The objective is the dual as textbooks state it, to be maximised.
  Buffer<double> intercepts, objectives, gaps;
  Buffer<std::int64_t> iterations;
  Buffer<Index> statuses;
  Buffer<double> outputs;  // With one class: each row's decision value, less the intercept.
};

SvmFit train_svm(TrainingSet& set, const SvmTask& task, const Team& team);

inline size_t pair_count(size_t classes) {
  return std::max<size_t>(classes * (classes - 1) / 2, 1);
}
inline size_t pair_number(size_t i, size_t j, size_t classes) {
  return i * (2 * classes - i - 3) / 2 + j - 1;
}

// Support vectors laid out for prediction, in float64.
class SupportVectors {
 public:
  // With a precomputed kernel, x is unused and `ids` are the columns that queries will be read at.
  SupportVectors(const Rows& x, std::span<const Index> ids, const Kernel& kernel, const Team& team);

  size_t size() const { return columns_.size(); }

  // Each query's decision value for each pair, without the intercept. Class c has the support
  // vectors from class_begin[c] to class_begin[c + 1].
  Buffer<double> decide(const Rows& queries, Dense<double> coefficients,
                        std::span<const Index> class_begin, const Team& team) const;

 private:
  Kernel kernel_;
  Frame frame_;
  KernelColumns<double> columns_;
};

// Each class's votes from the pairs' decision values. With `confidence`, its summed decision
// values, squashed into (-1/3, 1/3), are added: they break ties and never overturn a vote.
Buffer<double> tally_votes(Dense<double> decisions, size_t classes, bool confidence,
                           const Team& team);

}  // namespace briskfit
