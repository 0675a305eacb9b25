from libc.stdint cimport int32_t

from ..data.rows cimport Block, Rows
from ..search.separable cimport SeparableSearch
from .center_update cimport CenterUpdate


cdef struct Group:
    Py_ssize_t start, count  # in `members`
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

    cdef bint regroup(self, const int32_t* labels) noexcept nogil
    cdef void review_task(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef bint read_members(
        self, Py_ssize_t cluster, Py_ssize_t done, Block* block, double* weights, int thread
    ) noexcept nogil
    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil
