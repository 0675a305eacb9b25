"""A cache of quantised rows, stored one by one so that tiles can gather any subset of them.

A row is packed when it is first needed. Precisions that the cache has no space for, and floats, are
packed into the thread's scratch again on each step.

Yinyang and CachedHamerly both fill their caches with `pack_missing_rows`. Yinyang scores stored
rows where they lie, and so stores their whole header. CachedHamerly transposes them into panels
first, and can do with a shorter one.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..core.simd cimport (
    LANES, as_float, as_int, ceil_div, choose, dot2, dot4, load_i, prefetch_ragged, round_up, splat,
    splat_i, store, transpose, vf, vi, wrapping_add,
)
from ..core.team cimport Task
from ..core.tuning cimport PACKING_CYCLES
from ..data.rows cimport BLOCK, Block
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport (
    TINY_DISTANCE, PackedCenters, all_words, in_range, packed_upper_bound, panel_at,
)
from ..tiles.microkernels cimport Total, add_dominant, score_of
from ..tiles.packing cimport (
    BYTES, FLOATS, SHORTS, Panel, Precision, RowHeader, spread_lanes, words_of,
)
from .strategy cimport MAX_LISTED_ROWS


cdef struct Center:
    # The header of a centre stored by itself. Its words follow, with zeros up to a whole vector,
    # and then those of any dominant columns.
    float base
    RowHeader head


cdef inline Py_ssize_t center_words(const PackedCenters* tier) noexcept nogil:
    return sizeof(Center) // 4 + round_up(tier.n_words, LANES) + 2 * tier.n_dominant


cdef inline vf bound_pairs(
    const PackedCenters* tier, const RowHeader* const* rows, const Center* const* centers,
    Precision precision,
) noexcept nogil:
    """An upper bound on the distance from each of LANES rows to the matching one of `centers`."""
    cdef Panel row, center
    cdef vf totals[LANES]
    cdef vi total, x, c
    cdef const float* own
    cdef const float* theirs
    cdef Py_ssize_t j
    cdef int lane
    for lane in range(LANES):
        (<float*>&row.norm)[lane] = rows[lane].norm
        (<float*>&row.step)[lane] = rows[lane].step
        (<float*>&row.radius)[lane] = rows[lane].radius + centers[lane].head.radius
        (<float*>&center.base)[lane] = centers[lane].base
        (<float*>&center.step)[lane] = centers[lane].head.step
        (<int32_t*>&center.bias)[lane] = centers[lane].head.bias
    for lane in range(LANES):
        total = splat_i(0)
        for j from 0 <= j < tier.n_words by LANES:
            x, c = load_i(<int32_t*>(rows[lane] + 1) + j), load_i(<int32_t*>(centers[lane] + 1) + j)
            total = dot4(total, x, c) if precision == BYTES else dot2(total, x, c)
        totals[lane] = as_float(total)
    transpose(totals)
    cdef Total product
    product.whole = center.bias
    for lane in range(LANES):
        product.whole = wrapping_add(product.whole, as_int(totals[lane]))
    cdef vf score = score_of(&product, row.step, center.step, center.base, precision)
    for j in range(0, 2 * tier.n_dominant, 2):
        for lane in range(LANES):
            own = <const float*>(rows[lane] + 1) + tier.n_words + j
            theirs = <const float*>(centers[lane] + 1) + round_up(tier.n_words, LANES) + j
            (<float*>&totals[0])[lane], (<float*>&totals[1])[lane] = own[0], own[1]
            (<float*>&totals[2])[lane], (<float*>&totals[3])[lane] = theirs[0], theirs[1]
        score = add_dominant(score, totals, totals[2], totals[3])
    cdef vf bound = packed_upper_bound(tier, &row, score) + row.radius + splat(TINY_DISTANCE)
    return choose(in_range(&row, score), bound, splat(INFINITY))


cdef void pack_missing_rows(
    TiledSearch search, const TaskCache* cache, const int32_t* listed, int count
) noexcept nogil:
    """Pack into `cache` those of the listed rows that it does not hold yet."""
    cdef int32_t missing[MAX_LISTED_ROWS]
    cdef uint8_t* is_cached = cache.is_cached
    cdef Block block
    cdef int i, n_missing = 0, header_words = cache.row_words - all_words(&cache.tier)
    if is_cached:
        for i in range(count):  # without a branch, which would be mispredicted
            missing[n_missing] = listed[i]
            n_missing += 1 - is_cached[listed[i]]
            is_cached[listed[i]] = True
        count, listed = n_missing, missing
    for i from 0 <= i < count by BLOCK:
        search.rows.gather(&block, cache.first, listed, i, count, cache.thread)
        search.store_rows(&cache.tier, &block, header_words, cache.first, cache.words, cache.thread)


def scratch_row_bytes(Py_ssize_t d):
    """About the scratch that each thread needs for each row of a task, packed as floats."""
    return d * sizeof(float)


def cached_row_sizes(TiledSearch search not None):
    """The bytes that caching a row takes, in each of the search's integer precisions."""
    return [
        1 + 4 * row_words(&search.tiers[level])
        for level in range(<int>SHORTS, <int>search.coarsest + 1)
    ]


