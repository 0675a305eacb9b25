"""OneBound for rows that are slow to read: each that is often in doubt is kept in 16 bits.

That form is smaller to gather, and needs no packing. Only close calls go back to X; if they are
many, the copy is dropped.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint8_t

from ..core.simd cimport (
    LANES, bits_of, ceil_div, first_bits, less, load_i, store, store_chosen, store_i, vf,
)
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport Tier, in_range, lower_bound, panel_at, upper_bound
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport SHORTS, SHORT_HEAD, Panel, bound_by_step, gather_lanes, head_of_shorts
from ..tiles.scoring cimport Ranking, rank_centers
from .hamerly cimport Hamerly
from .row_cache cimport claim_new
from .strategy cimport MAX_LISTED

cdef double MAX_CLOSE = 0.3  # of the rows in doubt: more take longer than reading X alone would

cdef object empty
from numpy import empty


@cython.final
cdef class CachedHamerly(Hamerly):
    """Rows are kept once each has been read again `keep_after` times, on average."""

    cdef double keep_after  # counts down
    cdef TiledSearch ranker  # None while no rows are kept
    cdef Rows kept
    cdef uint8_t* is_kept
    cdef int* n_close  # by task, in the last step

    def __init__(self, Search search not None, labels, double keep_after):
        Hamerly.__init__(self, search, labels)
        self.keep_after = keep_after
        self.n_close = <int*>self.rows.arena.zeros(self.n_tasks * sizeof(int))

    cdef int survey(self) except -1 nogil:
        cdef Py_ssize_t task, n_close = 0
        for task in range(self.n_tasks):
            n_close, self.n_close[task] = n_close + self.n_close[task], 0
        self.keep_after -= self.doubt
        if self.keep_after <= 0:
            with gil:
                self.start_keeping()
        elif self.doubt and n_close > MAX_CLOSE * self.doubt * self.rows.n:
            with gil:
                self.ranker = self.kept = None
        if self.ranker is not None:
            self.ranker.load_all()
        return Hamerly.survey(self)

    cdef int start_keeping(self) except -1:
        self.ranker = TiledSearch(self.rows, self.search.center_array, 16)
        self.keep_after = INFINITY
        cdef Py_ssize_t size = SHORT_HEAD + self.ranker.tiers[<int>SHORTS].n_words
        kept = empty((self.rows.n + LANES, size), "f")  # gathering reads past a row's end
        self.kept = Rows((kept,), False, None, None, 1)
        self.is_kept = <uint8_t*>self.rows.arena.zeros(self.rows.n)
        return 0

    cdef void relabel_rows(
        self, Py_ssize_t first, int size, int32_t* listed, int count, int thread
    ) noexcept nogil:
        cdef Block block
        cdef int i, r, n_close = 0
        if listed and self.ranker is not None:
            self.keep_rows(first, listed, count, thread)
            for i from 0 <= i < count by BLOCK:
                self.kept.gather(&block, first, listed, i, count, 0)
                for r from 0 <= r < block.count by TILE_PANELS * LANES:
                    n_close += self.rank_tile(&block, r, listed + i + r, listed + n_close, thread)
            self.n_close[first // self.task_rows] = count = n_close
        Hamerly.relabel_rows(self, first, size, listed, count, thread)

    cdef void keep_rows(
        self, Py_ssize_t first, const int32_t* listed, int count, int thread
    ) noexcept nogil:
        cdef int32_t new[MAX_LISTED]
        cdef Block block
        cdef int i, n_new = claim_new(self.is_kept + first, listed, count, new)
        for i from 0 <= i < n_new by BLOCK:
            self.rows.gather(&block, first, new, i, n_new, thread)
            self.ranker.store_rows(
                &self.ranker.tiers[<int>SHORTS], &block, SHORT_HEAD, 0,
                <int32_t*>self.kept.sources.data, thread,
            )

    cdef int rank_tile(
        self, const Block* kept, int start, const int32_t* listed, int32_t* close, int thread
    ) noexcept nogil:
        """Returns the number of rows left undecided, whose entries in `listed` go to `close`."""
        cdef Tier tier = self.ranker.tiers[<int>SHORTS]
        cdef Panel* rows[TILE_PANELS]
        cdef Ranking ranks[TILE_PANELS]
        cdef int32_t labels[LANES]
        cdef float uppers[LANES]
        cdef float lowers[LANES]
        cdef vf upper, lower
        cdef Py_ssize_t row
        cdef int p, r, lane, n_close = 0, lead = max(self.kept.lead, <int>LANES)
        cdef int n_panels = min(ceil_div(kept.count - start, LANES), <Py_ssize_t>TILE_PANELS)
        for p in range(TILE_PANELS):
            rows[p] = panel_at(&tier, self.ranker.workspaces[thread].integers, p % n_panels)
        for p in range(n_panels):
            r = start + p * LANES
            gather_lanes(&kept.row[r], &kept.row[r + lead], self.kept.d, head_of_shorts(rows[p]))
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
            for lane in range(min(kept.count - r, <int>LANES)):
                row = kept.index[r + lane]
                self.labels[row] = labels[lane]
                self.upper[row], self.lower[row] = uppers[lane], lowers[lane]
            n_close += store_chosen(
                close + n_close, load_i(listed + p * LANES),
                ~bits_of(in_range(rows[p], ranks[p].best) & less(upper, lower))
                & first_bits(kept.count - r),
            )
        return n_close
