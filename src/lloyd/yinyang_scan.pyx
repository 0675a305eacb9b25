"""The group scans of Yinyang k-means (Ding et al. 2015).

For each group of centres, the rows whose bound for it is violated are gathered into tiles and
scored, which renews that bound. Centres that the scores cannot rule out are queued for an exact
recheck, and only that reads X.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport Candidate, Centers, candidate_for, settle
from ..core.simd cimport (
    GATHER_HEIGHT, GATHER_SPAN, LANES, at_most, bits_of, choose, equal_i, first_bits, first_lane,
    lane_numbers, less, load, lowest_bit, min_lane, minimum, minimum_of_each, prefetch_bytes,
    round_up, splat, splat_i, store, store_chosen, store_i, vf, vi, vm,
)
from ..core.tuning cimport GROUP_SCAN_CYCLES, MAX_QUEUED_RECHECKS, PREFETCH_BYTES_PER_CYCLE
from ..tiles.error_bounds cimport (
    PackedCenters, lower_bound, lower_from_square, panel_at, score_within, upper_bound,
    upper_from_square,
)
from ..tiles.microkernels cimport gathered_tile, lane_of
from ..tiles.packing cimport BYTES, FLOATS, SHORTS, Panel, Precision, RowHeader
from .row_cache cimport MAX_SCAN_ROWS, cached_row
from .yinyang_drifts cimport EPOCHS, GroupDrifts, loosened, pending_losses, stamped

cdef enum:
    SCAN_BATCHES = 4  # batches that go through each stage together, to overlap their latencies
    MAX_BATCHED_CENTERS = 256  # larger groups have no need of that, and it would take memory


cdef inline void score_rows(
    ScanState* s, const int32_t* listed, int count, int n_panels, Precision precision,
    ScanBatch* batches,
) noexcept nogil:
    cdef const RowHeader* rows[GATHER_HEIGHT]
    cdef const Panel* panels[GATHER_SPAN]
    cdef vf tile[GATHER_HEIGHT * GATHER_SPAN]
    cdef ScanBatch* batch
    cdef vf* least
    cdef vf score
    cdef vi places
    cdef unsigned base, lane, first_panel = <unsigned>s.first_place // LANES
    cdef int r, p, side
    for base from 0 <= base < <unsigned>count by GATHER_HEIGHT:
        batch, lane = batches + base // LANES, base % LANES
        least = &batch.least[lane]
        if s.ahead < s.ahead_end:
            prefetch_bytes(s.ahead, s.pace)
            s.ahead += s.pace
        for r in range(GATHER_HEIGHT):
            rows[r] = cached_row(&s.cache, listed[base + r])
            (<float*>&batch.rows.norm)[lane + r] = rows[r].norm
            (<float*>&batch.reach)[lane + r] = s.reach[listed[base + r]]
            if precision != FLOATS:
                (<float*>&batch.rows.length)[lane + r] = rows[r].length
                (<float*>&batch.rows.radius)[lane + r] = rows[r].radius
        for p from 0 <= p < n_panels by GATHER_SPAN:
            for side in range(GATHER_SPAN):
                panels[side] = panel_at(&s.cache.tier, s.cache.tier.panels, first_panel + p + side)
            gathered_tile(
                rows, panels, s.cache.tier.n_words, s.cache.tier.n_dominant, precision, tile
            )
            for side in range(GATHER_SPAN):
                places = lane_numbers() + splat_i(s.first_place + (p + side) * LANES)
                for r in range(GATHER_HEIGHT):
                    score = choose(
                        equal_i(places, splat_i(s.place[listed[base + r]])), splat(INFINITY),
                        tile[r * GATHER_SPAN + side],
                    )
                    least[r] = minimum(least[r], score) if p + side else score
                    if n_panels > 1:
                        s.scores[(base + r) * n_panels + p + side] = score


cdef inline void score_group(
    ScanState* s, const int32_t* listed, int count, int n_panels, ScanBatch* batches
) noexcept nogil:
    """Fill in the batches' rows, reach and least scores. A row's own centre scores infinity."""
    if s.cache.tier.precision == BYTES:
        score_rows(s, listed, count, n_panels, BYTES, batches)
    elif s.cache.tier.precision == SHORTS:
        score_rows(s, listed, count, n_panels, SHORTS, batches)
    else:
        score_rows(s, listed, count, n_panels, FLOATS, batches)


@cython.final
cdef class GroupScanner:
    def __cinit__(self, GroupDrifts drifts not None):
        self.tiles, self.drifts, self.group_size = drifts.search, drifts, drifts.group_size
        self.place_of = <int32_t*>self.tiles.rows.arena.take(self.tiles.capacity * sizeof(int32_t))
        self.scan_rows = LANES * (SCAN_BATCHES if self.group_size <= MAX_BATCHED_CENTERS else 1)
        self.list_size = round_up(
            self.scan_rows * self.group_size + MAX_QUEUED_RECHECKS + LANES, 16
        )
        self.thread_bytes = round_up(3 * self.list_size * sizeof(int32_t) + sizeof(ScanState), 64)
        self.scratch = <char*>self.tiles.rows.arena.take(
            self.tiles.rows.team.size * self.thread_bytes
        )

    cdef ScanState* state_for(self, int thread) noexcept nogil:
        """The thread's scratch, with an empty queue. The caller fills in the rows and bounds."""
        cdef int32_t* lists = <int32_t*>(self.scratch + thread * self.thread_bytes)
        cdef ScanState* s = <ScanState*>(lists + 3 * self.list_size)
        s.scores = <vf*>lists
        s.recheck_rows, s.recheck_places = lists + self.list_size, lists + 2 * self.list_size
        s.n_rechecks = s.n_failed = 0
        s.ahead = s.ahead_end = NULL
        return s

    cdef double cycles(self, const PackedCenters* tier) noexcept nogil:
        """About the cost of scanning one group for one row."""
        return GROUP_SCAN_CYCLES + self.group_size * tier.pair_cycles

    cdef Py_ssize_t scan_groups(self, ScanState* s) noexcept nogil:
        """Label the rows that have a reach. Returns how many pairs of row and group it scanned."""
        cdef int32_t listed[MAX_SCAN_ROWS + 2 * LANES]
        cdef float losses[EPOCHS]
        cdef const float* lower
        cdef Py_ssize_t g, scans = 0
        cdef int r, count, size = s.size
        s.pace = round_up(
            <int>(PREFETCH_BYTES_PER_CYCLE * GATHER_HEIGHT * self.cycles(&s.cache.tier)), 64
        )
        for g in range(self.drifts.n_groups):
            lower, count = s.lower + g * s.stride, 0
            memcpy(losses, pending_losses(self.drifts, g), sizeof(losses))
            for r from 0 <= r < size by LANES:
                count += store_chosen(
                    listed + count, lane_numbers() + splat_i(r),
                    bits_of(less(loosened(load(lower + r), losses), load(&s.reach[r]))),
                )
            for r in range(count, round_up(count, GATHER_HEIGHT)):
                listed[r] = listed[count - 1]
            for r from 0 <= r < count by self.scan_rows:
                self.scan(s, g, listed + r, min(count - r, self.scan_rows))
            scans += count
        self.run_rechecks(s)
        return scans

    cdef void scan(
        self, ScanState* s, Py_ssize_t g, const int32_t* listed, int count
    ) noexcept nogil:
        """Renew a group's bound for some batches of rows; `listed` is padded to whole tiles."""
        # Only between scans, since a scan overwrites the bounds that this lowers.
        if s.n_rechecks >= MAX_QUEUED_RECHECKS:
            self.run_rechecks(s)
        s.first_place = g * self.group_size
        cdef int n_panels = round_up(
            min(self.group_size, self.tiles.capacity - s.first_place), GATHER_SPAN * LANES
        ) // LANES
        cdef ScanBatch batches[SCAN_BATCHES]
        cdef ScanBatch* batch
        if n_panels == 1:  # a constant gives this case its own compiled loops
            score_group(s, listed, count, 1, batches)
        else:
            score_group(s, listed, count, n_panels, batches)
        cdef float* lower = s.lower + g * s.stride
        cdef float bounds[SCAN_BATCHES * LANES]
        cdef vf least[LANES]
        cdef vf bound
        cdef int i, lane
        for i from 0 <= i < count by LANES:
            batch = batches + <unsigned>i // LANES
            for lane in range(LANES):
                least[lane] = batch.least[lane]
            batch.best = minimum_of_each(least)
            bound = lower_bound(&s.cache.tier, &batch.rows, batch.best)
            batch.close = bits_of(at_most(bound, batch.reach)) & first_bits(count - i)
            store(bounds + i, stamped(bound, self.drifts.epoch))
        for i in range(count):
            lower[listed[i]] = bounds[i]
        for i from 0 <= i < count by LANES:
            batch = batches + <unsigned>i // LANES
            if batch.close:
                self.queue_rechecks(
                    s, g, listed + i, batch,
                    s.scores + i * n_panels if n_panels > 1 else &batch.least[0], n_panels,
                )

    cdef void queue_rechecks(
        self, ScanState* s, Py_ssize_t g, const int32_t* listed, const ScanBatch* batch,
        const vf* scores, int n_panels,
    ) noexcept nogil:
        """Queue the centres that may be nearest to a batch's close rows. The rest set the bound."""
        cdef const PackedCenters* tier = &s.cache.tier
        cdef vf reach = minimum(batch.reach, upper_bound(tier, &batch.rows, batch.best))
        cdef vf rest, limits = score_within(tier, &batch.rows, reach)
        cdef float* lower = s.lower + g * s.stride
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
            rests[lane] = min_lane(rest)
        store(rests, stamped(lower_bound(tier, &batch.rows, load(rests)), self.drifts.epoch))
        close = batch.close
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            row = listed[lane]
            lower[row], s.reach[row] = rests[lane], (<float*>&reach)[lane]
            self.tiles.rows.prefetch_row(s.cache.first + row)
            for p in range(n_panels):
                store_i(&s.recheck_rows[s.n_rechecks], splat_i(row))
                s.n_rechecks += store_chosen(
                    &s.recheck_places[s.n_rechecks],
                    lane_numbers() + splat_i(s.first_place + p * LANES),
                    bits_of(at_most(scores[lane * n_panels + p], lane_of(&limits, lane))),
                )

    cdef void run_rechecks(self, ScanState* s) noexcept nogil:
        """Run the queued exact rechecks. Each centre that loses lowers its group's bound."""
        cdef Centers centers = self.tiles.centers
        cdef int32_t* labels = s.labels
        cdef float* upper = s.upper
        cdef const char* values
        cdef Candidate holder, loser
        cdef float* lower
        cdef vf bound
        cdef double scale = self.tiles.scale
        cdef int i, g, row, label
        for i in range(s.n_rechecks):
            row, label = s.recheck_rows[i], self.tiles.order[s.recheck_places[i]]
            values = self.tiles.rows.row(s.cache.first + row, s.cache.thread)
            holder = candidate_for(&centers, values, labels[row])
            loser = settle(&centers, values, &holder, candidate_for(&centers, values, label))
            s.n_failed += loser.label == label
            labels[row], s.place[row] = holder.label, self.place_of[holder.label]
            upper[row] = upper_from_square(&centers, holder.distance, scale)
            s.reach[row] = min(s.reach[row], upper[row])
            g = <unsigned>self.place_of[loser.label] // <unsigned>self.group_size
            lower = s.lower + g * s.stride + row
            bound = minimum(
                loosened(splat(lower[0]), pending_losses(self.drifts, g)),
                splat(lower_from_square(&centers, loser.distance, scale)),
            )
            lower[0] = first_lane(stamped(bound, self.drifts.epoch))
        s.n_rechecks = 0
