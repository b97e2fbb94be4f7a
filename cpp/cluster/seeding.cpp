// Greedy k-means++ (Arthur and Vassilvitskii): draw a few candidates with probability in proportion
// to each row's weighted cost, and keep the one that lowers the total the most.
//
// One pass scores all the candidates, with bounds on what each would gain. Float64 costs are then
// computed only for the candidates that could be the best, and only at the rows they could reach.
#include <numeric>

#include "cluster/kmeans.h"
#include "cluster/sparse_centers.h"
#include "simd/row_kernels.h"
#include "spatial/sketch.h"

namespace briskfit {
namespace {

constexpr size_t kRun = 64;  // Rows whose weighted costs are summed together.

// What one candidate would do to one chunk of rows.
struct Offer {
  double least_gain, most_gain;
  std::vector<Index> rows;  // Those it may be nearest to, counted from the chunk's first.
};

template <class T>
class DenseScorer {
 public:
  DenseScorer(const Dense<T>& x, Metric metric, size_t chunk, bool streaming, const Team& team)
      : x_(x),
        metric_(metric),
        streaming_(streaming),
        sketcher_({typical_row(x), scale_for(max_abs(x, team))}, best_coding(metric.norm, x.cols)),
        panels_(streaming ? 0 : sketcher_.size_for(x.rows)),
        lengths_(x.rows),
        thresholds_(round_up(x.rows, kSketchLanes), 0.0f),
        hits_(team),
        chunk_panels_(team) {
    const auto residuals =
        team.map_chunks(x.rows, chunk, [&](size_t begin, size_t end, size_t slot) {
          return encode(begin, end, panels_of(begin, end, slot));
        });
    const float residual = *std::ranges::max_element(residuals);
    bounds_ = sketcher_.bounds(residual, residual);
  }

  void prepare(std::span<const Index> candidates) {
    sketcher_.encode(x_, candidates.data(), 0, candidates.size(),
                     room_for(sketches_, sketcher_.size_for(candidates.size())), scratch_);
    wide_.resize(candidates.size() * x_.cols);
    for (size_t t = 0; t < candidates.size(); ++t) copy_row(x_, candidates[t], &wide_[t * x_.cols]);
    count_ = candidates.size();
  }

  // Calls reach(candidate, row, least cost, greatest cost) for the pairs that may beat `closest`.
  template <class Reach>
  void score(size_t begin, size_t end, const double*, size_t slot, Reach reach) {
    constexpr size_t kBatch = 32;
    HitList& hits = hits_[slot];
    float* panels = panels_of(begin, end, slot);
    if (streaming_) encode(begin, end, panels);
    for (size_t first = 0; first < count_; first += kBatch) {
      const simd::Targets targets{&sketches_[first * sketcher_.stride()],
                                  std::min(kBatch, count_ - first), bounds_.margin};
      const size_t found = sketcher_.within(panels, end - begin, &thresholds_[begin], targets,
                                            hits.room(end - begin, targets.count));
      for (size_t h = 0; h < found; ++h) {
        const size_t i = begin + hits.lane(h);
        const float other = sketcher_.length(targets.rows, hits.target(h));
        reach(first + hits.target(h), i, bounds_.least_cost(hits.key(h), lengths_[i]),
              bounds_.greatest_cost(hits.key(h), lengths_[i], other));
      }
    }
  }

  void measure(size_t candidate, size_t begin, std::span<const Index> rows, double* costs) const {
    simd::typed<T>(simd::kernels().row)
        .costs(metric_.norm, x_.row(begin), x_.cols, rows.data(), &wide_[candidate * x_.cols],
               nullptr, rows.size(), costs);
  }

  void closest_changed(size_t i, double cost) {
    thresholds_[i] = bounds_.threshold(cost, lengths_[i]);
  }

 private:
  float* panels_of(size_t begin, size_t end, size_t slot) {
    return streaming_ ? room_for(chunk_panels_[slot], sketcher_.size_for(end - begin))
                      : &panels_[begin * sketcher_.stride()];
  }

  // Returns the rounding residual.
  float encode(size_t begin, size_t end, float* panels) {
    Buffer<float> rows(sketcher_.size_for(kSketchLanes)), scratch;
    float residual = 0;
    for (size_t first = begin; first < end; first += kSketchLanes) {
      const size_t count = std::min(kSketchLanes, end - first);
      residual = std::max(
          residual, sketcher_.encode(x_, nullptr, first, first + count, rows.data(), scratch));
      sketcher_.pack(rows.data(), nullptr, count, panels + (first - begin) * sketcher_.stride());
      for (size_t i = 0; i < count; ++i) lengths_[first + i] = sketcher_.length(rows.data(), i);
    }
    return residual;
  }

