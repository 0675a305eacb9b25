"""Each row's m nearest centres, for rows of few columns.

The rows are taken in Morton order, so a block of them fills a small box, and the list of the row
before bounds how far any of theirs can reach. The few centres within that reach of the box are then
sorted for many rows at once, one in each lane, by float distances that carry the centre's number in
their last bits. A row with two distances too close to call is sorted again exactly.

Coordinates are measured from a corner of the box, whose diagonal is B. With u = 2^-24 and at most
8 columns, a squared distance D^2 then errs by under u (2 B^2 + 15 D^2).
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from ..core.distances cimport center_at, precise_distance, value_at
from ..core.simd cimport (
    HALF, LANES, all_above, as_float, as_int, at_most, bits_of, ceil_div, less, load, load_d,
    maximum, maximum_d, minimum, mul_add, mul_add_d, round_up, splat, splat_d, splat_i, store_d, vd,
    vf,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, Rows
from .morton cimport MAX_BOX_COLUMNS, Keyed, MortonOrder
from .nearest_lists cimport NearestLists

cdef enum:
    MAX_REACHED = 256  # centres; with more, the tiles are as quick

MAX_BOXED_LENGTH = MAX_REACHED // 2


cdef struct Reach:
    double low[MAX_BOX_COLUMNS]  # the box
    double high[MAX_BOX_COLUMNS]
    double limit  # a squared distance within which every row of it has enough centres
    int count
    int32_t labels[MAX_REACHED + HALF]  # of the centres within that distance of the box


cdef void sort_lanes(vf* keys, int count) noexcept nogil:
    """Batcher's merge exchange (Knuth, *The Art of Computer Programming*, algorithm 5.2.2M)."""
    cdef int top = 1, p, q, offset, gap, first, i
    cdef vf low
    while 2 * top < count:
        top *= 2
    p = top
    while p:
        q, offset, gap = top, 0, p
        while True:
            for first in range((count - gap) // 2 + p):
                i = (first & -p) * 2 + (first & (p - 1)) + offset  # the next with i & p == offset
                if i + gap >= count:
                    break
                low = minimum(keys[i], keys[i + gap])
                keys[i], keys[i + gap] = low, maximum(keys[i], keys[i + gap])
            if q == p:
                break
            gap, q, offset = q - p, q // 2, p
        p //= 2


@cython.final
cdef class BoxLists:
    """Does the work of `lists`, which must have a tiled search, on runs of `run_rows` rows."""

    cdef NearestLists lists
    cdef Rows rows
    cdef Py_ssize_t run_rows, stride
    cdef double* columns  # the centres, column by column, and then infinities
    cdef list owners
    cdef void** sorters  # by thread

    def __init__(self, NearestLists lists not None, Py_ssize_t run_rows):
        cdef Rows rows = lists.search.rows
        cdef Py_ssize_t c, j, k = lists.search.capacity
        self.lists, self.rows, self.run_rows, self.stride = lists, rows, run_rows, round_up(k, HALF)
        self.columns = <double*>rows.arena.take(rows.d * self.stride * sizeof(double))
        for j in range(rows.d):
            for c in range(self.stride):
                self.columns[j * self.stride + c] = INFINITY if c >= k else value_at(
                    center_at(&lists.search.centers, c), j, rows.is_float64
                )
        self.owners = [
            MortonOrder(rows, lists.tiled.packer, rows.arena, k, run_rows, thread)
            for thread in range(rows.team.size)
        ]
        self.sorters = <void**>rows.arena.take(rows.team.size * sizeof(void*))
        for c in range(rows.team.size):
            self.sorters[c] = <void*>self.owners[c]

    def write(self, labels, distances):
        """As that of `NearestLists`."""
        self.lists.aim_at(labels, distances)
        with nogil:
            self.rows.team.run(
                <Task>self.run_task, <void*>self, ceil_div(self.rows.n, self.run_rows),
                self.rows.n * (100 + 20.0 * self.lists.length),
            )

    cdef void run_task(self, Py_ssize_t run, int thread) noexcept nogil:
        cdef Py_ssize_t done, first = run * self.run_rows
        cdef Py_ssize_t size = min(self.run_rows, self.rows.n - first)
        cdef bint is_sorted = (<MortonOrder>self.sorters[thread]).order(first, size)
        cdef const Keyed* items = (<MortonOrder>self.sorters[thread]).items
        cdef Block block
        cdef Reach reach
        cdef int r
        for done from 0 <= done < size by BLOCK:
            block.count = min(size - done, <Py_ssize_t>BLOCK)
            for r in range(block.count):
                block.index[r] = items[done + r].row if is_sorted else first + done + r
            self.rows.fetch(&block, thread)
            if done and is_sorted and self.find_reach(&block, items[done - 1].row, &reach):
                self.list_block(&block, &reach, thread)
            else:
                self.lists.list_block(&block, thread)
            if not self.lists.search.finite or (
                done % (32 * BLOCK) == 0 and self.rows.team.must_stop(thread)
            ):
                return

    cdef bint find_reach(self, const Block* block, Py_ssize_t earlier, Reach* reach) noexcept nogil:
        """Returns false if too many centres are within reach, or the scale is extreme."""
        cdef const int32_t* known = self.lists.labels + earlier * self.lists.length
        cdef Py_ssize_t c, j, d = self.rows.d
        cdef double value, far
        cdef double lanes[HALF]
        cdef vd gap, near, values
        cdef int r
        for j in range(d):
            reach.low[j], reach.high[j] = INFINITY, -INFINITY
            for r in range(block.count):
                value = value_at(block.row[r], j, self.rows.is_float64)
                reach.low[j], reach.high[j] = min(reach.low[j], value), max(reach.high[j], value)
        reach.limit, reach.count = 0, 0
        for c in range(self.lists.length):
            far = 0
            for j in range(d):
                value = self.columns[j * self.stride + known[c]]
                far += max(value - reach.low[j], reach.high[j] - value) ** 2
            reach.limit = max(reach.limit, far * (1 + 1e-12))
        if not 1e-250 < reach.limit < 1e250:
            return False
        for c from 0 <= c < self.stride by HALF:
            near = splat_d(0)
            for j in range(d):
                values = load_d(self.columns + j * self.stride + c)
                gap = maximum_d(splat_d(reach.low[j]) - values, values - splat_d(reach.high[j]))
                gap = maximum_d(gap, splat_d(0))
                near = mul_add_d(gap, gap, near)
            if not all_above(near, splat_d(reach.limit)):
                store_d(lanes, near)
                for r in range(HALF):
                    reach.labels[reach.count] = c + r
                    reach.count += lanes[r] <= reach.limit
                if reach.count > MAX_REACHED:
                    return False
        return True

    cdef void list_block(self, const Block* block, const Reach* reach, int thread) noexcept nogil:
        cdef float rows[MAX_BOX_COLUMNS][BLOCK]
        cdef float centers[MAX_REACHED][MAX_BOX_COLUMNS]
        cdef vf distances[MAX_REACHED]
        cdef vf keys[MAX_REACHED + 1]
        cdef int32_t listed[MAX_REACHED + 1]
        cdef double scale = 1 / sqrt(reach.limit), diagonal = 0
        cdef Py_ssize_t j, d = self.rows.d
        cdef int r, c, count, size = 1
        cdef unsigned clear
        cdef vf gap, distance, limit
        for j in range(d):
            diagonal += ((reach.high[j] - reach.low[j]) * scale) ** 2
            for r in range(BLOCK):
                rows[j][r] = (
                    value_at(block.row[r], j, self.rows.is_float64) - reach.low[j]
                ) * scale
            for c in range(reach.count):
                centers[c][j] = (
                    self.columns[j * self.stride + reach.labels[c]] - reach.low[j]
                ) * scale
        while size < reach.count:
            size *= 2
        cdef vf ratio = splat(1 + size / 4194304.0 + 4e-6), error = splat(1e-6 * diagonal + 1e-30)
        for r from 0 <= r < block.count by LANES:
            for c in range(reach.count):
                distance = splat(0)
                for j in range(d):
                    gap = load(&rows[j][r]) - splat(centers[c][j])
                    distance = mul_add(gap, gap, distance)
                distances[c] = as_float(as_int(distance) & splat_i(-size) | splat_i(c))
            # The last row's list bounds the reach of these rows more tightly than the box's does.
            limit, count = splat(0 if r else INFINITY), 0
            for c in range(self.lists.length if r else 0):
                limit = maximum(limit, distances[(<int32_t*>&keys[c])[LANES - 1] & (size - 1)])
            limit = mul_add(limit, ratio, error)
            for c in range(reach.count):
                keys[count], listed[count] = distances[c], reach.labels[c]
                count += bits_of(at_most(distances[c], limit)) != 0
            keys[count] = splat(INFINITY)
            sort_lanes(keys, count)
            clear = ~0u
            for c in range(self.lists.length):
                clear &= bits_of(less(mul_add(keys[c], ratio, error), keys[c + 1]))
            for c in range(min(block.count - r, <int>LANES)):
                if clear >> c & 1:
                    self.write_list(block, r + c, reach, <const int32_t*>keys + c, size - 1)
                else:
                    self.lists.select(block, r + c, listed, count, thread)

    cdef inline void write_list(
        self, const Block* block, int r, const Reach* reach, const int32_t* keys, int mask
    ) noexcept nogil:
        cdef Py_ssize_t i, length = self.lists.length
        cdef int32_t* labels = self.lists.labels + block.index[r] * length
        for i in range(length):
            labels[i] = reach.labels[keys[i * LANES] & mask]
        for i in range(length if self.lists.distances else 0):
            self.lists.distances[block.index[r] * length + i] = precise_distance(
                block.row[r], center_at(&self.lists.search.centers, labels[i]), self.rows.d,
                self.rows.is_float64,
            )