@cython.final
cdef class RowCache:
    """Caches rows in any integer precision that takes at most `cache_bytes` for each row."""

    def __cinit__(self, TiledSearch search not None, Py_ssize_t task_rows, Py_ssize_t cache_bytes):
        cdef Py_ssize_t n = search.rows.n, n_tasks = ceil_div(n, task_rows)
        cdef int level
        self.search, self.task_rows, self.cache_words = search, task_rows, cache_bytes // 4
        self.scratch_words = round_up(task_rows * row_words(&search.tiers[<int>FLOATS]), 16)
        self.scratch = <int32_t*>search.rows.arena.take(
            4 * search.rows.team.size * self.scratch_words
        )
        self.cached = <int32_t*>search.rows.arena.take(4 * (n * self.cache_words + LANES))
        self.is_cached = <uint8_t*>search.rows.arena.take(n_tasks * task_rows if cache_bytes else 0)
        self.cached_levels = <uint8_t*>search.rows.arena.zeros(n_tasks)
        for level in range(search.coarsest + 1):
            if self.caches(level):
                self.centers[level] = <int32_t*>search.rows.arena.zeros(
                    4 * round_up(search.capacity, LANES) * center_words(&search.tiers[level])
                )

    cdef bint caches(self, int level) noexcept nogil:
        return level != FLOATS and row_words(&self.search.tiers[level]) <= self.cache_words

    cdef double cycles(self, int level) noexcept nogil:
        """About the cost of getting one packed row at this precision."""
        cdef double reading = self.search.rows.read_cycles
        if self.caches(level):
            return reading * 4 * self.search.tiers[level].n_words / self.search.rows.row_bytes
        return reading + PACKING_CYCLES * self.search.rows.d

    cdef int load_centers(self) except -1 nogil:
        """Copy the centres out of the search's panels, once the search has loaded them."""
        cdef Py_ssize_t n_panels = ceil_div(self.search.capacity, LANES)
        return self.search.rows.team.run(
            <Task>self.center_task, <void*>self, n_panels, n_panels * (50 + 8 * self.cache_words)
        )

    cdef void center_task(self, Py_ssize_t panel, int _thread) noexcept nogil:
        cdef const char* places[LANES]
        cdef const PackedCenters* tier
        cdef const Panel* packed
        cdef int level, lane
        for level in range(self.search.coarsest + 1):
            if self.caches(level):
                tier = &self.search.tiers[level]
                for lane in range(LANES):
                    places[lane] = <char*>(
                        self.centers[level] + (panel * LANES + lane) * center_words(tier)
                    )
                packed = panel_at(tier, tier.panels, panel)
                spread_lanes(<vf*>packed, sizeof(Center) // 4 + tier.n_words, places)
                for lane in range(LANES):
                    places[lane] += sizeof(Center) + 4 * round_up(tier.n_words, LANES)
                spread_lanes(words_of(packed) + tier.n_words, 2 * tier.n_dominant, places)

    cdef void open(self, TaskCache* cache, Py_ssize_t task, int level, int thread) noexcept nogil:
        """Point `cache` at a task's rows, dropping any that it has cached in another precision."""
        cache.first, cache.thread = task * self.task_rows, thread
        cache.tier = self.search.tiers[level]
        cache.row_words = row_words(&cache.tier)
        cache.words, cache.is_cached = self.scratch + thread * self.scratch_words, NULL
        if self.caches(level):
            cache.words = self.cached + cache.first * self.cache_words
            cache.is_cached = self.is_cached + cache.first
            if self.cached_levels[task] != level:
                self.cached_levels[task] = level
                memset(cache.is_cached, False, self.task_rows)

    cdef void bound_distances(
        self, const TaskCache* cache, const int32_t* listed, int count, const int32_t* places,
        float* out,
    ) noexcept nogil:
        """Write to `out` an upper bound on each listed row's distance to centre places[row].

        The rows must be cached, and `out` must have space for whole vectors.
        """
        cdef const RowHeader* rows[LANES]
        cdef const Center* centers[LANES]
        cdef const int32_t* all_centers = self.centers[<int>cache.tier.precision]
        cdef Py_ssize_t row, size = center_words(&cache.tier)
        cdef int i, lane
        for i from 0 <= i < count by LANES:
            for lane in range(LANES):
                row = listed[min(i + lane + LANES, count - 1)]
                prefetch_ragged(<char*>cached_row(cache, row), 4 * size - 4)
                row = listed[min(i + lane, count - 1)]
                rows[lane] = cached_row(cache, row)
                centers[lane] = <Center*>(all_centers + places[row] * size)
            if cache.tier.precision == BYTES:
                store(out + i, bound_pairs(&cache.tier, rows, centers, BYTES))
            else:
                store(out + i, bound_pairs(&cache.tier, rows, centers, SHORTS))
