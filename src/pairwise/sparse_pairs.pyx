"""Means over all pairs of sparse rows, with dot products from an inverted index of the columns."""

cimport cython
from libc.math cimport INFINITY

from ..core.simd cimport HALF, load_first_d, mul_add_d, root_d, splat_d, sum_lanes_d, vd
from ..core.team cimport Task
from ..search.inverted cimport InvertedIndex
from .all_pairs cimport DISTANCE, WITHIN, AllPairs


@cython.final
cdef class SparsePairs(AllPairs):
    """For SparseRows, of which there must be fewer than 2^31."""

    cdef InvertedIndex inverted

    def run(self):
        cdef Py_ssize_t n = self.rows.n
        self.inverted = InvertedIndex()
        self.inverted.build(self.rows, NULL, n)
        with nogil:
            self.rows.team.run(<Task>self.task, <void*>self, n, 4.0 * n * n)

    cdef void task(self, Py_ssize_t index, int thread) noexcept nogil:
        cdef double* terms = self.inverted.distances(index, thread)
        cdef Py_ssize_t i, c, count
        cdef double limit = self.limit
        cdef vd term, total
        if self.term == WITHIN:
            for i in range(self.rows.n):
                terms[i] = terms[i] < limit
        self.other[index] = INFINITY
        for c in range(self.k):
            total = splat_d(0)
            for i from self.starts[c] <= i < self.starts[c + 1] by HALF:
                count = min(self.starts[c + 1] - i, <Py_ssize_t>HALF)
                term = load_first_d(terms + i, count)
                if self.term == DISTANCE:
                    term = root_d(term)
                total = mul_add_d(term, load_first_d(self.shares + i, count), total)
            if self.starts[c] <= index < self.starts[c + 1]:
                self.own[index] = sum_lanes_d(total)
            else:
                self.other[index] = min(self.other[index], sum_lanes_d(total))
