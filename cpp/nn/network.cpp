#include "nn/network.h"

#include <cmath>
#include <optional>

#include "simd/typed.h"

namespace briskfit {
namespace {

// Up to kMostLanes samples on their way through the network, and back.
template <class Real>
class Pass {
 public:
  static constexpr size_t kVector = 64 / sizeof(Real), kMostLanes = 256;

  // `parts` are as for predict().
  Pass(const Architecture& net, std::vector<const Real*> parts, const Rows& x, size_t lanes,
       bool learns)
      : net_(net),
        x_(x),
        sparse_(thinly_filled(x)),
        parts_(std::move(parts)),
        stride_(odd_lines(lanes)),
        factors_(stride_),
        losses_(stride_) {
    for (size_t units : net.units) {
      if (sparse_ && values_.empty()) units = 0;
      // A last row of ones meets the biases.
      values_.emplace_back((units + 1) * stride_, Real{0});
      std::fill_n(&values_.back()[units * stride_], stride_, Real{1});
      const bool has_deltas = learns && values_.size() > 1;
      deltas_.emplace_back(has_deltas * units * stride_);
      deltas_by_sample_.emplace_back(has_deltas * stride_ * odd_lines(units), Real{0});
    }
    targets_.assign(learns * net.units.back() * stride_, 0);
  }

  // Lanes [begin, end) take rows[begin], ..., and `begin` is a multiple of kVector.
  void forward(const Index* rows, size_t begin, size_t end) {
    Real* inputs = values_[0].data();
    if (!sparse_) std::visit([&](const auto& x) { load_inputs(x, rows, begin, end, inputs); }, x_);
    const size_t lanes = round_up(end - begin, kVector);
    for (size_t l = 0; l < net_.layers(); ++l) {
      const size_t in = net_.units[l], out = net_.units[l + 1];
      const auto multiply = [&](const Real* weights, size_t first, size_t depth) {
        kernels_.multiply({weights, 1, out, &values_[l][first * stride_ + begin], stride_,
                           &values_[l + 1][begin], stride_, out, lanes, depth, first > 0});
      };
      if (l == 0 && sparse_) {
        multiply_stored(rows, begin, end);
      } else if (parts_[2 * l + 1] == parts_[2 * l] + in * out) {
        multiply(parts_[2 * l], 0, in + 1);
      } else {
        multiply(parts_[2 * l], 0, in);
        multiply(parts_[2 * l + 1], in, 1);
      }
      kernels_.activate(net_.activations[l], &values_[l + 1][begin], out, stride_, lanes);
    }
  }

  void copy_outputs(const Index* rows, size_t begin, size_t end, Real* outputs) const {
    const size_t width = net_.units.back();
    for (size_t lane = begin; lane < end; ++lane) {
      for (size_t u = 0; u < width; ++u)
        outputs[rows[lane] * width + u] = values_.back()[u * stride_ + lane];
    }
  }

  // Each sample's loss counts `share` times its weight.
  void measure(const Lesson<Real>& lesson, const Index* rows, size_t begin, size_t end,
               double share) {
    const size_t width = net_.units.back(), lanes = round_up(end - begin, kVector);
    std::fill_n(&factors_[begin], lanes, Real{0});
    for (size_t lane = begin; lane < end; ++lane) {
      factors_[lane] = static_cast<Real>(share * lesson.weights[rows[lane]]);
      for (size_t u = 0; u < width; ++u)
        targets_[u * stride_ + lane] = lesson.targets.row(rows[lane])[u];
    }
    const Activation last = net_.activations.back();
    const Real* outputs = &values_.back()[begin];
    kernels_.loss(lesson.cross_entropy ? last : Activation::identity, outputs, &targets_[begin],
                  &factors_[begin], &deltas_.back()[begin], &losses_[begin], width, stride_, lanes);
    if (!lesson.cross_entropy)
      kernels_.chain(last, outputs, &deltas_.back()[begin], width, stride_, lanes);
  }

