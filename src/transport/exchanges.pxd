cimport cython
from libc.stdint cimport int32_t

from ..data.rows cimport Rows
from ..search.tables cimport DistanceTable
from .growing cimport Growing
from .holdings cimport Holdings


cdef struct Members:
    Py_ssize_t start, end  # in the list of all of them; `start` skips those that have left
    Py_ssize_t last_arrival
    double cost


@cython.final
cdef class Exchanges:
    cdef DistanceTable table
    cdef Rows rows
    cdef Holdings holdings
    cdef Py_ssize_t k, stride
    cdef double* costs  # [a * stride + b], a lower bound on the cheapest move from a to b
    cdef double* prices  # as they were in the survey, with infinity for the padding
    cdef double tolerance  # costs that differ by less are taken to be equal
    cdef Members* clusters
    cdef int32_t* unsorted
    cdef int32_t* members  # by cluster, and then by lead
    cdef float* leads
    cdef bint is_recheck
    cdef int32_t* edge_numbers  # [a * k + b], from 1; 0 for an edge with no heap
    cdef Growing edges, nodes, arrivals

    cdef int survey(self, const double* prices, bint has_labels) except -1 nogil
    cdef void label_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil
    cdef Py_ssize_t group(self) noexcept nogil
    cdef void survey_task(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef void sort_task(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef void drop_heaps(self) noexcept nogil
    cdef int push(self, Py_ssize_t number, Py_ssize_t row) except -1 nogil
    cdef Py_ssize_t cheapest(self, Py_ssize_t source, Py_ssize_t target) except -2 nogil
    cdef int move(
        self, Py_ssize_t row, Py_ssize_t source, Py_ssize_t target, double amount
    ) except -1 nogil
