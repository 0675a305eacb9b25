"""Yinyang k-means (Ding et al. 2015): a lower bound for each row and group of nearby centres.

A row's bound for a group covers every centre in it but the row's own. Each step loosens the bounds
(yinyang_drifts.pyx), lists the rows whose bounds are violated, tightens their upper bounds, and
scans the groups that are still not ruled out (yinyang_scan.pyx).
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, quick_distance
from ..core.simd cimport (
    GATHER_SPAN, LANES, at_most, bits_of, ceil_div, choose_i, first_bits, lane_numbers, less, load,
    look_up, minimum, prefetch_ragged, round_up, splat, splat_i, store, store_chosen, sum_lanes,
    to_float, vf, vi,
)
from ..core.team cimport Task
from ..core.tuning cimport (
    GATHER_ROW_CYCLES, GROUP_RECHECK_CYCLES, MAX_YINYANG_TASK_CYCLES, TIGHTENED_SHARE,
    YINYANG_TASK_BYTES,
)
from ..data.rows cimport BLOCK, Block
from ..search.collectors cimport GroupBounds
from ..search.nearest cimport Found
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport (
    FAR_DISTANCE, ROW_NORM_LIMIT, WIDEN, PackedCenters, upper_from_square,
)
from ..tiles.packing cimport FLOATS
from .row_cache cimport MAX_SCAN_ROWS, RowCache, cached_row, pack_missing_rows, row_words
from .strategy cimport BoundedStrategy
from .yinyang_drifts cimport EPOCHS, GroupDrifts, loosened, stamped
from .yinyang_scan cimport GroupScanner, ScanState


GROUP_UNIT = GATHER_SPAN * LANES  # a group's size is a multiple of this
MAX_GROUPED_TASK_ROWS = MAX_SCAN_ROWS
GROUP_BOUND_BYTES = sizeof(float)  # for each row and group


cdef struct Violations:
    int count
    int32_t rows[MAX_SCAN_ROWS + LANES]
    float least[MAX_SCAN_ROWS]  # the least of each row's lower bounds


@cython.final
cdef class Yinyang(BoundedStrategy):
    """Groups are runs of `group_size` centres, in the order given to `TiledSearch.arrange`.

    `GroupDrifts` explains `n_epochs`, and `RowCache` explains `cache_bytes`.
    """

    cdef TiledSearch tiles
    cdef GroupDrifts drifts
    cdef RowCache row_cache
    cdef GroupScanner scanner
    cdef readonly Py_ssize_t group_size
    cdef Py_ssize_t n_groups, task_rows
    cdef float* upper
    cdef float* lower  # [task][group][row]
    cdef uint8_t* levels  # the precision in which each task gathers
    cdef bint always_gather  # even where starting from scratch would be quicker: for tests

    def __init__(
        self, TiledSearch search not None, labels, Py_ssize_t group_size, int n_epochs,
        Py_ssize_t cache_bytes, Py_ssize_t max_task_rows=MAX_SCAN_ROWS, bint always_gather=False,
    ):
        self.attach(search, labels)
        cdef Py_ssize_t k = search.capacity, n = self.rows.n
        self.tiles, self.group_size, self.always_gather = search, group_size, always_gather
        self.task_rows = round_up(max(1, min(
            YINYANG_TASK_BYTES // (4 * row_words(&search.tiers[<int>search.coarsest])),
            <Py_ssize_t>(MAX_YINYANG_TASK_CYCLES / search.row_cycles(k)),
            ceil_div(n, 4 * self.rows.team.size), <Py_ssize_t>MAX_SCAN_ROWS, max_task_rows,
        )), BLOCK)
        self.drifts = GroupDrifts(search, group_size, n_epochs)
        self.row_cache = RowCache(search, self.task_rows, cache_bytes)
        self.scanner, self.n_groups = GroupScanner(self.drifts), self.drifts.n_groups
        self.upper = <float*>self.rows.arena.take(round_up(n, BLOCK) * sizeof(float))
        self.lower = <float*>self.rows.arena.take(
            round_up(n, self.task_rows) * self.n_groups * sizeof(float)
        )
        self.levels = <uint8_t*>self.rows.arena.take(ceil_div(n, self.task_rows))

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t place, k = self.search.capacity
        if self.fresh:
            self.drifts.epoch = 0
            for place in range(k):
                self.scanner.place_of[self.tiles.order[place]] = place
        self.load_centers()
        return self.rows.team.run(
            <Task>self.full_task if self.fresh else <Task>self.bounded_task, <void*>self,
            ceil_div(self.rows.n, self.task_rows), self.rows.n * self.search.row_cycles(k) / 2,
        )

    cdef int measure_drift(self) except -1 nogil:
        self.row_cache.load_centers()
        return self.drifts.advance(self.previous, self.drift)

    cdef void full_task(self, Py_ssize_t task, int thread) noexcept nogil:
        """Label a task's rows from scratch, and set all their bounds."""
        cdef Block block
        cdef Found found
        cdef GroupBounds table = GroupBounds(NULL, self.task_rows, self.group_size // LANES)
        cdef float* lower
        cdef Py_ssize_t g, r, row, first = task * self.task_rows
        cdef Py_ssize_t end = min(first + self.task_rows, self.rows.n)
        for row from first <= row < end by BLOCK:
            self.rows.read(&block, row, end, thread)
            table.lower = self.lower + first * self.n_groups + row - first
            self.tiles.find_with(&block, 0, True, &found, &table, thread)
            memcpy(self.labels + row, found.label, block.count * sizeof(int32_t))
            memcpy(self.upper + row, found.upper, block.count * sizeof(float))
            for g in range(self.n_groups):
                lower = table.lower + g * self.task_rows
                for r from 0 <= r < block.count by LANES:
                    store(lower + r, stamped(load(lower + r), self.drifts.epoch))
        if self.fresh:
            self.levels[task] = self.tiles.next_tier(thread).precision

    cdef void bounded_task(self, Py_ssize_t task, int thread) noexcept nogil:
        """Label a task's rows by scanning only the groups that their bounds do not rule out."""
        cdef Py_ssize_t first = task * self.task_rows
        cdef ScanState* s = self.scanner.state_for(thread)
        cdef Violations violations
        s.size, s.stride = min(self.task_rows, self.rows.n - first), self.task_rows
        s.labels, s.upper = self.labels + first, self.upper + first
        s.lower = self.lower + first * self.n_groups
        self.row_cache.open(&s.cache, task, self.levels[task], thread)
        cdef double scans = TIGHTENED_SHARE * self.list_violated(s, &violations)
        cdef int count = violations.count
        if count == 0:
            return
        if not (self.always_gather or self.gathering_pays(s, count, scans)):
            self.full_task(task, thread)
            return
        self.tighten(s, &violations)
        # The next task will probably read most of its cached rows too.
        if s.cache.is_cached and 2 * count > s.size:
            s.ahead = <char*>(s.cache.words + s.size * self.row_cache.cache_words)
            s.ahead_end = s.ahead + 4 * s.size * s.cache.row_words
        scans = self.scanner.scan_groups(s) if violations.count else 0
        self.levels[task] -= self.is_too_coarse(s, count, scans)

    cdef bint gathering_pays(self, const ScanState* s, int count, double scans) noexcept nogil:
        """Whether scanning groups for `count` rows is cheaper than labelling all from scratch."""
        cdef const PackedCenters* tier = &s.cache.tier
        return (
            scans * self.scanner.cycles(tier)
            + count * (GATHER_ROW_CYCLES + self.row_cache.cycles(tier.precision))
        ) <= s.size * (self.row_cache.cycles(FLOATS) + self.search.capacity * tier.pair_cycles)

    cdef bint is_too_coarse(self, const ScanState* s, int count, double scans) noexcept nogil:
        """Whether rechecks that changed nothing cost more than a finer precision would have."""
        cdef const PackedCenters* tier = &s.cache.tier
        if tier.precision == FLOATS or not self.tiles.adaptive:
            return False
        cdef const PackedCenters* finer = &self.tiles.tiers[tier.precision - 1]
        cdef double scan_cost = self.scanner.cycles(finer) - self.scanner.cycles(tier)
        cdef double row_cost = (
            self.row_cache.cycles(finer.precision) - self.row_cache.cycles(tier.precision)
        )
        cdef double recheck_cost = GROUP_RECHECK_CYCLES + 3 * self.rows.read_cycles
        return s.n_failed * recheck_cost > scans * scan_cost + count * row_cost

    cdef double list_violated(self, ScanState* s, Violations* violations) noexcept nogil:
        """Loosen the bounds, and write to `violations` the rows whose label may have changed.

        At epoch 0, it stamps all bounds afresh. Returns the number of violated lower bounds.
        """
        cdef float* least = violations.least
        cdef float* upper = s.upper
        cdef float losses[EPOCHS]
        cdef float* lower
        cdef vf bound
        cdef Py_ssize_t g
        cdef int r, size = s.size, count = 0
        cdef bint restamps = self.drifts.epoch == 0
        cdef vi n_violated = splat_i(0)
        for r from 0 <= r < size by LANES:
            bound = splat(INFINITY)
            if r + LANES <= size:
                bound = load(upper + r) + look_up(self.drift, s.labels + r, self.search.capacity)
            store(upper + r, bound * splat(WIDEN))
            store(least + r, splat(INFINITY))
            store(&s.reach[r], splat(-INFINITY))
        for g in range(self.n_groups):
            lower = s.lower + g * self.task_rows
            memcpy(losses, self.drifts.losses + g * EPOCHS, sizeof(losses))
            for r from 0 <= r < size by LANES:
                bound = loosened(load(lower + r), losses)
                if restamps:
                    store(lower + r, stamped(bound, 0))
                store(least + r, minimum(bound, load(least + r)))
                n_violated = choose_i(
                    at_most(bound, load(upper + r)), n_violated + splat_i(1), n_violated
                )
        for r from 0 <= r < size by LANES:
            count += store_chosen(
                &violations.rows[count], lane_numbers() + splat_i(r),
                ~bits_of(less(load(upper + r), load(least + r))) & first_bits(size - r),
            )
        violations.count = count
        return sum_lanes(to_float(n_violated))

    cdef void tighten(self, ScanState* s, Violations* violations) noexcept nogil:
        """Recompute the listed rows' upper bounds. Those still violated are packed for the scan."""
        cdef int32_t* listed = violations.rows
        cdef int i, row, count = violations.count
        for i in range(count):
            s.place[listed[i]] = self.scanner.place_of[s.labels[listed[i]]]
        if s.cache.is_cached:
            count = self.tighten_from_cache(s, listed, count, violations.least)
        else:
            count = self.tighten_and_pack(s, listed, count, violations.least)
        violations.count = count
        for i in range(count):
            row = listed[i]
            if cached_row(&s.cache, row).norm <= ROW_NORM_LIMIT and s.upper[row] < FAR_DISTANCE / 2:
                s.reach[row] = s.upper[row]
            else:
                self.settle_alone(s, row)

    cdef int tighten_from_cache(
        self, ScanState* s, int32_t* listed, int count, const float* least
    ) noexcept nogil:
        """Tighten from the cache. Keeps in `listed` the rows still violated, and counts them."""
        cdef float bounds[MAX_SCAN_ROWS]
        cdef float* upper = s.upper
        cdef int i, row, left = 0
        pack_missing_rows(self.tiles, &s.cache, listed, count)
        self.row_cache.bound_distances(&s.cache, listed, count, s.place, bounds)
        for i in range(count):
            row = listed[left] = listed[i]
            upper[row] = min(bounds[i], upper[row])
            left += not upper[row] < least[row]
        return left

    cdef int tighten_and_pack(
        self, ScanState* s, int32_t* listed, int count, const float* least
    ) noexcept nogil:
        """Tighten from X. Keeps in `listed` the rows still violated, packs them and counts them."""
        cdef Block block
        cdef Centers centers = self.search.centers
        cdef float* upper = s.upper
        cdef double squares[BLOCK]
        cdef int i, r, row, left = 0, packed = 0, lead = self.rows.lead
        for i from 0 <= i < count by BLOCK:
            self.rows.gather(&block, s.cache.first, listed, i, count, s.cache.thread)
            for r in range(block.count):
                prefetch_ragged(block.row[r + lead], centers.row_bytes)
                squares[r] = quick_distance(&centers, block.row[r], s.labels[listed[i + r]])
            for r in range(block.count):
                row = listed[left] = listed[i + r]
                upper[row] = upper_from_square(&centers, squares[r], self.search.scale)
                left += not upper[row] < least[row]
            # Pack them while they are in the CPU's cache, in whole panels except at the end.
            r = left - packed
            r -= r % LANES if i + BLOCK < count else 0
            pack_missing_rows(self.tiles, &s.cache, listed + packed, r)
            packed += r
        return left

    cdef void settle_alone(self, ScanState* s, int row) noexcept nogil:
        """Label exactly a row that is out of the scaled range, and give it bounds that fail."""
        cdef const char* values = self.rows.row(s.cache.first + row, s.cache.thread)
        cdef Py_ssize_t g
        s.labels[row], s.upper[row] = self.search.compare_all(values, 0).label, INFINITY
        for g in range(self.n_groups):
            s.lower[g * s.stride + row] = 0
