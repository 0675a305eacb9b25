"""Scoring greedy k-means++ candidates row by row, for sparse rows and for other metrics."""

cimport cython
from libc.string cimport memset

from ..core.simd cimport LANES, ceil_div, vf
from ..data.rows cimport BLOCK
from ..search.nearest cimport Search
from ..tiles.microkernels cimport TILE_PANELS
from .greedy cimport Greedy, SampleBlock
from .rejection cimport Sampler


@cython.final
cdef class RowGreedy(Greedy):
    """`candidates` has a centre for each trial, and one more. Scores here are costs."""

    cdef float* scores  # [thread][candidate][row of a tile]

    def __init__(
        self, Sampler sampler not None, Search candidates not None, trials, int rows_per_center
    ):
        self.prepare(sampler, candidates, trials, rows_per_center)
        self.scores = <float*>self.rows.arena.take(
            self.rows.team.size * self.candidates.capacity * TILE_PANELS * sizeof(vf)
        )

    cdef int pack(self) except -1 nogil:
        cdef SampleBlock* sampled
        cdef Py_ssize_t number, r
        for number in range(ceil_div(self.size, BLOCK)):
            sampled = self.sample + number
            sampled.needs_recheck = 0
            for r in range(BLOCK):
                sampled.offset[r], sampled.slope[r] = 0, 1
        return 0

    cdef vf* score(self, Py_ssize_t number, int tile, int thread) noexcept nogil:
        cdef int r, c, height = TILE_PANELS * LANES
        cdef float* scores = self.scores + thread * self.candidates.capacity * height
        cdef const SampleBlock* sampled = self.sample + number
        cdef const double* distances
        cdef Py_ssize_t first = number * BLOCK + tile
        memset(scores, 0, (self.trials + 1) * height * sizeof(float))
        for r in range(min(self.size - first, <Py_ssize_t>height)):
            distances = self.candidates.distances(sampled.index[tile + r], 0, thread)
            for c in range(self.trials + 1):
                scores[c * height + r] = (
                    min(distances[c], self.distances[first + r]) * sampled.importance[tile + r]
                )
        return <vf*>scores
