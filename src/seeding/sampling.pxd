cimport cython

from ..core.memory cimport Arena
from ..core.team cimport Team

cdef enum:
    # Rows that share one cumulative total. More save memory and summing, but lengthen each draw.
    SPAN_ROWS = 16
    SECTION_BITS = 11  # the spans in a section, which one task adds up, as a power of two


@cython.final
cdef class Masses:
    cdef Py_ssize_t n, n_spans
    cdef const double* values  # a row's mass is its value times its weight; NULL means ones
    cdef const double* weights
    cdef double* spans  # the mass of each span
    cdef double* within  # for each span, the mass of the earlier spans in its section
    cdef double* sections  # the mass of all earlier sections
    cdef Team team
    cdef double total

    cdef int allocate(self, Arena arena, Team team, Py_ssize_t n) except -1
    cdef void sum_spans(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil
    cdef int accumulate(self) except -1 nogil
    cdef void section_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef void locate(self, const double* shares, int count, Py_ssize_t* out) noexcept nogil
