from libc.stdint cimport int32_t, uint64_t

from ..core.memory cimport Arena
from ..core.simd cimport vd


cdef struct SmallFit:
    # One problem, in float64. Arrays by row are padded to whole panels, with rows of weight zero.
    Py_ssize_t n, d, k
    bint is_float64  # whether the centres are; otherwise they are rounded to floats
    double* rows
    vd* columns  # [panel][column][half]: the same rows, one in each lane
    double* weights
    double* centers
    int32_t* labels
    double* distances  # to the labelled centres
    double inertia
    Py_ssize_t n_iter
    bint converged
    double* masses  # scratch, by row
    double* sums  # scratch, by cluster: the offsets of its rows from its centre, then their weight


cdef int allocate_fit(
    SmallFit* fit, Arena arena, Py_ssize_t n, Py_ssize_t d, Py_ssize_t k
) except -1
cdef void transpose_rows(SmallFit* fit) noexcept nogil
cdef void round_centers(SmallFit* fit) noexcept nogil
cdef bint label_rows(SmallFit* fit) noexcept nogil
cdef void seed_centers(SmallFit* fit, int trials, uint64_t* state) noexcept nogil
cdef void descend(SmallFit* fit, Py_ssize_t max_iter, double tol) noexcept nogil
