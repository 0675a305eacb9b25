"""Ward's method (Ward 1963): merging the pairs of clusters whose union adds the least cost.

Merging clusters of weights a and b adds a b / (a + b) times their centres' squared distance.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, center_at, precise_distance, set_value, value_at
from ..core.team cimport RangeTask
from ..core.tuning cimport WARD_TASK_CENTERS
from ..data.normalize cimport normalize_mean
from ..search.nearest cimport Search
from .sums cimport Sums


cdef enum:  # what has become of a cluster
    UNMERGED, SURVIVOR, ABSORBED


@cython.final
cdef class WardMerger:
    """Merges the clusters of `sums`. No cluster takes part in two merges in one call."""

    cdef Sums sums
    cdef Search search
    cdef Py_ssize_t k
    cdef Py_ssize_t* partners  # each cluster's cheapest partner among those with a lower index
    cdef double* costs  # of merging with that partner
    cdef uint8_t* state

    def __init__(self, Sums sums not None):
        self.sums, self.search, self.k = sums, sums.search, sums.k
        self.partners = <Py_ssize_t*>sums.rows.arena.take(self.k * sizeof(Py_ssize_t))
        self.costs = <double*>sums.rows.arena.take(self.k * sizeof(double))
        self.state = <uint8_t*>sums.rows.arena.take(self.k)

    def merge(self, fewer):
        """Merge until len(fewer) centres are left, and write them to `fewer`.

        That must be at least half of them. Centres keep their indices where they can, and the last
        ones fill the gaps.
        """
        cdef Py_ssize_t c, absorbed, kept, n_left = len(fewer), n_merged = 0, last = self.k
        cdef char* out = <char*>self.sums.rows.centers_address(fewer, n_left)
        cdef const Centers* centers = &self.search.centers
        with nogil:
            for c in range(self.k):
                self.state[c] = UNMERGED
            self.sums.rows.team.run_ranges(
                <RangeTask>self.partner_task, <void*>self, self.k, WARD_TASK_CENTERS,
                self.k * self.k * (4 + centers.d / 16.0),
            )
            while n_merged < self.k - n_left:
                absorbed = self.cheapest()
                kept = self.partners[absorbed]
                if self.state[kept] != UNMERGED:
                    self.find_partner(absorbed)
                    continue
                self.state[kept], self.state[absorbed] = SURVIVOR, ABSORBED
                self.costs[kept] = self.costs[absorbed] = INFINITY
                self.partners[kept] = absorbed
                n_merged += 1
            for c in range(n_left):
                kept = c
                while self.state[kept] == ABSORBED:
                    last -= 1
                    kept = last
                self.write_center(kept, out + c * centers.row_bytes)

    cdef Py_ssize_t cheapest(self) noexcept nogil:
        cdef Py_ssize_t c, best = self.k - 1
        while self.state[best] != UNMERGED:
            best -= 1
        for c in range(best):
            if self.costs[c] < self.costs[best]:
                best = c
        return best

    cdef void partner_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(first, end):
            self.find_partner(c)

    cdef void find_partner(self, Py_ssize_t own) noexcept nogil:
        cdef const Centers* centers = &self.search.centers
        cdef double cost, other, weight = self.sums.clusters[own].weight, min_cost = INFINITY
        cdef Py_ssize_t c, partner = -1
        for c in range(own):
            other = self.sums.clusters[c].weight
            cost = weight * (other / (weight + other + 1e-300)) * precise_distance(
                center_at(centers, own), center_at(centers, c), centers.d, centers.is_float64
            )
            if self.state[c] == UNMERGED and (cost < min_cost or partner < 0):
                min_cost, partner = min(cost, 1e308), c
        self.partners[own], self.costs[own] = max(partner, 0), min_cost

    cdef void write_center(self, Py_ssize_t own, char* out) noexcept nogil:
        cdef const Centers* centers = &self.search.centers
        cdef const char* center = center_at(centers, own)
        if self.state[own] == UNMERGED:
            memcpy(out, center, centers.row_bytes)
            return
        cdef Py_ssize_t j, partner = self.partners[own]
        cdef double value, share = self.sums.clusters[partner].weight
        share /= share + self.sums.clusters[own].weight + 1e-300
        for j in range(centers.d):
            value = value_at(center, j, centers.is_float64)
            value += share * (value_at(center_at(centers, partner), j, centers.is_float64) - value)
            set_value(out, j, value, centers.is_float64)
        if self.search.rows.on_sphere:
            normalize_mean(out, center, centers.d, centers.is_float64)
