"""Splitting the costliest clusters, by giving each of their centres a near copy."""

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, exp, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, center_at, set_value, value_at
from ..core.rng cimport bell_shaped, next_bits
from .sums cimport Sums


cdef double NUDGE = 0.01  # a copy starts this share of its cluster's radius from the centre


@cython.final
cdef class Splitter:
    cdef Sums sums
    cdef double* priorities
    cdef uint64_t state

    def __init__(self, Sums sums not None, uint64_t seed):
        self.sums, self.state = sums, next_bits(&seed)
        self.priorities = <double*>sums.rows.arena.take(sums.k * sizeof(double))

    def split(self, more, double jitter):
        """Write the centres to `more`, and fill the rest of it with copies, at most one of each.

        The logarithms of the clusters' costs get noise of deviation `jitter`.
        """
        cdef const Centers* centers = &self.sums.search.centers
        cdef Py_ssize_t c, copy, costliest, k = self.sums.k, size = len(more)
        cdef char* out = <char*>self.sums.rows.centers_address(more, size)
        with nogil:
            memcpy(out, centers.data, k * centers.row_bytes)
            for c in range(k):
                self.priorities[c] = (
                    self.sums.clusters[c].cost * exp(jitter * bell_shaped(&self.state))
                )
            for copy in range(k, size):
                costliest = 0
                for c in range(k):
                    if self.priorities[c] > self.priorities[costliest]:
                        costliest = c
                self.priorities[costliest] = -INFINITY
                self.write_copy(costliest, out + copy * centers.row_bytes)

    cdef void write_copy(self, Py_ssize_t c, char* out) noexcept nogil:
        """Zeros stay, so that a sparse centre stays sparse."""
        cdef const Centers* centers = &self.sums.search.centers
        cdef const char* center = center_at(centers, c)
        cdef Py_ssize_t j, n_used = 0
        cdef double value, limit = INFINITY if centers.is_float64 else FLT_MAX
        for j in range(centers.d):
            n_used += value_at(center, j, centers.is_float64) != 0
        cdef double step = NUDGE * sqrt(
            fabs(self.sums.clusters[c].cost) / (self.sums.clusters[c].weight + 1e-300)
            / max(n_used, 1)
        )
        for j in range(centers.d):
            value = value_at(center, j, centers.is_float64)
            if value:
                value = min(max(value + step * bell_shaped(&self.state), -limit), limit)
            set_value(out, j, value, centers.is_float64)