  void backward(size_t begin, size_t end) {
    const size_t lanes = round_up(end - begin, kVector), stride = stride_;
    for (size_t l = net_.layers(); l > 0; --l) {
      const size_t in = net_.units[l - 1], out = net_.units[l], width = odd_lines(out);
      const Real* deltas = deltas_[l].data();
      Real* by_sample = deltas_by_sample_[l].data();
      for (size_t first = begin; first < end; first += kVector) {
        for (size_t u = 0; u < out; ++u) {
          for (size_t lane = first; lane < first + kVector; ++lane)
            by_sample[lane * width + u] = deltas[u * stride + lane];
        }
      }
      if (l == 1) break;
      kernels_.multiply({parts_[2 * (l - 1)], out, 1, deltas + begin, stride_,
                         &deltas_[l - 1][begin], stride_, in, lanes, out});
      kernels_.chain(net_.activations[l - 2], &values_[l - 1][begin], &deltas_[l - 1][begin], in,
                     stride_, lanes);
    }
  }

  double loss(size_t lanes) const {
    double sum = 0;
    for (size_t lane = 0; lane < lanes; ++lane)
      sum += factors_[lane] > 0 ? double(factors_[lane]) * losses_[lane] : 0;
    return sum;
  }

  // Must precede add_gradient, which visits sparse inputs by column.
  void sort_inputs(const Index* rows, size_t lanes) {
    if (!sparse_) return;
    column_starts_.assign(sparse_->cols + 3, 0);
    const auto for_each_input = [&](auto visit) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        sparse_->for_each_in_row(rows[lane],
                                 [&](size_t c, double value) { visit(lane, c, value); });
        visit(lane, sparse_->cols, 1.0);
      }
    };
    for_each_input([&](size_t, size_t c, double) { ++column_starts_[c + 2]; });
    std::partial_sum(column_starts_.begin(), column_starts_.end(), column_starts_.begin());
    by_column_.resize(column_starts_.back());
    for_each_input([&](size_t lane, size_t c, double value) {
      by_column_[column_starts_[c + 1]++] = {Index(lane), Index(c), static_cast<Real>(value)};
    });
  }

  // For some inputs of one layer; the input after the last is the bias.
  void add_gradient(size_t layer, size_t begin, size_t end, size_t lanes, bool adds,
                    Real* gradient) const {
    const size_t out = net_.units[layer + 1];
    if (layer == 0 && sparse_) {
      if (!adds) std::fill_n(gradient, (end - begin) * out, Real{0});
      for (size_t at = column_starts_[begin]; at < column_starts_[end]; ++at) {
        const auto [lane, column, value] = by_column_[at];
        kernels_.add_scaled(value, &deltas_by_sample_[1][lane * odd_lines(out)],
                            gradient + (column - begin) * out, out);
      }
      return;
    }
    kernels_.multiply({&values_[layer][begin * stride_], stride_, 1,
                       deltas_by_sample_[layer + 1].data(), odd_lines(out), gradient, out,
                       end - begin, out, lanes, adds});
  }

 private:
  struct Input {
    Index lane, column;
    Real value;
  };

  // Fuller sparse rows are quicker to expand. Both routes add the same terms in the same order.
  static const Csr* thinly_filled(const Rows& x) {
    const Csr* csr = std::get_if<Csr>(&x);
    return csr && 6 * csr->stored() <= csr->rows * csr->cols ? csr : nullptr;
  }

  void multiply_stored(const Index* rows, size_t begin, size_t end) {
    const size_t out = net_.units[1];
    Buffer<Real> sums(out);
    for (size_t lane = begin; lane < begin + round_up(end - begin, kVector); ++lane) {
      std::ranges::fill(sums, Real{0});
      const auto add = [&](size_t c, double value) {
        kernels_.add_scaled(static_cast<Real>(value), parts_[0] + c * out, sums.data(), out);
      };
      if (lane < end) sparse_->for_each_in_row(rows[lane], add);
      kernels_.add_scaled(1, parts_[1], sums.data(), out);
      for (size_t u = 0; u < out; ++u) values_[1][u * stride_ + lane] = sums[u];
    }
  }

  // A vector of lanes at a time, so that each cache line of the inputs is written once.
  template <class T>
  void load_inputs(const Dense<T>& x, const Index* rows, size_t begin, size_t end,
                   Real* inputs) const {
    for (size_t first = begin; first < end; first += kVector) {
      const T* from[kVector];
      for (size_t lane = 0; lane < kVector; ++lane)
        from[lane] = x.row(rows[std::min(first + lane, end - 1)]);
      for (size_t c = 0; c < x.cols; ++c) {
        if (const size_t ahead = first + kVector + c % kVector; ahead < end)
          prefetch(x.row(rows[ahead]) + c);
        for (size_t lane = 0; lane < kVector; ++lane)
          inputs[c * stride_ + first + lane] = static_cast<Real>(from[lane][c]);
      }
    }
  }

