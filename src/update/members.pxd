from libc.stdint cimport int32_t

from ..data.rows cimport Block, Rows
from ..search.separable cimport SeparableSearch
from .center_update cimport CenterUpdate


cdef struct Group:
    Py_ssize_t count  # of its rows with weight
    # Its part of `members`: all its rows, or else those that have left and then those that came.
    Py_ssize_t start, n_listed, n_leaving
    double cost, weight, shift
    bint is_stale  # whether its rows or its centre have changed since it was last reviewed


cdef class MemberUpdate(CenterUpdate):
    cdef readonly SeparableSearch search
    cdef Rows rows
    cdef Py_ssize_t k
    cdef Group* groups
    cdef int32_t* counted  # each row's label as the groups have it; -1 without weight
    cdef int32_t* members
    cdef char* planned  # the next centres
    cdef int32_t* moves  # a row and its old label, for up to `max_moves` rows
    cdef Py_ssize_t max_moves  # 0 unless `review` can go on from the rows that have moved
    cdef bint lists_moves, is_fresh

    cdef Py_ssize_t find_moves(self, const int32_t* labels) noexcept nogil
    cdef void list_moves(self, Py_ssize_t n_moves) noexcept nogil
    cdef void list_members(self) noexcept nogil
    cdef int review_stale(self) except -1 nogil
    cdef void review_task(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef bint read_members(
        self, Py_ssize_t cluster, Py_ssize_t done, Block* block, double* weights, int thread
    ) noexcept nogil
    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil
