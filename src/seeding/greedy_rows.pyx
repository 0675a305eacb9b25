"""Scoring greedy k-means++ candidates one at a time, for sparse rows and for other metrics."""

cimport cython

from ..core.simd cimport (
    HALF, load_d, maximum_d, minimum_d, mul_add_d, round_up, splat_d, store_d, sum_lanes_d, vd,
)
from ..core.team cimport RangeTask, Task
from ..data.rows cimport BLOCK
from ..search.inverted cimport InvertedIndex
from .greedy cimport Greedy
from .rejection cimport Sampler


@cython.final
cdef class RowGreedy(Greedy):
    """`search_for` makes a search for an array of centres, under some metric.

    Without it, the rows must be sparse, and the metric is Euclidean.
    """

    cdef InvertedIndex inverted
    cdef double* scratch  # a distance for each thread and row of the sample
    cdef Py_ssize_t stride

    def __init__(self, Sampler sampler not None, trials, int rows_per_center, search_for=None):
        self.prepare(sampler, trials, rows_per_center)
        if search_for is None:
            self.inverted = InvertedIndex()
            return
        self.entrant_search = search_for(self.entrant_array())
        self.stride = round_up(self.sample.capacity, BLOCK)
        self.scratch = <double*>self.rows.arena.zeros(
            self.rows.team.size * self.stride * sizeof(double)
        )

    cdef int adopt_sample(self) except -1 nogil:
        if self.inverted is not None:
            with gil:
                self.inverted.build(self.rows, self.sample.index, self.sample.size)
        return 0

    cdef const double* distances(self, Py_ssize_t entrant, int thread) noexcept nogil:
        if self.inverted is not None:
            return self.inverted.distances(self.entrants[entrant], thread)
        cdef double* out = self.scratch + thread * self.stride
        cdef Py_ssize_t i
        for i in range(self.sample.size):
            if i % BLOCK == 0 and self.rows.team.must_stop(thread):
                break
            out[i] = self.entrant_search.distance(self.sample.index[i], entrant, thread)
        return out

    cdef int measure_gains(self) except -1 nogil:
        cdef double cycles = self.sample.size * 4
        if self.inverted is None:
            self.copy_entrants()
            self.entrant_search.load_range(0, self.n_entrants)
            cycles = self.sample.size * self.entrant_search.pair_cycles
        self.rows.team.run_in_order(
            <RangeTask>self.winner_task, <void*>self, 0, self.n_winners, 1, cycles
        )
        cdef Py_ssize_t count = self.n_entrants - self.n_winners
        return self.rows.team.run(<Task>self.gain_task, <void*>self, count, count * cycles)

    cdef void winner_task(self, Py_ssize_t winner, Py_ssize_t _end, int thread) noexcept nogil:
        cdef const double* new = self.distances(winner, thread)
        cdef double* old = self.sample.distances
        cdef Py_ssize_t i, size = self.sample.size
        for i from 0 <= i < size by HALF:
            store_d(old + i, minimum_d(load_d(new + i), load_d(old + i)))

    cdef void gain_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const double* new = self.distances(self.n_winners + task, thread)
        cdef const double* old = self.sample.distances
        cdef const double* importance = self.sample.importance
        cdef vd fall, gain = splat_d(0), other = gain
        cdef Py_ssize_t i, size = self.sample.size
        for i from 0 <= i < size by HALF:
            fall = maximum_d(load_d(old + i) - load_d(new + i), splat_d(0))
            gain, other = other, mul_add_d(fall, load_d(importance + i), gain)
        self.gains[self.n_winners + task] = sum_lanes_d(gain + other)
