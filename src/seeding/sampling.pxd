cimport cython

from ..core.memory cimport Arena

cdef enum:
    # Rows that share one cumulative total. More save memory and summing, but lengthen each draw.
    SPAN_ROWS = 16


@cython.final
cdef class Masses:
    cdef Py_ssize_t n, n_spans
    cdef const double* values  # a row's mass is its value times its weight; NULL means ones
    cdef const double* weights
    cdef double* spans  # the mass of each span
    cdef double* before  # the mass of all earlier spans, with the total at the end
    cdef double total

    cdef int allocate(self, Arena arena, Py_ssize_t n) except -1
    cdef void sum_spans(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil
    cdef void accumulate(self) noexcept nogil
    cdef void locate(self, const double* shares, int count, Py_ssize_t* out) noexcept nogil
