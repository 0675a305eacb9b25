"""Nearest centres by blocked dot products, with an exact recheck of close calls.

Tiles score every centre approximately, in 8, 16 or 32 bits. Where the error bounds leave more than
one candidate for a row, `settle` decides among them by the definition of distance.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..core.distances cimport Candidate, Centers, candidate_for, center_at, settle
from ..core.memory cimport address
from ..core.simd cimport (
    BYTE_COST, GATHER_SPAN, HALF, INTEGER_TILES, LANES, SHORT_COST, at_most, bits_of, ceil_div,
    choose, equal_i, first_bits, lane_numbers, load, load_i, lowest_bit, max_lane, maximum,
    min_lane, minimum, round_up, splat, splat_i, store, store_chosen, store_i, vf, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport (
    MAX_EXCESS_CYCLES, PREFETCH_BYTES_PER_PANEL, RECHECK_BATCH, RECHECK_CYCLES, RETRY_SHARE,
)
from ..data.rows cimport BLOCK, Block, Rows
from ..tiles.dominant cimport DominantColumns
from ..tiles.error_bounds cimport (
    CENTER_NORM_LIMIT, FAR_DISTANCE, FAR_SCORE, ROW_NORM_LIMIT, TINY_DISTANCE, TINY_SQUARE,
    PackedCenters, all_words, candidate_score, in_range, lower_bound, panel_at,
)
from ..tiles.microkernels cimport TILE_PANELS, lane_of, lane_tile
from ..tiles.packing cimport (
    BYTES, FLOATS, SHORTS, Packer, Panel, Precision, quantise, spread_lanes, words_of,
)
from ..tiles.ranking cimport Ranking
from ..tiles.scoring cimport Prefetch, rank_centers, rank_few_rows
from .collectors cimport GroupBounds, fill_table, pad_labels, record_nearest, record_ranking
from .nearest cimport Found, NearestTwo, Search

cdef enum:
    MAX_INTEGER_COLUMNS = 8192  # keeps sums in int32, and radii under 0.36 of a centre's length

# The widest rows that are worth scoring in integers on this CPU.
MAX_QUANTISED_COLUMNS = MAX_INTEGER_COLUMNS if INTEGER_TILES != 0 else 0
MAX_TILED_COLUMNS = 1 << 18  # keeps the relative error of scores under 1 / 16

cdef double NO_DISTANCE = 1e307  # larger than any squared distance of a row that is in range


cdef PackedCenters make_tier(
    Rows rows, Py_ssize_t k, Precision precision, DominantColumns dominant
) except *:
    cdef PackedCenters tier
    cdef double cost = BYTE_COST if precision == BYTES else SHORT_COST if precision == SHORTS else 1
    tier.precision, tier.n_dominant = precision, dominant.count
    tier.pair_cycles = (
        (rows.d * cost + 4 * dominant.count + (1.5 if precision == FLOATS else 3)) / (2 * LANES)
    )
    tier.n_words = ceil_div(rows.d, 1 << precision)
    tier.panel_bytes = sizeof(Panel) + sizeof(vf) * (
        (round_up(rows.d, 4) >> precision) + 2 * dominant.count
    )
    tier.panels = <char*>rows.arena.take(
        round_up(ceil_div(k, LANES), GATHER_SPAN) * tier.panel_bytes
    )
    cdef Py_ssize_t n_roundings = (4 if precision == SHORTS else rows.d) + dominant.count
    tier.relative_error = (3.125 * n_roundings + 96) / (1 << 24)
    tier.absolute_error = TINY_SQUARE + dominant.absolute_error
    tier.max_radius = tier.radius_ratio = 0
    return tier


@cython.final
cdef class TiledSearch(Search):
    """Scores in 8, 16 or 32 `bits`; always in 32 for rows too wide for integer sums.

    If `adaptive`, each thread turns to a finer precision while close calls cost more than the
    coarser one saves. If it `splits`, columns that are far larger than the rest are packed apart.
    """

    def __init__(
        self, Rows rows not None, centers, int bits, bint adaptive=False, bint splits=True
    ):
        self.attach(rows, centers)
        self.packer = Packer(rows)
        self.dominant = DominantColumns(rows, self.packer, self.capacity if splits else 0)
        self.scale = self.packer.scale
        self.adaptive, self.ahead_rows = adaptive, PREFETCH_BYTES_PER_PANEL // rows.row_bytes
        if rows.d > MAX_INTEGER_COLUMNS:
            self.coarsest = FLOATS
        else:
            self.coarsest = <Precision>(32, 16, 8).index(bits)
        cdef int level
        for level in range(self.coarsest + 1):
            self.tiers[level] = make_tier(rows, self.capacity, <Precision>level, self.dominant)
        self.pair_cycles = self.tiers[<int>self.coarsest].pair_cycles

        cdef Py_ssize_t n_panels = ceil_div(self.capacity, LANES)
        cdef Workspace* space
        cdef int thread
        self.workspaces = <Workspace*>rows.arena.take(rows.team.size * sizeof(Workspace))
        for thread in range(rows.team.size):
            space = self.workspaces + thread
            space.floats = <char*>rows.arena.take(TILE_PANELS * self.tiers[0].panel_bytes)
            space.integers = <char*>rows.arena.take(TILE_PANELS * self.tiers[1].panel_bytes)
            space.minima = <vf*>rows.arena.take(n_panels * TILE_PANELS * sizeof(vf))
            space.hits = <int32_t*>rows.arena.take((n_panels + 1) * sizeof(vf))
            space.excess_cycles[:] = [0, 0, 0]

    @property
    def n_dominant(self):
        """The number of columns that are packed apart."""
        return self.dominant.count

    def arrange(self, order):
        """From the next load on, pack the centres in this order."""
        self.order = <const int32_t*>address(order, "il", self.capacity)
        self.order_array = order

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        self.centers.k = end
        self.first_loaded = first // LANES
        cdef Py_ssize_t n_panels = round_up(ceil_div(end, LANES), GATHER_SPAN if self.order else 1)
        n_panels -= self.first_loaded
        self.rows.team.run(
            <Task>self.pack_task, <void*>self, n_panels, n_panels * (self.rows.d * 10 + 100)
        )
        cdef int level
        for level in range(SHORTS, self.coarsest + 1):
            self.bound_radii(&self.tiers[level], self.first_loaded + n_panels)
        return 0

    cdef void bound_radii(self, PackedCenters* tier, Py_ssize_t end_panel) noexcept nogil:
        """Set the tier's `max_radius` and `radius_ratio` to cover the panels just loaded."""
        cdef const Panel* panel
        cdef vf radius
        cdef vf radii = splat(tier.max_radius if self.first_loaded else 0)
        cdef vf ratios = splat(tier.radius_ratio if self.first_loaded else 0)
        cdef Py_ssize_t p
        for p in range(self.first_loaded, end_panel):
            panel = panel_at(tier, tier.panels, p)
            # A centre almost at the origin has no useful ratio of radius to length. So a tiny part
            # of each radius is left out here, and `quantisation_error` adds it back.
            radius = maximum(panel.radius - splat(TINY_DISTANCE / 2), splat(0))
            radii = maximum(radii, radius)
            ratios = maximum(ratios, radius * splat(1.003) / maximum(panel.length, splat(1e-30)))
        tier.max_radius = max_lane(radii)
        tier.radius_ratio = max_lane(ratios)

    cdef void pack_task(self, Py_ssize_t task, int thread) noexcept nogil:
        """Pack one panel of centres at every precision. Those that cannot win get FAR_SCORE."""
        cdef Py_ssize_t place, label, p = self.first_loaded + task
        cdef const char* center[LANES]
        cdef int32_t absent[LANES]
        cdef int lane
        for lane in range(LANES):
            place = min(p * LANES + lane, self.centers.k - 1)
            label = self.order[place] if self.order else place
            center[lane] = center_at(&self.centers, label)
            absent[lane] = self.hidden[label] or place != p * LANES + lane
        cdef Panel* floats = panel_at(self.tiers, self.tiers[0].panels, p)
        cdef vm usable = self.pack_centers(center, equal_i(load_i(absent), splat_i(0)), floats)
        cdef const PackedCenters* tier
        cdef int level
        for level in range(self.coarsest, -1, -1):
            tier = &self.tiers[level]
            self.finish_centers(tier, center, usable, floats, panel_at(tier, tier.panels, p))

    cdef vm pack_centers(
        self, const char* const* centers, vm present, Panel* floats
    ) noexcept nogil:
        """Pack LANES centres as floats. Returns those that are usable, and zeroes the others."""
        cdef Py_ssize_t j
        self.packer.pack(centers, NULL, floats)
        if self.dominant.count:
            self.dominant.leave_out(floats)
        cdef vm usable = present & at_most(floats.norm, splat(CENTER_NORM_LIMIT))
        if bits_of(usable) != first_bits(LANES):
            for j in range(round_up(self.rows.d, 4)):
                words_of(floats)[j] = choose(usable, words_of(floats)[j], splat(0))
        floats.norm = choose(usable, floats.norm, splat(0))
        return usable

    cdef void finish_centers(
        self, const PackedCenters* tier, const char* const* centers, vm usable, const Panel* floats,
        Panel* out,
    ) noexcept nogil:
        """Make a tier's panel from `pack_centers`. For floats, `out` is `floats` and comes last."""
        if tier.precision != FLOATS:
            quantise(floats, self.rows.d, tier.precision, True, out)
        cdef vf half = splat((1 - tier.relative_error) / 2)
        out.base = choose(usable, out.norm * half, splat(FAR_SCORE))
        if tier.n_dominant:  # a centre that is cut off here scores over SCORE_LIMIT
            self.dominant.write(centers, 4 * FAR_DISTANCE, words_of(out) + tier.n_words)

    cdef const PackedCenters* next_tier(self, int thread) noexcept nogil:
        """The tier for a thread's next rows. All give the same labels, so each thread chooses."""
        cdef int level = self.coarsest
        while level > FLOATS and self.workspaces[thread].excess_cycles[level] > MAX_EXCESS_CYCLES:
            level -= 1
        return &self.tiers[level]

    cdef void account(
        self, const PackedCenters* tier, double pairs, Py_ssize_t candidates, int thread
    ) noexcept nogil:
        """Weigh the time that a tier saved on these pairs against the rechecks that it caused."""
        if not self.adaptive:
            return
        cdef double* excess = self.workspaces[thread].excess_cycles
        cdef double saving
        cdef int level
        for level in range(max(<int>tier.precision, <int>SHORTS), self.coarsest + 1):
            saving = pairs * (self.tiers[level - 1].pair_cycles - self.tiers[level].pair_cycles)
            if level == tier.precision:
                excess[level] += candidates * (RECHECK_CYCLES + self.rows.row_bytes / 16.0) - saving
                excess[level] = max(excess[level], 0.0)
            else:
                excess[level] -= saving * RETRY_SHARE

    cdef const Panel* pack_rows(
        self, const PackedCenters* tier, const Block* block, int first, int slot, int thread
    ) noexcept nogil:
        """Pack LANES of a block's rows into one of the thread's TILE_PANELS slots."""
        cdef Workspace* space = self.workspaces + thread
        cdef Panel* floats = panel_at(self.tiers, space.floats, slot * (tier.precision == FLOATS))
        cdef int lead = max(self.rows.lead, <int>LANES)
        self.packer.pack(&block.row[first], &block.row[first + lead], floats)
        if tier.n_dominant:
            self.dominant.leave_out(floats)
        cdef vm in_limits = at_most(floats.norm, splat(ROW_NORM_LIMIT))
        cdef Panel* out = floats
        if tier.precision != FLOATS:
            out = panel_at(tier, space.integers, slot)
            quantise(floats, self.rows.d, tier.precision, False, out)
        if tier.n_dominant:
            in_limits &= self.dominant.write(
                &block.row[first], self.dominant.limit, words_of(out) + tier.n_words
            )
        out.norm = choose(in_limits, out.norm, splat(INFINITY))
        return out

    cdef void store_rows(
        self, const PackedCenters* tier, const Block* block, int head, Py_ssize_t first,
        int32_t* out, int thread,
    ) noexcept nogil:
        """Pack a block's rows one by one: the last `head` fields of the header, then the words.

        Row i goes to position i - `first` of `out`.
        """
        cdef const char* places[LANES]
        cdef const Panel* panel
        cdef Py_ssize_t size = head + all_words(tier)
        cdef int r, lane
        for r from 0 <= r < block.count by LANES:
            panel = self.pack_rows(tier, block, r, 0, thread)
            for lane in range(LANES):
                places[lane] = <char*>(out + (block.index[r + lane] - first) * size)
            spread_lanes(words_of(panel) - head, size, places)

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        self.find_with(block, first, bounds, found, NULL, thread)

    cdef void find_with(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found,
        const GroupBounds* table, int thread,
    ) noexcept nogil:
        """Like `find`. With `bounds`, it also fills in `table`, unless that is NULL."""
        cdef PackedCenters tier = self.next_tier(thread)[0]
        cdef vf* minima = self.workspaces[thread].minima
        cdef const Panel* rows[TILE_PANELS]
        cdef Ranking ranks[TILE_PANELS]
        cdef Py_ssize_t candidates = 0, k = self.centers.k
        cdef int p, r, tile, n_panels
        cdef unsigned live, close
        cdef Prefetch ahead = Prefetch(
            NULL, &block.row[BLOCK] + BLOCK, self.rows.row_bytes, self.ahead_rows
        )
        cdef vf limit
        cdef vm valid
        first -= first % LANES
        for tile from 0 <= tile < block.count by TILE_PANELS * LANES:
            n_panels = min(ceil_div(block.count - tile, LANES), <Py_ssize_t>TILE_PANELS)
            for p in range(n_panels):
                rows[p] = self.pack_rows(&tier, block, tile + p * LANES, p, thread)
            for p in range(n_panels, TILE_PANELS):
                rows[p] = rows[0]
            ahead.row = &block.row[tile + TILE_PANELS * LANES] + max(self.rows.lead, <int>LANES)
            if block.count - tile <= HALF:
                rank_few_rows(&tier, rows[0], block.count - tile, first, k, minima, ranks)
            else:
                rank_centers(&tier, rows, TILE_PANELS, first, k, minima, ranks, &ahead)

            for p in range(n_panels):
                r = tile + p * LANES
                live = first_bits(block.count - r)
                valid = in_range(rows[p], ranks[p].best)
                self.record_panel(&tier, rows[p], &ranks[p], valid, r, bounds, found)
                limit = candidate_score(&tier, rows[p], ranks[p].best)
                close = live & bits_of(valid & at_most(ranks[p].second, limit))
                if close:
                    candidates += self.recheck(
                        &tier, rows[p], block, r, close, limit, first, minima + p, bounds, found,
                        thread,
                    )
                if table:
                    fill_table(
                        &tier, rows[p], minima + p, ceil_div(k, LANES), load(&found.lower[r]),
                        valid, table, r,
                    )
                if live & ~bits_of(valid):
                    self.compare_lanes(block, r, live & ~bits_of(valid), first, found)
        pad_labels(found, block.count)
        # A few rows wait for the centres to be read, so a coarse tier saves as it does for many.
        self.account(&tier, <double>max(block.count, <int>LANES) * (k - first), candidates, thread)

    cdef void record_panel(
        self, const PackedCenters* tier, const Panel* rows, const Ranking* rank, vm valid,
        int start, bint bounds, Found* found,
    ) noexcept nogil:
        """Give a panel's rows the centres that scored least, turning places into labels."""
        cdef int r
        record_ranking(found, start, rank, bounds, tier, rows, valid)
        if self.order:
            for r in range(start, start + LANES):
                found.label[r] = self.order[min(<Py_ssize_t>found.label[r], self.centers.k - 1)]

    cdef void compare_lanes(
        self, const Block* block, int start, unsigned lanes, Py_ssize_t first, Found* found
    ) noexcept nogil:
        """Label the rows in the bit mask `lanes` by comparing them with every centre."""
        cdef int r
        while lanes:
            r = start + lowest_bit(lanes)
            lanes &= lanes - 1
            found.label[r] = self.compare_all(block.row[r], first).label

    cdef Py_ssize_t recheck(
        self, const PackedCenters* tier, const Panel* rows, const Block* block, int start,
        unsigned close, vf limit, Py_ssize_t first, const vf* minima, bint bounds, Found* found,
        int thread,
    ) noexcept nogil:
        """Label exactly the rows in the bit mask `close`, of the panel at a block's row `start`.

        A row's candidates are the centres that score at most `limit`. They are found by scoring
        again each panel of centres whose entry in `minima` is that low. Returns the number of
        candidates.
        """
        # Each is (panel of centres) * LANES + (row's lane).
        cdef int32_t* hits = self.workspaces[thread].hits
        cdef Centers centers = self.centers
        cdef Candidate claims[LANES]
        cdef double runner_up[LANES]
        cdef float others[LANES]  # the least score among the centres that are not candidates
        cdef int32_t places[RECHECK_BATCH + LANES]
        cdef int32_t lanes[RECHECK_BATCH + LANES]
        cdef Candidate offers[RECHECK_BATCH + LANES]
        cdef Py_ssize_t q, hit = 0, n_hits = 0, n_candidates = 0
        cdef vf scores, least = splat(INFINITY)
        cdef const Panel* panel
        cdef Candidate loser
        cdef NearestTwo nearest
        cdef vm near
        cdef int lane, i, count
        for q in range(first // LANES, ceil_div(centers.k, LANES)):
            near = at_most(minima[q * TILE_PANELS], limit)
            n_hits += store_chosen(
                hits + n_hits, lane_numbers() + splat_i(q * LANES), bits_of(near) & close
            )
            least = choose(near, least, minimum(least, minima[q * TILE_PANELS]))
        store(others, least)
        for lane in range(LANES):
            claims[lane], runner_up[lane] = Candidate(0, NO_DISTANCE), INFINITY

        # List, measure and settle the candidates in three separate loops, because branching on each
        # candidate would be mispredicted.
        while hit < n_hits:
            count = 0
            while hit < n_hits and count <= RECHECK_BATCH:
                lane = hits[hit] & (LANES - 1)
                panel = panel_at(tier, tier.panels, <unsigned>hits[hit] // LANES)
                if tier.precision == BYTES:
                    scores = lane_tile(rows, lane, panel, tier.n_words, tier.n_dominant, BYTES)
                elif tier.precision == SHORTS:
                    scores = lane_tile(rows, lane, panel, tier.n_words, tier.n_dominant, SHORTS)
                else:
                    scores = lane_tile(rows, lane, panel, tier.n_words, tier.n_dominant, FLOATS)
                near = at_most(scores, lane_of(&limit, lane))
                if bounds:
                    others[lane] = min(
                        others[lane], min_lane(choose(near, splat(INFINITY), scores))
                    )
                store_i(lanes + count, splat_i(lane))
                count += store_chosen(
                    places + count, lane_numbers() + splat_i(hits[hit] - lane), bits_of(near)
                )
                hit += 1
            for i in range(count):
                offers[i] = candidate_for(
                    &centers, block.row[start + lanes[i]],
                    self.order[places[i]] if self.order else places[i],
                )
            for i in range(count):
                lane = lanes[i]
                loser = settle(&centers, block.row[start + lane], &claims[lane], offers[i])
                runner_up[lane] = min(runner_up[lane], loser.distance)
            n_candidates += count

        if bounds:
            store(others, lower_bound(tier, rows, load(others)))
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            nearest = NearestTwo(claims[lane].label, claims[lane].distance, runner_up[lane])
            record_nearest(found, start + lane, &nearest, bounds, &centers, self.scale)
            if bounds:
                found.lower[start + lane] = min(others[lane], found.lower[start + lane])
        return n_candidates
