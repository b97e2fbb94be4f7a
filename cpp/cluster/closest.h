// Finds the exactly nearest centre from costs that were summed in any order.
#pragma once

#include "base/matrix.h"

namespace briskfit {

struct Closest {
  double cost = kInfinity;
  Index center = -1;

  // `error` is the relative error of the offered costs; exact(j) is the cost in column order.
  // Ties go to the lower centre.
  template <class Exact>
  void offer(Index j, double offered, double error, Exact exact) {
    if (offered * (1 - error) > cost * (1 + error) || j == center) return;
    if (center >= 0 && !(offered * (1 + error) < cost * (1 - error))) {
      const double theirs = exact(j), ours = exact(center);
      if (theirs > ours || (theirs == ours && j > center)) return;
    }
    cost = offered;
    center = j;
  }
};

}  // namespace briskfit
