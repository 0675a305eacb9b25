"""Assignment from scratch: tiles filter the centres, and `settle` decides among the survivors."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .distances cimport Claim, center_at, quick_distance, settle
from .frame cimport Frame, Panel, quantise, words_of
from .margins cimport (
    CENTER_NORM_LIMIT, FAR_SCORE, ROW_NORM_LIMIT, SCORE_LIMIT, TINY_DISTANCE, WIDEN, Tier,
    lower_bound, lower_from_square, panel_at, rival_score, upper_bound, upper_from_square,
)
from .memory cimport address
from .nearest cimport Found, Search
from .rows cimport BLOCK, Block, Rows
from .simd cimport (
    INTEGER_TILES, LANES, ROW_LEVELS, TILE_WIDTH, at_most, bits_of, choose, choose_i, equal_i,
    first_bits, greatest_lane, less, load, load_i, lowest_bit, maximum, minimum, padded, pieces,
    splat, splat_i, store, store_i, vf, vi, vm,
)
from .team cimport Task
from .tiles cimport TILE_PANELS, panel_tile

cdef enum:
    # Centres scored at once. Narrow rows want the scores in the first cache; wide ones want few
    # slabs, since each can bring its own close calls.
    LEAST_SLAB = 128
    MOST_SLAB = 1024
    ONE_RIVAL = 1 << 20  # a tally counts rivals above this bit and adds up their places below it
    MOST_COLUMNS = 1 << 18  # keeps the slack under 1 / 16
    MOST_INTEGER_COLUMNS = 8192  # keeps sums in int32, and radii under 0.36 of a centre's length
    # Integers pay once rows are wide enough to outweigh scaling the sums, and once centres and
    # rows are many enough to outweigh quantising each other.
    LEAST_INTEGER_COLUMNS = 12
    LEAST_INTEGER_CENTERS = 48
    LEAST_INTEGER_ROWS = 192

cdef double DEBT_LIMIT = 50000  # cycles that integers may lose before floats take over
cdef double DEBT_RELIEF = 1.0 / 32  # the share of time spent trying them again


cdef struct Standing:
    # What is known of one panel of rows, slab by slab.
    vf best  # at most the leader's score
    vf rest  # at most the score of every centre that the filter has ruled out
    vi leader  # its position


cdef inline void score_panel(
    const Panel* const* rows, const Panel* centers, int count, Py_ssize_t n_words, bint integer,
    vf* scores, vf* minima,
) noexcept nogil:
    cdef vf least[TILE_PANELS]
    cdef int p, lane = 0
    for p in range(TILE_PANELS):
        least[p] = splat(INFINITY)
    while lane + TILE_WIDTH <= count + 1:
        panel_tile(
            rows, centers, lane, TILE_WIDTH, n_words, integer, scores + lane * TILE_PANELS, least
        )
        lane += TILE_WIDTH
    while lane < count:
        panel_tile(rows, centers, lane, 2, n_words, integer, scores + lane * TILE_PANELS, least)
        lane += 2
    for p in range(TILE_PANELS):
        minima[p] = least[p]


cdef void score_panels(
    const Tier* tier, const Panel* const* rows, Py_ssize_t first, Py_ssize_t end, vf* scores,
    vf* minima,
) noexcept nogil:
    """Score TILE_PANELS panels of rows against the centres from `first`, a panel's start, on."""
    cdef const Panel* panels[TILE_PANELS]
    cdef const Panel* centers = panel_at(tier, tier.panels, first // LANES)
    cdef int p, count
    for p in range(TILE_PANELS):
        panels[p] = rows[p]
    while first < end:
        count = min(end - first, <Py_ssize_t>LANES)
        if tier.integer:
            score_panel(panels, centers, count, tier.n_words, True, scores, minima)
        else:
            score_panel(panels, centers, count, tier.n_words, False, scores, minima)
        centers = panel_at(tier, centers, 1)
        scores += LANES * TILE_PANELS
        minima += TILE_PANELS
        first += LANES


cdef inline Py_ssize_t advance(
    TileSearch search, const Tier* tier, const Panel* rows, const char* const* row, unsigned live,
    Py_ssize_t first, int count, const vf* scores, const vf* minima, Standing* standing,
    float* upper, float* lower,
) noexcept nogil:
    """Bring one panel's standing up to date with a slab's scores; return the close calls made.

    `upper` and `lower` receive the bounds that close calls give.
    """
    cdef int hits[MOST_SLAB + 1]
    cdef int p, c, hit, lane, n_hits = 0, n_panels = pieces(count, LANES)
    cdef vf score, best = standing.best
    for p in range(n_panels):
        best = minimum(best, minima[p * TILE_PANELS])
    cdef vf limit = rival_score(tier, rows, best)
    cdef vm stays = at_most(standing.best, limit), near
    cdef vf rest = minimum(standing.rest, choose(stays, splat(INFINITY), standing.best))
    cdef vf passed_over = splat(INFINITY)
    for p in range(n_panels):
        near = at_most(minima[p * TILE_PANELS], limit)
        hits[n_hits] = p
        n_hits += bits_of(near) != 0
        passed_over = minimum(passed_over, choose(near, splat(INFINITY), minima[p * TILE_PANELS]))

    cdef vi mark, tally = splat_i(0)
    for hit in range(n_hits):
        p = hits[hit] * LANES
        mark = splat_i(ONE_RIVAL + p)
        for c in range(p, min(p + LANES, count)):
            score = scores[c * TILE_PANELS]
            near = at_most(score, limit)
            tally = choose_i(near, tally + mark, tally)
            rest = choose(near, rest, minimum(rest, score))
            mark += splat_i(1)

    cdef vi rivals = choose_i(stays, tally + splat_i(ONE_RIVAL), tally) & splat_i(-ONE_RIVAL)
    cdef unsigned close = live & ~bits_of(equal_i(rivals, splat_i(ONE_RIVAL)))
    standing.best = best
    standing.rest = minimum(rest, passed_over)
    standing.leader = choose_i(stays, standing.leader, tally + splat_i(first - ONE_RIVAL))
    if not close:
        return 0

    cdef int32_t leaders[LANES]
    cdef float limits[LANES]
    cdef int32_t places[MOST_SLAB + 2]
    cdef int n_places
    cdef Py_ssize_t close_calls = 0
    store_i(leaders, standing.leader)
    store(limits, limit)
    while close:
        lane = lowest_bit(close)
        close &= close - 1
        places[0] = leaders[lane]
        n_places = bits_of(stays) >> lane & 1
        for hit in range(n_hits):
            p = hits[hit]
            if (<const float*>(minima + p * TILE_PANELS))[lane] <= limits[lane]:
                for c in range(p * LANES, min((p + 1) * LANES, count)):
                    places[n_places] = first + c
                    n_places += (<const float*>(scores + c * TILE_PANELS))[lane] <= limits[lane]
        leaders[lane] = contest(search, row[lane], places, n_places, upper + lane, lower + lane)
        close_calls += n_places
    standing.leader = load_i(leaders)
    return close_calls


cdef int32_t contest(
    TileSearch search, const char* row, const int32_t* places, int count, float* upper, float* lower
) noexcept nogil:
    """The place of the nearest of these centres. Lowers both bounds to what was seen."""
    cdef const int32_t* order = search.order
    cdef Py_ssize_t label = order[places[0]] if order else places[0]
    cdef Claim claim = Claim(label, quick_distance(&search.centers, row, label))
    cdef double runner_up = INFINITY
    cdef int i, winner = 0
    for i in range(1, count):
        label = order[places[i]] if order else places[i]
        runner_up = min(runner_up, settle(&search.centers, row, &claim, label).distance)
        winner = i if claim.label == label else winner
    upper[0] = min(upper[0], upper_from_square(&search.centers, claim.distance, search.scale))
    lower[0] = min(lower[0], lower_from_square(&search.centers, runner_up, search.scale))
    return places[winner]


cdef Tier make_tier(Rows rows, Py_ssize_t k, bint integer) except *:
    cdef Py_ssize_t n_words = pieces(rows.d, 4) if integer else rows.d
    cdef Py_ssize_t panel_bytes = sizeof(Panel) + padded(n_words, 4) * sizeof(vf)
    cdef char* panels = <char*>rows.arena.take(padded(pieces(k, LANES), 2) * panel_bytes)
    return Tier(integer, n_words, panel_bytes, panels, (3.125 * rows.d + 32) / (1 << 24), 0, 0)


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
        self.slab = max(
            <Py_ssize_t>LEAST_SLAB, min(padded(16 * rows.d, LEAST_SLAB), <Py_ssize_t>MOST_SLAB)
        )

        cdef Py_ssize_t column_bytes = TILE_PANELS * sizeof(vf)
        cdef Workspace* space
        cdef int thread
        self.workspaces = <Workspace*>rows.arena.take(rows.team.size * sizeof(Workspace))
        for thread in range(rows.team.size):
            space = self.workspaces + thread
            space.floats = <char*>rows.arena.take(TILE_PANELS * self.floats.panel_bytes)
            space.integers = <char*>rows.arena.take(TILE_PANELS * self.integers.panel_bytes)
            space.scores = <vf*>rows.arena.take(
                min(self.slab, padded(self.capacity, LANES)) * column_bytes
            )
            space.minima = <vf*>rows.arena.take(pieces(self.capacity, LANES) * column_bytes)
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
        cdef Workspace* space = self.workspaces + thread
        cdef const Panel* rows[TILE_PANELS]
        cdef Standing standings[TILE_PANELS]
        cdef unsigned live[TILE_PANELS]
        cdef Py_ssize_t slab, end, g, q, close_calls = 0, k = self.centers.k
        cdef int p, r, tile, n_panels
        cdef unsigned wild
        cdef vf least
        cdef vm tame
        first -= first % LANES
        for r in range(BLOCK):
            found.label[r], found.upper[r], found.lower[r] = 0, INFINITY, INFINITY

        for tile from 0 <= tile < block.count by TILE_PANELS * LANES:
            n_panels = min(pieces(block.count - tile, LANES), <Py_ssize_t>TILE_PANELS)
            for p in range(n_panels):
                r = tile + p * LANES
                rows[p] = self.pack_rows(&tier, &block.row[r], p, thread)
                standings[p].best = standings[p].rest = splat(INFINITY)
                standings[p].leader = splat_i(0)
                live[p] = first_bits(block.count - r) & bits_of(
                    at_most(rows[p].norm, splat(ROW_NORM_LIMIT))
                )
            for p in range(n_panels, TILE_PANELS):
                rows[p] = rows[0]

            slab = first
            while slab < k:
                end = min(slab + self.slab, k)
                q = slab // LANES * TILE_PANELS
                score_panels(&tier, rows, slab, end, space.scores, space.minima + q)
                for p in range(n_panels):
                    r = tile + p * LANES
                    close_calls += advance(
                        self, &tier, rows[p], &block.row[r], live[p], slab, end - slab,
                        space.scores + p, space.minima + q + p, &standings[p], &found.upper[r],
                        &found.lower[r],
                    )
                slab = end

            for p in range(n_panels):
                r = tile + p * LANES
                tame = (
                    at_most(rows[p].norm, splat(ROW_NORM_LIMIT))
                    & less(standings[p].best, splat(SCORE_LIMIT))
                )
                store_i(&found.label[r], standings[p].leader)
                if bounds:
                    least = upper_bound(&tier, rows[p], standings[p].best)
                    least = minimum(least, load(&found.upper[r]))
                    store(&found.upper[r], choose(tame, least, splat(INFINITY)))
                    least = lower_bound(&tier, rows[p], standings[p].rest)
                    least = minimum(least, load(&found.lower[r]))
                    store(&found.lower[r], choose(tame, least, splat(0)))
                if table:
                    for g in range(pieces(k, group_panels * LANES)):
                        least = splat(INFINITY)
                        for q in range(g * group_panels, min((g + 1) * group_panels, pieces(k, LANES))):
                            least = minimum(least, space.minima[q * TILE_PANELS + p])
                        least = choose(tame, lower_bound(&tier, rows[p], least), splat(0))
                        store(table + g * table_stride + r, least)
                wild = first_bits(block.count - r) & ~bits_of(tame)
                if self.order:
                    for q in range(r, min(r + LANES, block.count)):
                        if not wild >> (q - r) & 1:
                            found.label[q] = self.order[found.label[q]]
                while wild:
                    q = r + lowest_bit(wild)
                    wild &= wild - 1
                    found.label[q] = self.compare_all(block.row[q], first).label
        for r in range(block.count, BLOCK):
            found.label[r] = 0
        self.account(&tier, <double>block.count * (k - first), close_calls, thread)
