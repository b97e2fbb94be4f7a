#include "cluster/cluster_sums.h"

#include <cmath>

#include "simd/row_kernels.h"
#include "simd/typed.h"
#include "spatial/frame.h"

namespace briskfit {
namespace {

using namespace simd;

constexpr size_t kTailSize = sizeof(RecordTail) / sizeof(double);

double mass_of(const Traffic& traffic) {
  return std::accumulate(std::begin(traffic.mass), std::end(traffic.mass), 0.0);
}

// RowKernels::move_rows, for sparse rows and an origin of zero.
size_t move_sparse_rows(const Csr& x, Weights weights, const Index* labels, Index* old_labels,
                        double* records) {
  size_t moved = 0;
  for (size_t i = 0; i < x.rows; ++i) {
    const Index from = std::exchange(old_labels[i], labels[i]);
    if (from == labels[i] || !(weights[i] > 0)) continue;
    ++moved;
    for (const auto& [label, sign] : {std::pair{from, -1.0}, std::pair{labels[i], 1.0}}) {
      if (label < 0) continue;
      double* sums = records + size_t(label) * (round_up(x.cols, 8) + kTailSize);
      double mass = 0;
      x.for_each_in_row(i, [&, sign = sign](size_t c, double value) {
        const double part = sign * weights[i] * value, sum = sums[c] + part;
        // When a column's last row leaves, only rounding errors remain: make that a true zero.
        sums[c] = std::abs(sum) < 0x1p-46 * std::abs(part) ? 0 : sum;
        mass += std::abs(part);
      });
      RecordTail& tail = *reinterpret_cast<RecordTail*>(sums + round_up(x.cols, 8));
      Traffic& traffic = sign > 0 ? tail.joined : tail.left;
      traffic.mass[0] += mass;
      traffic.weight += weights[i];
      traffic.count += 1;
    }
  }
  return moved;
}

}  // namespace

ClusterSums::ClusterSums(const Rows& x, Weights weights, size_t clusters)
    : x_(x),
      weights_(weights),
      clusters_(clusters),
      cols_(column_count(x)),
      width_(round_up(cols_, 8) + kTailSize),
      origin_(std::holds_alternative<Csr>(x) ? std::vector<double>(cols_)
                                             : column_offsets(as_dense(x))),
      members_(row_count(x)) {
  // Merging the stripes must stay cheap beside a pass over the rows.
  const size_t rows = row_count(x), values = rows * row_work(x);
  const size_t stripes = std::clamp<size_t>(
      std::min(values / (48 * clusters * (cols_ + 8)), values / (size_t{1} << 16)), 1, 32);
  stripe_rows_ = round_up(ceil_div(rows, stripes), 16);
  stripes_ = ceil_div(rows, stripe_rows_);
  records_.resize(stripes_ * clusters * width_);
}

const RecordTail& ClusterSums::tail(size_t stripe, size_t cluster) const {
  return *reinterpret_cast<const RecordTail*>(record(stripe, cluster) + width_ - kTailSize);
}

RecordTail& ClusterSums::tail(size_t stripe, size_t cluster) {
  return const_cast<RecordTail&>(std::as_const(*this).tail(stripe, cluster));
}

size_t ClusterSums::move_rows(size_t stripe, const Index* labels) {
  const size_t begin = stripe * stripe_rows_, end = std::min(members_.size(), begin + stripe_rows_);
  return std::visit(
      [&]<class Matrix>(const Matrix& x) {
        if constexpr (kIsSparse<Matrix>) {
          return move_sparse_rows(x.slice(begin, end), weights_.from(begin), labels + begin,
                                  &members_[begin], record(stripe, 0));
        } else {
          return typed<typename Matrix::Value>(kernels().row)
              .move_rows(x.row(begin), cols_, end - begin, origin_.data(),
                         weights_.from(begin).values, labels + begin, &members_[begin],
                         record(stripe, 0));
        }
      },
      x_);
}

// Subtracting a row leaves a rounding error in proportion to that row. Once far more has left a
// cluster than remains in it, its sum starts again from the rows that it has.
void ClusterSums::rebuild_spoilt(size_t stripe, const Index* labels) {
  constexpr double kMostLeft = 255.0 / 256;
  std::vector<char> spoilt;
  for (size_t j = 0; j < clusters_; ++j) {
    const auto& [joined, left, count_seen, unused] = tail(stripe, j);
    if (left.count == 0) continue;
    const bool empty = joined.count == left.count;
    if (!empty && mass_of(left) <= kMostLeft * mass_of(joined) &&
        left.weight <= kMostLeft * joined.weight)
      continue;
    std::fill_n(record(stripe, j), width_, 0.0);
    tail(stripe, j).count_seen = -1;
    if (empty) continue;
    spoilt.resize(clusters_);
    spoilt[j] = true;
  }
  if (spoilt.empty()) return;
  const size_t begin = stripe * stripe_rows_, end = std::min(members_.size(), begin + stripe_rows_);
  for (size_t i = begin; i < end; ++i) {
    if (spoilt[members_[i]]) members_[i] = -1;
  }
  move_rows(stripe, labels);
}

size_t ClusterSums::accumulate(const Index* labels, const Team& team) {
  const bool fresh = !std::exchange(started_, true);
  return size_t(
      team.sum_chunks(members_.size(), stripe_rows_, [&](size_t begin, size_t end, size_t) {
        const size_t stripe = begin / stripe_rows_;
        if (fresh) {
          std::fill_n(record(stripe, 0), clusters_ * width_, 0.0);
          std::fill(members_.begin() + begin, members_.begin() + end, -1);
        }
        const size_t moved = move_rows(stripe, labels);
        if (moved > 0) rebuild_spoilt(stripe, labels);
        return double(moved);
      }));
}

size_t ClusterSums::size_of(size_t cluster) const {
  double size = 0;
  for (size_t s = 0; s < stripes_; ++s)
    size += tail(s, cluster).joined.count - tail(s, cluster).left.count;
  return static_cast<size_t>(size);
}

bool ClusterSums::take_change(size_t cluster) {
  bool changed = false;
  for (size_t s = 0; s < stripes_; ++s) {
    RecordTail& own = tail(s, cluster);
    const double count = own.joined.count + own.left.count;
    changed |= std::exchange(own.count_seen, count) != count;
  }
  return changed;
}

void ClusterSums::mean_of(size_t cluster, double* mean) const {
  std::fill_n(mean, cols_, 0.0);
  double weight = 0;
  for (size_t s = 0; s < stripes_; ++s) {
    const double* sums = record(s, cluster);
    for (size_t c = 0; c < cols_; ++c) mean[c] += sums[c];
    weight += tail(s, cluster).joined.weight - tail(s, cluster).left.weight;
  }
  for (size_t c = 0; c < cols_; ++c) mean[c] = origin_[c] + mean[c] / weight;
}

}  // namespace briskfit
