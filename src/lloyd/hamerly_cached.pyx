"""Hamerly's algorithm (Hamerly 2010) with a 16-bit cache, for rows that are slow to read.

A row is cached when its bounds are violated. The cached form is smaller to gather, and needs no
packing. Only close calls go back to X, and if they are many, the cache is dropped.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t

from ..core.simd cimport (
    LANES, bits_of, ceil_div, first_bits, less, load_i, store, store_chosen, store_i, vf,
)
from ..core.tuning cimport MAX_CLOSE_SHARE
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport PackedCenters, in_range, lower_bound, panel_at, upper_bound
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport (
    SHORTS, Panel, bound_by_step, gather_lanes, head_of_shorts, short_row_words,
)
from ..tiles.ranking cimport Ranking
from ..tiles.scoring cimport rank_centers
from .hamerly cimport Hamerly
from .row_cache cimport TaskCache, pack_missing_rows


cdef object empty
from numpy import empty


def hamerly_cache_row_bytes(Py_ssize_t d):
    """The memory that the cache takes for each row."""
    return 4 * short_row_words(d)


@cython.final
cdef class CachedHamerly(Hamerly):
    """Starts caching once the average row has been read again `cache_after` times."""

    cdef double cache_after  # counts down
    cdef TiledSearch ranker  # scores cached rows; None while there is no cache
    cdef Rows cached
    cdef uint8_t* is_cached
    cdef int* n_close  # close calls in the last step, by task

    def __init__(self, Search search not None, labels, double cache_after):
        Hamerly.__init__(self, search, labels)
        self.cache_after = cache_after
        self.n_close = <int*>self.rows.arena.zeros(self.n_tasks * sizeof(int))

    cdef int measure_drift(self) except -1 nogil:
        cdef Py_ssize_t task, n_close = 0
        for task in range(self.n_tasks):
            n_close, self.n_close[task] = n_close + self.n_close[task], 0
        self.cache_after -= self.violated_share
        if self.cache_after <= 0:
            with gil:
                self.start_caching()
        elif self.violated_share and n_close > MAX_CLOSE_SHARE * self.violated_share * self.rows.n:
            with gil:
                self.ranker = self.cached = None
        if self.ranker is not None:
            self.ranker.load_all()
        return Hamerly.measure_drift(self)

    cdef int start_caching(self) except -1:
        self.ranker = TiledSearch(self.rows, self.search.center_array, 16, splits=False)
        self.cache_after = INFINITY
        cdef Py_ssize_t size = short_row_words(self.rows.d)
        cached = empty((self.rows.n + LANES, size), "f")  # gathering reads past a row's end
        self.cached = Rows((cached,), False, None, None, 1)
        self.is_cached = <uint8_t*>self.rows.arena.zeros(self.rows.n)
        return 0

    cdef void relabel_rows(
        self, Py_ssize_t first, int size, int32_t* listed, int count, int thread
    ) noexcept nogil:
        cdef Block block
        cdef int i, r, n_close = 0
        if listed and self.ranker is not None:
            self.cache_rows(first, listed, count, thread)
            for i from 0 <= i < count by BLOCK:
                self.cached.gather(&block, first, listed, i, count, 0)
                for r from 0 <= r < block.count by TILE_PANELS * LANES:
                    n_close += self.rank_tile(&block, r, listed + i + r, listed + n_close, thread)
            self.n_close[first // self.task_rows] = count = n_close
        Hamerly.relabel_rows(self, first, size, listed, count, thread)

    cdef void cache_rows(
        self, Py_ssize_t first, const int32_t* listed, int count, int thread
    ) noexcept nogil:
        cdef TaskCache cache = TaskCache(
            first=first, thread=thread, tier=self.ranker.tiers[<int>SHORTS],
            words=<int32_t*>self.cached.matrices.data + first * self.cached.d,
            row_words=self.cached.d, is_cached=self.is_cached + first,
        )
        pack_missing_rows(self.ranker, &cache, listed, count)

    cdef int rank_tile(
        self, const Block* cached, int start, const int32_t* listed, int32_t* close, int thread
    ) noexcept nogil:
        """Label one tile of cached rows, from the block's row `start`, and set their bounds.

        Copies the close calls' entries from `listed` to `close`, and returns their number.
        """
        cdef PackedCenters tier = self.ranker.tiers[<int>SHORTS]
        cdef Panel* rows[TILE_PANELS]
        cdef Ranking ranks[TILE_PANELS]
        cdef int32_t labels[LANES]
        cdef float uppers[LANES]
        cdef float lowers[LANES]
        cdef vf upper, lower
        cdef Py_ssize_t row
        cdef int p, r, lane, n_close = 0, lead = max(self.cached.lead, <int>LANES)
        cdef int n_panels = min(ceil_div(cached.count - start, LANES), <Py_ssize_t>TILE_PANELS)
        for p in range(TILE_PANELS):
            rows[p] = panel_at(&tier, self.ranker.workspaces[thread].integers, p % n_panels)
        for p in range(n_panels):
            r = start + p * LANES
            gather_lanes(
                &cached.row[r], &cached.row[r + lead], self.cached.d, head_of_shorts(rows[p])
            )
            bound_by_step(rows[p], rows[p].step, sqrt(self.rows.d))
        rank_centers(
            &tier, <const Panel**>rows, TILE_PANELS, 0, self.search.capacity,
            self.ranker.workspaces[thread].minima, ranks, NULL,
        )
        for p in range(n_panels):
            r = start + p * LANES
            upper = upper_bound(&tier, rows[p], ranks[p].best)
            lower = lower_bound(&tier, rows[p], ranks[p].second)
            store_i(labels, ranks[p].place)
            store(uppers, upper)
            store(lowers, lower)
            for lane in range(min(cached.count - r, <int>LANES)):
                row = cached.index[r + lane]
                self.labels[row] = labels[lane]
                self.upper[row], self.lower[row] = uppers[lane], lowers[lane]
            n_close += store_chosen(
                close + n_close, load_i(listed + p * LANES),
                ~bits_of(in_range(rows[p], ranks[p].best) & less(upper, lower))
                & first_bits(cached.count - r),
            )
        return n_close
