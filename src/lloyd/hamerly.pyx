"""Hamerly (2010), *Making k-means even faster*: one upper and one lower bound for each row.

A row whose bounds cross is labelled from scratch. Unlike in the paper, the lower bound falls only
by the drift of centres near the row's own. A far centre c is ruled out by the triangle inequality
instead: |x - c| >= |own - c| - |x - own|.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, center_at, quick_distance
from ..core.simd cimport (
    LANES, bits_of, first_bits, lane_numbers, less, load, look_up, maximum, minimum, round_up,
    splat, splat_i, store, store_chosen, vf,
)
from ..core.team cimport Task
from ..core.tuning cimport MIN_ROWS_PER_CENTER_PAIR, REACH_PROBES_PER_CENTER
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Found, Search
from ..tiles.error_bounds cimport FAR_DISTANCE, SHRINK, WIDEN, lower_from_square
from .strategy cimport RowBounds


cdef class Hamerly(RowBounds):
    def __init__(self, Search search not None, labels):
        self.attach(search, labels)
        cdef Py_ssize_t k = search.capacity
        self.lower = <float*>self.rows.arena.take(round_up(self.rows.n, BLOCK) * sizeof(float))
        cdef int level
        for level in range(REACHES):
            self.near_drift[level] = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
            self.far_gap[level] = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
        self.local = (
            self.rows.dense and search.obeys_triangle
            and k * k * MIN_ROWS_PER_CENTER_PAIR <= self.rows.n
        )

    cdef int measure_drift(self) except -1 nogil:
        """Fill in `near_drift` and `far_gap` for each cluster, at two radii.

        A row's reach is the sum of its two bounds. The radii are the mean and the maximum of the
        reach, over a sample of the cluster's rows.
        """
        cdef Py_ssize_t i, own, other, k = self.search.capacity
        cdef float gap
        self.max_drift = 0
        for own in range(k):
            self.max_drift = max(self.max_drift, self.drift[own])
        if not self.local:
            return 0
        # Borrow the tables for the sum of the reaches, their maximum, and their number.
        for own in range(k):
            self.far_gap[0][own] = self.far_gap[1][own] = self.near_drift[0][own] = 0
        for i in range(k * REACH_PROBES_PER_CENTER):
            other = i * self.rows.n // (k * REACH_PROBES_PER_CENTER)
            own, gap = self.labels[other], self.upper[other] + self.lower[other]
            if gap < INFINITY:
                self.far_gap[0][own] += gap
                self.far_gap[1][own] = max(self.far_gap[1][own], gap)
                self.near_drift[0][own] += 1
        return self.rows.team.run(
            <Task>self.gap_task, <void*>self, k, k * k * (30 + self.rows.read_cycles / 2)
        )

    cdef void gap_task(self, Py_ssize_t own, int _thread) noexcept nogil:
        cdef const Centers* centers = &self.search.centers
        cdef float reach[REACHES]
        cdef float near_drift[REACHES]
        cdef float far_gap[REACHES]
        cdef float gap
        cdef Py_ssize_t other
        cdef int level
        reach[0] = self.far_gap[0][own] / max(self.near_drift[0][own], 1)
        reach[1] = self.far_gap[1][own]
        for level in range(REACHES):
            near_drift[level], far_gap[level] = 0, FAR_DISTANCE
        for other in range(self.search.capacity):
            if other == own or self.search.hidden[other] and not self.search.hidden[own]:
                continue
            gap = lower_from_square(
                centers, quick_distance(centers, center_at(centers, own), other), self.search.scale
            )
            for level in range(REACHES):
                if gap > reach[level]:
                    far_gap[level] = min(far_gap[level], gap)
                else:
                    near_drift[level] = max(near_drift[level], self.drift[other])
        for level in range(REACHES):
            self.near_drift[level][own] = near_drift[level]
            self.far_gap[level][own] = far_gap[level]

    cdef int list_violated(self, Py_ssize_t first, int size, int32_t* violated) noexcept nogil:
        cdef const int32_t* labels = self.labels + first
        cdef float* uppers = self.upper + first
        cdef float* lowers = self.lower + first
        cdef int level, r = 0, count = 0, k = self.search.capacity
        cdef vf upper, lower, loosened, max_drift = splat(self.max_drift)
        while r + LANES <= size:
            upper = (load(uppers + r) + look_up(self.drift, labels + r, k)) * splat(WIDEN)
            lower = load(lowers + r)
            loosened = lower - max_drift
            if self.local:
                for level in range(REACHES):
                    loosened = maximum(loosened, minimum(
                        lower - look_up(self.near_drift[level], labels + r, k),
                        look_up(self.far_gap[level], labels + r, k) - upper,
                    ))
            loosened *= splat(SHRINK)
            store(uppers + r, upper)
            store(lowers + r, loosened)
            count += store_chosen(
                violated + count, lane_numbers() + splat_i(r),
                bits_of(less(upper, loosened)) ^ first_bits(LANES),
            )
            r += LANES
        while r < size:  # rows past the last whole vector are always labelled again
            violated[count] = r
            count += 1
            r += 1
        return count

    cdef void relabel_block(self, const Block* block, int thread) noexcept nogil:
        cdef Found found
        cdef int32_t* labels = self.labels
        cdef float* upper = self.upper
        cdef float* lower = self.lower
        cdef Py_ssize_t r, row = block.index[0]
        self.search.find(block, 0, True, &found, thread)
        if block.count == BLOCK and block.index[BLOCK - 1] == row + BLOCK - 1:
            memcpy(labels + row, found.label, sizeof(found.label))
            memcpy(upper + row, found.upper, sizeof(found.upper))
            memcpy(lower + row, found.lower, sizeof(found.lower))
            return
        for r in range(block.count):
            row = block.index[r]
            labels[row], upper[row], lower[row] = found.label[r], found.upper[r], found.lower[r]
