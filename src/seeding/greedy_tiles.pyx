"""Scoring greedy k-means++ candidates on dense rows, with tiles of dot products."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from ..core.simd cimport (
    HALF, INTEGER_TILES, LANES, at_most, bits_of, ceil_div, choose, first_bits, less, load, load_d,
    minimum, narrow, round_up, splat, splat_d, store, sum_lanes, vd, vf, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport (
    CACHED_ROWS_PER_CENTER, MAX_HIDDEN_COST, MAX_ROW_ERROR, SAMPLE_CACHE_BYTES,
)
from ..data.rows cimport BLOCK, Block
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport FAR_SCORE, ROW_NORM_LIMIT, PackedCenters, panel_at
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport FLOATS, Panel
from ..tiles.scoring cimport score_centers
from .greedy cimport Greedy, SampleBlock
from .rejection cimport Sampler


@cython.final
cdef class TileGreedy(Greedy):
    """`candidates` has a row for each trial, and one more. `bits` is the first precision to try."""

    cdef TiledSearch tiles
    cdef const PackedCenters* tier
    cdef char* panels  # the packed sample; NULL if it is packed again at each step
    cdef vf* scores  # [thread][candidate][panel]
    cdef Py_ssize_t thread_vectors

    def __init__(self, Sampler sampler not None, candidates, trials, int rows_per_center, int bits):
        self.tiles = TiledSearch(sampler.rows, candidates, bits if INTEGER_TILES != 0 else 32)
        self.prepare(sampler, self.tiles, trials, rows_per_center)
        self.tier = &self.tiles.tiers[<int>self.tiles.coarsest]
        cdef Py_ssize_t n_panels = round_up(self.capacity, BLOCK) // LANES
        cdef Py_ssize_t size = n_panels * self.tiles.tiers[0].panel_bytes
        if size <= max(
            <Py_ssize_t>SAMPLE_CACHE_BYTES, CACHED_ROWS_PER_CENTER * sampler.k * self.rows.row_bytes
        ):
            self.panels = <char*>self.rows.arena.take(size)
        self.thread_vectors = TILE_PANELS * round_up(self.tiles.capacity, LANES)
        self.scores = <vf*>self.rows.arena.take(
            self.rows.team.size * self.thread_vectors * sizeof(vf)
        )

    cdef Panel* cached_panel(self, Py_ssize_t row) noexcept nogil:
        return panel_at(self.tier, self.panels, row // LANES)

    cdef int pack(self) except -1 nogil:
        cdef Py_ssize_t number, n_blocks = ceil_div(self.size, BLOCK)
        cdef double hidden_cost = 0
        self.rows.team.run(
            <Task>self.pack_task, <void*>self, n_blocks, self.size * 2 * self.rows.read_cycles
        )
        for number in range(n_blocks):
            hidden_cost += self.sample[number].hidden_cost
        if self.tier.precision != FLOATS and not hidden_cost <= MAX_HIDDEN_COST:
            self.tier -= 1
            self.tiles.coarsest = self.tier.precision
            self.pack()
        return 0

    cdef void pack_task(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef SampleBlock* sampled = self.sample + number
        cdef const PackedCenters* tier = self.tier
        cdef const Panel* panel
        cdef Block block
        cdef int r
        cdef vd square_scale = splat_d(self.tiles.scale * self.tiles.scale)
        cdef vf importance, cost, square, quantization, error, cutoff
        # Estimates need no proof, so this is a likely error and not the worst.
        cdef vf rounding = splat((12 + 4 * sqrt(self.rows.d)) / (1 << 24))
        cdef vm accurate, in_range
        self.read_block(number, &block, thread)
        sampled.needs_recheck = 0
        sampled.hidden_cost = 0
        for r from 0 <= r < BLOCK by LANES:
            panel = self.tiles.pack_rows(tier, &block, r, 0, thread)
            if self.panels:
                memcpy(self.cached_panel(number * BLOCK + r), panel, tier.panel_bytes)
            cost = load(&sampled.cost[r])
            importance = narrow(
                load_d(&sampled.importance[r]) / square_scale,
                load_d(&sampled.importance[r + HALF]) / square_scale,
            )
            square = cost / importance
            quantization = splat(0)
            if tier.precision != FLOATS:
                quantization = panel.radius * panel.radius * splat(4)
            error = quantization + panel.norm * rounding
            in_range = at_most(panel.norm, splat(ROW_NORM_LIMIT))
            accurate = (
                in_range & at_most(error, square * splat(MAX_ROW_ERROR))
                & less(splat(1e-30), importance) & less(importance, splat(1e10))
            )
            store(&sampled.offset[r], choose(accurate, panel.norm * importance, splat(0)))
            store(&sampled.slope[r], choose(accurate, importance + importance, splat(1)))
            cutoff = (square + error * splat(4) - panel.norm) * splat(0.5)
            cutoff = choose(in_range & less(cutoff, splat(INFINITY)), cutoff, splat(INFINITY))
            store(&sampled.cutoff[r], choose(accurate, splat(-INFINITY), cutoff))
            sampled.needs_recheck |= bits_of(accurate) != first_bits(LANES)
            sampled.hidden_cost += sum_lanes(minimum(quantization * importance, cost))

    cdef int load_candidates(self) except -1 nogil:
        """Load the candidates, without the error bound that a search subtracts from scores.

        Scores here are estimates, and need not be lower bounds.
        """
        Greedy.load_candidates(self)
        cdef Panel* panel
        cdef Py_ssize_t p
        for p in range(ceil_div(self.trials + 1, LANES)):
            panel = panel_at(self.tier, self.tier.panels, p)
            panel.base = choose(
                less(panel.base, splat(FAR_SCORE)), panel.norm * splat(0.5), panel.base
            )
        return 0

    cdef vf* score(self, Py_ssize_t number, int tile, int thread) noexcept nogil:
        cdef const Panel* rows[TILE_PANELS]
        cdef vf* scores = self.scores + thread * self.thread_vectors
        cdef Block block
        cdef int p
        if not self.panels:
            self.read_block(number, &block, thread)
        for p in range(TILE_PANELS):
            if self.panels:
                rows[p] = self.cached_panel(number * BLOCK + tile + p * LANES)
            else:
                rows[p] = self.tiles.pack_rows(self.tier, &block, tile + p * LANES, p, thread)
        score_centers(self.tier, rows, self.trials + 1, scores)
        return scores