  Dense<T> x_;
  Metric metric_;
  bool streaming_;
  Sketcher sketcher_;
  SketchBounds bounds_;
  Buffer<float> panels_, lengths_, thresholds_, sketches_, scratch_;
  Buffer<double> wide_;
  size_t count_ = 0;
  PerThread<HitList> hits_;
  PerThread<Buffer<float>> chunk_panels_;
};

class SparseScorer {
 public:
  SparseScorer(const Csr& x, Metric metric, size_t trials, const Team& team)
      : x_(x), metric_(metric), table_(trials, x.cols, metric, 1, team), own_parts_(x.rows) {
    team.for_chunks(x.rows, chunk_for(row_work(x)), [&](size_t begin, size_t end, size_t) {
      for (size_t i = begin; i < end; ++i) own_parts_[i] = table_.own_part(x.row(i));
    });
  }

  void prepare(std::span<const Index> candidates) {
    for (size_t t = 0; t < candidates_.size(); ++t) {
      x_.for_each_in_row(candidates_[t], [&](size_t c, double) { table_.set(t, c, 0); });
    }
    candidates_.assign(candidates.begin(), candidates.end());
    from_zero_.clear();
    for (size_t t = 0; t < candidates_.size(); ++t) {
      x_.for_each_in_row(candidates_[t], [&](size_t c, double value) { table_.set(t, c, value); });
      from_zero_.push_back(metric_.cost_from_zero(x_.row(candidates_[t])));
    }
  }

  template <class Reach>
  void score(size_t begin, size_t end, const double* closest, size_t, Reach reach) const {
    Buffer<double> values(table_.lanes());
    for (size_t i = begin; i < end; ++i) {
      table_.measure(x_.row(i), values.data());
      for (size_t t = 0; t < candidates_.size(); ++t) {
        const double cost = cost_of(i, t, values[t]);
        if (cost < closest[i]) reach(t, i, cost, cost);
      }
    }
  }

  void measure(size_t candidate, size_t begin, std::span<const Index> rows, double* costs) const {
    Buffer<double> values(table_.lanes());
    for (Index row : rows) {
      table_.measure(x_.row(begin + row), values.data());
      *costs++ = cost_of(begin + row, candidate, values[candidate]);
    }
  }

  void closest_changed(size_t, double) {}

 private:
  double cost_of(size_t i, size_t t, double value) const {
    const double lengths = own_parts_[i] + from_zero_[t], cost = lengths + table_.factor() * value;
    return cost < kCancellationCut * lengths ? metric_.cost(x_.row(i), x_.row(candidates_[t]))
                                             : cost;
  }

  Csr x_;
  Metric metric_;
  CenterTable<double> table_;
  Buffer<double> own_parts_;
  std::vector<Index> candidates_;
  std::vector<double> from_zero_;
};

template <class Scorer>
class Seeding {
 public:
  Seeding(Scorer& scorer, size_t rows, size_t chunk, Weights weights, const Team& team)
      : scorer_(scorer),
        rows_(rows),
        chunk_(chunk),
        weights_(weights),
        team_(team),
        closest_(rows),
        run_costs_(ceil_div(rows, kRun)),
        chunk_costs_(ceil_div(rows, chunk)),
        offers_(chunk_costs_.size()),
        costs_(team) {}

  Buffer<Index> run(Index first, Dense<double> draws) {
    Buffer<Index> chosen{first};
    scorer_.prepare(chosen);
    std::vector<Index> all(std::min(chunk_, rows_)), candidates(draws.cols);
    std::iota(all.begin(), all.end(), 0);
    team_.for_chunks(rows_, chunk_, [&](size_t begin, size_t end, size_t slot) {
      std::fill(&closest_[begin], &closest_[begin] + (end - begin), kInfinity);
      adopt(0, begin, std::span(all).first(end - begin), slot);
    });
    for (size_t step = 0; step < draws.rows; ++step) {
      const double total = std::accumulate(chunk_costs_.begin(), chunk_costs_.end(), 0.0);
      for (size_t t = 0; t < draws.cols; ++t) candidates[t] = row_at(draws.row(step)[t] * total);
      scorer_.prepare(candidates);
      score(draws.cols);
      const size_t best = best_of(candidates);
      chosen.push_back(candidates[best]);
      team_.poll();
      if (step + 1 == draws.rows) break;
      team_.for_chunks(rows_, chunk_, [&](size_t begin, size_t, size_t slot) {
        adopt(best, begin, offers_[begin / chunk_][best].rows, slot);
      });
    }
    return chosen;
  }

 private:
  // The first row at which the running sum of weighted costs reaches `target`.
  Index row_at(double target) const {
    // Rounding may carry the target past the end: then the last part with any cost takes it.
    const auto descend = [&](size_t begin, size_t end, auto cost) {
      size_t last = begin;
      for (size_t at = begin; at < end; ++at) {
        const double part = cost(at);
        if (part == 0) continue;
        if (target <= part) return at;
        target -= part;
        last = at;
      }
      target = kInfinity;
      return last;
    };
    const size_t runs = chunk_ / kRun;
    const size_t chunk = descend(0, chunk_costs_.size(), [&](size_t c) { return chunk_costs_[c]; });
    const size_t run = descend(chunk * runs, std::min(run_costs_.size(), (chunk + 1) * runs),
                               [&](size_t r) { return run_costs_[r]; });
    return static_cast<Index>(descend(run * kRun, std::min(rows_, (run + 1) * kRun),
                                      [&](size_t i) { return weights_[i] * closest_[i]; }));
  }

