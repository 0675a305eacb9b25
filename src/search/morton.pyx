"""Sorts rows of few columns along a Z-order curve (Morton 1966), so that near rows are adjacent.

A grid of cubes covers the bounding box of a sample, and a radix sort of two digits orders the rows
by cell. One outlier may leave all other rows in one cell, so crowded cells are sorted again on
grids of their own.
"""

cimport cython
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ..core.memory cimport Arena, address
from ..core.simd cimport (
    LANES, as_int, at_most, bits_of, ceil_div, first_bits, max_lane, maximum, min_lane, minimum,
    shift_left, splat, splat_i, store_i, vf, vi, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport GRID_PROBES, MAX_SORT_DEPTH, MIN_CROWDED_ROWS
from ..data.rows cimport BLOCK, Block, Rows
from ..tiles.error_bounds cimport ROW_NORM_LIMIT
from ..tiles.packing cimport Packer, Panel

cdef enum:
    MAX_DIGIT_BITS = 11  # two digits are sorted; wider ones scatter over too many cache lines
    # Interleaving spreads a column's bits apart by repeated halving. Four halvings are enough, as a
    # column has at most 11 bits when there are two or more.
    SPREADS = 4


cdef inline int32_t spread_mask(int n_bits, int d, int level) noexcept nogil:
    """Where a column's bits lie once each run of 2^level of them starts at d times its place."""
    cdef int32_t mask = 0
    cdef int bit
    for bit in range(n_bits):
        mask |= 1 << (bit + (d - 1) * (bit >> level << level))
    return mask


cdef inline Py_ssize_t count_tasks(Py_ssize_t size) noexcept nogil:
    """Each task adds serial work. The order depends on their number, so threads do not set it."""
    return min(ceil_div(size, 8192), 16 + (size >> 18))


@cython.final
cdef class MortonOrder:
    """Sorts up to `max_rows` rows at a time, on the given `thread`, or on all if that is -1.

    Its memory comes from `arena`. It can also use a `spare` int32 array, with at least two entries
    for each row, which it overwrites. There must be fewer than 2^31 rows.
    """

    def __cinit__(
        self, Rows rows not None, Packer packer not None, Arena arena not None, Py_ssize_t k,
        Py_ssize_t max_rows, int thread, spare=None,
    ):
        # Half the size of an average cluster.
        self.crowded_rows = max(max_rows // (2 * k), <Py_ssize_t>MIN_CROWDED_ROWS)
        self.rows, self.packer, self.thread = rows, packer, thread
        self.items = <Keyed*>arena.take(max_rows * sizeof(Keyed))
        if spare is None:
            self.spare = <Keyed*>arena.take(max_rows * sizeof(Keyed))
        else:
            self.spare = <Keyed*>address(spare, "il", max(spare.size, 2 * max_rows))
        cdef Py_ssize_t max_tasks = count_tasks(max_rows) if thread < 0 else 1
        self.boxes = <Box*>arena.take(max_tasks * sizeof(Box))
        self.counts = <uint32_t*>arena.take((max_tasks << MAX_DIGIT_BITS) * sizeof(uint32_t))

    cdef int order(self, Py_ssize_t first_row, Py_ssize_t size) except -1 nogil:
        """Write the order of these rows to `items`. Returns whether they are all in range."""
        self.first_row, self.in_range = first_row, True
        self.sort(0, size, 0)
        return self.in_range

    cdef int run(self, Task task, double cycles) except -1 nogil:
        if self.thread < 0:
            return self.rows.team.run(task, <void*>self, self.n_tasks, cycles)
        task(<void*>self, 0, self.thread)
        return 0

    cdef void read(self, Block* block, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef int r
        if self.whole:
            self.rows.read(block, self.first_row + first, self.first_row + end, thread)
            return
        block.count = min(end - first, <Py_ssize_t>BLOCK)
        for r in range(block.count):
            block.index[r] = self.items[first + r].row
        self.rows.fetch(block, thread)

    cdef Py_ssize_t task_start(self, Py_ssize_t task) noexcept nogil:
        return self.first + self.size * task // self.n_tasks

    cdef int sort(self, Py_ssize_t first, Py_ssize_t size, int depth) except -1 nogil:
        cdef Py_ssize_t task, j, digit, start, d = self.rows.d
        self.first, self.size, self.whole = first, size, depth == 0
        self.n_tasks = count_tasks(size) if self.thread < 0 else 1
        self.run(<Task>self.box_task, min(size, self.n_tasks * GRID_PROBES * BLOCK) * 4)
        cdef float extent = 0
        self.box = self.boxes[0]
        for j in range(d):
            for task in range(self.n_tasks):
                self.box.low[j] = min(self.box.low[j], self.boxes[task].low[j])
                self.box.high[j] = max(self.box.high[j], self.boxes[task].high[j])
            extent = max(extent, self.box.high[j] - self.box.low[j])
        if depth and not extent > 1e-20:
            return 0

        self.column_bits = min(<int>log2(size) + 2 + d, 2 * MAX_DIGIT_BITS) // d
        self.digit_bits = (self.column_bits * d + 1) // 2
        self.cells_per_unit = ((1 << self.column_bits) - 1) / max(extent, 1e-20)
        self.run(<Task>self.key_task, size * 6)
        if not self.in_range:
            return 0
        cdef uint32_t* count
        self.source, self.target = self.items, self.spare
        for j in range(2):
            self.shift = j * self.digit_bits
            self.run(<Task>self.count_task, size * 2)
            start = first
            for digit in range(1 << self.digit_bits):
                for task in range(self.n_tasks):
                    count = self.counts + (task << self.digit_bits) + digit
                    start, count[0] = start + count[0], start
            self.run(<Task>self.scatter_task, size * 4)
            self.source, self.target = self.target, self.source

        # Probe the keys `crowded_rows` apart: a crowded cell spans two consecutive probes. Sorting
        # a cell changes its keys, so `first` keeps later searches out of it.
        cdef Py_ssize_t stop, probe = first, end = first + size
        cdef uint32_t key
        while depth < MAX_SORT_DEPTH and probe + self.crowded_rows < end:
            key = self.items[probe].key
            stop = probe + self.crowded_rows
            if self.items[stop].key == key:
                start = probe
                while start > first and self.items[start - 1].key == key:
                    start -= 1
                while stop < end and self.items[stop].key == key:
                    stop += 1
                self.sort(start, stop - start, depth + 1)
                first = stop
            probe = stop
        return 0

    cdef void box_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef SmallPanel panel
        cdef vf low[MAX_BOX_COLUMNS]
        cdef vf high[MAX_BOX_COLUMNS]
        cdef Py_ssize_t first, end = self.task_start(task + 1)
        cdef int r, j, d = self.rows.d
        for j in range(d):
            low[j], high[j] = splat(INFINITY), splat(-INFINITY)
        cdef Py_ssize_t step = max((end - self.task_start(task)) // GRID_PROBES, <Py_ssize_t>BLOCK)
        for first from self.task_start(task) <= first < end by step:
            self.read(&block, first, end, thread)
            for r from 0 <= r < block.count by LANES:
                self.packer.pack(&block.row[r], NULL, <Panel*>&panel)
                for j in range(d):
                    low[j] = minimum(low[j], panel.column[j])
                    high[j] = maximum(high[j], panel.column[j])
        for j in range(d):
            self.boxes[task].low[j] = min_lane(low[j])
            self.boxes[task].high[j] = max_lane(high[j])

    cdef void key_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef SmallPanel panel
        cdef int32_t keys[BLOCK]
        cdef Keyed* items = self.items
        cdef Py_ssize_t first, end = self.task_start(task + 1)
        cdef int r, j, level, d = self.rows.d
        cdef vi key, cell
        cdef vi masks[SPREADS + 1]
        cdef int shifts[SPREADS]
        for level in range(SPREADS + 1):
            masks[level] = splat_i(spread_mask(self.column_bits, d, level))
        for level in range(SPREADS):
            shifts[level] = (d - 1) << level if 1 << level < self.column_bits else 0
        cdef vf place, last = splat((1 << self.column_bits) - 1)
        cdef vm in_range = at_most(splat(0), splat(0))
        for first from self.task_start(task) <= first < end by BLOCK:
            self.read(&block, first, end, thread)
            for r from 0 <= r < block.count by LANES:
                self.packer.pack(&block.row[r], NULL, <Panel*>&panel)
                in_range &= at_most((<Panel*>&panel).norm, splat(ROW_NORM_LIMIT))
                key = splat_i(0)
                for j in range(d):
                    # Adding 2^23 leaves the nearest integer in the float's low bits.
                    place = (panel.column[j] - splat(self.box.low[j])) * splat(self.cells_per_unit)
                    cell = as_int(minimum(maximum(place, splat(0)), last) + splat(8388608))
                    cell &= masks[SPREADS]
                    for level in range(SPREADS - 1, -1, -1):
                        cell = (cell | shift_left(cell, shifts[level])) & masks[level]
                    key = key + key + cell
                store_i(keys + r, key)
            for r in range(block.count):
                items[first + r] = Keyed(keys[r], block.index[r])
        if bits_of(in_range) != first_bits(LANES):
            self.in_range = False

    cdef void count_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef uint32_t* counts = self.counts + (task << self.digit_bits)
        cdef uint32_t mask = (1 << self.digit_bits) - 1
        cdef const Keyed* source = self.source
        cdef int shift = self.shift
        cdef Py_ssize_t i
        memset(counts, 0, (mask + 1) * sizeof(uint32_t))
        for i in range(self.task_start(task), self.task_start(task + 1)):
            counts[source[i].key >> shift & mask] += 1

    cdef void scatter_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef uint32_t* starts = self.counts + (task << self.digit_bits)
        cdef uint32_t place, mask = (1 << self.digit_bits) - 1
        cdef const Keyed* source = self.source
        cdef Keyed* target = self.target
        cdef Keyed item
        cdef int shift = self.shift
        cdef Py_ssize_t i
        for i in range(self.task_start(task), self.task_start(task + 1)):
            item = source[i]
            place = starts[item.key >> shift & mask]
            starts[item.key >> shift & mask] = place + 1
            target[place] = item
