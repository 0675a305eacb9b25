"""For few centres: the rows stay packed in tiles, and each tile has one bound.

A row's lead is how much nearer its own centre is than any other. A step takes from it at most the
two largest drifts, so a tile is ranked again only when its least lead is used up. To keep that
rare, the tiles that a step has ranked now and then trade rows, so that like leads share a tile.
Nothing is gathered or packed twice, and only close calls go back to X.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport Centers, quick_distance
from ..core.simd cimport (
    LANES, at_most, bits_of, ceil_div, choose, choose_i, equal_i, first_bits, lane_numbers,
    least_lane, less, load, look_up, minimum, minimum_of_each, prefetch_bytes, round_up, shift_left,
    splat, splat_i, store, store_chosen, sum_lanes, vf, vi, vm,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Found, Search
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport SHRINK, WIDEN, Tier, in_range, lead_bound, upper_from_square
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport FLOATS, SHORT_HEAD, Panel, bound_by_step
from ..tiles.scoring cimport Ranking, rank_centers
from .strategy cimport BoundedStrategy

cdef enum:
    TILE_ROWS = TILE_PANELS * LANES
    # Rows trade places within a run. Longer runs sort better, but should stay in the second cache.
    MAX_RUN_BLOCKS = 85
    MAX_RUN_ROWS = MAX_RUN_BLOCKS * BLOCK
    RUN_BYTES = 1 << 18
    # A row's tag is its place in its run, and above that the label that it was last given.
    PLACE_BITS = 16
    PLACES = (1 << PLACE_BITS) - 1
    UNLABELLED = -1 - PLACES
    CLASSES = 6  # of leads, each up to twice as long as the one before
    BATCH_BYTES = 1 << 14  # tiles ranked at once, which should stay in the first cache
    AHEAD_BYTES = 1024  # of each panel that is due next, which the processor cannot foresee

cdef float IDLE_RATIO = 6  # a row with this many times its tile's lead was ranked for nothing
cdef double SORT_COST = 0.8  # idle rows, for each that is due, which pay for sorting them


cdef struct Visit:
    # What a step does in one run.
    Py_ssize_t first
    char* tiles
    float* tile_leads
    vf idle  # lanes that add up to the rows ranked for nothing
    int size, thread, n_due, n_moved, n_close
    int32_t due[4 * MAX_RUN_BLOCKS + LANES]  # the tiles to rank
    float leads[MAX_RUN_ROWS]  # of their rows
    int32_t moved[MAX_RUN_ROWS + LANES]  # the tags that have a new label
    int32_t close[MAX_RUN_ROWS + LANES]  # the places of the rows that tiles leave undecided


cpdef Py_ssize_t packed_row_bytes(Py_ssize_t d, int bits) noexcept:
    """A row's words, norm and tag; and for integers its step."""
    return 4 * (d + 2 if bits == 32 else ceil_div(d, 2) + SHORT_HEAD)


