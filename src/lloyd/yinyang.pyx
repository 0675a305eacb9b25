"""One lower bound for each row and group of nearby centres (Yinyang: Ding et al. 2015).

A row's bound for a group covers every centre in it but the row's own. This finds the rows in
doubt, and a Visitor labels them.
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
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Found
from ..search.tiled cimport Table, TiledSearch
from ..tiles.error_bounds cimport FAR_DISTANCE, ROW_NORM_LIMIT, WIDEN, Tier, upper_from_square
from ..tiles.packing cimport FLOATS
from .row_cache cimport MAX_TASK_ROWS, Records, record_of, record_words
from .strategy cimport BoundedStrategy
from .yinyang_drifts cimport EPOCHS, GroupDrifts, loosened, stamped
from .yinyang_scan cimport Stretch, Visitor

cdef enum:
    # More rows in a task fill more tiles, but their records should stay in the second cache.
    TASK_BYTES = 1 << 19

cdef double MAX_TASK_CYCLES = 1e8  # bounds Ctrl-C's delay
cdef double ROW_CYCLES = 30  # what gathering adds for each row in doubt
cdef double TIGHTENED = 0.75  # the share of its visits left once a row's own distance is known
cdef double CHALLENGE_CYCLES = 150  # apart from reading the row and two centres

GROUP_UNIT = GATHER_SPAN * LANES  # a group's size is a multiple of this
MAX_GROUPED_TASK_ROWS = MAX_TASK_ROWS


cdef struct Doubts:
    int count
    int32_t rows[MAX_TASK_ROWS + LANES]
    float least[MAX_TASK_ROWS]  # of every row's lower bounds


@cython.final
cdef class Yinyang(BoundedStrategy):
    """Groups are runs of `group_size` centres in the order given to TileSearch.arrange.

    GroupDrifts explains `n_epochs`, and Records `kept_bytes`.
    """

    cdef TiledSearch tiles
    cdef GroupDrifts drifts
    cdef Records records
    cdef Visitor visitor
    cdef readonly Py_ssize_t group_size
    cdef Py_ssize_t n_groups, task_rows
    cdef float* upper
    cdef float* lower  # [task][group][row]
    cdef uint8_t* levels  # the precision in which each task gathers
    cdef bint always_gather  # even where starting from scratch would be quicker: for tests

    def __init__(
        self, TiledSearch search not None, labels, Py_ssize_t group_size, int n_epochs,
        Py_ssize_t kept_bytes, Py_ssize_t most_task_rows=MAX_TASK_ROWS, bint always_gather=False,
    ):
        self.attach(search, labels)
        cdef Py_ssize_t k = search.capacity, n = self.rows.n
        self.tiles, self.group_size, self.always_gather = search, group_size, always_gather
        self.task_rows = round_up(max(1, min(
            TASK_BYTES // (4 * record_words(&search.tiers[<int>search.coarsest])),
            <Py_ssize_t>(MAX_TASK_CYCLES / search.row_cycles(k)),
            ceil_div(n, 4 * self.rows.team.size), <Py_ssize_t>MAX_TASK_ROWS, most_task_rows,
        )), BLOCK)
        self.drifts = GroupDrifts(search, group_size, n_epochs)
        self.records = Records(search, self.task_rows, kept_bytes)
        self.visitor, self.n_groups = Visitor(self.drifts), self.drifts.n_groups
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
                self.visitor.place_of[self.tiles.order[place]] = place
        self.load_centers()
        return self.rows.team.run(
            <Task>self.first_task if self.fresh else <Task>self.later_task, <void*>self,
            ceil_div(self.rows.n, self.task_rows), self.rows.n * self.search.row_cycles(k) / 2,
        )

    cdef int survey(self) except -1 nogil:
        self.records.load_centers()
        return self.drifts.advance(self.previous, self.drift)

    cdef void first_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef Table table = Table(NULL, self.task_rows, self.group_size // LANES)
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

    cdef void later_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t first = task * self.task_rows
        cdef Stretch* s = self.visitor.stretch_for(thread)
        cdef Doubts doubts
        s.size, s.stride = min(self.task_rows, self.rows.n - first), self.task_rows
        s.labels, s.upper = self.labels + first, self.upper + first
        s.lower = self.lower + first * self.n_groups
        self.records.open(&s.shelf, task, self.levels[task], thread)
        cdef double visits = TIGHTENED * self.list_doubtful(s, &doubts)
        cdef int count = doubts.count
        if count == 0:
            return
        if not (self.always_gather or self.gathering_pays(s, count, visits)):
            self.first_task(task, thread)
            return
        self.tighten(s, &doubts)
        if s.shelf.is_kept and 2 * count > s.size:  # the next task will need most of its records
            s.ahead = <char*>(s.shelf.records + s.size * self.records.kept_words)
            s.ahead_end = s.ahead + 4 * s.size * s.shelf.record_words
        visits = self.visitor.visit_groups(s) if doubts.count else 0
        self.levels[task] -= self.is_too_coarse(s, count, visits)

    cdef bint gathering_pays(self, const Stretch* s, int count, double visits) noexcept nogil:
        cdef const Tier* tier = &s.shelf.tier
        return (
            visits * self.visitor.cycles(tier)
            + count * (ROW_CYCLES + self.records.cycles(tier.precision))
        ) <= s.size * (self.records.cycles(FLOATS) + self.search.capacity * tier.pair_cycles)

    cdef bint is_too_coarse(self, const Stretch* s, int count, double visits) noexcept nogil:
        """Whether failed challenges have cost more than the next precision would have added."""
        cdef const Tier* tier = &s.shelf.tier
        if tier.precision == FLOATS or not self.tiles.adaptive:
            return False
        cdef const Tier* finer = &self.tiles.tiers[tier.precision - 1]
        return s.n_failed * (CHALLENGE_CYCLES + 3 * self.rows.read_cycles) > (
            visits * (self.visitor.cycles(finer) - self.visitor.cycles(tier))
            + count * (self.records.cycles(finer.precision) - self.records.cycles(tier.precision))
        )

    cdef double list_doubtful(self, Stretch* s, Doubts* doubts) noexcept nogil:
        """List the rows whose label may have changed. At epoch 0, stamp all bounds afresh.

        Returns the number of lower bounds that are in doubt.
        """
        cdef float* least = doubts.least
        cdef float* upper = s.upper
        cdef float losses[EPOCHS]
        cdef float* lower
        cdef vf bound
        cdef Py_ssize_t g
        cdef int r, size = s.size, count = 0
        cdef bint restamps = self.drifts.epoch == 0
        cdef vi pairs = splat_i(0)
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
                pairs = choose_i(at_most(bound, load(upper + r)), pairs + splat_i(1), pairs)
        for r from 0 <= r < size by LANES:
            count += store_chosen(
                &doubts.rows[count], lane_numbers() + splat_i(r),
                ~bits_of(less(load(upper + r), load(least + r))) & first_bits(size - r),
            )
        doubts.count = count
        return sum_lanes(to_float(pairs))

    cdef void tighten(self, Stretch* s, Doubts* doubts) noexcept nogil:
        """Renew the rows' upper bounds. Those that stay in doubt get a record and a reach."""
        cdef int i, row
        for i in range(doubts.count):
            s.place[doubts.rows[i]] = self.visitor.place_of[s.labels[doubts.rows[i]]]
        if s.shelf.is_kept:
            doubts.count = self.tighten_by_records(s, doubts.rows, doubts.count, doubts.least)
        else:
            doubts.count = self.tighten_and_pack(s, doubts.rows, doubts.count, doubts.least)
        for i in range(doubts.count):
            row = doubts.rows[i]
            if record_of(&s.shelf, row).norm <= ROW_NORM_LIMIT and s.upper[row] < FAR_DISTANCE / 2:
                s.reach[row] = s.upper[row]
            else:
                self.settle_alone(s, row)

    cdef int tighten_by_records(
        self, Stretch* s, int32_t* listed, int count, const float* least
    ) noexcept nogil:
        cdef float bounds[MAX_TASK_ROWS]
        cdef float* upper = s.upper
        cdef int i, row, left = 0
        self.records.pack(&s.shelf, listed, count)
        self.records.bound_distances(&s.shelf, listed, count, s.place, bounds)
        for i in range(count):
            row = listed[left] = listed[i]
            upper[row] = min(bounds[i], upper[row])
            left += not upper[row] < least[row]
        return left

    cdef int tighten_and_pack(
        self, Stretch* s, int32_t* listed, int count, const float* least
    ) noexcept nogil:
        cdef Block block
        cdef Centers centers = self.search.centers
        cdef float* upper = s.upper
        cdef double squares[BLOCK]
        cdef int i, r, row, left = 0, packed = 0, lead = self.rows.lead
        for i from 0 <= i < count by BLOCK:
            self.rows.gather(&block, s.shelf.first, listed, i, count, s.shelf.thread)
            for r in range(block.count):
                prefetch_ragged(block.row[r + lead], centers.row_bytes)
                squares[r] = quick_distance(&centers, block.row[r], s.labels[listed[i + r]])
            for r in range(block.count):
                row = listed[left] = listed[i + r]
                upper[row] = upper_from_square(&centers, squares[r], self.search.scale)
                left += not upper[row] < least[row]
            r = left - packed  # packed while they are in the cache, in whole panels until the end
            r -= r % LANES if i + BLOCK < count else 0
            self.records.pack(&s.shelf, listed + packed, r)
            packed += r
        return left

    cdef void settle_alone(self, Stretch* s, int row) noexcept nogil:
        """Label a row that the frame cannot hold. It keeps no bounds."""
        cdef const char* values = self.rows.row(s.shelf.first + row, s.shelf.thread)
        cdef Py_ssize_t g
        s.labels[row], s.upper[row] = self.search.compare_all(values, 0).label, INFINITY
        for g in range(self.n_groups):
            s.lower[g * s.stride + row] = 0
