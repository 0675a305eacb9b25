"""One lower bound for each row and group of nearby centres (Yinyang: Ding et al. 2015).

A group is a whole number of tiles. The rows that need a group are gathered, so tiles run full.
A row's bound for a group covers every centre in it but the row's own.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from .assign cimport Table, TileSearch
from .distances cimport Centers, Claim, claim_of, quick_distance, settle
from .drifts cimport EPOCHS, GroupDrifts, loosened, stamped
from .frame cimport FLOATS, RECORD_HEAD
from .lloyd cimport BoundedStrategy
from .margins cimport (
    FAR_DISTANCE, ROW_NORM_LIMIT, WIDEN, Tier, lower_bound, lower_from_square, score_within,
    upper_bound, upper_from_square,
)
from .nearest cimport Found
from .records cimport Records, record_of
from .rows cimport BLOCK, Block
from .simd cimport (
    GATHER_HEIGHT, GATHER_SPAN, LANES, at_most, bits_of, choose, choose_i, first_bits, first_lane,
    lane_numbers, least_lane, less, load, look_up, lowest_bit, minimum, minimum_of_each, padded,
    pieces, prefetch_ragged, splat, splat_i, store, store_chosen, store_i, sum_lanes, to_float, vf,
    vi, vm,
)
from .team cimport Task
from .tiles cimport lane_of
from .visits cimport Batch, Visit, score_visit

cdef enum:
    # More rows in a task fill more tiles, but their packed form should stay in the second cache.
    MOST_TASK_ROWS = 20 * BLOCK
    TASK_BYTES = 1 << 19
    BATCHES = 4  # of LANES rows, which go through each stage of a visit together, and so overlap
    MOST_CHALLENGES = 64  # that wait to be settled, while their rows come from memory

cdef double MOST_TASK_CYCLES = 1e8  # bounds Ctrl-C's delay

# What gathering adds for each row in doubt, and for each of its groups.
cdef double ROW_CYCLES = 30, VISIT_CYCLES = 10
cdef double TIGHTENED = 0.75  # the share of those groups left once a row's own distance is known
cdef double PACKING_CYCLES = 0.5  # for each column
cdef double CHALLENGE_CYCLES = 150  # apart from reading the row and two centres
cdef double AHEAD_BYTES = 2  # prefetched in each cycle of tiles; more would stall them
cdef float NO_LOSSES[EPOCHS]

GROUP_UNIT = GATHER_SPAN * LANES  # a group's size is a multiple of this


cdef struct Stretch:
    # One task's rows, numbered from `first`.
    Visit visit
    Py_ssize_t first
    int size, thread
    float* lower  # [group][row]
    float least[MOST_TASK_ROWS]  # of each row's lower bounds
    float reach[MOST_TASK_ROWS]  # at least the distance to the nearest centre; -inf if not in doubt
    int32_t place[MOST_TASK_ROWS]  # of the row's own centre, in the panels
    # Centres that may be nearer to a row than its own.
    int n_challenges, n_failed
    int32_t* challenged
    int32_t* challengers


@cython.final
cdef class GroupBounds(BoundedStrategy):
    """Groups are runs of `group_size` centres in the order given to TileSearch.arrange.

    GroupDrifts explains `n_epochs`, and Records `kept_bytes`.
    """

    cdef TileSearch tiles
    cdef GroupDrifts drifts
    cdef Records records
    cdef readonly Py_ssize_t group_size
    cdef Py_ssize_t n_groups, task_rows, thread_bytes, list_size
    cdef float* upper  # at least each row's distance to its centre
    cdef float* lower  # [task][group][row], stamped
    cdef int32_t* place_of
    cdef uint8_t* levels  # the precision in which each task gathers
    cdef char* scratch
    cdef bint always_gather  # even where starting from scratch would be quicker: for tests

    def __init__(
        self, TileSearch search not None, labels, Py_ssize_t group_size, int n_epochs,
        Py_ssize_t kept_bytes, bint always_gather=False,
    ):
        self.attach(search, labels)
        self.always_gather = always_gather
        cdef Py_ssize_t k = search.capacity, n = self.rows.n
        self.drifts = GroupDrifts(search, group_size, n_epochs)
        self.tiles, self.group_size, self.n_groups = search, group_size, self.drifts.n_groups
        self.task_rows = padded(max(1, min(
            TASK_BYTES // (4 * (RECORD_HEAD + search.tiers[<int>search.coarsest].n_words)),
            <Py_ssize_t>(MOST_TASK_CYCLES / search.row_cycles(k)),
            pieces(n, 4 * self.rows.team.size), <Py_ssize_t>MOST_TASK_ROWS,
        )), BLOCK)
        self.records = Records(search, self.task_rows, kept_bytes)
        self.upper = <float*>self.rows.arena.take(padded(n, BLOCK) * sizeof(float))
        self.lower = <float*>self.rows.arena.take(
            padded(n, self.task_rows) * self.n_groups * sizeof(float)
        )
        self.place_of = <int32_t*>self.rows.arena.take(k * sizeof(int32_t))
        self.levels = <uint8_t*>self.rows.arena.take(pieces(n, self.task_rows))
        self.list_size = padded(BATCHES * LANES * group_size + MOST_CHALLENGES + LANES, 16)
        self.thread_bytes = padded(3 * 4 * self.list_size + sizeof(Stretch), 64)
        self.scratch = <char*>self.rows.arena.take(self.rows.team.size * self.thread_bytes)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t place, k = self.search.capacity
        if self.fresh:
            self.drifts.epoch = 0
            for place in range(k):
                self.place_of[self.tiles.order[place]] = place
        self.load_centers()
        return self.rows.team.run(
            <Task>self.first_task if self.fresh else <Task>self.later_task, <void*>self,
            pieces(self.rows.n, self.task_rows), self.rows.n * self.search.row_cycles(k) / 2,
        )

    cdef int survey(self) except -1 nogil:
        self.records.load_centers()
        return self.drifts.advance(self.previous, self.drift)

    cdef inline const float* losses_of(self, Py_ssize_t g) noexcept nogil:
        """For bounds that `list_doubtful` has seen."""
        return self.drifts.losses + g * EPOCHS if self.drifts.epoch else &NO_LOSSES[0]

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

    cdef Stretch* open_stretch(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef int32_t* lists = <int32_t*>(self.scratch + thread * self.thread_bytes)
        cdef Stretch* s = <Stretch*>(lists + 3 * self.list_size)
        cdef Visit* v = &s.visit
        s.first, s.thread = task * self.task_rows, thread
        s.size = min(self.task_rows, self.rows.n - s.first)
        s.lower = self.lower + s.first * self.n_groups
        s.n_challenges = s.n_failed = 0
        self.records.open(&v.shelf, task, self.levels[task], thread)
        v.reach, v.place, v.scores = s.reach, s.place, <vf*>lists
        s.challenged, s.challengers = lists + self.list_size, lists + 2 * self.list_size
        v.ahead = v.ahead_end = NULL
        return s

    cdef void later_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Stretch* s = self.open_stretch(task, thread)
        cdef Visit* v = &s.visit
        cdef int32_t listed[MOST_TASK_ROWS + 2 * LANES]
        cdef int r, count, size = s.size, n_doubtful = self.list_doubtful(s, listed)
        if n_doubtful < 0:
            self.first_task(task, thread)
        if n_doubtful <= 0 or not self.open_rows(s, listed, n_doubtful):
            return
        if v.shelf.is_kept and 2 * n_doubtful > size:  # the next task will need most of its own
            v.ahead = <char*>(v.shelf.records + size * self.records.kept_words)
            v.ahead_end = v.ahead + 4 * size * v.shelf.record_words
            v.pace = padded(<int>(AHEAD_BYTES * GATHER_HEIGHT * self.visit_cycles(s)), 64)
        cdef Py_ssize_t g, visits = 0
        cdef float losses[EPOCHS]
        cdef const float* lower
        for g in range(self.n_groups):
            lower, count = s.lower + g * self.task_rows, 0
            memcpy(losses, self.losses_of(g), sizeof(losses))
            for r from 0 <= r < size by LANES:
                count += store_chosen(
                    listed + count, lane_numbers() + splat_i(r),
                    bits_of(less(loosened(load(lower + r), losses), load(&s.reach[r]))),
                )
            for r in range(count, padded(count, GATHER_HEIGHT)):
                listed[r] = listed[count - 1]
            for r from 0 <= r < count by BATCHES * LANES:
                self.visit(s, g, listed + r, min(count - r, BATCHES * LANES))
            visits += count
        self.settle_challenges(s)
        self.levels[task] -= self.is_too_coarse(s, n_doubtful, visits)

    cdef inline double visit_cycles(self, const Stretch* s) noexcept nogil:
        return VISIT_CYCLES + self.group_size * s.visit.shelf.tier.pair_cycles

    cdef inline double row_cycles(self, int level) noexcept nogil:
        """To get a row's record."""
        if self.records.keeps(level):
            return self.rows.read_cycles / self.rows.row_bytes * 4 * self.tiles.tiers[level].n_words
        return self.rows.read_cycles + PACKING_CYCLES * self.rows.d

    cdef bint is_too_coarse(self, const Stretch* s, int count, Py_ssize_t visits) noexcept nogil:
        """Whether failed challenges have cost more than the next precision would have added."""
        cdef const Tier* tier = &s.visit.shelf.tier
        if tier.precision == FLOATS or not self.tiles.adaptive:
            return False
        cdef int finer = tier.precision - 1
        return s.n_failed * (CHALLENGE_CYCLES + 3 * self.rows.read_cycles) > (
            visits * self.group_size * (self.tiles.tiers[finer].pair_cycles - tier.pair_cycles)
            + count * (self.row_cycles(finer) - self.row_cycles(tier.precision))
        )

    cdef int list_doubtful(self, Stretch* s, int32_t* listed) noexcept nogil:
        """List the rows whose label may have changed. At epoch 0, stamp all bounds afresh.

        Returns -1 if starting from scratch would be quicker.
        """
        cdef float* least = s.least
        cdef float* upper = self.upper + s.first
        cdef const int32_t* labels = self.labels + s.first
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
                bound = load(upper + r) + look_up(self.drift, labels + r, self.search.capacity)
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
                listed + count, lane_numbers() + splat_i(r),
                ~bits_of(less(load(upper + r), load(least + r))) & first_bits(size - r),
            )
        cdef const Tier* tier = &s.visit.shelf.tier
        if not self.always_gather and (
            TIGHTENED * sum_lanes(to_float(pairs)) * self.visit_cycles(s)
            + count * (ROW_CYCLES + self.row_cycles(tier.precision))
            > size * (self.row_cycles(FLOATS) + self.search.capacity * tier.pair_cycles)
        ):
            return -1
        return count

    cdef int open_rows(self, Stretch* s, int32_t* listed, int count) noexcept nogil:
        """Renew the listed rows' upper bounds. Those that stay in doubt are opened, and counted."""
        cdef const float* upper = self.upper + s.first
        cdef const int32_t* labels = self.labels + s.first
        cdef int i, row
        for i in range(count):
            s.place[listed[i]] = self.place_of[labels[listed[i]]]
        if s.visit.shelf.is_kept:
            count = self.tighten_by_records(s, listed, count)
        else:
            count = self.tighten_and_pack(s, listed, count)
        for i in range(count):
            row = listed[i]
            s.reach[row] = upper[row]
            if not (
                record_of(&s.visit.shelf, row).norm <= ROW_NORM_LIMIT
                and upper[row] < FAR_DISTANCE / 2
            ):
                self.settle_alone(s, row)
        return count

    cdef int tighten_by_records(self, Stretch* s, int32_t* listed, int count) noexcept nogil:
        cdef float* upper = self.upper + s.first
        cdef int32_t new[MOST_TASK_ROWS]
        cdef float bounds[MOST_TASK_ROWS]
        cdef int i, row, left = 0, n_new = 0
        for i in range(count):
            new[n_new] = listed[i]
            n_new += 1 - s.visit.shelf.is_kept[listed[i]]
        if n_new:
            self.records.pack(&s.visit.shelf, new, n_new)
        self.records.bound_distances(&s.visit.shelf, listed, count, s.place, bounds)
        for i in range(count):
            row = listed[left] = listed[i]
            upper[row] = min(bounds[i], upper[row])
            left += not upper[row] < s.least[row]
        return left

    cdef int tighten_and_pack(self, Stretch* s, int32_t* listed, int count) noexcept nogil:
        cdef Block block
        cdef Centers centers = self.search.centers
        cdef float* upper = self.upper + s.first
        cdef const int32_t* labels = self.labels + s.first
        cdef double squares[BLOCK]
        cdef int i, r, row, left = 0, packed = 0, lead = self.rows.lead
        for i from 0 <= i < count by BLOCK:
            self.rows.gather(&block, s.first, listed, i, count, s.thread)
            for r in range(block.count):
                prefetch_ragged(block.row[r + lead], centers.row_bytes)
                squares[r] = quick_distance(&centers, block.row[r], labels[listed[i + r]])
            for r in range(block.count):
                row = listed[left] = listed[i + r]
                upper[row] = upper_from_square(&centers, squares[r], self.search.scale)
                left += not upper[row] < s.least[row]
            r = left - packed  # packed while they are in the cache, in whole panels until the end
            r -= r % LANES if i + BLOCK < count else 0
            self.records.pack(&s.visit.shelf, listed + packed, r)
            packed += r
        return left

    cdef void settle_alone(self, Stretch* s, int row) noexcept nogil:
        """Label a row that the frame cannot hold. It keeps no bounds."""
        cdef const char* values = self.rows.row(s.first + row, s.thread)
        cdef Py_ssize_t g
        self.labels[s.first + row] = self.search.compare_all(values, 0).label
        self.upper[s.first + row], s.reach[row] = INFINITY, -INFINITY
        for g in range(self.n_groups):
            s.lower[g * self.task_rows + row] = 0

    cdef void visit(
        self, Stretch* s, Py_ssize_t g, const int32_t* listed, int count
    ) noexcept nogil:
        """Renew a group's bound for some batches of rows; `listed` is padded to whole tiles."""
        cdef Visit* v = &s.visit
        if s.n_challenges >= MOST_CHALLENGES:  # not during a visit, which writes over its bounds
            self.settle_challenges(s)
        v.first_place = g * self.group_size
        cdef int n_panels = padded(
            min(self.group_size, self.search.capacity - v.first_place), GATHER_SPAN * LANES
        ) // LANES
        cdef Batch batches[BATCHES]
        cdef Batch* batch
        if n_panels == 1:  # compiles to its own loops
            score_visit(v, listed, count, 1, batches)
        else:
            score_visit(v, listed, count, n_panels, batches)
        cdef float* lower = s.lower + g * self.task_rows
        cdef float bounds[BATCHES * LANES]
        cdef vf least[LANES]
        cdef vf bound
        cdef int i, lane
        for i from 0 <= i < count by LANES:
            batch = batches + <unsigned>i // LANES
            for lane in range(LANES):
                least[lane] = batch.least[lane]
            batch.best = minimum_of_each(least)
            bound = lower_bound(&v.shelf.tier, &batch.rows, batch.best)
            batch.close = bits_of(at_most(bound, batch.reach)) & first_bits(count - i)
            store(bounds + i, stamped(bound, self.drifts.epoch))
        for i in range(count):
            lower[listed[i]] = bounds[i]
        for i from 0 <= i < count by LANES:
            batch = batches + <unsigned>i // LANES
            if batch.close:
                self.challenge(
                    s, g, listed + i, batch,
                    v.scores + i * n_panels if n_panels > 1 else &batch.least[0], n_panels,
                )

    cdef void challenge(
        self, Stretch* s, Py_ssize_t g, const int32_t* listed, const Batch* batch,
        const vf* scores, int n_panels,
    ) noexcept nogil:
        """Note the centres that may be nearest to a batch's close rows. The rest give the bound."""
        cdef const Tier* tier = &s.visit.shelf.tier
        cdef vf reach = minimum(batch.reach, upper_bound(tier, &batch.rows, batch.best))
        cdef vf rest, limits = score_within(tier, &batch.rows, reach)
        cdef float* lower = s.lower + g * self.task_rows
        cdef unsigned close = batch.close
        cdef float rests[LANES]
        cdef int lane, p, row
        cdef vm near
        store(rests, splat(INFINITY))
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            rest = splat(INFINITY)
            for p in range(lane * n_panels, (lane + 1) * n_panels):
                near = at_most(scores[p], lane_of(&limits, lane))
                rest = choose(near, rest, minimum(rest, scores[p]))
            rests[lane] = least_lane(rest)
        store(rests, stamped(lower_bound(tier, &batch.rows, load(rests)), self.drifts.epoch))
        close = batch.close
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            row = listed[lane]
            lower[row], s.reach[row] = rests[lane], (<float*>&reach)[lane]
            self.rows.prefetch_row(s.first + row)
            for p in range(n_panels):
                store_i(&s.challenged[s.n_challenges], splat_i(row))
                s.n_challenges += store_chosen(
                    &s.challengers[s.n_challenges],
                    lane_numbers() + splat_i(s.visit.first_place + p * LANES),
                    bits_of(at_most(scores[lane * n_panels + p], lane_of(&limits, lane))),
                )

    cdef void settle_challenges(self, Stretch* s) noexcept nogil:
        """Each loser lowers its group's bound."""
        cdef Centers centers = self.search.centers
        cdef int32_t* labels = self.labels + s.first
        cdef float* upper = self.upper + s.first
        cdef const char* values
        cdef Claim holder, loser
        cdef float* lower
        cdef vf bound
        cdef double scale = self.search.scale
        cdef int i, g, row, label
        for i in range(s.n_challenges):
            row, label = s.challenged[i], self.tiles.order[s.challengers[i]]
            values = self.rows.row(s.first + row, s.thread)
            holder = claim_of(&centers, values, labels[row])
            loser = settle(&centers, values, &holder, claim_of(&centers, values, label))
            s.n_failed += loser.label == label
            labels[row], s.place[row] = holder.label, self.place_of[holder.label]
            upper[row] = upper_from_square(&centers, holder.distance, scale)
            s.reach[row] = min(s.reach[row], upper[row])
            g = <unsigned>self.place_of[loser.label] // <unsigned>self.group_size
            lower = s.lower + g * self.task_rows + row
            bound = minimum(
                loosened(splat(lower[0]), self.losses_of(g)),
                splat(lower_from_square(&centers, loser.distance, scale)),
            )
            lower[0] = first_lane(stamped(bound, self.drifts.epoch))
        s.n_challenges = 0
