cimport cython
from libc.stdint cimport int32_t, int64_t

from ..core.memory cimport Arena
from ..data.sparse_rows cimport Entries, SparseRows


@cython.final
cdef class InvertedIndex:
    cdef SparseRows rows
    cdef Arena arena
    cdef const Py_ssize_t* indices
    cdef Py_ssize_t size, stride
    cdef double* norms
    cdef int64_t* column_starts
    cdef int32_t* column_rows  # each column's rows, by their places in the index
    cdef double* values
    cdef double* scratch  # for each thread: a distance for each row, then d zeros

    cdef int build(self, SparseRows rows, const Py_ssize_t* indices, Py_ssize_t size) except -1
    cdef Entries entries(self, Py_ssize_t place) noexcept nogil
    cdef double by_differences(
        self, const Entries* row, Py_ssize_t place, double* gaps
    ) noexcept nogil
    cdef double* distances(self, Py_ssize_t index, int thread) noexcept nogil
