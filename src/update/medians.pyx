"""Weighted medians by column, the update of k-medians (Bradley, Mangasarian and Street 1997).

A median seldom moves far in one step. So a pass over a cluster only weighs the values on either
side of a narrow bracket around the last median, in vectors, and lists the few inside it. If the
median has left the bracket, or the list overflows, further passes narrow it down, as in Floyd and
Rivest (1975). Where the weight divides exactly in two, the median is halfway between two values.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport uint64_t

from ..core.distances cimport doubles_at, last_doubles, set_value, value_at
from ..core.simd cimport (
    HALF, ceil_div, if_less_d, lowest_bit, magnitude_d, mul_add_d, splat_d, store_d, vd,
)
from ..core.tuning cimport LIST_BYTES, MAX_LISTED_VALUES, MIN_LISTED_VALUES
from ..data.rows cimport BLOCK, Block
from ..search.separable cimport SeparableSearch
from .members cimport MemberUpdate

cdef enum:  # which value a column is looking for
    LOWER_MIDDLE, UPPER_MIDDLE, NEITHER


cdef struct Item:
    double value, weight


cdef struct Bracket:
    # For HALF columns. The next four are the weights below and above each end.
    vd low, high, below_low, above_low, below_high, above_high
    vd cost  # from the old centre


cdef struct Column:
    int wanted
    double floor, ceiling  # the value is known to lie strictly between these
    double lower_middle
    # Every `step`-th value inside the bracket is listed, where `step` is a power of two.
    Py_ssize_t n_listed, n_inside, step
    Item* items


cdef inline void weigh_block(
    const Block* block, const double* weights, const char* center, Py_ssize_t j, int count,
    bint is_float64, Bracket* bracket, double* inside,
) noexcept nogil:
    """Add `count` columns from j to a bracket. Bit r of `inside` is set if row r lies within it."""
    cdef Bracket own = bracket[0]
    cdef vd origin = last_doubles(center, j, count, is_float64)
    cdef vd value, weight, zero = splat_d(0), bits = zero, bit = splat_d(1)
    cdef int r
    for r in range(block.count):
        if count == HALF:
            value = doubles_at(block.row[r], j, is_float64)
        else:
            value = last_doubles(block.row[r], j, count, is_float64)
        weight = splat_d(weights[r])
        own.cost = mul_add_d(weight, magnitude_d(value - origin), own.cost)
        own.below_low += if_less_d(value, own.low, weight, zero)
        own.above_low += if_less_d(own.low, value, weight, zero)
        own.below_high += if_less_d(value, own.high, weight, zero)
        own.above_high += if_less_d(own.high, value, weight, zero)
        bits += if_less_d(own.low, value, if_less_d(value, own.high, bit, zero), zero)
        bit += bit
    bracket[0] = own
    store_d(inside, bits)


cdef inline Py_ssize_t move_to_front(
    Item* items, Py_ssize_t count, double pivot, bint with_equal, double* weight
) noexcept nogil:
    """Partition without a branch. Adds the front's weight to `weight`, and returns its length."""
    cdef Py_ssize_t i, front = 0
    cdef Item item
    cdef double total = 0
    for i in range(count):
        item = items[i]
        items[i] = items[front]
        items[front] = item
        front += item.value <= pivot if with_equal else item.value < pivot
    for i in range(front):
        total += items[i].weight
    weight[0] += total
    return front


