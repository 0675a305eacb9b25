"""Nearest centres for one column, by bisecting the midpoints of the sorted centres.

Distances never fall away from a row, so a centre that is strictly nearer than both its neighbours
is the nearest of all. Any other row is compared with every centre.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..core.distances cimport value_at
from ..core.memory cimport address
from ..data.rows cimport BLOCK, Block, Rows
from .nearest cimport Found, Search

cdef object np
import numpy as np


@cython.final
cdef class BisectionSearch(Search):
    """For centres that do not change. It gives no useful bounds."""

    cdef object arrays
    cdef const double* sorted  # the distinct centres, between two infinities
    cdef const double* midpoints  # before each of them, and then infinities up to `size`
    cdef const Py_ssize_t* labels
    cdef int32_t size  # a power of two

    def __init__(self, Rows rows not None, centers):
        self.attach(rows, centers)
        self.hides_copies, self.finite = False, np.isfinite(centers).all()
        values, labels = np.unique(centers.astype("d"), return_index=True)
        count = len(values)
        self.size, self.pair_cycles = 1 << (count - 1).bit_length(), 10.0 / self.capacity
        ordered, midpoints = np.full(count + 2, INFINITY), np.full(self.size, INFINITY)
        ordered[1 : count + 1] = values if self.finite else 0
        midpoints[1:count] = ordered[1:count] / 2 + ordered[2 : count + 1] / 2
        self.arrays = ordered, midpoints, labels
        self.sorted = <const double*>address(ordered, "d", count + 2) + 1
        self.midpoints = <const double*>address(midpoints, "d", self.size)
        self.labels = <const Py_ssize_t*>address(labels, "lq", count)

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef double values[BLOCK]
        cdef int32_t places[BLOCK]
        cdef const double* midpoints = self.midpoints
        cdef const double* own
        cdef double distance
        cdef int32_t r, step = self.size // 2
        for r in range(BLOCK):
            values[r], places[r] = value_at(block.row[r], 0, self.centers.is_float64), 0
        while step:
            for r in range(BLOCK):
                places[r] += step * (midpoints[places[r] + step] < values[r])
            step //= 2
        for r in range(BLOCK):
            own = self.sorted + places[r]
            distance = (values[r] - own[0]) ** 2
            found.label[r] = self.labels[places[r]]
            if not distance < min((values[r] - (own - 1)[0]) ** 2, (values[r] - own[1]) ** 2):
                found.label[r] = self.compare_all(block.row[r], 0).label
        for r in range(BLOCK if bounds else 0):
            found.upper[r], found.lower[r] = INFINITY, 0