  void score(size_t trials) {
    team_.for_chunks(rows_, chunk_, [&](size_t begin, size_t end, size_t slot) {
      std::vector<Offer>& offers = offers_[begin / chunk_];
      offers.resize(trials);
      for (Offer& offer : offers) {
        offer.least_gain = offer.most_gain = 0;
        offer.rows.clear();
      }
      scorer_.score(begin, end, closest_.data(), slot,
                    [&](size_t t, size_t i, double low, double high) {
                      offers[t].least_gain += weights_[i] * std::max(0.0, closest_[i] - high);
                      offers[t].most_gain += weights_[i] * std::max(0.0, closest_[i] - low);
                      offers[t].rows.push_back(static_cast<Index>(i - begin));
                    });
    });
  }

  size_t best_of(std::span<const Index> candidates) {
    std::vector<double> least(candidates.size()), most(candidates.size());
    for (const auto& offers : offers_) {
      for (size_t t = 0; t < offers.size(); ++t) {
        least[t] += offers[t].least_gain;
        most[t] += offers[t].most_gain;
      }
    }
    const double bar = *std::ranges::max_element(least);
    std::vector<size_t> contenders;
    for (size_t t = 0; t < candidates.size(); ++t) {
      const bool repeat = std::ranges::find(candidates, candidates[t]) != candidates.begin() + t;
      if (!repeat && !(most[t] * (1 + 4 * kTie) < bar)) contenders.push_back(t);
    }
    if (contenders.size() <= 1) return contenders.empty() ? 0 : contenders[0];
    std::vector<double> gains;
    for (size_t t : contenders) gains.push_back(gain_of(t));
    const double enough = *std::ranges::max_element(gains) * (1 - kTie);
    size_t winner = 0;
    while (gains[winner] < enough) ++winner;
    return contenders[winner];
  }

  double gain_of(size_t candidate) {
    return team_.sum_chunks(rows_, chunk_, [&](size_t begin, size_t, size_t slot) {
      const auto& rows = offers_[begin / chunk_][candidate].rows;
      double* costs = room_for(costs_[slot], chunk_);
      scorer_.measure(candidate, begin, rows, costs);
      double gain = 0;
      for (size_t at = 0; at < rows.size(); ++at) {
        const size_t i = begin + rows[at];
        gain += weights_[i] * std::max(0.0, closest_[i] - costs[at]);
      }
      return gain;
    });
  }

  // Makes a candidate a centre for `rows`, which ascend, of the chunk that starts at `begin`.
  void adopt(size_t candidate, size_t begin, std::span<const Index> rows, size_t slot) {
    if (rows.empty()) return;
    double* costs = room_for(costs_[slot], chunk_);
    scorer_.measure(candidate, begin, rows, costs);
    for (size_t at = 0; at < rows.size(); ++at) {
      const size_t i = begin + rows[at];
      closest_[i] = std::min(closest_[i], costs[at]);
      scorer_.closest_changed(i, closest_[i]);
      if (at + 1 == rows.size() || size_t(rows[at + 1]) / kRun != size_t(rows[at]) / kRun)
        sum_run(i / kRun);
    }
    const auto first = run_costs_.begin() + begin / kRun;
    const auto last = run_costs_.begin() + ceil_div(std::min(rows_, begin + chunk_), kRun);
    chunk_costs_[begin / chunk_] = std::accumulate(first, last, 0.0);
  }

  void sum_run(size_t run) {
    static const std::vector<double> ones(kRun, 1.0);
    const size_t begin = run * kRun;
    const double* costs = &closest_[begin];
    gram_kernels<double>().dot_rows(&costs, 1,
                                    weights_.values ? weights_.values + begin : ones.data(),
                                    std::min(kRun, rows_ - begin), &run_costs_[run]);
  }

  // Two candidates that reach only each other gain the same, but for rounding. The first wins.
  static constexpr double kTie = 1e-12;

  Scorer& scorer_;
  const size_t rows_, chunk_;
  const Weights weights_;
  const Team& team_;
  Buffer<double> closest_, run_costs_, chunk_costs_;
  std::vector<std::vector<Offer>> offers_;
  PerThread<Buffer<double>> costs_;
};

}  // namespace

Buffer<Index> seed_centers(const Rows& x, Weights weights, Metric metric, Index first,
                           Dense<double> draws, bool streaming, const Team& team) {
  if (draws.rows == 0) return {first};
  const size_t chunk = std::clamp<size_t>(chunk_for(row_work(x) / 2, kRun), 256, 8192);
  return std::visit(
      [&]<class Matrix>(const Matrix& rows) {
        const auto seed = [&](auto scorer) {
          return Seeding(scorer, rows.rows, chunk, weights, team).run(first, draws);
        };
        if constexpr (kIsSparse<Matrix>) {
          return seed(SparseScorer(rows, metric, draws.cols, team));
        } else {
          return seed(DenseScorer(rows, metric, chunk, streaming, team));
        }
      },
      x);
}

}  // namespace briskfit
