"""One upper and one lower bound a row (Hamerly 2010). Rows whose bounds meet start from scratch.

The lower bound falls only by the drift of centres near the row's own. A far centre c is kept out
by the triangle inequality instead: |x - c| >= |own - c| - |x - own|.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, center_at, quick_distance
from ..core.simd cimport (
    LANES, bits_of, first_bits, lane_numbers, less, load, look_up, maximum, minimum, round_up,
    splat, splat_i, store, store_chosen, vf,
)
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Found, Search
from ..tiles.error_bounds cimport FAR_DISTANCE, SHRINK, WIDEN, lower_from_square
from .strategy cimport RowBounds

cdef enum:
    ROWS_PER_PAIR = 40  # rows for each pair of centres that make it worth measuring the pairs
    PROBES_PER_CENTER = 32  # rows looked at to learn what "near" is for each cluster


cdef class Hamerly(RowBounds):
    def __init__(self, Search search not None, labels):
        self.attach(search, labels)
        cdef Py_ssize_t k = search.capacity
        self.lower = <float*>self.rows.arena.take(round_up(self.rows.n, BLOCK) * sizeof(float))
        cdef int level
        for level in range(REACHES):
            self.near_drift[level] = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
            self.far_gap[level] = <float*>self.rows.arena.zeros((k + 4 * LANES) * sizeof(float))
        self.local = self.rows.dense and k * k * ROWS_PER_PAIR <= self.rows.n

    cdef int survey(self) except -1 nogil:
        """Work out each cluster's drifts and gaps, for a typical reach and for the longest."""
        cdef Py_ssize_t i, own, other, k = self.search.capacity
        cdef const Centers* centers = &self.search.centers
        cdef float gap
        cdef float reach[REACHES]
        cdef int level
        self.most_drift = 0
        for own in range(k):
            self.most_drift = max(self.most_drift, self.drift[own])
        if not self.local:
            return 0
        # For now, the tables hold the probes' total reach, their longest, and their number.
        for own in range(k):
            self.far_gap[0][own] = self.far_gap[1][own] = self.near_drift[0][own] = 0
        for i in range(k * PROBES_PER_CENTER):
            other = i * self.rows.n // (k * PROBES_PER_CENTER)
            own, gap = self.labels[other], self.upper[other] + self.lower[other]
            if gap < INFINITY:
                self.far_gap[0][own] += gap
                self.far_gap[1][own] = max(self.far_gap[1][own], gap)
                self.near_drift[0][own] += 1
        for own in range(k):
            reach[0] = self.far_gap[0][own] / max(self.near_drift[0][own], 1)
            reach[1] = self.far_gap[1][own]
            for level in range(REACHES):
                self.near_drift[level][own], self.far_gap[level][own] = 0, FAR_DISTANCE
            for other in range(k):
                if other == own or self.search.hidden[other] and not self.search.hidden[own]:
                    continue
                gap = lower_from_square(
                    centers, quick_distance(centers, center_at(centers, own), other),
                    self.search.scale,
                )
                for level in range(REACHES):
                    if gap > reach[level]:
                        self.far_gap[level][own] = min(self.far_gap[level][own], gap)
                    else:
                        self.near_drift[level][own] = max(
                            self.near_drift[level][own], self.drift[other]
                        )
        return 0

    cdef int list_doubtful(self, Py_ssize_t first, int size, int32_t* doubtful) noexcept nogil:
        cdef const int32_t* labels = self.labels + first
        cdef float* uppers = self.upper + first
        cdef float* lowers = self.lower + first
        cdef int level, r = 0, count = 0, k = self.search.capacity
        cdef vf upper, lower, loosened, most_drift = splat(self.most_drift)
        while r + LANES <= size:
            upper = (load(uppers + r) + look_up(self.drift, labels + r, k)) * splat(WIDEN)
            lower = load(lowers + r)
            loosened = lower - most_drift
            for level in range(REACHES if self.local else 0):
                loosened = maximum(loosened, minimum(
                    lower - look_up(self.near_drift[level], labels + r, k),
                    look_up(self.far_gap[level], labels + r, k) - upper,
                ))
            loosened *= splat(SHRINK)
            store(uppers + r, upper)
            store(lowers + r, loosened)
            count += store_chosen(
                doubtful + count, lane_numbers() + splat_i(r),
                bits_of(less(upper, loosened)) ^ first_bits(LANES),
            )
            r += LANES
        while r < size:
            doubtful[count] = r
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
