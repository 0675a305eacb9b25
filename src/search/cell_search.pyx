"""Each row's few nearest centres, roughly, among those of the cells that it is sent to.

Nothing here is exact. Distances come straight from the tiles' scores, and each panel of centres
offers a row only its best. Scores are taken about the middle of the cell, which keeps them precise.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport set_value, value_at
from ..core.memory cimport address
from ..core.simd cimport (
    LANES, as_float, as_int, ceil_div, choose, first_bits, less, lowest_bit, maximum, minimum,
    prefetch, splat, splat_i, sum_lanes, vf, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport CELL_TASK_ROWS, MAX_CELL_ERROR_SHARE
from ..data.rows cimport BLOCK, Block, Rows
from ..tiles.error_bounds cimport PackedCenters, in_range, square_floor
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport FLOATS, Panel
from ..tiles.ranking cimport Ranking
from ..tiles.scoring cimport Prefetch, rank_centers
from .tiled cimport TiledSearch

cdef object empty
from numpy import empty

cdef enum:
    LISTED = 4  # centres for each row

LIST_LENGTH = LISTED


cdef struct Stretch:
    # Some of the rows that are sent to one cell, as places in `order`.
    Py_ssize_t cell, first, end


@cython.final
cdef class CellSearch:
    """Cell c has the centres from firsts[c] up to firsts[c + 1], which are read in place.

    Each row has a line of LIST_LENGTH `labels`, and one of `distances`: floats in ascending order,
    which are squared distances times `scale` squared. Fill those with infinity to empty the lists.
    """

    cdef readonly double scale
    cdef Rows rows
    cdef object owners
    cdef void** searches  # by thread
    cdef const char* middles
    cdef const char* centers
    cdef const Py_ssize_t* firsts
    cdef Py_ssize_t n_cells
    cdef int32_t* labels
    cdef float* distances
    cdef const int32_t* order
    cdef Stretch* stretches
    cdef double row_cycles

    def __init__(self, Rows rows not None, middles, centers, firsts, labels, distances, int bits):
        cdef Py_ssize_t c, widest = 0
        cdef TiledSearch search
        self.rows, self.n_cells = rows, len(middles)
        self.middles = <const char*>rows.centers_address(middles, self.n_cells)
        self.centers = <const char*>rows.centers_address(centers, len(centers))
        self.firsts = <const Py_ssize_t*>address(firsts, "lq", self.n_cells + 1)
        self.labels = <int32_t*>address(labels, "il", rows.n * LISTED)
        self.distances = <float*>address(distances, "f", rows.n * LISTED)
        for c in range(self.n_cells):
            widest = max(widest, self.firsts[c + 1] - self.firsts[c])
        self.owners = [middles, centers, firsts, labels, distances]
        self.searches = <void**>rows.arena.take(rows.team.size * sizeof(void*))
        for c in range(rows.team.size):
            search = TiledSearch(rows, empty((widest, rows.d), centers.dtype), bits, splits=False)
            self.owners.append(search)
            self.searches[c], self.scale = <void*>search, search.scale
        self.row_cycles = search.row_cycles(len(centers) // self.n_cells)
        self.stretches = <Stretch*>rows.arena.take(
            (self.n_cells + rows.n // CELL_TASK_ROWS) * sizeof(Stretch)
        )

    def offer(self, order, starts):
        """Add cell c's centres to the lists of the rows order[starts[c]:starts[c + 1]].

        No row may appear twice.
        """
        cdef const Py_ssize_t* bounds = <const Py_ssize_t*>address(starts, "lq", self.n_cells + 1)
        cdef Py_ssize_t c, part, size, n_parts, count = 0, n = len(order)
        self.order = <const int32_t*>address(order, "il", n)
        for c in range(self.n_cells):
            size = bounds[c + 1] - bounds[c]
            n_parts = ceil_div(size, CELL_TASK_ROWS)
            for part in range(n_parts if self.firsts[c + 1] > self.firsts[c] else 0):
                self.stretches[count] = Stretch(
                    c, bounds[c] + size * part // n_parts, bounds[c] + size * (part + 1) // n_parts
                )
                count += 1
        with nogil:
            self.rows.team.run(<Task>self.task, <void*>self, count, n * self.row_cycles)

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Stretch stretch = self.stretches[task]
        cdef Py_ssize_t done, first = self.firsts[stretch.cell]
        cdef Block block
        cdef int r, level = self.load_cell(<TiledSearch>self.searches[thread], stretch.cell, thread)
        for done from 0 <= done < stretch.end - stretch.first by BLOCK:
            self.rows.gather(
                &block, 0, self.order + stretch.first, done, stretch.end - stretch.first, thread
            )
            for r in range(block.count):
                prefetch(self.distances + block.index[r] * LISTED)
                prefetch(self.labels + block.index[r] * LISTED)
            for r from 0 <= r < block.count by TILE_PANELS * LANES:
                while not self.offer_tile(
                    <TiledSearch>self.searches[thread], level, &block, r, first, thread
                ):
                    level -= 1

    cdef int load_cell(self, TiledSearch search, Py_ssize_t cell, int thread) noexcept nogil:
        """Returns the coarsest precision."""
        cdef Py_ssize_t j, size = self.rows.row_bytes
        cdef bint is_float64 = self.rows.is_float64
        search.centers.k = self.firsts[cell + 1] - self.firsts[cell]
        memcpy(
            <char*>search.centers.data, self.centers + self.firsts[cell] * size,
            search.centers.k * size,
        )
        for j in range(self.rows.d):
            set_value(
                search.packer.offset, j,
                -value_at(self.middles + cell * size, j, is_float64) * self.scale, is_float64,
            )
        for j in range(ceil_div(search.centers.k, LANES)):
            search.pack_task(j, thread)
        return search.coarsest

    cdef bint offer_tile(
        self, TiledSearch search, int level, const Block* block, int start, Py_ssize_t first,
        int thread,
    ) noexcept nogil:
        """Returns false, and offers nothing, if this precision is too coarse for these rows."""
        cdef const PackedCenters* tier = &search.tiers[level]
        cdef const Panel* rows[TILE_PANELS]
        cdef Ranking ranks[TILE_PANELS]
        cdef vf* minima = search.workspaces[thread].minima
        cdef Prefetch ahead = Prefetch(
            &block.row[start + TILE_PANELS * LANES] + max(self.rows.lead, <int>LANES),
            &block.row[BLOCK] + BLOCK, self.rows.row_bytes, search.ahead_rows,
        )
        cdef vf n_blurred = splat(0)
        cdef int p
        for p in range(TILE_PANELS):
            rows[p] = search.pack_rows(tier, block, start + p * LANES, p, thread)
        rank_centers(tier, rows, TILE_PANELS, 0, search.centers.k, minima, ranks, &ahead)
        for p in range(0 if level == FLOATS else <int>TILE_PANELS):
            n_blurred += choose(
                less(
                    square_floor(tier, rows[p], ranks[p].second) * splat(MAX_CELL_ERROR_SHARE),
                    rows[p].radius * rows[p].radius,
                ), splat(1), splat(0),
            )
        if 2 * sum_lanes(n_blurred) > TILE_PANELS * LANES:
            return False
        for p in range(TILE_PANELS):
            self.offer_panel(
                tier, rows[p], minima + p, ceil_div(search.centers.k, LANES), first,
                &block.index[start + p * LANES], first_bits(block.count - start - p * LANES),
            )
        return True

    cdef void offer_panel(
        self, const PackedCenters* tier, const Panel* rows, const vf* minima, Py_ssize_t n_panels,
        Py_ssize_t first, const Py_ssize_t* index, unsigned live,
    ) noexcept nogil:
        """Insert each panel's best centre into the lists, with one row in each lane."""
        cdef vf distances[LISTED]
        cdef vf labels[LISTED]  # integers, which `choose` moves unchanged
        cdef vf distance, label, kept
        cdef vm is_nearer
        cdef Py_ssize_t q
        cdef int lane, i
        for lane in range(LANES):
            for i in range(LISTED):
                (<float*>&distances[i])[lane] = self.distances[index[lane] * LISTED + i]
                (<int32_t*>&labels[i])[lane] = self.labels[index[lane] * LISTED + i]
        for q in range(n_panels):
            distance = square_floor(tier, rows, minima[q * TILE_PANELS])
            label = as_float(
                (as_int(minima[q * TILE_PANELS]) & splat_i(LANES - 1)) + splat_i(first + q * LANES)
            )
            distance = choose(in_range(rows, minima[q * TILE_PANELS]), distance, splat(INFINITY))
            for i in range(LISTED):
                is_nearer = less(distance, distances[i])
                kept, labels[i] = labels[i], choose(is_nearer, label, labels[i])
                label = choose(is_nearer, kept, label)
                distance, distances[i] = (
                    maximum(distance, distances[i]), minimum(distance, distances[i])
                )
        while live:
            lane = lowest_bit(live)
            live &= live - 1
            for i in range(LISTED):
                self.distances[index[lane] * LISTED + i] = (<float*>&distances[i])[lane]
                self.labels[index[lane] * LISTED + i] = (<int32_t*>&labels[i])[lane]
