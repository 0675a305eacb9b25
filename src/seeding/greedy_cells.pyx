"""Divides greedy seeding's sample into cells, as an inverted file does (Sivic and Zisserman 2003).

A new centre changes only its neighbourhood, so each entrant is scored on the few cells nearest to
it. The time for a step then stops growing with the sample. A row that is missed makes an estimate
of gain too low, and has no effect on how candidates are drawn.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..core.distances cimport center_at, set_value, value_at
from ..core.simd cimport (
    LANES, as_float, as_int, ceil_div, choose, less, maximum, minimum, mul_add, round_up, splat,
    splat_i, store_i, vf,
)
from ..core.team cimport RangeTask
from ..core.tuning cimport CELL_MEAN_ROWS, CELL_MEAN_STEPS, CELL_ROWS, PROBED_ROWS
from ..data.rows cimport BLOCK, Block, Rows
from ..search.tiled cimport TiledSearch
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport Panel
from ..tiles.scoring cimport score_centers

cdef object empty
from numpy import empty

cdef enum:
    MAX_CELLS = 1 << 12  # a cell's number replaces the last bits of a distance


cdef inline Py_ssize_t count_cells(Py_ssize_t size) noexcept nogil:
    """One cell is quicker until the entrants would skip a good part of the sample."""
    return min(size // CELL_ROWS, <Py_ssize_t>MAX_CELLS) if 2 * size > 3 * PROBED_ROWS else 1


@cython.final
cdef class Cells:
    """For samples of up to `max_rows`. Unless it `divides`, the whole sample is one cell."""

    def __cinit__(
        self, Rows rows not None, Py_ssize_t max_rows, Py_ssize_t max_entrants, bint divides
    ):
        self.rows, self.max_cells = rows, count_cells(max_rows) if divides else 1
        cdef Py_ssize_t n_probes = min(self.max_cells, <Py_ssize_t>MAX_PROBES)
        self.max_slots = round_up(max_entrants * n_probes + self.max_cells * LANES, LANES)
        self.cells = <Cell*>rows.arena.take(self.max_cells * sizeof(Cell))
        self.members = <int32_t*>rows.arena.take(
            (max_rows + self.max_cells * BLOCK) * sizeof(int32_t)
        )
        self.slots = <int32_t*>rows.arena.take(self.max_slots * sizeof(int32_t))
        self.nearest = <int32_t*>rows.arena.take(
            max(max_rows, max_entrants * n_probes) * sizeof(int32_t)
        )
        if self.max_cells > 1:
            pivots = empty((self.max_cells, rows.d), "d" if rows.is_float64 else "f")
            self.few_rows = <Py_ssize_t*>rows.arena.take(
                self.max_cells * CELL_MEAN_ROWS * sizeof(Py_ssize_t)
            )
            self.pivots = TiledSearch(rows, pivots, 32)
            self.scores = <vf*>rows.arena.take(rows.team.size * LANES * TILE_PANELS * sizeof(vf))

    cdef int divide(self, const Py_ssize_t* sample, Py_ssize_t size) except -1 nogil:
        """Put each row in the cell of its nearest pivot. The pivots start on rows of the sample."""
        cdef Py_ssize_t i, c
        cdef Cell* cell
        self.n_cells, self.n_blocks = min(count_cells(size), self.max_cells), 0
        if self.n_cells > 1:
            for c in range(self.n_cells):
                self.rows.convert(
                    sample + c * size // self.n_cells, 1, <char*>center_at(&self.pivots.centers, c)
                )
            self.pivots.load_range(0, self.n_cells)
            for _ in range(CELL_MEAN_STEPS):
                self.center_pivots(sample, size)
        self.find_nearest(sample, size, 1)
        memset(self.cells, 0, self.n_cells * sizeof(Cell))
        for i in range(size):
            self.cells[self.nearest[i]].n_rows += 1
        for c in range(self.n_cells):
            self.cells[c].first_block = self.n_blocks
            self.n_blocks += ceil_div(self.cells[c].n_rows, BLOCK)
            self.cells[c].n_rows = 0
        memset(self.members, -1, self.n_blocks * BLOCK * sizeof(int32_t))
        for i in range(size):
            cell = self.cells + self.nearest[i]
            self.members[cell.first_block * BLOCK + cell.n_rows] = i
            cell.n_rows += 1
        return 0

    cdef int center_pivots(self, const Py_ssize_t* sample, Py_ssize_t size) except -1 nogil:
        """One of Lloyd's steps, on a few rows for each cell, which makes the cells more even."""
        cdef Py_ssize_t i, j, count = self.n_cells * CELL_MEAN_ROWS
        cdef bint is_float64 = self.rows.is_float64
        cdef const char* row
        cdef char* pivot
        cdef double share
        for i in range(count):
            self.few_rows[i] = sample[i * size // count]
        self.find_nearest(self.few_rows, count, 1)
        memset(self.cells, 0, self.n_cells * sizeof(Cell))
        for i in range(count):
            self.cells[self.nearest[i]].n_rows += 1
            share = 1.0 / self.cells[self.nearest[i]].n_rows
            row = self.rows.row(self.few_rows[i], 0)
            pivot = <char*>center_at(&self.pivots.centers, self.nearest[i])
            for j in range(self.rows.d):
                set_value(
                    pivot, j,
                    (1 - share) * value_at(pivot, j, is_float64)
                    + share * value_at(row, j, is_float64),
                    is_float64,
                )
        return self.pivots.load_range(0, self.n_cells)

    cdef int seat(
        self, const Py_ssize_t* entrants, Py_ssize_t n_winners, Py_ssize_t count
    ) except -1 nogil:
        """Give each entrant a slot in its nearest cells, until those have enough rows."""
        cdef int probe, n_probes = min(self.n_cells, <Py_ssize_t>MAX_PROBES)
        cdef Py_ssize_t i, c, n_rows
        cdef int32_t* nearest
        cdef Cell* cell
        self.find_nearest(entrants, count, n_probes)
        for c in range(self.n_cells):
            self.cells[c].n_slots = self.cells[c].n_winners = 0
        for i in range(count):
            nearest, n_rows = self.nearest + i * n_probes, 0
            for probe in range(n_probes):
                cell = self.cells + nearest[probe]
                if probe and n_rows + cell.n_rows // 2 > PROBED_ROWS:
                    nearest[probe] = -1
                    continue
                n_rows += cell.n_rows
                cell.n_slots += 1
                cell.n_winners += i < n_winners
        self.n_slots = 0
        for c in range(self.n_cells):
            self.cells[c].first_slot = self.n_slots
            self.n_slots += round_up(self.cells[c].n_slots, LANES)
            self.cells[c].n_slots = 0
        memset(self.slots, -1, self.n_slots * sizeof(int32_t))
        for i in range(count):
            for probe in range(n_probes):
                if self.nearest[i * n_probes + probe] >= 0:
                    cell = self.cells + self.nearest[i * n_probes + probe]
                    self.slots[cell.first_slot + cell.n_slots] = i
                    cell.n_slots += 1
        return 0

    cdef int find_nearest(
        self, const Py_ssize_t* index, Py_ssize_t count, int n_nearest
    ) except -1 nogil:
        """Write to `nearest` about the nearest cells of each of these rows, in order."""
        if self.n_cells == 1:
            memset(self.nearest, 0, count * sizeof(int32_t))
            return 0
        self.sought, self.n_nearest = index, n_nearest
        return self.rows.team.run_ranges(
            <RangeTask>self.nearest_task, <void*>self, count, BLOCK,
            count * (50 + 2 * self.pivots.row_cycles(self.n_cells)),
        )

    cdef void nearest_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef const Panel* rows[TILE_PANELS]
        cdef vf least[TILE_PANELS][MAX_PROBES]
        cdef vf* scores = self.scores + thread * LANES * TILE_PANELS
        cdef int32_t found[LANES]
        cdef Block block
        cdef vf distance, far = splat(1e38)
        cdef Py_ssize_t start, c, row
        cdef int tile, p, i, lane
        block.count = end - first
        memcpy(block.index, self.sought + first, block.count * sizeof(Py_ssize_t))
        self.rows.fetch(&block, thread)
        for tile from 0 <= tile < block.count by TILE_PANELS * LANES:
            for p in range(TILE_PANELS):
                rows[p] = self.pivots.pack_rows(
                    self.pivots.tiers, &block, tile + p * LANES, p, thread
                )
                for i in range(MAX_PROBES):
                    least[p][i] = splat(INFINITY)
            for start from 0 <= start < self.n_cells by LANES:
                end = min(start + LANES, self.n_cells)
                score_centers(self.pivots.tiers, rows, start, end - start, scores)
                for c in range(start, end):
                    for p in range(TILE_PANELS):
                        distance = mul_add(
                            scores[(c - start) * TILE_PANELS + p], splat(2), rows[p].norm
                        )
                        distance = choose(less(distance, far), distance, far)  # NaN too
                        distance = as_float(as_int(distance) & splat_i(-MAX_CELLS) | splat_i(c))
                        for i in range(MAX_PROBES):  # an insertion sort in each lane
                            least[p][i], distance = (
                                minimum(least[p][i], distance), maximum(least[p][i], distance)
                            )
            for p in range(TILE_PANELS):
                for i in range(self.n_nearest):
                    store_i(found, as_int(least[p][i]) & splat_i(MAX_CELLS - 1))
                    row = tile + p * LANES
                    for lane in range(min(block.count - row, <Py_ssize_t>LANES)):
                        self.nearest[(first + row + lane) * self.n_nearest + i] = found[lane]
