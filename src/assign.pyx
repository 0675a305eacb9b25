"""Assignment from scratch: tiles filter the centres, and `settle` decides among the survivors."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .distances cimport Centers, Claim, center_at, quick_distance, settle
from .frame cimport Frame, Panel, quantise, words_of
from .margins cimport (
    CENTER_NORM_LIMIT, FAR_SCORE, ROW_NORM_LIMIT, SCORE_LIMIT, TINY_DISTANCE, Tier, lower_bound,
    lower_from_square, panel_at, rival_score, upper_bound, upper_from_square,
)
from .memory cimport address
from .nearest cimport Found, Search
from .rows cimport BLOCK, Block, Rows
from .scoring cimport Ranking, rank_centers
from .simd cimport (
    INTEGER_TILES, LANES, ROW_LEVELS, at_most, bits_of, choose, equal_i, first_bits, greatest_lane,
    least_lane, less, load, load_i, lowest_bit, maximum, minimum, padded, pieces, splat, splat_i,
    store, store_i, vf, vm,
)
from .team cimport Task
from .tiles cimport TILE_PANELS, lane_of, lane_tile

cdef enum:
    MOST_COLUMNS = 1 << 18  # keeps the slack under 1 / 16
    MOST_INTEGER_COLUMNS = 8192  # keeps sums in int32, and radii under 0.36 of a centre's length
    # Integers pay once rows are wide enough to outweigh scaling the sums, and once centres and
    # rows are many enough to outweigh quantising each other.
    LEAST_INTEGER_COLUMNS = 12
    LEAST_INTEGER_CENTERS = 48
    LEAST_INTEGER_ROWS = 192

cdef double DEBT_LIMIT = 50000  # cycles that integers may lose before floats take over
cdef double DEBT_RELIEF = 1.0 / 32  # the share of time spent trying them again


cdef Tier make_tier(Rows rows, Py_ssize_t k, bint integer) except *:
    cdef Py_ssize_t n_words = pieces(rows.d, 4) if integer else rows.d
    cdef Py_ssize_t panel_bytes = sizeof(Panel) + padded(n_words, 4) * sizeof(vf)
    cdef char* panels = <char*>rows.arena.take(padded(pieces(k, LANES), 2) * panel_bytes)
    return Tier(integer, n_words, panel_bytes, panels, (3.125 * rows.d + 96) / (1 << 24), 0, 0)


def can_tile(Rows rows not None):
    return rows.d <= MOST_COLUMNS


@cython.final
cdef class TileSearch(Search):
    """A Search that filters in float32, or in 8-bit integers where those rule out enough.

    `integers` forces the choice, for tests.
    """

    def __init__(self, Rows rows not None, centers, integers=None):
        self.attach(rows, centers)
        self.frame = Frame(rows)
        self.scale = self.frame.scale
        self.adaptive = integers is None
        self.quantised = (
            INTEGER_TILES != 0
            and rows.d >= LEAST_INTEGER_COLUMNS
            and self.capacity >= LEAST_INTEGER_CENTERS
            and rows.n >= LEAST_INTEGER_ROWS
        )
        if not self.adaptive:
            self.quantised = integers
        self.quantised &= rows.d <= MOST_INTEGER_COLUMNS
        self.floats = make_tier(rows, self.capacity, False)
        if self.quantised:
            self.integers = make_tier(rows, self.capacity, True)
        # Seeding plans by this estimate, so it must not depend on the tier.
        self.pair_cycles = (3 + min(rows.d, 8 + rows.d / 4.0)) / (2 * LANES)

        cdef Py_ssize_t n_panels = pieces(self.capacity, LANES)
        cdef Workspace* space
        cdef int thread
        self.workspaces = <Workspace*>rows.arena.take(rows.team.size * sizeof(Workspace))
        for thread in range(rows.team.size):
            space = self.workspaces + thread
            space.floats = <char*>rows.arena.take(TILE_PANELS * self.floats.panel_bytes)
            space.integers = <char*>rows.arena.take(TILE_PANELS * self.integers.panel_bytes)
            space.minima = <vf*>rows.arena.take(n_panels * TILE_PANELS * sizeof(vf))
            space.hits = <int32_t*>rows.arena.take((n_panels + 1) * sizeof(int32_t))
            space.debt = 0

    def arrange(self, order):
        """From the next load on, pack the centres in this order."""
        self.order = <const int32_t*>address(order, "il", self.capacity)
        self.order_array = order

    cdef int load(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        self.centers.k = end
        self.first_loaded = first // LANES
        # Groups read panels in pairs.
        cdef Py_ssize_t p, n_panels = padded(pieces(end, LANES), 2 if self.order else 1)
        n_panels -= self.first_loaded
        self.rows.team.run(
            <Task>self.pack_task, <void*>self, n_panels, n_panels * (self.rows.d * 10 + 100)
        )
        if not self.quantised:
            return 0
        cdef Tier* tier = &self.integers
        cdef const Panel* panel
        cdef vf radius
        cdef vf radii = splat(tier.max_radius if first else 0)
        cdef vf ratios = splat(tier.radius_ratio if first else 0)
        for p in range(self.first_loaded, self.first_loaded + n_panels):
            panel = panel_at(tier, tier.panels, p)
            # A centre all but on the origin has no useful ratio; blur() adds this part back.
            radius = maximum(panel.radius - splat(TINY_DISTANCE / 2), splat(0))
            radii = maximum(radii, radius)
            ratios = maximum(ratios, radius * splat(1.003) / maximum(panel.length, splat(1e-30)))
        tier.max_radius = greatest_lane(radii)
        tier.radius_ratio = greatest_lane(ratios)
        return 0

    cdef void pack_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t j, place, label, p = self.first_loaded + task
        cdef const char* center[LANES]
        cdef int32_t absent[LANES]
        cdef int lane
        for lane in range(LANES):
            place = min(p * LANES + lane, self.centers.k - 1)
            label = self.order[place] if self.order else place
            center[lane] = center_at(&self.centers, label)
            absent[lane] = self.hidden[label] or place != p * LANES + lane
        cdef Panel* floats = panel_at(&self.floats, self.floats.panels, p)
        self.frame.pack(center, floats)
        cdef vm usable = (
            equal_i(load_i(absent), splat_i(0)) & at_most(floats.norm, splat(CENTER_NORM_LIMIT))
        )
        if bits_of(usable) != first_bits(LANES):
            for j in range(padded(self.rows.d, 4)):
                words_of(floats)[j] = choose(usable, words_of(floats)[j], splat(0))
        cdef vf half = splat((1 - self.floats.slack) / 2)
        floats.base = choose(usable, floats.norm * half, splat(FAR_SCORE))
        cdef Panel* integers
        if self.quantised:
            integers = panel_at(&self.integers, self.integers.panels, p)
            quantise(floats, self.rows.d, True, integers)
            integers.base = choose(usable, integers.norm * half, splat(FAR_SCORE))

    cdef const Tier* next_tier(self, int thread) noexcept nogil:
        """The tier for a thread's next rows. Both give the same labels, so each thread chooses."""
        if self.quantised and self.workspaces[thread].debt < DEBT_LIMIT:
            return &self.integers
        return &self.floats

    cdef void account(
        self, const Tier* tier, double pairs, Py_ssize_t close_calls, int thread
    ) noexcept nogil:
        """Weigh what integers saved on these pairs against the close calls that they left."""
        if not (self.quantised and self.adaptive):
            return
        cdef double* debt = &self.workspaces[thread].debt
        cdef double saving = pairs * self.rows.d * (0.7 if ROW_LEVELS == 127 else 0.4) / (2 * LANES)
        if tier.integer:
            debt[0] = max(0, debt[0] + close_calls * (50 + self.rows.row_bytes / 32.0) - saving)
        else:
            debt[0] -= saving * DEBT_RELIEF

    cdef const Panel* pack_rows(
        self, const Tier* tier, const char* const* row, int slot, int thread
    ) noexcept nogil:
        """Pack LANES rows into one of the thread's TILE_PANELS slots."""
        cdef Workspace* space = self.workspaces + thread
        cdef Panel* floats = panel_at(&self.floats, space.floats, 0 if tier.integer else slot)
        self.frame.pack(row, floats)
        if not tier.integer:
            return floats
        cdef Panel* integers = panel_at(tier, space.integers, slot)
        quantise(floats, self.rows.d, False, integers)
        integers.norm = choose(
            at_most(floats.norm, splat(ROW_NORM_LIMIT)), integers.norm, splat(INFINITY)
        )
        return integers

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        self.find_with(block, first, bounds, found, NULL, 0, 0, thread)

    cdef void find_with(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, float* table,
        Py_ssize_t group_panels, Py_ssize_t table_stride, int thread,
    ) noexcept nogil:
        """`find`, which also writes to table[g * table_stride + r] a lower bound for all of each
        group g of `group_panels` panels, if there is a table."""
        cdef Tier tier = self.next_tier(thread)[0]
        cdef vf* minima = self.workspaces[thread].minima
        cdef const Panel* rows[TILE_PANELS]
        cdef Ranking ranks[TILE_PANELS]
        cdef Py_ssize_t g, q, close_calls = 0, k = self.centers.k, n_panels = pieces(k, LANES)
        cdef int p, r, tile, n_row_panels
        cdef unsigned live, close, wild
        cdef vf least, limit
        cdef vm tame
        first -= first % LANES
        for tile from 0 <= tile < block.count by TILE_PANELS * LANES:
            n_row_panels = min(pieces(block.count - tile, LANES), <Py_ssize_t>TILE_PANELS)
            for p in range(TILE_PANELS):
                r = tile + p * LANES
                rows[p] = self.pack_rows(&tier, &block.row[r], p, thread) if p < n_row_panels else rows[0]
            rank_centers(&tier, rows, first, k, minima, ranks)

            for p in range(n_row_panels):
                r = tile + p * LANES
                tame = at_most(rows[p].norm, splat(ROW_NORM_LIMIT)) & less(ranks[p].best, splat(SCORE_LIMIT))
                limit = rival_score(&tier, rows[p], ranks[p].best)
                live = first_bits(block.count - r)
                wild = live & ~bits_of(tame)
                close = live & ~wild & bits_of(at_most(ranks[p].second, limit))
                store_i(&found.label[r], ranks[p].place)
                if self.order:
                    for q in range(r, min(r + LANES, block.count)):
                        found.label[q] = self.order[min(<Py_ssize_t>found.label[q], k - 1)]
                if bounds:
                    least = upper_bound(&tier, rows[p], ranks[p].best)
                    store(&found.upper[r], choose(tame, least, splat(INFINITY)))
                    least = lower_bound(&tier, rows[p], ranks[p].second)
                    store(&found.lower[r], choose(tame, least, splat(0)))
                if table:
                    for g in range(pieces(n_panels, group_panels)):
                        least = splat(INFINITY)
                        for q in range(g * group_panels, min((g + 1) * group_panels, n_panels)):
                            least = minimum(least, minima[q * TILE_PANELS + p])
                        least = choose(tame, lower_bound(&tier, rows[p], least), splat(0))
                        store(table + g * table_stride + r, least)
                if close:
                    close_calls += self.recheck(
                        &tier, rows[p], block, r, close, limit, first, minima + p, bounds, found, thread
                    )
                while wild:
                    q = r + lowest_bit(wild)
                    wild &= wild - 1
                    found.label[q] = self.compare_all(block.row[q], first).label
        for r in range(block.count, BLOCK):
            found.label[r] = 0
        self.account(&tier, <double>block.count * (k - first), close_calls, thread)

    cdef Py_ssize_t recheck(
        self, const Tier* tier, const Panel* rows, const Block* block, int start, unsigned close,
        vf limit, Py_ssize_t first, const vf* minima, bint bounds, Found* found, int thread,
    ) noexcept nogil:
        """Settle the `close` lanes of the panel that starts at a block's row `start`.

        Their rivals, which score within `limit`, are found by scoring again the panels of centres
        that hold any. Returns the number of rivals.
        """
        cdef int32_t* hits = self.workspaces[thread].hits
        cdef Centers centers = self.centers
        cdef Claim claims[LANES]
        cdef double runner_up[LANES]
        cdef float others[LANES]  # the least score that is no rival's
        cdef Py_ssize_t q, hit, place, n_hits = 0, n_rivals = 0
        cdef vf scores, least = splat(INFINITY)
        cdef unsigned lanes, rivals, claimed = 0
        cdef vm near
        cdef int lane
        for q in range(first // LANES, pieces(centers.k, LANES)):
            near = at_most(minima[q * TILE_PANELS], limit)
            hits[n_hits] = q
            n_hits += bits_of(near) & close != 0
            least = choose(near, least, minimum(least, minima[q * TILE_PANELS]))
        store(others, least)

        for hit in range(n_hits):
            q = hits[hit]
            lanes = bits_of(at_most(minima[q * TILE_PANELS], limit)) & close
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                if tier.integer:
                    scores = lane_tile(rows, lane, panel_at(tier, tier.panels, q), tier.n_words, True)
                else:
                    scores = lane_tile(rows, lane, panel_at(tier, tier.panels, q), tier.n_words, False)
                near = at_most(scores, lane_of(&limit, lane))
                if bounds:
                    others[lane] = min(others[lane], least_lane(choose(near, splat(INFINITY), scores)))
                rivals = bits_of(near)
                while rivals:
                    place = q * LANES + lowest_bit(rivals)
                    rivals &= rivals - 1
                    n_rivals += 1
                    if self.order:
                        place = self.order[place]
                    if claimed >> lane & 1:
                        runner_up[lane] = min(
                            runner_up[lane],
                            settle(&centers, block.row[start + lane], &claims[lane], place).distance,
                        )
                    else:
                        claimed |= 1u << lane
                        claims[lane] = Claim(place, quick_distance(&centers, block.row[start + lane], place))
                        runner_up[lane] = INFINITY

        if bounds:
            store(others, lower_bound(tier, rows, load(others)))
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            found.label[start + lane] = claims[lane].label
            if bounds:
                found.upper[start + lane] = upper_from_square(&centers, claims[lane].distance, self.scale)
                found.lower[start + lane] = min(
                    others[lane], lower_from_square(&centers, runner_up[lane], self.scale)
                )
        return n_rivals