  void load_inputs(const Csr& x, const Index* rows, size_t begin, size_t end, Real* inputs) const {
    for (size_t c = 0; c < x.cols; ++c)
      std::fill_n(inputs + c * stride_ + begin, end - begin, Real{0});
    for (size_t lane = begin; lane < end; ++lane) {
      x.for_each_in_row(rows[lane], [&](size_t c, double value) {
        inputs[c * stride_ + lane] = static_cast<Real>(value);
      });
    }
  }

  // An odd number of cache lines keeps rows from evicting each other.
  static size_t odd_lines(size_t count) { return (ceil_div(count, kVector) | 1) * kVector; }

  const simd::TypedLayerKernels<Real>& kernels_ = simd::typed<Real>(simd::kernels().layer);
  const Architecture& net_;
  const Rows& x_;
  const Csr* sparse_;
  const std::vector<const Real*> parts_;
  const size_t stride_;
  std::vector<Buffer<Real>> values_, deltas_, deltas_by_sample_;
  Buffer<Real> targets_, factors_, losses_;
  Buffer<size_t> column_starts_;
  Buffer<Input> by_column_;
};

template <class Real>
std::vector<const Real*> parts_of(const Architecture& net, const Real* parameters) {
  std::vector<const Real*> parts;
  for (size_t l = 0; l < net.layers(); ++l)
    parts.insert(parts.end(),
                 {parameters + net.offset(l), parameters + net.offset(l + 1) - net.units[l + 1]});
  return parts;
}

// Works out a batch's gradient. Threads share the samples on the way through, and then the weights,
// so every sum has one order.
template <class Real>
class Backpropagation {
 public:
  // Some inputs of one layer: a stretch of the parameters.
  struct Block {
    size_t layer, begin, end, offset, size, weights;  // The biases follow the weights.
  };

  Backpropagation(const Architecture& net, const Lesson<Real>& lesson, const Real* parameters,
                  size_t batch, Real* gradient, const Team& team)
      : lesson_(lesson),
        gradient_(gradient),
        lanes_(std::min(batch, Pass<Real>::kMostLanes)),
        team_(net.parameter_count() * lanes_ < (1 << 21) ? team.alone() : team),
        pass_(net, parts_of(net, parameters), lesson.x, lanes_, true) {
    for (size_t l = 0; l < net.layers(); ++l) {
      const size_t in = net.units[l], out = net.units[l + 1],
                   step = round_up(ceil_div(2048, out), 24);
      for (size_t begin = 0; begin <= in; begin += step) {
        const size_t end = std::min(in + 1, begin + step);
        blocks_.push_back({l, begin, end, net.offset(l) + begin * out, (end - begin) * out,
                           (std::min(in, end) - begin) * out});
      }
    }
    squares_.resize(blocks_.size());
  }

  // Calls finish(block, decay) once each block's gradient is complete. That returns the block's sum
  // of squared weights. Returns the objective.
  template <class Finish>
  double run(std::span<const Index> rows, Real* outputs, Finish finish) {
    double total = 0, loss = 0;
    for (Index row : rows) total += lesson_.weights[row];
    if (total == 0) total = kInfinity;
    for (size_t first = 0; first < rows.size(); first += lanes_) {
      const size_t lanes = std::min(lanes_, rows.size() - first);
      team_.poll();
      team_.for_chunks(lanes, round_up(ceil_div(lanes, team_.size()), Pass<Real>::kVector),
                       [&](size_t begin, size_t end, size_t) {
                         pass_.forward(&rows[first], begin, end);
                         if (outputs) pass_.copy_outputs(&rows[first], begin, end, outputs);
                         pass_.measure(lesson_, &rows[first], begin, end, lesson_.scale / total);
                         if (gradient_) pass_.backward(begin, end);
                       });
      loss += pass_.loss(lanes);
      if (gradient_) pass_.sort_inputs(&rows[first], lanes);
      const auto handle = [&](size_t b, size_t) {
        const Block& block = blocks_[b];
        if (gradient_)
          pass_.add_gradient(block.layer, block.begin, block.end, lanes, first > 0,
                             gradient_ + block.offset);
        if (first + lanes == rows.size()) squares_[b] = finish(block, lesson_.alpha / total);
      };
      if (team_.size() > 1) team_.run(blocks_.size(), handle);
      for (size_t b = 0; team_.size() == 1 && b < blocks_.size(); ++b) handle(b, 0);
    }
    return loss + (lesson_.alpha > 0 ? lesson_.alpha / 2 / total *
                                           std::accumulate(squares_.begin(), squares_.end(), 0.0)
                                     : 0);
  }

