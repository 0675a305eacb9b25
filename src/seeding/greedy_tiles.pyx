"""Scoring greedy k-means++ candidates on dense rows, with tiles of dot products."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..core.distances cimport center_at
from ..core.simd cimport (
    HALF, INTEGER_TILES, LANES, at_most, bits_of, ceil_div, choose, first_bits, less, load, load_d,
    lowest_bit, maximum, minimum, mul_add, mul_sub, narrow, round_up, splat, splat_d, store,
    sum_lanes, vd, vf, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport (
    CACHED_ROWS_PER_CENTER, MAX_GAIN_TASKS, MAX_HIDDEN_COST, MAX_ROW_ERROR, SAMPLE_CACHE_BYTES,
    TASK_CYCLES,
)
from ..data.rows cimport BLOCK, Block
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport ROW_NORM_LIMIT, PackedCenters, panel_at
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport FLOATS, Panel
from ..tiles.scoring cimport score_centers
from .greedy cimport Greedy
from .greedy_cells cimport Cell, Cells
from .rejection cimport Sampler

cdef enum:
    SCORED_SLOTS = 32  # scored at once: whole panels, whose scores fit the L1 cache


cdef struct SampleBlock:
    # BLOCK rows of the sample. If an entrant with score s became a row's nearest centre, the row's
    # cost would be offset + s slope.
    float cost[BLOCK]
    float offset[BLOCK]
    float slope[BLOCK]
    # If scores are too inaccurate for a row, its distance is computed precisely for each entrant
    # that scores under its `cutoff`. For other rows, the cutoff is -infinity.
    float cutoff[BLOCK]
    Py_ssize_t needs_recheck  # whether the block has any such row
    double hidden_cost  # the share of all cost that quantisation error could hide in these rows
    char padding[48]  # to whole cache lines


cdef struct GainTask:
    # Some blocks of one cell, and where their gains for each of its slots go.
    const Cell* cell
    Py_ssize_t first_block, end_block
    float* gains


@cython.final
cdef class TileGreedy(Greedy):
    """`bits` is the first precision to try. If it `divides`, a large sample is cut into cells."""

    cdef TiledSearch tiles
    cdef Cells cells
    cdef PackedCenters tier  # whose panels are the cells' slots
    cdef char* slot_panels
    cdef SampleBlock* blocks
    cdef char* panels  # the packed sample; NULL if it is packed again in each round
    cdef GainTask* tasks
    cdef float* task_gains
    cdef vf* gain_lanes  # [thread][slot]
    cdef Py_ssize_t max_cell_slots

    def __init__(
        self, Sampler sampler not None, trials, int rows_per_center, int bits, bint divides
    ):
        self.prepare(sampler, trials, rows_per_center)
        self.entrant_search = self.tiles = TiledSearch(
            self.rows, self.entrant_array(), bits if INTEGER_TILES != 0 else 32
        )
        self.tier = self.tiles.tiers[<int>self.tiles.coarsest]
        self.cells = Cells(self.rows, self.sample.capacity, self.max_entrants, divides)
        cdef Py_ssize_t n_blocks = self.sample.capacity // BLOCK + self.cells.max_cells
        cdef Py_ssize_t panel_bytes = self.tiles.tiers[<int>FLOATS].panel_bytes
        cdef Py_ssize_t size = n_blocks * BLOCK // LANES * panel_bytes
        arena = self.rows.arena
        if size <= max(
            <Py_ssize_t>SAMPLE_CACHE_BYTES, CACHED_ROWS_PER_CENTER * sampler.k * self.rows.row_bytes
        ):
            self.panels = <char*>arena.take(size)
        self.slot_panels = <char*>arena.take(self.cells.max_slots // LANES * panel_bytes)
        self.blocks = <SampleBlock*>arena.take(n_blocks * sizeof(SampleBlock))
        self.tasks = <GainTask*>arena.take(n_blocks * sizeof(GainTask))
        self.max_cell_slots = round_up(self.max_entrants, 16)
        self.gain_lanes = <vf*>arena.take(self.rows.team.size * self.max_cell_slots * sizeof(vf))
        self.task_gains = <float*>arena.take(
            (min(n_blocks, <Py_ssize_t>MAX_GAIN_TASKS) * self.max_entrants + self.cells.max_slots)
            * sizeof(float)
        )

    cdef Panel* cached_panel(self, Py_ssize_t row) noexcept nogil:
        return panel_at(&self.tier, self.panels, <size_t>row // LANES)

    cdef void read_block(self, Py_ssize_t number, Block* block, int thread) noexcept nogil:
        cdef const int32_t* members = self.cells.members + number * BLOCK
        block.count = 0
        while block.count < BLOCK and members[block.count] >= 0:
            block.index[block.count] = self.sample.index[members[block.count]]
            block.count += 1
        self.rows.fetch(block, thread)

    cdef int adopt_sample(self) except -1 nogil:
        cdef Py_ssize_t number
        cdef double hidden_cost
        self.cells.divide(self.sample.index, self.sample.size)
        self.sees_all_rows &= self.cells.n_cells == 1
        while True:
            self.tier.panels = self.slot_panels
            self.rows.team.run(
                <Task>self.pack_task, <void*>self, self.cells.n_blocks,
                self.sample.size * (20 + 4 * self.rows.read_cycles),
            )
            hidden_cost = 0
            for number in range(self.cells.n_blocks):
                hidden_cost += self.blocks[number].hidden_cost
            if self.tier.precision == FLOATS or hidden_cost <= MAX_HIDDEN_COST:
                return 0
            self.tier = self.tiles.tiers[self.tier.precision - 1]

    cdef void pack_task(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef SampleBlock* sampled = self.blocks + number
        cdef const PackedCenters* tier = &self.tier
        cdef const int32_t* members = self.cells.members + number * BLOCK
        cdef const Panel* panel
        cdef double weights[BLOCK]
        cdef Block block
        cdef int r
        cdef vd square_scale = splat_d(self.tiles.scale * self.tiles.scale)
        cdef vf importance, cost, square, quantization, error, cutoff
        # Estimates need no proof, so this is a likely error and not the worst.
        cdef vf rounding = splat((12 + 4 * sqrt(self.rows.d)) / (1 << 24))
        cdef vm accurate, in_range
        self.read_block(number, &block, thread)
        for r in range(BLOCK):
            weights[r] = sampled.cost[r] = 0
        for r in range(block.count):
            weights[r] = self.sample.importance[members[r]]
            sampled.cost[r] = weights[r] * self.sample.distances[members[r]]
        sampled.needs_recheck = 0
        sampled.hidden_cost = 0
        for r from 0 <= r < BLOCK by LANES:
            panel = self.tiles.pack_rows(tier, &block, r, 0, thread)
            if self.panels:
                memcpy(self.cached_panel(number * BLOCK + r), panel, tier.panel_bytes)
            cost = load(&sampled.cost[r])
            importance = narrow(
                load_d(weights + r) / square_scale, load_d(weights + r + HALF) / square_scale
            )
            square = cost / importance
            quantization = splat(0)
            if tier.precision != FLOATS:
                quantization = panel.radius * panel.radius * splat(4)
            error = quantization + mul_add(panel.norm, rounding, splat(tier.absolute_error))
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

    cdef int measure_gains(self) except -1 nogil:
        self.copy_entrants()
        self.cells.seat(self.entrants, self.n_winners, self.n_entrants)
        self.rows.team.run(
            <Task>self.slot_task, <void*>self, self.cells.n_slots // LANES,
            self.cells.n_slots * (10 + 2 * self.rows.d),
        )
        cdef double cycles
        cdef Py_ssize_t task, slot, n_tasks = self.plan_tasks(&cycles)
        self.rows.team.run(<Task>self.gain_task, <void*>self, n_tasks, cycles)

        cdef const Cell* cell
        cdef float* gains
        memset(self.gains, 0, self.n_entrants * sizeof(double))
        for task in range(n_tasks):  # each task of a cell takes in the gains of the one before
            cell, gains = self.tasks[task].cell, self.tasks[task].gains
            if task and self.tasks[task - 1].cell == cell:
                for slot in range(cell.n_winners, cell.n_slots):
                    gains[slot] += gains[slot - cell.n_slots]
            if task == n_tasks - 1 or self.tasks[task + 1].cell != cell:
                for slot in range(cell.n_winners, cell.n_slots):
                    self.gains[self.cells.slots[cell.first_slot + slot]] += gains[slot]
        return 0

    cdef Py_ssize_t plan_tasks(self, double* cycles) noexcept nogil:
        """Cut the cells into `tasks` of about equal work. Returns their number."""
        cdef const Cell* cell
        cdef Py_ssize_t c, first, end, size, n_tasks = 0
        cdef double pairs = 0, pair_cycles = 0.1 + self.tier.pair_cycles
        cdef float* gains = self.task_gains
        for c in range(self.cells.n_cells):
            pairs += self.cells.cells[c].n_slots * round_up(self.cells.cells[c].n_rows, BLOCK)
        cycles[0] = pairs * pair_cycles
        cdef double task_pairs = max(pairs / MAX_GAIN_TASKS, TASK_CYCLES / 8 / pair_cycles)
        for c in range(self.cells.n_cells):
            cell = self.cells.cells + c
            if cell.n_slots:
                size = 1 + <Py_ssize_t>(task_pairs / (cell.n_slots * BLOCK))
                end = cell.first_block + ceil_div(cell.n_rows, BLOCK)
                for first from cell.first_block <= first < end by size:
                    self.tasks[n_tasks] = GainTask(cell, first, min(first + size, end), gains)
                    gains += cell.n_slots
                    n_tasks += 1
        return n_tasks

    cdef void slot_task(self, Py_ssize_t number, int thread) noexcept nogil:
        """Pack one panel of slots. Scores here are estimates, and need not be lower bounds."""
        cdef const char* entrants[LANES]
        cdef Panel* panel = panel_at(&self.tier, self.slot_panels, number)
        cdef Panel* floats = panel
        cdef int lane
        for lane in range(LANES):
            entrants[lane] = center_at(
                &self.tiles.centers, max(self.cells.slots[number * LANES + lane], 0)
            )
        if self.tier.precision != FLOATS:
            floats = <Panel*>self.tiles.workspaces[thread].floats
        cdef vm usable = self.tiles.pack_centers(entrants, at_most(splat(0), splat(0)), floats)
        self.tiles.finish_centers(&self.tier, entrants, usable, floats, panel)
        panel.base = choose(usable, panel.norm * splat(0.5), panel.base)

    cdef void gain_task(self, Py_ssize_t number, int thread) noexcept nogil:
        cdef const GainTask* task = self.tasks + number
        cdef vf* gains = self.gain_lanes + thread * self.max_cell_slots
        cdef const Panel* rows[TILE_PANELS]
        cdef Block block
        cdef Py_ssize_t slot
        cdef int tile, p
        memset(gains, 0, task.cell.n_slots * sizeof(vf))
        for number in range(task.first_block, task.end_block):
            if not self.panels:
                self.read_block(number, &block, thread)
            for tile from 0 <= tile < BLOCK by TILE_PANELS * LANES:
                for p in range(TILE_PANELS):
                    if self.panels:
                        rows[p] = self.cached_panel(number * BLOCK + tile + p * LANES)
                    else:
                        rows[p] = self.tiles.pack_rows(
                            &self.tier, &block, tile + p * LANES, p, thread
                        )
                for slot from 0 <= slot < task.cell.n_slots by SCORED_SLOTS:
                    self.add_gains(rows, number, tile, task.cell, slot, gains + slot, thread)
        for slot in range(task.cell.n_winners, task.cell.n_slots):
            task.gains[slot] = sum_lanes(gains[slot])

    cdef void add_gains(
        self, const Panel* const* rows, Py_ssize_t number, int tile, const Cell* cell,
        Py_ssize_t first, vf* gains, int thread,
    ) noexcept nogil:
        """Score a tile of a block's rows against a cell's slots from `first` on.

        Winners lower the rows' costs. What each candidate would save is added to `gains`.
        """
        cdef SampleBlock* sampled = self.blocks + number
        cdef vf scores[SCORED_SLOTS * TILE_PANELS]
        cdef vf excess[TILE_PANELS]
        cdef vf slope[TILE_PANELS]
        cdef vf cost, offset, gain
        cdef int c, p, r, count = min(cell.n_slots - first, <Py_ssize_t>SCORED_SLOTS)
        cdef int n_winners = max(min(cell.n_winners - first, <Py_ssize_t>count), 0)
        score_centers(&self.tier, rows, cell.first_slot + first, count, scores)
        for p in range(TILE_PANELS):
            r = tile + p * LANES
            if sampled.needs_recheck:
                self.recheck(number, r, cell.first_slot + first, count, scores + p, thread)
            cost, offset = load(&sampled.cost[r]), load(&sampled.offset[r])
            slope[p] = load(&sampled.slope[r])
            for c in range(n_winners):
                cost = minimum(
                    maximum(mul_add(scores[c * TILE_PANELS + p], slope[p], offset), splat(0)), cost
                )
            store(&sampled.cost[r], cost)
            excess[p] = cost - offset
        for c in range(n_winners, count):
            gain = gains[c]
            for p in range(TILE_PANELS):
                gain += maximum(mul_sub(scores[c * TILE_PANELS + p], slope[p], excess[p]), splat(0))
            gains[c] = gain

    cdef void recheck(
        self, Py_ssize_t number, int first, Py_ssize_t first_slot, int count, vf* scores, int thread
    ) noexcept nogil:
        """For the rows of one vector whose scores are inaccurate, replace those with precise costs.

        Such rows have slope 1 and offset 0, so that their score is their cost.
        """
        cdef const SampleBlock* sampled = self.blocks + number
        cdef const int32_t* members = self.cells.members + number * BLOCK + first
        cdef vm inaccurate = less(splat(-INFINITY), load(&sampled.cutoff[first]))
        if not bits_of(inaccurate):
            return
        cdef vm uncovered = inaccurate & less(splat(0), load(&sampled.cost[first]))
        cdef unsigned near
        cdef vf* score
        cdef int c, lane
        for c in range(count):
            score = scores + c * TILE_PANELS
            near = bits_of(uncovered) & ~bits_of(at_most(load(&sampled.cutoff[first]), score[0]))
            score[0] = choose(inaccurate, splat(INFINITY), score[0])
            while near:
                lane = lowest_bit(near)
                near &= near - 1
                (<float*>score)[lane] = self.sample.importance[members[lane]] * self.tiles.distance(
                    self.sample.index[members[lane]], self.cells.slots[first_slot + c], thread
                )
