"""Scoring greedy candidates on sparse rows."""

cimport cython

from .greedy cimport COARSE, Batch, Greedy
from .rows cimport BLOCK
from .seeding cimport Sampler
from .simd cimport LANES, pieces, vf
from .sparse_rows cimport Entries, entries_of
from .sparse_search cimport SparseSearch
from .tiles cimport TILE_PANELS


@cython.final
cdef class SparseGreedy(Greedy):
    """`candidates` has a row for each trial and one more. Its scores are costs outright."""

    cdef SparseSearch search
    cdef float* scores  # [thread][candidate][row of a tile]

    def __init__(self, Sampler sampler not None, candidates, trials):
        self.search = SparseSearch(sampler.rows, candidates)
        self.prepare(sampler, self.search, trials)
        self.scores = <float*>self.rows.arena.take(
            self.rows.team.size * self.search.capacity * TILE_PANELS * sizeof(vf)
        )

    cdef int pack(self) except -1 nogil:
        cdef Batch* batch
        cdef Py_ssize_t number, r
        for number in range(pieces(self.size, BLOCK)):
            batch = self.batches + number
            batch.coarse = 0
            for r in range(BLOCK):
                batch.offset[r], batch.slope[r] = 0, 1
        return 0

    cdef vf* score(self, Py_ssize_t batch, int tile, int thread) noexcept nogil:
        cdef int r, c, height = TILE_PANELS * LANES
        cdef float* scores = self.scores + thread * self.search.capacity * height
        cdef const Batch* rows = self.batches + batch
        cdef const float* lows
        cdef const float* highs
        cdef double distance, worth, square
        cdef Entries row
        for r in range(height):
            if batch * BLOCK + tile + r >= self.size:
                for c in range(self.trials + 1):
                    scores[c * height + r] = 0
                continue
            row = entries_of(self.search.sparse, rows.index[tile + r])
            worth, square = rows.worth[tile + r], self.distances[batch * BLOCK + tile + r]
            lows = self.search.bracket(&row, 0, thread)
            highs = lows + self.search.n_padded
            for c in range(self.trials + 1):
                distance = (<double>lows[c] + highs[c]) / 2
                if not (highs[c] - lows[c] < COARSE * square or lows[c] > square):
                    distance = self.search.entry_distance(&row, c)
                scores[c * height + r] = min(distance, square) * worth
        return <vf*>scores
