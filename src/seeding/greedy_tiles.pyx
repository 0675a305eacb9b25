"""Scoring greedy candidates on dense rows, in tiles."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..core.simd cimport (
    HALF, INTEGER_TILES, LANES, at_most, bits_of, ceil_div, choose, first_bits, less, load, load_d,
    minimum, narrow, round_up, splat, splat_d, store, sum_lanes, vd, vf, vm,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport FAR_SCORE, ROW_NORM_LIMIT, Tier, panel_at
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport FLOATS, Panel
from ..tiles.scoring cimport score_centers
from .greedy cimport Greedy, SampleBlock
from .rejection cimport Sampler

cdef enum:
    # The packed sample is kept if it fits either of these.
    SPARE_BYTES = 32 << 20
    KEPT_ROWS_PER_CENTER = 48

cdef float COARSE = 0.05  # a row is scored precisely if rounding could hide this share of its D^2
cdef double MAX_BLUR = 0.01  # a tier gives way to a finer one if it could hide this share of all


@cython.final
cdef class TileGreedy(Greedy):
    """`candidates` has a row for each trial and one more. Scores start at `bits` bits."""

    cdef TiledSearch tiles
    cdef const Tier* tier
    cdef char* panels  # the packed sample; NULL if it is packed again at each step
    cdef vf* scores  # [thread][candidate][panel]
    cdef Py_ssize_t thread_vectors

    def __init__(self, Sampler sampler not None, candidates, trials, int rows_per_center, int bits):
        self.tiles = TiledSearch(
            sampler.rows, candidates, bits if INTEGER_TILES != 0 else 32
        )
        self.prepare(sampler, self.tiles, trials, rows_per_center)
        self.tier = &self.tiles.tiers[<int>self.tiles.coarsest]
        cdef Py_ssize_t size = round_up(
            self.capacity, BLOCK
        ) // LANES * self.tiles.tiers[0].panel_bytes
        if size <= max(
            <Py_ssize_t>SPARE_BYTES, KEPT_ROWS_PER_CENTER * sampler.k * self.rows.row_bytes
        ):
            self.panels = <char*>self.rows.arena.take(size)
        self.thread_vectors = TILE_PANELS * round_up(self.tiles.capacity, LANES)
        self.scores = <vf*>self.rows.arena.take(
            self.rows.team.size * self.thread_vectors * sizeof(vf)
        )

    cdef Panel* kept_panel(self, Py_ssize_t row) noexcept nogil:
        return panel_at(self.tier, self.panels, row // LANES)

    cdef int pack(self) except -1 nogil:
        cdef Py_ssize_t number, n_batches = ceil_div(self.size, BLOCK)
        cdef double blur = 0
        self.rows.team.run(
            <Task>self.pack_task, <void*>self, n_batches, self.size * 2 * self.rows.read_cycles
        )
        for number in range(n_batches):
            blur += self.batches[number].blur
        if self.tier.precision != FLOATS and not blur <= MAX_BLUR:
            self.tier -= 1
            self.tiles.coarsest = self.tier.precision
            self.pack()
        return 0

    cdef void pack_task(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef SampleBlock* batch = self.batches + number
        cdef const Tier* tier = self.tier
        cdef const Panel* panel
        cdef Block block
        cdef int r
        cdef vd to_frame = splat_d(self.tiles.scale * self.tiles.scale)
        cdef vf worth, cost, square, blur, error, reach
        # Estimates need no proof, so this is a likely error and not the worst.
        cdef vf rounding = splat((12 + 4 * sqrt(self.rows.d)) / (1 << 24))
        cdef vm sharp, in_range
        self.read_batch(number, &block, thread)
        batch.coarse = 0
        batch.blur = 0
        for r from 0 <= r < BLOCK by LANES:
            panel = self.tiles.pack_rows(tier, &block, r, 0, thread)
            if self.panels:
                memcpy(self.kept_panel(number * BLOCK + r), panel, tier.panel_bytes)
            cost = load(&batch.cost[r])
            worth = narrow(
                load_d(&batch.worth[r]) / to_frame, load_d(&batch.worth[r + HALF]) / to_frame
            )
            square = cost / worth
            blur = panel.radius * panel.radius * splat(4) if tier.precision != FLOATS else splat(0)
            error = blur + panel.norm * rounding
            in_range = at_most(panel.norm, splat(ROW_NORM_LIMIT))
            sharp = (
                in_range & at_most(error, square * splat(COARSE))
                & less(splat(1e-30), worth) & less(worth, splat(1e10))
            )
            store(&batch.offset[r], choose(sharp, panel.norm * worth, splat(0)))
            store(&batch.slope[r], choose(sharp, worth + worth, splat(1)))
            reach = (square + error * splat(4) - panel.norm) * splat(0.5)
            reach = choose(in_range & less(reach, splat(INFINITY)), reach, splat(INFINITY))
            store(&batch.reach[r], choose(sharp, splat(-INFINITY), reach))
            batch.coarse |= bits_of(sharp) != first_bits(LANES)
            batch.blur += sum_lanes(minimum(blur * worth, cost))

    cdef int load_candidates(self) except -1 nogil:
        """Scores here are estimates, so the shade that makes them lower bounds is taken out."""
        Greedy.load_candidates(self)
        cdef Panel* panel
        cdef Py_ssize_t p
        for p in range(ceil_div(self.trials + 1, LANES)):
            panel = panel_at(self.tier, self.tier.panels, p)
            panel.base = choose(
                less(panel.base, splat(FAR_SCORE)), panel.norm * splat(0.5), panel.base
            )
        return 0

    cdef vf* score(self, Py_ssize_t batch, int tile, int thread) noexcept nogil:
        cdef const Panel* rows[TILE_PANELS]
        cdef vf* scores = self.scores + thread * self.thread_vectors
        cdef Block block
        cdef int p
        if not self.panels:
            self.read_batch(batch, &block, thread)
        for p in range(TILE_PANELS):
            if self.panels:
                rows[p] = self.kept_panel(batch * BLOCK + tile + p * LANES)
            else:
                rows[p] = self.tiles.pack_rows(self.tier, &block, tile + p * LANES, p, thread)
        score_centers(self.tier, rows, self.trials + 1, scores)
        return scores
