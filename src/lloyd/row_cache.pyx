"""Rows packed one by one, for tiles that gather them. In integers, they can be kept for later."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..core.simd cimport (
    LANES, as_float, as_int, ceil_div, choose, dot2, dot4, load_i, prefetch_ragged, round_up, splat,
    splat_i, store, transpose, vf, vi, wrapping_add,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport TINY_DISTANCE, Tier, in_range, packed_upper_bound, panel_at
from ..tiles.microkernels cimport Total, score_of
from ..tiles.packing cimport (
    BYTES, FLOATS, RECORD_HEAD, SHORTS, Panel, Precision, Record, spread_lanes,
)

cdef double PACKING_CYCLES = 0.5  # for each column


cdef struct Center:
    # A lane of a Panel. Its words follow, with zeros up to a whole vector.
    float base
    Record head


cdef inline Py_ssize_t center_words(const Tier* tier) noexcept nogil:
    return sizeof(Center) // 4 + round_up(tier.n_words, LANES)


cdef inline vf bound_pairs(
    const Tier* tier, const Record* const* rows, const Center* const* centers, Precision precision
) noexcept nogil:
    """At least the distance from each of LANES rows to a centre of its own."""
    cdef Panel row, center
    cdef vf totals[LANES]
    cdef vi total, x, c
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
    cdef vf bound = packed_upper_bound(tier, &row, score) + row.radius + splat(TINY_DISTANCE)
    return choose(in_range(&row, score), bound, splat(INFINITY))


def record_sizes(TiledSearch search not None):
    """The bytes that keeping a row takes, in each of the search's integer precisions."""
    return [
        1 + 4 * record_words(&search.tiers[level])
        for level in range(<int>SHORTS, <int>search.coarsest + 1)
    ]


@cython.final
cdef class Records:
    """Rows are kept in any integer precision that takes at most `kept_bytes` for each."""

    def __cinit__(self, TiledSearch search not None, Py_ssize_t task_rows, Py_ssize_t kept_bytes):
        cdef Py_ssize_t n = search.rows.n, n_tasks = ceil_div(n, task_rows)
        cdef int level
        self.search, self.task_rows, self.kept_words = search, task_rows, kept_bytes // 4
        self.scratch_words = round_up(task_rows * record_words(&search.tiers[<int>FLOATS]), 16)
        self.scratch = <int32_t*>search.rows.arena.take(
            4 * search.rows.team.size * self.scratch_words
        )
        self.kept = <int32_t*>search.rows.arena.take(4 * (n * self.kept_words + LANES))
        self.is_kept = <uint8_t*>search.rows.arena.take(n_tasks * task_rows if kept_bytes else 0)
        self.kept_levels = <uint8_t*>search.rows.arena.zeros(n_tasks)
        for level in range(search.coarsest + 1):
            if self.keeps(level):
                self.centers[level] = <int32_t*>search.rows.arena.zeros(
                    4 * round_up(search.capacity, LANES) * center_words(&search.tiers[level])
                )

    cdef bint keeps(self, int level) noexcept nogil:
        return level != FLOATS and record_words(&self.search.tiers[level]) <= self.kept_words

    cdef double cycles(self, int level) noexcept nogil:
        """To get one row's record."""
        cdef double reading = self.search.rows.read_cycles
        if self.keeps(level):
            return reading * 4 * self.search.tiers[level].n_words / self.search.rows.row_bytes
        return reading + PACKING_CYCLES * self.search.rows.d

    cdef int load_centers(self) except -1 nogil:
        """For after the search has loaded them."""
        cdef Py_ssize_t n_panels = ceil_div(self.search.capacity, LANES)
        return self.search.rows.team.run(
            <Task>self.center_task, <void*>self, n_panels, n_panels * (50 + 8 * self.kept_words)
        )

    cdef void center_task(self, Py_ssize_t panel, int _thread) noexcept nogil:
        cdef const char* places[LANES]
        cdef const Tier* tier
        cdef int level, lane
        for level in range(self.search.coarsest + 1):
            if self.keeps(level):
                tier = &self.search.tiers[level]
                for lane in range(LANES):
                    places[lane] = <char*>(
                        self.centers[level] + (panel * LANES + lane) * center_words(tier)
                    )
                spread_lanes(
                    <vf*>panel_at(tier, tier.panels, panel), sizeof(Center) // 4 + tier.n_words,
                    places,
                )

    cdef void open(self, Shelf* shelf, Py_ssize_t task, int level, int thread) noexcept nogil:
        """What the task has kept in another precision is forgotten."""
        shelf.first, shelf.thread = task * self.task_rows, thread
        shelf.tier = self.search.tiers[level]
        shelf.record_words = record_words(&shelf.tier)
        shelf.records, shelf.is_kept = self.scratch + thread * self.scratch_words, NULL
        if self.keeps(level):
            shelf.records = self.kept + shelf.first * self.kept_words
            shelf.is_kept = self.is_kept + shelf.first
            if self.kept_levels[task] != level:
                self.kept_levels[task] = level
                memset(shelf.is_kept, False, self.task_rows)

    cdef void pack(self, const Shelf* shelf, const int32_t* listed, int count) noexcept nogil:
        """Give records to the listed rows that have none."""
        cdef int32_t new[MAX_TASK_ROWS]
        cdef Block block
        cdef int i
        if shelf.is_kept:
            count, listed = claim_new(shelf.is_kept, listed, count, new), new
        for i from 0 <= i < count by BLOCK:
            self.search.rows.gather(&block, shelf.first, listed, i, count, shelf.thread)
            self.search.store_rows(
                &shelf.tier, &block, RECORD_HEAD, shelf.first, shelf.records, shelf.thread
            )

    cdef void bound_distances(
        self, const Shelf* shelf, const int32_t* listed, int count, const int32_t* places,
        float* out,
    ) noexcept nogil:
        """At least the distance from each listed row, which is kept, to the centre at its place.

        `out` has room for whole vectors.
        """
        cdef const Record* rows[LANES]
        cdef const Center* centers[LANES]
        cdef const int32_t* all_centers = self.centers[<int>shelf.tier.precision]
        cdef Py_ssize_t row, size = center_words(&shelf.tier)
        cdef int i, lane
        for i from 0 <= i < count by LANES:
            for lane in range(LANES):
                row = listed[min(i + lane + LANES, count - 1)]
                prefetch_ragged(<char*>record_of(shelf, row), 4 * size - 4)
                row = listed[min(i + lane, count - 1)]
                rows[lane] = record_of(shelf, row)
                centers[lane] = <Center*>(all_centers + places[row] * size)
            if shelf.tier.precision == BYTES:
                store(out + i, bound_pairs(&shelf.tier, rows, centers, BYTES))
            else:
                store(out + i, bound_pairs(&shelf.tier, rows, centers, SHORTS))