 private:
  const Lesson<Real>& lesson_;
  Real* gradient_;
  const size_t lanes_;
  const Team team_;
  Pass<Real> pass_;
  std::vector<Block> blocks_;
  std::vector<double> squares_;
};

}  // namespace

template <class Real>
double train_epoch(const Architecture& net, const Lesson<Real>& lesson, Learner<Real>& learner,
                   std::span<const Index> order, size_t batch, Real* outputs, const Team& team) {
  const auto& kernels = simd::typed<Real>(simd::kernels().layer);
  Buffer<Real> gradient(net.parameter_count());
  Backpropagation<Real> backpropagation(net, lesson, learner.parameters, batch, gradient.data(),
                                        team);
  double sum = 0;
  for (size_t first = 0; first < order.size(); first += batch) {
    const auto rows = order.subspan(first, std::min(batch, order.size() - first));
    simd::Update update = learner.update;
    if (const auto step = static_cast<double>(++learner.steps); update.rule == simd::Rule::adam) {
      update.rate *=
          std::sqrt(1 - std::pow(update.second, step)) / (1 - std::pow(update.first, step));
    }
    sum += rows.size() * backpropagation.run(rows, outputs, [&](const auto& block, double decay) {
      const auto step = [&](size_t at, size_t count, double own_decay) {
        return kernels.update(update, own_decay, gradient.data() + at, learner.parameters + at,
                              learner.first_moments + at, learner.second_moments + at, count);
      };
      if (decay == 0) return step(block.offset, block.size, 0);
      step(block.offset + block.weights, block.size - block.weights, 0);
      return step(block.offset, block.weights, decay);
    });
  }
  return sum / order.size();
}

template <class Real>
double objective(const Architecture& net, const Lesson<Real>& lesson, const Real* parameters,
                 Real* gradient, const Team& team) {
  const Buffer<Index> rows = all_rows(row_count(lesson.x));
  return Backpropagation<Real>(net, lesson, parameters, rows.size(), gradient, team)
      .run(rows, nullptr, [&](const auto& block, double decay) {
        double squares = 0;
        for (size_t at = block.offset; at < block.offset + block.weights; ++at) {
          squares += double(parameters[at]) * parameters[at];
          if (gradient) gradient[at] += static_cast<Real>(decay * parameters[at]);
        }
        return squares;
      });
}

template <class Real>
Buffer<Real> predict(const Architecture& net, const std::vector<const Real*>& parts, const Rows& x,
                     const Team& team) {
  const Buffer<Index> rows = all_rows(row_count(x));
  Buffer<Real> outputs(rows.size() * net.units.back());
  const size_t lanes = std::min<size_t>(rows.size(), 8 * Pass<Real>::kVector);
  PerThread<std::optional<Pass<Real>>> passes(team);
  const size_t products = net.parameter_count() - net.offset(1) + row_work(x) * net.units[1];
  team.for_chunks(rows.size(), chunk_for(products / 8, lanes),
                  [&](size_t begin, size_t end, size_t slot) {
                    if (!passes[slot]) passes[slot].emplace(net, parts, x, lanes, false);
                    for (size_t first = begin; first < end; first += lanes) {
                      const size_t count = std::min(lanes, end - first);
                      passes[slot]->forward(&rows[first], 0, count);
                      passes[slot]->copy_outputs(&rows[first], 0, count, outputs.data());
                    }
                  });
  return outputs;
}

#define BRISKFIT_INSTANTIATE(Real)                                                                 \
  template double train_epoch(const Architecture&, const Lesson<Real>&, Learner<Real>&,            \
                              std::span<const Index>, size_t, Real*, const Team&);                 \
  template double objective(const Architecture&, const Lesson<Real>&, const Real*, Real*,          \
                            const Team&);                                                          \
  template Buffer<Real> predict(const Architecture&, const std::vector<const Real*>&, const Rows&, \
                                const Team&);
BRISKFIT_INSTANTIATE(float)
BRISKFIT_INSTANTIATE(double)

}  // namespace briskfit
