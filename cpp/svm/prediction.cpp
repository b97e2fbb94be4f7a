#include "simd/layer_kernels.h"
#include "svm/svm.h"

namespace briskfit {

SupportVectors::SupportVectors(const Rows& x, std::span<const Index> ids, const Kernel& kernel,
                               const Team& team)
    : kernel_(kernel), frame_(kernel.frame_for(x)) {
  columns_.assign(x, ids, kernel, frame_, team);
}

Buffer<double> SupportVectors::decide(const Rows& queries, Dense<double> coefficients,
                                      std::span<const Index> class_begin, const Team& team) const {
  const size_t classes = class_begin.size() - 1, pairs = pair_count(classes),
               count = row_count(queries);
  const size_t height = columns_.tile_rows(),
               width = std::max<size_t>(columns_.tile_columns(), 256);
  Buffer<double> decisions(count * pairs);
  struct Scratch {
    KernelRows<double> rows;
    Buffer<double> tile;
  };
  PerThread<Scratch> scratches(team);
  // Each tile of support vectors is fetched once for a whole chunk of queries.
  const size_t chunk = std::max(chunk_for(size() * (row_work(queries) + 48) / 8, height),
                                std::min(4 * height, round_up(count / (4 * team.size()), height)));
  const Buffer<Index> numbers = all_rows(count);
  // With many classes, each has too few vectors in a tile for dot products. One matrix product,
  // with a lane for each rival class, takes their place if there are rows to repay its layout.
  const size_t rivals = coefficients.rows, lanes = round_up(rivals, 8);
  Buffer<double> by_vector(rivals >= 6 && count >= 16 ? size() * lanes : 0, 0.0);
  for (size_t v = 0; v < by_vector.size() / lanes; ++v) {
    for (size_t line = 0; line < rivals; ++line)
      by_vector[v * lanes + line] = coefficients.row(line)[v];
  }
  team.for_chunks(count, chunk, [&](size_t begin, size_t end, size_t slot) {
    auto& [rows, storage] = scratches[slot];
    rows.assign(queries, std::span(numbers).subspan(begin, end - begin), kernel_, frame_,
                team.alone());
    double* tile = room_for(storage, std::min(height, count) * width);
    std::fill(&decisions[begin * pairs], &decisions[begin * pairs] + (end - begin) * pairs, 0.0);
    std::vector<const double*> pointers(height);
    std::vector<double> sums(height * lanes);

    const auto add_class = [&](size_t c, size_t from, size_t to, size_t first, size_t at,
                               size_t lines) {
      for (size_t r = 0; r < lines; ++r) pointers[r] = tile + r * width + (from - first);
      if (!by_vector.empty()) {
        simd::kernels().layer.f64.multiply({pointers[0], width, 1, &by_vector[from * lanes], lanes,
                                            sums.data(), lanes, lines, lanes, to - from});
      }
      for (size_t line = 0; line < rivals; ++line) {
        const size_t pair = classes == 1 ? 0
                            : line < c   ? pair_number(line, c, classes)
                                         : pair_number(c, line + 1, classes);
        if (by_vector.empty()) {
          gram_kernels<double>().dot_rows(pointers.data(), lines, coefficients.row(line) + from,
                                          to - from, sums.data());
        }
        for (size_t r = 0; r < lines; ++r)
          decisions[(begin + at + r) * pairs + pair] +=
              sums[by_vector.empty() ? r : r * lanes + line];
      }
    };
    for (size_t first = 0; first < size(); first += width) {
      team.poll();
      const size_t last = std::min(size(), first + width);
      for (size_t at = 0; at < end - begin; at += height) {
        const size_t lines = std::min(height, end - begin - at);
        columns_.fill(rows, std::span(numbers).subspan(at, lines), first, last, tile, width);
        for (size_t c = 0; c < classes; ++c) {
          const size_t from = std::max<size_t>(first, class_begin[c]),
                       to = std::min<size_t>(last, class_begin[c + 1]);
          if (from < to) add_class(c, from, to, first, at, lines);
        }
      }
    }
  });
  return decisions;
}

Buffer<double> tally_votes(Dense<double> decisions, size_t classes, bool confidence,
                           const Team& team) {
  Buffer<double> scores(decisions.rows * classes);
  team.for_chunks(decisions.rows, chunk_for(2 * decisions.cols),
                  [&](size_t begin, size_t end, size_t) {
                    std::vector<double> sums(classes);
                    for (size_t r = begin; r < end; ++r) {
                      double* votes = &scores[r * classes];
                      std::fill_n(votes, classes, 0.0);
                      std::ranges::fill(sums, 0.0);
                      const double* value = decisions.row(r);
                      for (size_t i = 0; i < classes; ++i) {
                        for (size_t j = i + 1; j < classes; ++j, ++value) {
                          const double won = *value > 0;
                          votes[i] += won;
                          votes[j] += 1 - won;
                          sums[i] += *value;
                          sums[j] -= *value;
                        }
                      }
                      for (size_t c = 0; confidence && c < classes; ++c)
                        votes[c] += sums[c] / (3 * (std::abs(sums[c]) + 1));
                    }
                  });
  return scores;
}

}  // namespace briskfit
