"""Scoring greedy candidates one row at a time: for sparse rows, and for other metrics."""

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
    """`candidates` has a centre for each trial and one more. Its scores are costs outright."""

    cdef float* scores  # [thread][candidate][row of a tile]

    def __init__(
        self, Sampler sampler not None, Search candidates not None, trials, int rows_per_center
    ):
        self.prepare(sampler, candidates, trials, rows_per_center)
        self.scores = <float*>self.rows.arena.take(
            self.rows.team.size * self.candidates.capacity * TILE_PANELS * sizeof(vf)
        )

    cdef int pack(self) except -1 nogil:
        cdef SampleBlock* batch
        cdef Py_ssize_t number, r
        for number in range(ceil_div(self.size, BLOCK)):
            batch = self.batches + number
            batch.coarse = 0
            for r in range(BLOCK):
                batch.offset[r], batch.slope[r] = 0, 1
        return 0

    cdef vf* score(self, Py_ssize_t batch, int tile, int thread) noexcept nogil:
        cdef int r, c, height = TILE_PANELS * LANES
        cdef float* scores = self.scores + thread * self.candidates.capacity * height
        cdef const SampleBlock* rows = self.batches + batch
        cdef const double* distances
        cdef Py_ssize_t first = batch * BLOCK + tile
        memset(scores, 0, (self.trials + 1) * height * sizeof(float))
        for r in range(min(self.size - first, <Py_ssize_t>height)):
            distances = self.candidates.distances(rows.index[tile + r], 0, thread)
            for c in range(self.trials + 1):
                scores[c * height + r] = (
                    min(distances[c], self.distances[first + r]) * rows.worth[tile + r]
                )
        return <vf*>scores
