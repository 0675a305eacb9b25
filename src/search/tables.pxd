from ..data.rows cimport Block, Rows
from .nearest cimport Search


cdef class DistanceTable:
    cdef readonly Rows rows
    cdef Py_ssize_t k  # the points that it has room for
    cdef Py_ssize_t stride  # values for each row; those past the points mean nothing
    cdef int block_rows  # the most that `fill` takes
    cdef double pair_cycles
    cdef double* scratch
    cdef double* written

    cdef int attach(self, Rows rows, Py_ssize_t k) except -1
    cdef int put(self, Py_ssize_t point, Py_ssize_t row) except -1 nogil
    cdef int load(self, Py_ssize_t count) except -1 nogil
    cdef double* fill(self, const Block* block, int thread) noexcept nogil
    cdef void measure(
        self, const Block* block, Py_ssize_t point, double* out, int thread
    ) noexcept nogil
    cdef double distance(self, Py_ssize_t row, Py_ssize_t point, int thread) noexcept nogil
    cdef void write_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil


cdef class SearchTable(DistanceTable):
    cdef readonly Search search
    cdef bint takes_arcs, takes_roots

    cdef void finish(self, double* values, Py_ssize_t count) noexcept nogil