cdef Item select(
    Item* items, Py_ssize_t count, double passed, double goal, bint exceeds
) noexcept nogil:
    """The least value at which a running weight from `passed` reaches, or `exceeds`, the goal.

    It is returned with that running weight. There must be an item, and no NaN.
    """
    cdef Py_ssize_t front
    cdef double a, b, pivot, weight
    while True:
        a, b, weight = items[count // 4].value, items[count // 2].value, passed
        pivot = max(min(a, b), min(max(a, b), items[3 * count // 4].value))
        front = move_to_front(items, count, pivot, False, &weight)
        if front and (weight > goal if exceeds else weight >= goal):
            count = front
            continue
        front += move_to_front(items + front, count - front, pivot, True, &weight)
        if front == count or (weight > goal if exceeds else weight >= goal):
            return Item(pivot, weight)
        items, count, passed = items + front, count - front, weight


cdef inline double* lane_of(vd* vector, Py_ssize_t j) noexcept nogil:
    return <double*>vector + j % HALF


cdef void narrow_by_sample(Column* column, double share, double* low, double* high) noexcept nogil:
    """Close in on the value that has about this share of the listed ones below it."""
    cdef Py_ssize_t i, count = column.n_listed
    cdef double rank = (min(share, 1.0) if share > 0 else 0) * count, margin = 1.25 * sqrt(count)
    for i in range(count):
        column.items[i].weight = 1
    if rank > margin:
        low[0] = select(column.items, count, 0, rank - margin, False).value
    if rank + margin < count:
        high[0] = select(column.items, count, 0, rank + margin, False).value


cdef double locate(Column* column, Bracket* bracket, Py_ssize_t j, double half) noexcept nogil:
    """After a pass, either return the median and want NEITHER, or set up the next bracket."""
    cdef double* low = lane_of(&bracket.low, j)
    cdef double* high = lane_of(&bracket.high, j)
    cdef double below_low = lane_of(&bracket.below_low, j)[0]
    cdef double above_low = lane_of(&bracket.above_low, j)[0]
    cdef double below_high = lane_of(&bracket.below_high, j)[0]
    cdef double above_high = lane_of(&bracket.above_high, j)[0]
    cdef double passed = 2 * half - above_low
    cdef bint upper
    cdef Item found
    while True:
        upper, found = column.wanted == UPPER_MIDDLE, Item(high[0], 0)
        if (below_low > half if upper else below_low >= half) and column.floor < low[0]:
            column.ceiling = low[0]
            break
        elif above_low < half if upper else above_low <= half:
            found.value = low[0]
        elif below_high > half if upper else below_high >= half:
            if column.step > 1:
                column.floor, column.ceiling = low[0], high[0]
                narrow_by_sample(column, (half - passed) / (below_high - passed), low, high)
                return 0
            if column.n_listed:  # otherwise the sums disagree by rounding, and either end will do
                found = select(column.items, column.n_listed, passed, half, upper)
        elif (above_high >= half if upper else above_high > half) and high[0] < column.ceiling:
            column.floor = high[0]
            break
        if upper or found.weight > half:
            column.wanted = NEITHER
            if upper and found.value != column.lower_middle:
                return column.lower_middle / 2 + found.value / 2
            return found.value
        column.wanted, column.lower_middle = UPPER_MIDDLE, found.value
        column.floor, column.ceiling = found.value, INFINITY
    low[0], high[0] = column.floor, column.ceiling
    return 0


@cython.final
cdef class Medians(MemberUpdate):
    cdef Py_ssize_t n_vectors, list_length
    cdef double* reaches  # for each centre and column, half the width of the next bracket
    # For each thread:
    cdef Bracket* brackets
    cdef Column* columns
    cdef Item* items

    def __init__(self, SeparableSearch search not None):
        cdef Py_ssize_t d = search.rows.d, n_threads = search.rows.team.size
        self.n_vectors = ceil_div(d, HALF)
        self.list_length = LIST_BYTES // (2 * d * sizeof(Item)) * 2
        self.list_length = min(max(self.list_length, MIN_LISTED_VALUES), MAX_LISTED_VALUES)
        arena = search.rows.arena
        self.reaches = <double*>arena.take(search.capacity * d * sizeof(double))
        self.brackets = <Bracket*>arena.zeros(n_threads * self.n_vectors * sizeof(Bracket))
        self.columns = <Column*>arena.take(n_threads * d * sizeof(Column))
        self.items = <Item*>arena.take(n_threads * d * (self.list_length + 4) * sizeof(Item))
        MemberUpdate.__init__(self, search)

    def restart(self):
        cdef Py_ssize_t i
        MemberUpdate.restart(self)
        for i in range(self.k * self.rows.d):
            self.reaches[i] = INFINITY

    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil:
        cdef Py_ssize_t j, d = self.rows.d, n_open = d
        cdef Bracket* brackets = self.brackets + thread * self.n_vectors
        cdef Column* columns = self.columns + thread * d
        cdef double* reaches = self.reaches + cluster * d
        cdef Bracket* bracket
        cdef double old, median, weight, cost = 0, spread = 2 / sqrt(self.groups[cluster].count)
        cdef bint is_float64 = self.rows.is_float64
        for j in range(d):
            old = value_at(planned, j, is_float64)
            lane_of(&brackets[j // HALF].low, j)[0] = old - reaches[j]
            lane_of(&brackets[j // HALF].high, j)[0] = old + reaches[j]
            columns[j].wanted, columns[j].floor = LOWER_MIDDLE, -INFINITY
            columns[j].ceiling = INFINITY
            # The padding keeps the lists from sharing the cache's sets.
            columns[j].items = self.items + (thread * d + j) * (self.list_length + 4)
        self.groups[cluster].weight = weight = self.weigh(cluster, thread)
        for j in range(d):
            cost += lane_of(&brackets[j // HALF].cost, j)[0]
        self.groups[cluster].cost = cost
        while cost < INFINITY and not self.rows.team.interrupted:
            for j in range(d):
                if columns[j].wanted == NEITHER:
                    continue
                bracket = brackets + j // HALF
                median = locate(columns + j, bracket, j, weight / 2)
                if columns[j].wanted == NEITHER:
                    reaches[j] = fabs(median - value_at(planned, j, is_float64))
                    reaches[j] += spread * lane_of(&bracket.cost, j)[0] / weight
                    set_value(planned, j, median, is_float64)
                    lane_of(&bracket.low, j)[0] = INFINITY  # so that nothing more is listed
                    n_open -= 1
            if not n_open:
                break
            self.weigh(cluster, thread)

    cdef double weigh(self, Py_ssize_t cluster, int thread) noexcept nogil:
        """One pass, over the vectors in which some median is unknown. Returns the total weight."""
        cdef Py_ssize_t j, v, done = 0, d = self.rows.d
        cdef Bracket* brackets = self.brackets + thread * self.n_vectors
        cdef Column* columns = self.columns + thread * d
        cdef const char* center = self.search.centers.data + cluster * self.rows.row_bytes
        cdef Block block
        cdef double weights[BLOCK]
        cdef double inside[HALF]
        cdef double total = 0
        cdef int r, count
        cdef bint is_open
        for v in range(self.n_vectors):
            brackets[v].below_low = brackets[v].above_low = brackets[v].cost = splat_d(0)
            brackets[v].below_high = brackets[v].above_high = splat_d(0)
        for j in range(d):
            columns[j].n_listed, columns[j].n_inside, columns[j].step = 0, 0, 1
        while self.read_members(cluster, done, &block, weights, thread):
            done += BLOCK
            for r in range(block.count):
                total += weights[r]
            for v in range(self.n_vectors):
                j, count, is_open = v * HALF, min(d - v * HALF, <Py_ssize_t>HALF), False
                for r in range(count):
                    is_open |= columns[j + r].wanted != NEITHER
                if not is_open:
                    continue
                # Constant arguments give each case its own compiled loop.
                if self.rows.is_float64 and count == HALF:
                    weigh_block(&block, weights, center, j, HALF, True, brackets + v, inside)
                elif self.rows.is_float64:
                    weigh_block(&block, weights, center, j, count, True, brackets + v, inside)
                elif count == HALF:
                    weigh_block(&block, weights, center, j, HALF, False, brackets + v, inside)
                else:
                    weigh_block(&block, weights, center, j, count, False, brackets + v, inside)
                for r in range(count):
                    self.list_values(columns + j + r, &block, weights, j + r, <uint64_t>inside[r])
        return total

    cdef inline void list_values(
        self, Column* column, const Block* block, const double* weights, Py_ssize_t j,
        uint64_t inside,
    ) noexcept nogil:
        cdef Py_ssize_t i, r, count = column.n_listed, n_inside = column.n_inside
        cdef Item* items = column.items
        while inside:
            r = lowest_bit(inside)
            inside &= inside - 1
            if count == self.list_length:
                count //= 2
                column.step *= 2
                for i in range(count):
                    items[i] = items[2 * i]
            items[count] = Item(value_at(block.row[r], j, self.rows.is_float64), weights[r])
            count += n_inside & (column.step - 1) == 0
            n_inside += 1
        column.n_listed, column.n_inside = count, n_inside
