cimport cython
from libc.stdint cimport int32_t

from .growing cimport Growing


cdef struct Share:
    double amount
    int32_t cluster, next


@cython.final
cdef class Holdings:
    cdef int32_t* labels  # for a row that is split, -2 minus the index of its first share
    cdef const double* weights
    cdef Growing shares
    cdef Py_ssize_t free_share

    cdef Share* share_of(self, Py_ssize_t row, Py_ssize_t cluster) noexcept nogil
    cdef int add_share(self, Py_ssize_t row, Py_ssize_t cluster, double amount) except -1 nogil
    cdef int move(
        self, Py_ssize_t row, Py_ssize_t source, Py_ssize_t target, double amount
    ) except -1 nogil
    cdef void make_whole(self, Py_ssize_t n) noexcept nogil


cdef inline double amount_held(
    Holdings holdings, Py_ssize_t row, Py_ssize_t cluster
) noexcept nogil:
    cdef const Share* share
    if holdings.labels[row] == cluster:
        return holdings.weights[row] if holdings.weights else 1
    share = holdings.share_of(row, cluster) if holdings.labels[row] < -1 else NULL
    return share.amount if share else 0
