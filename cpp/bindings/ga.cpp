#include <cstring>

#include "bindings/convert.h"
#include "ga/survival.h"

namespace briskfit::python {
namespace {

using namespace ga;
using SeedPair = std::pair<std::uint64_t, std::uint64_t>;
// Each gene's low and high, and whether genes are whole numbers.
using BoundsTuple = std::tuple<Array<double>, Array<double>, bool>;

Seed seed_from(SeedPair pair) { return {pair.first, pair.second}; }

RawGenes raw_genes(const py::array& population) {
  require(
      population.ndim() == 2 && population.size() > 0 && population.flags() & py::array::c_style &&
          std::strchr("biuf", population.dtype().kind()) &&
          (population.itemsize() == 1 || population.itemsize() == 8),
      "The population must be a matrix of numbers in C order, with at least one row and one gene.");
  return {static_cast<const std::byte*>(population.data()), size_t(population.shape(0)),
          size_t(population.shape(1)), size_t(population.itemsize())};
}

template <class T>
Dense<T> typed_genes(const py::array& population) {
  const RawGenes raw = raw_genes(population);
  using Element = std::conditional_t<sizeof(T) == 1, bool, T>;
  require(py::isinstance<py::array_t<Element>>(population),
          "The population has the wrong dtype for this operator.");
  return {reinterpret_cast<const T*>(raw.bytes), raw.rows, raw.cols};
}

Bounds bounds_from(const std::optional<BoundsTuple>& tuple, size_t cols) {
  require(tuple.has_value(), "This operator needs bounds.");
  const auto& [low, high, whole] = *tuple;
  return {vector_view(low, cols, "bounds").data(), vector_view(high, cols, "bounds").data(), whole};
}

py::array cross(const std::string& name, double parameter, double rate, const py::array& population,
                const Array<std::int64_t>& parent_rows, const std::optional<BoundsTuple>& bounds,
                SeedPair seed) {
  const RawGenes raw = raw_genes(population);
  const Mating mating{vector_view(parent_rows, parent_rows.size(), "parents"), rate,
                      seed_from(seed)};
  require(std::ranges::all_of(mating.parents, [&](size_t row) { return row < raw.rows; }),
          "A selected parent is not a row of the population.");
  py::array children(population.dtype(), {mating.parents.size(), raw.cols});
  void* out = children.mutable_data();
  if (name == "differential") {
    differential(parameter, typed_genes<double>(population), bounds_from(bounds, raw.cols), mating,
                 static_cast<double*>(out));
  } else if (name == "blend" || name == "sbx") {
    blend_genes(parse<Blend>(name, {"blend", "sbx"}), parameter, typed_genes<double>(population),
                bounds_from(bounds, raw.cols), mating, static_cast<double*>(out));
  } else if (name == "order" || name == "pmx") {
    cross_permutations(parse<Reorder>(name, {"order", "pmx"}),
                       typed_genes<std::int64_t>(population), mating,
                       static_cast<std::int64_t*>(out));
  } else {
    exchange_genes(parse<Exchange>(name, {"one_point", "two_point", "uniform"}), raw, mating,
                   static_cast<std::byte*>(out));
  }
  return children;
}

void mutate(const std::string& name, double parameter, double rate, py::array population,
            const std::optional<BoundsTuple>& bounds, SeedPair seed) {
  const RawGenes raw = raw_genes(population);
  void* genes = population.mutable_data();
  if (name == "bit_flip") {
    flip_bits({static_cast<std::uint8_t*>(genes), typed_genes<std::uint8_t>(population).stored()},
              rate, seed_from(seed));
  } else if (name == "swap" || name == "inversion") {
    rearrange(parse<Rearrangement>(name, {"swap", "inversion"}), static_cast<std::byte*>(genes),
              raw.rows, raw.cols, raw.gene_size, rate, seed_from(seed));
  } else {
    perturb(parse<Perturbation>(name, {"reset", "gaussian", "polynomial"}), parameter,
            {static_cast<double*>(genes), typed_genes<double>(population).stored()}, raw.cols,
            bounds_from(bounds, raw.cols), rate, seed_from(seed));
  }
}

// A list of gene matrices, a matrix of scores, and violations or None.
using Generation = std::tuple<std::vector<py::array>, Array<double>, OptionalWeights>;

// The best `count` of the children and the first `elite` elders, as a Generation.
py::tuple survive(const Generation& young, const Generation& old, size_t elite, size_t count) {
  const auto& [child_genes, child_scores, child_violations] = young;
  const auto& [elder_genes, elder_scores, elder_violations] = old;
  const auto ours = matrix_view(child_scores, "scores"),
             theirs = matrix_view(elder_scores, "scores");
  constexpr const char* kMismatch =
      "Every generation needs the same shape of genes, values and constraints.";
  require(count > 0 && !child_genes.empty() && child_genes.size() == elder_genes.size() &&
              ours.cols > 0 && ours.cols == theirs.cols &&
              child_violations.has_value() == elder_violations.has_value(),
          kMismatch);
  std::vector<RawGenes> children, elders;
  for (size_t part = 0; part < child_genes.size(); ++part) {
    const RawGenes child = children.emplace_back(raw_genes(child_genes[part]));
    const RawGenes elder = elders.emplace_back(raw_genes(elder_genes[part]));
    require(child.rows == ours.rows && elder.rows == theirs.rows && child.cols == elder.cols &&
                child.gene_size == elder.gene_size,
            kMismatch);
  }
  elite = std::min(elite, theirs.rows);
  const auto joined = [&](const double* first, const double* second, size_t width) {
    std::vector<double> values((ours.rows + elite) * width);
    std::copy_n(second, elite * width, std::copy_n(first, ours.rows * width, values.begin()));
    return values;
  };
  const auto scores = joined(ours.values, theirs.values, ours.cols);
  const auto violations =
      joined(weights_view(child_violations, ours.rows).values,
             weights_view(elder_violations, theirs.rows).values, child_violations ? 1 : 0);
  const Candidates candidates{children, elders, child_violations ? violations.data() : nullptr};
  const Choices chosen = without_gil({1, py::none()}, [&](const Team& team) {
    return survivors(candidates, {scores.data(), ours.rows + elite, ours.cols}, count, team);
  });

  py::list genes;
  for (size_t part = 0; part < children.size(); ++part) {
    py::array population(child_genes[part].dtype(), {chosen.size(), children[part].cols});
    auto* out = static_cast<std::byte*>(population.mutable_data());
    for (std::int64_t candidate : chosen)
      out = std::copy_n(candidates.genes(part, candidate), candidates.width(part), out);
    genes.append(population);
  }
  const auto taken = [&](const std::vector<double>& values,
                         py::array_t<double> result) -> py::object {
    const size_t width = result.size() / chosen.size();
    double* out = result.mutable_data();
    for (size_t c = 0; c < width; ++c) {
      for (size_t i = 0; i < chosen.size(); ++i) out[i * width + c] = values[chosen[i] * width + c];
    }
    return result;
  };
  return py::make_tuple(
      genes, taken(scores, py::array_t<double>({chosen.size(), ours.cols})),
      child_violations ? taken(violations, py::array_t<double>(chosen.size())) : py::none());
}

// Calls double function(const double* x, size_t n, void* user_data) on every row.
py::array evaluate_compiled(const py::capsule& function, const Array<double>& point_array,
                            const Work& work) {
  const auto points = matrix_view(point_array, "points");
  const auto call =
      reinterpret_cast<double (*)(const double*, size_t, void*)>(function.get_pointer());
  void* user_data = PyCapsule_GetContext(function.ptr());
  return to_numpy(without_gil(work, [&](const Team& team) {
    Buffer<double> values(points.rows);
    const size_t chunk = std::clamp<size_t>(points.rows / (16 * team.size()), 1, 64);
    team.for_chunks(points.rows, chunk, [&](size_t begin, size_t end, size_t) {
      for (size_t i = begin; i < end; ++i) values[i] = call(points.row(i), points.cols, user_data);
    });
    return values;
  }));
}

}  // namespace

void bind_ga(py::module_& module) {
  module.def("random_words", [](SeedPair seed, size_t count) {
    Buffer<std::uint32_t> words(count);
    RandomStream(seed_from(seed)).fill(words.data(), count);
    return to_numpy(std::move(words));
  });
  module.def("select", [](const std::string& name, double parameter, const Array<double>& scores,
                          size_t count, SeedPair seed) {
    require(scores.size() > 0, "There is nobody to select from.");
    const Choices chosen =
        select(parse<Selection>(name, {"tournament", "roulette", "rank", "sus", "truncation"}),
               parameter, vector_view(scores, scores.size(), "scores"), count, seed_from(seed));
    return py::array_t<std::int64_t>(chosen.size(), chosen.data());
  });
  module.def("cross", cross);
  module.def("mutate", mutate);
  module.def("survive", survive);
  module.def("evaluate_compiled", evaluate_compiled);
  module.def("pareto_fronts",
             [](const Array<double>& score_array, const OptionalWeights& violations) {
               const auto scores = matrix_view(score_array, "scores");
               const double* amounts = weights_view(violations, scores.rows).values;
               return to_numpy(without_gil({1, py::none()}, [&](const Team& team) {
                 return pareto_fronts(scores, amounts, team);
               }));
             });
  module.def("decode_bits", [](const py::array& population, const Array<std::int64_t>& width_array,
                               const Array<std::uint8_t>& gray) {
    const auto bits = typed_genes<std::uint8_t>(population);
    const auto widths = vector_view(width_array, gray.size(), "widths");
    require(std::ranges::all_of(widths, [](size_t width) { return width <= 53; }) &&
                std::accumulate(widths.begin(), widths.end(), size_t{0}) == bits.cols,
            "The widths do not add up to the bits.");
    return to_numpy(decode_bits(bits, widths, vector_view(gray, widths.size(), "gray")),
                    {bits.rows, widths.size()});
  });
}

}  // namespace briskfit::python
