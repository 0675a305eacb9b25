"""For few centres: the rows stay packed in tiles, and each tile has one bound.

A row's lead is how much nearer its own centre is than any other: the difference of the two bounds
of Hamerly (2010). A step reduces it by at most the two largest drifts, so a tile is due to be
ranked again only when its least lead is used up. To keep that rare, rows are sometimes sorted among
the due tiles, so that similar leads share a tile. No row is gathered or packed twice, and only
close calls go back to X.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, quick_distance
from ..core.simd cimport (
    LANES, at_most, bits_of, ceil_div, choose, choose_i, equal_i, first_bits, lane_numbers, less,
    load, look_up, min_lane, minimum, minimum_of_each, prefetch_bytes, round_up, shift_left, splat,
    splat_i, store, store_chosen, sum_lanes, vf, vi, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport (
    DUE_PREFETCH_BYTES, NEEDLESS_LEAD_RATIO, PACKED_RUN_BYTES, RANKING_BATCH_BYTES, SORT_COST,
)
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Found, Search
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport (
    SHRINK, WIDEN, PackedCenters, in_range, lead_bound, upper_from_square,
)
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport FLOATS, Panel, bound_by_step, short_row_words
from ..tiles.ranking cimport Ranking
from ..tiles.scoring cimport rank_centers
from .strategy cimport BoundedStrategy

cdef enum:
    TILE_ROWS = TILE_PANELS * LANES
    # A run is one task's rows, and rows are sorted only within it. Longer runs sort better, but
    # should fit the L2 cache.
    MAX_PACKED_RUN_BLOCKS = 85
    MAX_PACKED_RUN_ROWS = MAX_PACKED_RUN_BLOCKS * BLOCK
    # A row's tag holds its position in its run in the low bits, and its last label in the high
    # bits. It is stored in the panel's `bias`.
    PLACE_BITS = 16
    PLACES = (1 << PLACE_BITS) - 1
    UNLABELLED = -1 - PLACES
    # Rows are sorted into buckets of leads, each up to twice as long as the last. More buckets sort
    # better, but each takes a pass.
    LEAD_BUCKETS = 6


cdef struct RunState:
    # The state of one step within one run.
    Py_ssize_t first
    char* tiles
    float* tile_leads
    vf needless  # its lanes add up to the number of rows ranked needlessly
    int size, thread, n_due, n_moved, n_close
    int32_t due[4 * MAX_PACKED_RUN_BLOCKS + LANES]  # the tiles to rank
    float leads[MAX_PACKED_RUN_ROWS]  # of the rows in those tiles
    int32_t moved[MAX_PACKED_RUN_ROWS + LANES]  # the tags that have a new label
    int32_t close[MAX_PACKED_RUN_ROWS + LANES]  # positions of the rows to recheck exactly


cpdef Py_ssize_t packed_row_bytes(Py_ssize_t d, int bits) noexcept:
    """The memory that each row takes: its words, norm and tag, and for integers its step."""
    return 4 * (d + 2 if bits == 32 else short_row_words(d))


@cython.final
cdef class PackedRows(BoundedStrategy):
    """Packs the rows in 16 or 32 `bits`. There must be fewer than 2^15 centres.

    To save memory, a stored panel omits the first `left_out` bytes of its header.
    """

    cdef TiledSearch ranker
    cdef const PackedCenters* tier
    cdef bint packed
    cdef char* tiles
    cdef float* tile_leads  # in the search's scale
    cdef float* needless  # by run: the rows ranked needlessly since it was last sorted
    cdef char* scratch  # space for one run, for each thread
    cdef Py_ssize_t panel_bytes, left_out, run_rows, run_bytes, n_runs
    cdef int batch  # in tiles
    cdef float diameter  # an upper bound on the distance between any two centres
    cdef float loss  # the most that this step takes from a lead

    def __init__(self, Search search not None, labels, int bits):
        self.attach(search, labels)
        self.ranker = TiledSearch(self.rows, search.center_array, bits, splits=False)
        self.tier = &self.ranker.tiers[<int>self.ranker.coarsest]
        cdef Py_ssize_t n = self.rows.n, row_bytes = packed_row_bytes(self.rows.d, bits)
        self.panel_bytes = LANES * row_bytes
        self.left_out = sizeof(Panel) + self.tier.n_words * sizeof(vf) - self.panel_bytes
        cdef Py_ssize_t max_rows = min(PACKED_RUN_BYTES // row_bytes + 1, MAX_PACKED_RUN_ROWS)
        self.run_rows = round_up(min(max_rows, ceil_div(n, 4 * self.rows.team.size)), BLOCK)
        self.batch = max(1, min(RANKING_BATCH_BYTES // (TILE_ROWS * row_bytes), <Py_ssize_t>LANES))
        self.n_runs, self.run_bytes = ceil_div(n, self.run_rows), self.run_rows * row_bytes
        self.tiles = <char*>self.rows.arena.take(sizeof(Panel) + round_up(n, BLOCK) * row_bytes)
        self.tiles += sizeof(Panel)
        self.tile_leads = <float*>self.rows.arena.zeros(
            self.n_runs * round_up(self.run_rows // TILE_ROWS, LANES) * sizeof(float)
        )
        self.needless = <float*>self.rows.arena.zeros(self.n_runs * sizeof(float))
        self.scratch = <char*>self.rows.arena.take(self.rows.team.size * self.run_bytes)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t c, k = self.search.capacity
        cdef float longest = 0, second = 0
        self.load_centers()
        self.ranker.load_all()
        cdef const Centers* centers = &self.search.centers
        cdef double farthest = 0
        for c in range(k):
            farthest = max(farthest, quick_distance(centers, centers.data, c))
            second, longest = max(second, min(longest, self.drift[c])), max(longest, self.drift[c])
        self.diameter = 2 * upper_from_square(centers, farthest, self.search.scale)
        self.loss = INFINITY if self.fresh else (longest + second) * WIDEN
        self.rows.team.run(
            <Task>self.step_task, <void*>self, self.n_runs,
            self.rows.n * (6 + self.panel_bytes / (8.0 * LANES) + k * self.tier.pair_cycles),
        )
        self.packed = True
        return 0

    cdef inline Panel* panel_of(self, const RunState* state, int tile, int p) noexcept nogil:
        return <Panel*>(state.tiles + (tile * TILE_PANELS + p) * self.panel_bytes - self.left_out)

    cdef void step_task(self, Py_ssize_t run, int thread) noexcept nogil:
        cdef RunState state
        cdef int i, n_tiles
        cdef vf leads
        state.first, state.thread = run * self.run_rows, thread
        state.size = min(self.run_rows, self.rows.n - state.first)
        state.tiles = self.tiles + run * self.run_bytes
        state.tile_leads = self.tile_leads + run * round_up(self.run_rows // TILE_ROWS, LANES)
        state.n_due = state.n_moved = state.n_close = 0
        state.needless, n_tiles = splat(0), ceil_div(state.size, TILE_ROWS)
        for i from 0 <= i < n_tiles by LANES:
            leads = (load(state.tile_leads + i) - splat(self.loss)) * splat(SHRINK)
            store(state.tile_leads + i, leads)
            state.n_due += store_chosen(
                state.due + state.n_due, lane_numbers() + splat_i(i),
                ~bits_of(less(splat(0), leads)) & first_bits(n_tiles - i),
            )
        for i from 0 <= i < state.n_due by self.batch:
            self.rank_tiles(&state, i, min(state.n_due - i, self.batch))
        self.write_labels(&state)
        self.needless[run] += sum_lanes(state.needless)
        if state.n_due > 1 and self.needless[run] > SORT_COST * state.n_due * TILE_ROWS:
            self.needless[run] = 0
            self.sort_tiles(&state)

    cdef void pack_tile(self, RunState* state, int tile) noexcept nogil:
        """Pack and tag one tile's rows, padding the last tile with copies of its last row."""
        cdef Block block
        cdef Panel* panel
        cdef int p, lane, first = tile * TILE_ROWS
        cdef int end = min(first + TILE_ROWS, state.size)
        self.rows.read(&block, state.first + first, state.first + end, state.thread)
        for p in range(TILE_PANELS):
            panel = self.panel_of(state, tile, p)
            memcpy(
                <char*>panel + self.left_out,
                <char*>self.ranker.pack_rows(self.tier, &block, p * LANES, 0, state.thread)
                + self.left_out,
                self.panel_bytes,
            )
            for lane in range(LANES):
                (<int32_t*>&panel.bias)[lane] = (
                    min(first + p * LANES + lane, state.size - 1) | UNLABELLED
                )

    cdef void rank_tiles(self, RunState* state, int first, int count) noexcept nogil:
        """Rank `count` of the due tiles, from the `first`."""
        cdef Panel* rows[LANES * TILE_PANELS]
        cdef Ranking ranks[LANES * TILE_PANELS]
        cdef vf least[LANES]
        cdef float tile_leads[LANES]
        cdef PackedCenters tier = self.tier[0]
        cdef int i, p
        for i in range(count):
            if not self.packed:
                self.pack_tile(state, first + i)
            for p in range(TILE_PANELS):
                rows[i * TILE_PANELS + p] = self.panel_of(state, state.due[first + i], p)
        rank_centers(
            &tier, <const Panel**>rows, count * TILE_PANELS, 0, self.search.capacity,
            self.ranker.workspaces[state.thread].minima, ranks, NULL,
        )
        cdef float* leads = state.leads + first * TILE_ROWS
        # The branches are the same on purpose: each inlined copy is compiled knowing whether the
        # precision is FLOATS, which takes that test out of its loop.
        if tier.precision == FLOATS:
            self.record_ranks(state, &tier, rows, ranks, first, count)
        else:
            self.record_ranks(state, &tier, rows, ranks, first, count)
        for i in range(LANES):
            least[i] = splat(INFINITY)
            if i < count:
                for p in range(TILE_PANELS):
                    least[i] = minimum(least[i], load(leads + i * TILE_ROWS + p * LANES))
        store(tile_leads, minimum_of_each(least))
        cdef vf limit, needless = state.needless
        for i in range(count):
            state.tile_leads[state.due[first + i]] = tile_leads[i]
            limit = splat(NEEDLESS_LEAD_RATIO * max(tile_leads[i], self.loss))
            for p in range(i * TILE_PANELS, (i + 1) * TILE_PANELS):
                needless = choose(
                    less(limit, load(leads + p * LANES)), needless + splat(1), needless
                )
        state.needless = needless

    cdef inline void record_ranks(
        self, RunState* state, const PackedCenters* tier, Panel** rows, const Ranking* ranks,
        int first, int count,
    ) noexcept nogil:
        """Note the ranked rows' leads, new labels and close calls. Prefetch the tiles due next."""
        cdef int p, n_moved = state.n_moved, n_ahead = (state.n_due - first - count) * TILE_PANELS
        cdef Py_ssize_t ahead_bytes = min(self.panel_bytes, <Py_ssize_t>DUE_PREFETCH_BYTES)
        cdef vf lead, diameter = splat(self.diameter)
        cdef float root_d = sqrt(self.rows.d)
        cdef const Panel* ahead
        cdef Panel head
        cdef vi places, tags, forgotten = splat_i(UNLABELLED if self.fresh else 0)
        cdef vm decided
        for p in range(count * TILE_PANELS):
            if p < n_ahead:
                ahead = self.panel_of(
                    state, state.due[first + count + p // TILE_PANELS], p % TILE_PANELS
                )
                prefetch_bytes(<char*>ahead + self.left_out, ahead_bytes)
            head.norm = rows[p].norm
            if tier.precision != FLOATS:
                bound_by_step(&head, rows[p].step, root_d)
            lead = lead_bound(tier, &head, ranks[p].best, ranks[p].second, diameter)
            decided = in_range(rows[p], ranks[p].best) & less(splat(0), lead)
            store(state.leads + first * TILE_ROWS + p * LANES, choose(decided, lead, splat(0)))
            places = rows[p].bias & splat_i(PLACES)
            tags = places | choose_i(
                decided, shift_left(ranks[p].place, PLACE_BITS), splat_i(UNLABELLED)
            )
            n_moved += store_chosen(
                state.moved + n_moved, tags,
                bits_of(decided & ~equal_i(tags, rows[p].bias | forgotten)),
            )
            rows[p].bias = tags
            if bits_of(decided) != first_bits(LANES):
                state.n_close += store_chosen(
                    state.close + state.n_close, places, bits_of(decided) ^ first_bits(LANES)
                )
        state.n_moved = n_moved

    cdef void write_labels(self, const RunState* state) noexcept nogil:
        """Write the labels that have changed, and decide the close calls exactly."""
        cdef Block block
        cdef Found found
        cdef int32_t* labels = self.labels + state.first
        cdef int i, r
        for i in range(state.n_moved):
            labels[state.moved[i] & PLACES] = state.moved[i] >> PLACE_BITS
        for i from 0 <= i < state.n_close by BLOCK:
            self.rows.gather(&block, state.first, state.close, i, state.n_close, state.thread)
            self.search.find(&block, 0, False, &found, state.thread)
            for r in range(block.count):
                labels[state.close[i + r]] = found.label[r]

    cdef void sort_tiles(self, RunState* state) noexcept nogil:
        """Bucket-sort the rows of the due tiles by their leads, in place among those tiles."""
        cdef int32_t* order = state.moved
        cdef int32_t starts[LANES]
        cdef int i, p, lane, level, count = 0, size = state.n_due * TILE_ROWS
        cdef int j, n_vectors = self.panel_bytes // sizeof(vf)
        cdef vf leads, least, low = splat(-1), high = splat(self.loss)
        for level in range(LEAD_BUCKETS):
            high = high + high if level < LEAD_BUCKETS - 1 else splat(INFINITY)
            for i from 0 <= i < size by LANES:
                leads = load(state.leads + i)
                count += store_chosen(
                    order + count, lane_numbers() + splat_i(i),
                    bits_of(less(low, leads) & at_most(leads, high)),
                )
            low = high

        cdef char* old = self.scratch + state.thread * self.run_bytes
        cdef Py_ssize_t tile_bytes = TILE_PANELS * self.panel_bytes
        cdef const int32_t* chosen
        cdef vf* out
        for i in range(state.n_due):
            memcpy(old + i * tile_bytes, state.tiles + state.due[i] * tile_bytes, tile_bytes)
        for i in range(state.n_due):
            out, least = <vf*>(state.tiles + state.due[i] * tile_bytes), splat(INFINITY)
            for p in range(TILE_PANELS):
                chosen = order + (i * TILE_PANELS + p) * LANES
                least = minimum(least, look_up(state.leads, chosen, MAX_PACKED_RUN_ROWS))
                for lane in range(LANES):
                    starts[lane] = (chosen[lane] & -LANES) * n_vectors + (chosen[lane] & LANES - 1)
                for j in range(n_vectors):
                    out[p * n_vectors + j] = look_up(
                        <float*>old + j * LANES, starts, MAX_PACKED_RUN_ROWS
                    )
            state.tile_leads[state.due[i]] = min_lane(least)
