# cython: language_level=3
"""Rastrigin's function, which has many local minima and is 0 at the origin."""

from briskfit_ga cimport as_objective
from libc.math cimport M_PI, cos


cdef double rastrigin(const double* x, size_t n, void* user_data) noexcept nogil:
    cdef double total = 10.0 * n
    cdef size_t i
    for i in range(n):
        total += x[i] * x[i] - 10 * cos(2 * M_PI * x[i])
    return total


objective = as_objective(rastrigin)
