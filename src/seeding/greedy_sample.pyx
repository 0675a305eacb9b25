"""The rows on which greedy k-means++ estimates its candidates' gains.

They are drawn in proportion to weight x D^2, where D^2 is a row's squared distance to its nearest
centre so far, and are reweighted to make up for that.
"""

cimport cython

from ..core.simd cimport ceil_div, round_up
from ..core.team cimport Task
from ..core.tuning cimport MIN_GREEDY_SAMPLE, SAMPLE_GROWTH
from ..data.rows cimport BLOCK, Block
from .rejection cimport Proposal, Sampler


@cython.final
cdef class ScoringSample:
    def __cinit__(self, Sampler sampler not None, int rows_per_center):
        self.sampler, self.rows_per_center = sampler, rows_per_center
        self.capacity = min(2 * self.size_for(sampler.k), sampler.rows.n)
        cdef Py_ssize_t padded = round_up(self.capacity, BLOCK)
        self.index = <Py_ssize_t*>sampler.rows.arena.take(padded * sizeof(Py_ssize_t))
        self.distances = <double*>sampler.rows.arena.take(padded * sizeof(double))
        self.importance = <double*>sampler.rows.arena.take(padded * sizeof(double))

    cdef Py_ssize_t size_for(self, Py_ssize_t n_centers) noexcept nogil:
        return max(self.rows_per_center * n_centers, <Py_ssize_t>MIN_GREEDY_SAMPLE)

    cdef int renew(self) except -1 nogil:
        """Make a new sample. Returns 0 once every D^2 is zero."""
        cdef Py_ssize_t i, min_centers = max(MIN_GREEDY_SAMPLE // self.rows_per_center, 32)
        # Counting back from k lets the last sample, which is the dearest, serve a whole span.
        cdef double span_end = self.sampler.k
        while span_end > SAMPLE_GROWTH * max(1.1 * self.sampler.chosen, 0.75 * min_centers):
            span_end /= SAMPLE_GROWTH
        self.valid_until = <Py_ssize_t>span_end
        cdef Py_ssize_t wanted = self.size_for(self.valid_until)
        self.size = 0
        if self.sampler.masses.total == 0:
            return 0
        self.has_all_rows = 3 * wanted >= 2 * self.sampler.rows.n  # a sample would save little
        if not (self.take_all_rows() if self.has_all_rows else self.draw_rows(wanted)):
            return 0
        cdef double total = 0
        for i in range(self.size):
            total += self.importance[i]
        for i in range(self.size):
            self.importance[i] = self.importance[i] / total / self.distances[i]
        for i in range(self.size, round_up(self.size, BLOCK)):
            self.importance[i] = self.distances[i] = 0
        return 1

    cdef int take_all_rows(self) except -1 nogil:
        cdef Py_ssize_t i, n = self.sampler.rows.n
        cdef const double* weights = self.sampler.rows.weights
        cdef double mass
        if self.sampler.refreshed_centers < self.sampler.chosen and not self.sampler.envelopes:
            self.sampler.refresh()  # the same work, which then serves the draws too
        self.sampler.load_chosen()
        self.sampler.rows.team.run(
            <Task>self.all_rows_task, <void*>self, ceil_div(n, BLOCK),
            n * self.sampler.search.row_cycles(
                self.sampler.chosen - self.sampler.refreshed_centers
            ),
        )
        for i in range(n):
            mass = self.distances[i] * weights[i] if weights else self.distances[i]
            if mass > 0:
                self.add_row(i, self.distances[i], mass)
        return self.size > 0

    cdef void all_rows_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        if self.sampler.seen[task] != self.sampler.loaded:  # otherwise no row is needed
            self.sampler.rows.read(&block, task * BLOCK, self.sampler.rows.n, thread)
        self.sampler.current_distances(
            &block, self.sampler.seen[task], self.sampler.stale + task * BLOCK,
            self.distances + task * BLOCK, thread,
        )

    cdef int draw_rows(self, Py_ssize_t wanted) except -1 nogil:
        cdef const Proposal* proposal
        cdef Py_ssize_t i
        while 8 * self.size < 7 * wanted:
            # A small first batch shows how stale the bounds are, before a large one is made.
            if not self.sampler.propose(
                wanted - self.size if self.size else wanted // 16, wanted - self.size, True
            ):
                return 0
            for i in range(min(self.sampler.n_proposals, self.capacity - self.size)):
                proposal = self.sampler.proposals + i
                self.add_row(proposal.index, proposal.distance, 1)
            self.sampler.n_proposals = 0
        return 1

    cdef void add_row(self, Py_ssize_t index, double distance, double mass) noexcept nogil:
        self.index[self.size], self.distances[self.size] = index, distance
        self.importance[self.size] = mass
        self.size += 1
