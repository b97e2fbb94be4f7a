// Who lives on. The candidates are the children, and after them the elite of the old population.
#pragma once

#include "base/team.h"
#include "ga/operators.h"

namespace briskfit::ga {

// One matrix for each kind of gene; a candidate has a row in each.
struct Candidates {
  std::span<const RawGenes> children, elders;
  // How far each breaks the constraints, or null. Less violation always wins.
  const double* violations;

  size_t child_count() const { return children[0].rows; }
  const std::byte* genes(size_t part, size_t i) const {
    return i < child_count() ? children[part].row(i) : elders[part].row(i - child_count());
  }
  size_t width(size_t part) const { return children[part].cols * children[part].gene_size; }
};

// The best `count` candidates, best first. `scores` has a row for each and a column for each
// objective. One objective ranks by score, and the earlier of two equals wins, so that children
// drift across plateaus. Several rank by front, then by crowding distance (NSGA-II). A copy of a
// better-placed candidate comes after all the others.
Choices survivors(const Candidates& candidates, Dense<double> scores, size_t count,
                  const Team& team);

// Each row's front: 0 if no row dominates it, 1 if only rows of front 0 do, and so on.
Choices pareto_fronts(Dense<double> scores, const double* violations, const Team& team);

}  // namespace briskfit::ga
