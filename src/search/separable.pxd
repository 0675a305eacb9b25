cimport cython

from ..core.distances cimport doubles_at, last_doubles
from ..core.lanes cimport ColumnTerm, add_term_d
from ..core.simd cimport HALF, splat_d, sum_lanes_d, vd
from .byte_screen cimport ByteScreen
from .nearest cimport Found, Search
from .transposed cimport TransposedCenters


@cython.final
cdef class SeparableSearch(Search):
    cdef ColumnTerm term  # of the numeric columns
    cdef readonly Py_ssize_t n_numeric
    cdef double gamma
    cdef bint squares
    cdef TransposedCenters columns
    cdef ByteScreen screen  # or None
    cdef char* scratch  # two tables of scores for each thread
    cdef Py_ssize_t stride, group_rows
    cdef Py_ssize_t list_length

    cdef double cost(self, const char* row, const char* center) noexcept nogil
    cdef double defined_cost(self, const char* row, Py_ssize_t label) noexcept nogil
    cdef char* score(
        self, const char* const* rows, int count, Py_ssize_t first, int thread
    ) noexcept nogil
    cdef float* score_in_floats(
        self, const char* const* rows, int count, Py_ssize_t first, int thread
    ) noexcept nogil
    cdef void rank_lanes(
        self, const char* const* rows, const float* scores, int count, Py_ssize_t first,
        Found* found, int start,
    ) noexcept nogil
    cdef Py_ssize_t decide(
        self, const char* row, const float* scores, Py_ssize_t first
    ) noexcept nogil
    cdef void list_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil


cdef inline double sum_terms(
    const char* row, const char* center, Py_ssize_t first, Py_ssize_t end, ColumnTerm term,
    bint is_float64,
) noexcept nogil:
    """The sum of the terms of some columns, in float64 and in vector order."""
    cdef vd total = splat_d(0), other = splat_d(0)
    cdef Py_ssize_t j = first
    while j + HALF < end:
        total, other = other, add_term_d(
            total, doubles_at(row, j, is_float64), doubles_at(center, j, is_float64), term
        )
        j += HALF
    return sum_lanes_d(add_term_d(
        total + other, last_doubles(row, j, end - j, is_float64),
        last_doubles(center, j, end - j, is_float64), term,
    ))
