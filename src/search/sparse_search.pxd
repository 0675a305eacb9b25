cimport cython

from ..data.sparse_rows cimport Entries, SparseRows
from .nearest cimport Leaders, Search
from .transposed cimport Columns


@cython.final
cdef class SparseSearch(Search):
    cdef SparseRows sparse
    cdef Columns columns  # None where the centres are read in place
    cdef double* norms  # the centres' squared lengths, twofold: `n_padded` highs, then the lows
    cdef double* n_nonzero  # in each centre; not counted for hasty rows
    cdef Py_ssize_t n_padded, n_normed, first_normed
    cdef float* halves  # half of each loaded one, then infinities
    cdef double longest  # the greatest of them
    cdef double* scratch
    cdef char* matrix
    cdef bint published  # whether all changes to the centres have come through `SparsityPattern`

    cdef int norm_up_to(self, Py_ssize_t end) except -1 nogil
    cdef void norm_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void set_norm(self, Py_ssize_t label, const char* center, Py_ssize_t d) noexcept nogil
    cdef bint has_clear_winner(
        self, Py_ssize_t index, Py_ssize_t first, Leaders* leaders
    ) noexcept nogil
    cdef double rank_floats(
        self, const Entries* row, Py_ssize_t first, double* scores, Py_ssize_t* label
    ) noexcept nogil
    cdef void transform_task(self, Py_ssize_t task, int thread) noexcept nogil
