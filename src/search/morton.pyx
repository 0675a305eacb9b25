"""Sorting rows of few columns along a Morton curve, so that neighbours in memory are near.

The grid covers a sample's bounding box with cubes. A far row may leave all the others in one
cell, so crowded cells are sorted again on grids of their own.
"""

cimport cython
from libc.math cimport INFINITY, log2
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from ..core.memory cimport Arena, address
from ..core.simd cimport (
    LANES, as_int, at_most, bits_of, ceil_div, first_bits, greatest_lane, least_lane, maximum,
    minimum, shift_left, splat, splat_i, store_i, vf, vi, vm,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, Rows
from ..tiles.error_bounds cimport ROW_NORM_LIMIT
from ..tiles.packing cimport Frame, Panel

cdef enum:
    MAX_DIGIT_BITS = 11  # two digits are sorted; wider ones scatter over too many cache lines
    MIN_CROWD = 256  # rows in one cell that are worth sorting again
    BOX_PROBES = 32  # blocks that each task looks at for the grid's extent
    MAX_DEPTH = 6
    SPREADS = 4  # halvings that part a column's bits, of which two columns have at most 11 each


cdef inline int32_t spread_mask(int n_bits, int d, int level) noexcept nogil:
    """Where a column's bits lie once each run of 2^level of them starts at d times its place."""
    cdef int32_t mask = 0
    cdef int bit
    for bit in range(n_bits):
        mask |= 1 << (bit + (d - 1) * (bit >> level << level))
    return mask


cdef inline Py_ssize_t count_tasks(Py_ssize_t size) noexcept nogil:
    """Each adds serial work. The order depends on their number, so threads have no say in it."""
    return min(ceil_div(size, 8192), 16 + (size >> 18))


@cython.final
cdef class MortonOrder:
    """Sorts up to `most` rows at a time, on one given thread or on all for -1.

    Its memory is in `arena`, except for any `spare` array that it may write over: of int32, two
    for each row or more. There are fewer than 2^31 rows.
    """

    def __cinit__(
        self, Rows rows not None, Frame frame not None, Arena arena not None, Py_ssize_t k,
        Py_ssize_t most, int thread, spare=None,
    ):
        self.crowd = max(most // (2 * k), <Py_ssize_t>MIN_CROWD)  # room for two centres
        self.rows, self.frame, self.thread = rows, frame, thread
        self.items = <Keyed*>arena.take(most * sizeof(Keyed))
        if spare is None:
            self.spare = <Keyed*>arena.take(most * sizeof(Keyed))
        else:
            self.spare = <Keyed*>address(spare, "il", max(spare.size, 2 * most))
        cdef Py_ssize_t most_tasks = count_tasks(most) if thread < 0 else 1
        self.boxes = <Box*>arena.take(most_tasks * sizeof(Box))
        self.counts = <uint32_t*>arena.take((most_tasks << MAX_DIGIT_BITS) * sizeof(uint32_t))

    cdef int order(self, Py_ssize_t first_row, Py_ssize_t size) except -1 nogil:
        """Leave the order of these rows in `items`. Returns whether they all fit the frame."""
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
        self.run(<Task>self.box_task, min(size, self.n_tasks * BOX_PROBES * BLOCK) * 4)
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

        # A crowded cell holds two probes in a row. Sorting it changes its keys, so earlier cells
        # are fenced off by `first`.
        cdef Py_ssize_t stop, probe = first, end = first + size
        cdef uint32_t key
        while depth < MAX_DEPTH and probe + self.crowd < end:
            key = self.items[probe].key
            stop = probe + self.crowd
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
        cdef vf low[MAX_COLUMNS]
        cdef vf high[MAX_COLUMNS]
        cdef Py_ssize_t first, end = self.task_start(task + 1)
        cdef int r, j, d = self.rows.d
        for j in range(d):
            low[j], high[j] = splat(INFINITY), splat(-INFINITY)
        cdef Py_ssize_t step = max((end - self.task_start(task)) // BOX_PROBES, <Py_ssize_t>BLOCK)
        for first from self.task_start(task) <= first < end by step:
            self.read(&block, first, end, thread)
            for r from 0 <= r < block.count by LANES:
                self.frame.pack(&block.row[r], NULL, <Panel*>&panel)
                for j in range(d):
                    low[j] = minimum(low[j], panel.column[j])
                    high[j] = maximum(high[j], panel.column[j])
        for j in range(d):
            self.boxes[task].low[j] = least_lane(low[j])
            self.boxes[task].high[j] = greatest_lane(high[j])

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
                self.frame.pack(&block.row[r], NULL, <Panel*>&panel)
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
