cimport cython

from .columns cimport Columns
from .nearest cimport Search
from .sparse_rows cimport Entries, SparseRows


@cython.final
cdef class SparseSearch(Search):
    cdef SparseRows sparse
    cdef Columns columns
    cdef double* norms  # each centre's squared length, twofold: high, low
    cdef Py_ssize_t n_normed, first_normed
    cdef char* rounded_norms  # in the rows' dtype, padded to whole chunks
    cdef Py_ssize_t n_padded
    cdef float* scratch
    cdef char* matrix

    cdef int norm_up_to(self, Py_ssize_t end) except -1 nogil
    cdef void norm_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef double entry_distance(self, const Entries* row, Py_ssize_t label) noexcept nogil
    cdef const float* bracket(self, const Entries* row, Py_ssize_t first, int thread) noexcept nogil
    cdef void transform_task(self, Py_ssize_t task, int thread) noexcept nogil