@cython.final
cdef class PackedRows(BoundedStrategy):
    """Rows are packed in 16 or 32 `bits`. For under 2^15 centres.

    A stored panel lacks the leading fields that its rows have no use for.
    """

    cdef TiledSearch ranker
    cdef const Tier* tier
    cdef bint packed
    cdef char* tiles
    cdef float* tile_leads  # in the search's scale
    cdef float* idle  # by run: the rows ranked for nothing since it was last sorted
    cdef char* scratch  # room for a run, for each thread
    cdef Py_ssize_t panel_bytes, left_out, run_rows, run_bytes, n_runs
    cdef int batch  # in tiles
    cdef float diameter  # at least the distance between any two centres
    cdef float loss  # the most that this step takes from a lead

    def __init__(self, Search search not None, labels, int bits):
        self.attach(search, labels)
        self.ranker = TiledSearch(self.rows, search.center_array, bits)
        self.tier = &self.ranker.tiers[<int>self.ranker.coarsest]
        cdef Py_ssize_t n = self.rows.n, row_bytes = packed_row_bytes(self.rows.d, bits)
        self.panel_bytes = LANES * row_bytes
        self.left_out = sizeof(Panel) + self.tier.n_words * sizeof(vf) - self.panel_bytes
        self.run_rows = round_up(
            min(RUN_BYTES // row_bytes + 1, MAX_RUN_ROWS, ceil_div(n, 4 * self.rows.team.size)),
            BLOCK,
        )
        self.batch = max(1, min(BATCH_BYTES // (TILE_ROWS * row_bytes), <Py_ssize_t>LANES))
        self.n_runs, self.run_bytes = ceil_div(n, self.run_rows), self.run_rows * row_bytes
        self.tiles = <char*>self.rows.arena.take(sizeof(Panel) + round_up(n, BLOCK) * row_bytes)
        self.tiles += sizeof(Panel)
        self.tile_leads = <float*>self.rows.arena.zeros(
            self.n_runs * round_up(self.run_rows // TILE_ROWS, LANES) * sizeof(float)
        )
        self.idle = <float*>self.rows.arena.zeros(self.n_runs * sizeof(float))
        self.scratch = <char*>self.rows.arena.take(self.rows.team.size * self.run_bytes)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t c, k = self.search.capacity
        cdef float most = 0, second = 0
        self.load_centers()
        self.ranker.load_all()
        cdef const Centers* centers = &self.search.centers
        cdef double farthest = 0
        for c in range(k):
            farthest = max(farthest, quick_distance(centers, centers.data, c))
            second, most = max(second, min(most, self.drift[c])), max(most, self.drift[c])
        self.diameter = 2 * upper_from_square(centers, farthest, self.search.scale)
        self.loss = INFINITY if self.fresh else (most + second) * WIDEN
        self.rows.team.run(
            <Task>self.step_task, <void*>self, self.n_runs,
            self.rows.n * (6 + self.panel_bytes / (8.0 * LANES) + k * self.tier.pair_cycles),
        )
        self.packed = True
        return 0

    cdef inline Panel* panel_of(self, const Visit* v, int tile, int p) noexcept nogil:
        return <Panel*>(v.tiles + (tile * TILE_PANELS + p) * self.panel_bytes - self.left_out)

    cdef void step_task(self, Py_ssize_t run, int thread) noexcept nogil:
        cdef Visit v
        cdef int i, n_tiles
        cdef vf leads
        v.first, v.thread = run * self.run_rows, thread
        v.size = min(self.run_rows, self.rows.n - v.first)
        v.tiles = self.tiles + run * self.run_bytes
        v.tile_leads = self.tile_leads + run * round_up(self.run_rows // TILE_ROWS, LANES)
        v.n_due = v.n_moved = v.n_close = 0
        v.idle, n_tiles = splat(0), ceil_div(v.size, TILE_ROWS)
        for i from 0 <= i < n_tiles by LANES:
            leads = (load(v.tile_leads + i) - splat(self.loss)) * splat(SHRINK)
            store(v.tile_leads + i, leads)
            v.n_due += store_chosen(
                v.due + v.n_due, lane_numbers() + splat_i(i),
                ~bits_of(less(splat(0), leads)) & first_bits(n_tiles - i),
            )
        for i from 0 <= i < v.n_due by self.batch:
            self.rank_tiles(&v, i, min(v.n_due - i, self.batch))
        self.write_labels(&v)
        self.idle[run] += sum_lanes(v.idle)
        if v.n_due > 1 and self.idle[run] > SORT_COST * v.n_due * TILE_ROWS:
            self.idle[run] = 0
            self.sort_tiles(&v)

    cdef void pack_tile(self, Visit* v, int tile) noexcept nogil:
        """The last row fills up the last tile. Its copies do whatever it does."""
        cdef Block block
        cdef Panel* panel
        cdef int p, lane, first = tile * TILE_ROWS
        self.rows.read(&block, v.first + first, v.first + min(first + TILE_ROWS, v.size), v.thread)
        for p in range(TILE_PANELS):
            panel = self.panel_of(v, tile, p)
            memcpy(
                <char*>panel + self.left_out,
                <char*>self.ranker.pack_rows(self.tier, &block, p * LANES, 0, v.thread)
                + self.left_out,
                self.panel_bytes,
            )
            for lane in range(LANES):
                (<int32_t*>&panel.bias)[lane] = (
                    min(first + p * LANES + lane, v.size - 1) | UNLABELLED
                )

    cdef void rank_tiles(self, Visit* v, int first, int count) noexcept nogil:
        """Rank `count` of the due tiles, from the `first`."""
        cdef Panel* rows[LANES * TILE_PANELS]
        cdef Ranking ranks[LANES * TILE_PANELS]
        cdef vf least[LANES]
        cdef float tile_leads[LANES]
        cdef Tier tier = self.tier[0]
        cdef int i, p
        for i in range(count):
            if not self.packed:
                self.pack_tile(v, first + i)
            for p in range(TILE_PANELS):
                rows[i * TILE_PANELS + p] = self.panel_of(v, v.due[first + i], p)
        rank_centers(
            &tier, <const Panel**>rows, count * TILE_PANELS, 0, self.search.capacity,
            self.ranker.workspaces[v.thread].minima, ranks, NULL,
        )
        cdef float* leads = v.leads + first * TILE_ROWS
        # Each call compiles to its own loop.
        if tier.precision == FLOATS:
            self.judge(v, &tier, rows, ranks, first, count)
        else:
            self.judge(v, &tier, rows, ranks, first, count)
        for i in range(LANES):
            least[i] = splat(INFINITY)
            for p in range(TILE_PANELS if i < count else 0):
                least[i] = minimum(least[i], load(leads + i * TILE_ROWS + p * LANES))
        store(tile_leads, minimum_of_each(least))
        cdef vf limit, idle = v.idle
        for i in range(count):
            v.tile_leads[v.due[first + i]] = tile_leads[i]
            limit = splat(IDLE_RATIO * max(tile_leads[i], self.loss))
            for p in range(i * TILE_PANELS, (i + 1) * TILE_PANELS):
                idle = choose(less(limit, load(leads + p * LANES)), idle + splat(1), idle)
        v.idle = idle

    cdef inline void judge(
        self, Visit* v, const Tier* tier, Panel** rows, const Ranking* ranks, int first, int count
    ) noexcept nogil:
        """Note the ranked rows' leads and labels. Meanwhile, fetch the tiles that are due next."""
        cdef int p, n_moved = v.n_moved, n_ahead = (v.n_due - first - count) * TILE_PANELS
        cdef Py_ssize_t ahead_bytes = min(self.panel_bytes, <Py_ssize_t>AHEAD_BYTES)
        cdef vf lead, diameter = splat(self.diameter)
        cdef float root_d = sqrt(self.rows.d)
        cdef const Panel* ahead
        cdef Panel head
        cdef vi places, tags, forgotten = splat_i(UNLABELLED if self.fresh else 0)
        cdef vm decided
        for p in range(count * TILE_PANELS):
            if p < n_ahead:
                ahead = self.panel_of(v, v.due[first + count + p // TILE_PANELS], p % TILE_PANELS)
                prefetch_bytes(<char*>ahead + self.left_out, ahead_bytes)
            head.norm = rows[p].norm
            if tier.precision != FLOATS:
                bound_by_step(&head, rows[p].step, root_d)
            lead = lead_bound(tier, &head, ranks[p].best, ranks[p].second, diameter)
            decided = in_range(rows[p], ranks[p].best) & less(splat(0), lead)
            store(v.leads + first * TILE_ROWS + p * LANES, choose(decided, lead, splat(0)))
            places = rows[p].bias & splat_i(PLACES)
            tags = places | choose_i(
                decided, shift_left(ranks[p].place, PLACE_BITS), splat_i(UNLABELLED)
            )
            n_moved += store_chosen(
                v.moved + n_moved, tags,
                bits_of(decided & ~equal_i(tags, rows[p].bias | forgotten)),
            )
            rows[p].bias = tags
            if bits_of(decided) != first_bits(LANES):
                v.n_close += store_chosen(
                    v.close + v.n_close, places, bits_of(decided) ^ first_bits(LANES)
                )
        v.n_moved = n_moved

    cdef void write_labels(self, const Visit* v) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef int32_t* labels = self.labels + v.first
        cdef int i, r
        for i in range(v.n_moved):
            labels[v.moved[i] & PLACES] = v.moved[i] >> PLACE_BITS
        for i from 0 <= i < v.n_close by BLOCK:
            self.rows.gather(&block, v.first, v.close, i, v.n_close, v.thread)
            self.search.find(&block, 0, False, &found, v.thread)
            for r in range(block.count):
                labels[v.close[i + r]] = found.label[r]

    cdef void sort_tiles(self, Visit* v) noexcept nogil:
        """Deal the rows of the due tiles out among them again, by classes of their leads."""
        cdef int32_t* order = v.moved
        cdef int32_t starts[LANES]
        cdef int i, p, lane, level, count = 0, size = v.n_due * TILE_ROWS
        cdef int j, n_vectors = self.panel_bytes // sizeof(vf)
        cdef vf least, low = splat(-1), high = splat(self.loss)
        for level in range(CLASSES):
            high = high + high if level < CLASSES - 1 else splat(INFINITY)
            for i from 0 <= i < size by LANES:
                count += store_chosen(
                    order + count, lane_numbers() + splat_i(i),
                    bits_of(less(low, load(v.leads + i)) & at_most(load(v.leads + i), high)),
                )
            low = high

        cdef char* old = self.scratch + v.thread * self.run_bytes
        cdef Py_ssize_t tile_bytes = TILE_PANELS * self.panel_bytes
        cdef const int32_t* chosen
        cdef vf* out
        for i in range(v.n_due):
            memcpy(old + i * tile_bytes, v.tiles + v.due[i] * tile_bytes, tile_bytes)
        for i in range(v.n_due):
            out, least = <vf*>(v.tiles + v.due[i] * tile_bytes), splat(INFINITY)
            for p in range(TILE_PANELS):
                chosen = order + (i * TILE_PANELS + p) * LANES
                least = minimum(least, look_up(v.leads, chosen, MAX_RUN_ROWS))
                for lane in range(LANES):
                    starts[lane] = (chosen[lane] & -LANES) * n_vectors + (chosen[lane] & LANES - 1)
                for j in range(n_vectors):
                    out[p * n_vectors + j] = look_up(<float*>old + j * LANES, starts, MAX_RUN_ROWS)
            v.tile_leads[v.due[i]] = least_lane(least)
