// LAPACK has this too, but its threads ignore n_jobs, and then spin on the cores that we need.
#pragma once

#include "base/team.h"

namespace briskfit {

// Overwrites the upper triangle of a symmetric matrix A with the U of A = U'U, and may spoil the
// lower. A column whose pivot is not above `least_pivot` counts as depending on the earlier ones,
// and gets a row of zeros. Returns the number of the others.
size_t factor_in_place(double* matrix, size_t size, double least_pivot, const Team& team);

}  // namespace briskfit
