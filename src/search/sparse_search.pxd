cimport cython

from ..data.sparse_rows cimport Entries, SparseRows
from .nearest cimport NearestTwo, Search
from .transposed cimport TransposedCenters


@cython.final
cdef class SparseSearch(Search):
    cdef SparseRows sparse
    cdef TransposedCenters columns  # None where the centres are read in place
    # The centres' squared lengths, in double-double: `n_padded` high parts, then the low parts.
    cdef double* norms
    cdef double* n_nonzero  # in each centre; valid only with more than MAX_FEW_ROWS rows
    cdef Py_ssize_t n_padded, n_normed, first_normed
    cdef float* halves  # half of each loaded centre's squared length, then infinities
    cdef double longest  # the greatest squared length
    cdef double* scratch
    cdef char* matrix  # the output of `transform`
    # Set if a `SparsityPattern` has already applied every change of the centres to `norms` and
    # `columns`, so that the next load can skip them.
    cdef bint is_up_to_date
    cdef bint exact  # whether near ties are decided by the definition
    cdef bint has_coarse_centers  # whether every loaded centre `is_coarse`; kept only if `exact`

    cdef int norm_up_to(self, Py_ssize_t end) except -1 nogil
    cdef void norm_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void set_norm(self, Py_ssize_t label, const char* center, Py_ssize_t d) noexcept nogil
    cdef void settle_ties(
        self, Py_ssize_t index, Py_ssize_t first, const double* distances, NearestTwo* nearest,
        int thread,
    ) noexcept nogil
    cdef bint has_clear_winner(
        self, Py_ssize_t index, Py_ssize_t first, NearestTwo* nearest
    ) noexcept nogil
    cdef double rank_floats(
        self, const Entries* row, Py_ssize_t first, double* scores, Py_ssize_t* label
    ) noexcept nogil
    cdef void transform_task(self, Py_ssize_t task, int thread) noexcept nogil
