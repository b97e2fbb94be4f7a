# Compiled objectives for briskfit.ga. Add briskfit.ga.get_include() to Cython's include path.

from cpython.pycapsule cimport PyCapsule_New, PyCapsule_SetContext

# Gets one point as n float64 values. It runs on several threads at once, without the GIL.
ctypedef double (*objective_t)(const double* x, size_t n, void* user_data) noexcept nogil


cdef inline object as_objective(objective_t function, void* user_data=NULL):
    """Wrap `function` for briskfit.ga.minimize. `user_data` must outlive the search."""
    from scipy import LowLevelCallable

    capsule = PyCapsule_New(<void*>function, b"double (double const *, size_t, void *)", NULL)
    PyCapsule_SetContext(capsule, user_data)
    return LowLevelCallable(capsule)
