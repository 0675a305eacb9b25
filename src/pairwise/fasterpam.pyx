"""Schubert and Rousseeuw (2021), *Fast and eager k-medoids clustering*, without the matrix.

One pass over the rows prices a candidate's swap with every medoid at once, from each row's
distances to its two nearest. Here a batch of candidates shares that pass, one in each lane. The
rows come in cells. A row cares only about a candidate that is nearer than its second medoid, so the
triangle inequality rules out most cells where the data has few dimensions.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..core.memory cimport address
from ..core.simd cimport (
    HALF, all_above, if_less_d, load_d, maximum_d, minimum_d, mul_add_d, round_up, splat_d, store_d,
    sum_lanes_d, vd,
)
from ..core.team cimport RangeTask, Task
from ..core.tuning cimport MAX_SWAP_PARTS, TASK_CYCLES
from ..data.rows cimport BLOCK, Block, Rows
from ..search.tables cimport DistanceTable

cdef enum:
    BATCH = 32
    BATCH_VECTORS = BATCH // HALF
    PART_BYTES = 16 << 20  # for all the parts' sums

SWAP_BATCH = BATCH
cdef double MARGIN = 1 + 1e-5  # covers the rounding of distances, in the triangle inequality
cdef double MIN_GAIN = 1e-13  # of the cost; less may be rounding


cdef struct Ties:
    # A row's two nearest medoids. With only one, the second is -1, at infinity.
    double first, second
    int32_t nearest, runner_up


cdef struct Loss:
    # What removing a medoid would add to the cost of some of its rows, and their number.
    double cost
    Py_ssize_t count


cdef inline Py_ssize_t place_of_least(double* values, Py_ssize_t count) noexcept nogil:
    """Overwrites the rest of the last vector."""
    cdef vd lanes = splat_d(INFINITY)
    cdef double least = INFINITY
    cdef Py_ssize_t i
    for i in range(count, round_up(count, HALF)):
        values[i] = INFINITY
    for i from 0 <= i < count by HALF:
        lanes = minimum_d(lanes, load_d(values + i))
    for i in range(HALF):
        least = min(least, (<double*>&lanes)[i])
    i = 0
    while i + HALF < count and all_above(load_d(values + i), splat_d(least)):
        i += HALF
    while i + 1 < count and values[i] > least:
        i += 1
    return i


@cython.final
cdef class FasterPAM:
    """The first `n_fixed` of the `medoids` stay. `batch` has room for SWAP_BATCH candidates.

    `starts` says where each cell of rows begins. Its first row is its pivot, and `radii` bound the
    distances from that: infinity, if they are not a metric.
    Swaps are written to `indices`, the medoids' row numbers.
    """

    cdef DistanceTable medoids, batch
    cdef Rows rows
    cdef object arrays
    cdef Py_ssize_t k, n_fixed, n_cells, max_parts
    cdef Py_ssize_t* indices
    cdef const Py_ssize_t* starts
    cdef const double* radii
    cdef int32_t* pivots
    cdef bint prunes
    cdef Ties* ties
    cdef double* offered  # each row's distance to the candidate that is being tried
    cdef uint32_t* interests  # for each row, a bit for each candidate that may be among its two
    cdef uint8_t* has_interests  # by cell: whether those are for the batch in hand
    cdef double* reaches  # by cell: no row cares about a point that is farther from the pivot
    cdef Loss* losses  # by medoid
    cdef readonly double cost
    # The job in hand. Its cells are cut into parts by their number alone, each with its own sums.
    cdef uint8_t* is_needed
    cdef int32_t* needed
    cdef Py_ssize_t n_needed, n_parts, candidate, removed
    cdef double* changes  # [part][medoid, and then what all share][candidate]
    cdef Loss* totals  # [part][medoid, and then the rows' own cost]

    def __init__(
        self, DistanceTable medoids not None, DistanceTable batch not None, indices,
        Py_ssize_t n_fixed, starts, radii,
    ):
        self.medoids, self.batch, self.rows, self.k = medoids, batch, medoids.rows, medoids.k
        if batch.stride != BATCH or batch.block_rows != BLOCK or batch.rows.n != self.rows.n:
            raise TypeError(f"expected a table of {BATCH} points, for the same rows")
        self.arrays = indices, starts, radii
        self.n_fixed, self.n_cells = n_fixed, len(radii)
        self.indices = <Py_ssize_t*>address(indices, "lq", self.k)
        self.starts = <const Py_ssize_t*>address(starts, "lq", self.n_cells + 1)
        self.radii = <const double*>address(radii, "d", self.n_cells)
        self.prunes = self.radii[0] < INFINITY
        self.max_parts = min(max(PART_BYTES // (self.k * BATCH * 8), 2), MAX_SWAP_PARTS)
        arena, n, lines = self.rows.arena, self.rows.n, self.max_parts * (self.k + 1)
        self.ties, self.offered = <Ties*>arena.take(n * sizeof(Ties)), <double*>arena.take(n * 8)
        self.pivots = <int32_t*>arena.take(self.n_cells * sizeof(int32_t))
        self.needed = <int32_t*>arena.take(self.n_cells * sizeof(int32_t))
        self.is_needed = <uint8_t*>arena.take(self.n_cells)
        self.interests = <uint32_t*>arena.take(n * sizeof(uint32_t))
        self.has_interests = <uint8_t*>arena.take(self.n_cells)
        self.reaches = <double*>arena.take(self.n_cells * sizeof(double))
        self.losses = <Loss*>arena.zeros(self.k * sizeof(Loss))
        self.changes = <double*>arena.take(lines * BATCH * sizeof(double))
        self.totals = <Loss*>arena.take(lines * sizeof(Loss))
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n_cells):
                self.pivots[i], self.is_needed[i] = self.starts[i], True
            for i in range(self.rows.n):
                self.ties[i], self.offered[i] = Ties(0, 0, -1, -1), INFINITY
            self.medoids.load(self.k)
            self.removed = -1
            self.update()

    def describe(self, labels, distances):
        """Write each row's medoid, and its distance from it."""
        cdef int32_t* nearest = <int32_t*>address(labels, "il", self.rows.n)
        cdef double* first = <double*>address(distances, "d", self.rows.n)
        cdef Py_ssize_t i
        for i in range(self.rows.n):
            nearest[i], first[i] = self.ties[i].nearest, self.ties[i].first

    def sweep(self, candidates):
        """Offer these rows, best with neighbours adjacent. Returns the number of swaps."""
        cdef Py_ssize_t first, n_swaps = 0, count = len(candidates)
        cdef const Py_ssize_t* rows = <const Py_ssize_t*>address(candidates, "lq", count)
        with nogil:
            for first from 0 <= first < count by BATCH:
                n_swaps += self.offer(rows + first, min(count - first, <Py_ssize_t>BATCH))
            if n_swaps:
                self.recount()
        return n_swaps

    cdef void recount(self) noexcept nogil:
        """Sums that have followed many swaps may have lost their digits."""
        cdef Py_ssize_t i
        memset(self.totals, 0, (self.k + 1) * sizeof(Loss))
        for i in range(self.rows.n):
            self.count_row(i, 1, self.totals)
        memcpy(self.losses, self.totals, self.k * sizeof(Loss))
        self.cost = self.totals[self.k].cost

    cdef Py_ssize_t offer(self, const Py_ssize_t* candidates, int count) except -1 nogil:
        cdef double prices[BATCH]
        cdef double partners[BATCH]
        cdef Py_ssize_t n_swaps = 0
        cdef int j, best
        for j in range(count):
            self.batch.put(j, candidates[j])
        self.batch.load(count)
        self.candidate = count
        self.choose_cells(<RangeTask>self.near_batch_task, BATCH)
        self.run_parts(<Task>self.price_task, BATCH * (0.5 + self.batch.pair_cycles))
        memcpy(self.has_interests, self.is_needed, self.n_cells)
        self.add_prices(prices, partners)
        while True:
            best = 0
            for j in range(count):
                if prices[j] < prices[best]:
                    best = j
            if not prices[best] < -MIN_GAIN * self.cost:
                return n_swaps
            prices[best] = 0
            self.candidate, self.removed = best, <Py_ssize_t>partners[best]
            if not self.is_gain():
                continue
            self.indices[self.removed] = candidates[best]
            self.medoids.put(self.removed, candidates[best])
            self.medoids.load(self.k)
            self.update()
            n_swaps += 1
            for j in range(count):  # the others' prices may still be about right
                if partners[j] == self.removed:
                    prices[j] = 0

    cdef int choose_cells(self, RangeTask task, int n_points) except -1 nogil:
        cdef double cycles = self.rows.read_cycles + n_points * self.batch.pair_cycles
        if not self.prunes:
            return 0
        return self.rows.team.run_ranges(
            task, <void*>self, self.n_cells, BLOCK * <Py_ssize_t>(1 + TASK_CYCLES / BLOCK / cycles),
            self.n_cells * cycles,
        )

    cdef void near_batch_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t first, r, j
        cdef double* line
        cdef vd least
        for first from start <= first < end by BLOCK:
            self.rows.gather(&block, 0, self.pivots, first, end, thread)
            line = self.batch.fill(&block, thread)
            for r in range(first, first + block.count):
                for j in range(self.candidate, BATCH):
                    line[j] = INFINITY
                least = load_d(line)
                for j in range(1, BATCH_VECTORS):
                    least = minimum_d(least, load_d(line + j * HALF))
                self.is_needed[r] = not all_above(least, splat_d(self.reaches[r]))
                line += BATCH

    cdef void near_swap_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef double to_new[BLOCK]
        cdef double to_old[BLOCK]
        cdef Py_ssize_t first, r
        for first from start <= first < end by BLOCK:
            self.rows.gather(&block, 0, self.pivots, first, end, thread)
            self.batch.measure(&block, self.candidate, to_new, thread)
            self.medoids.measure(&block, self.removed, to_old, thread)
            for r in range(block.count):
                self.is_needed[first + r] = min(to_new[r], to_old[r]) <= self.reaches[first + r]

    cdef int run_parts(self, Task task, double row_cycles) except -1 nogil:
        cdef Py_ssize_t cell, n_rows = 0
        self.n_needed = 0
        for cell in range(self.n_cells):
            self.needed[self.n_needed] = cell
            self.n_needed += self.is_needed[cell]
            n_rows += self.is_needed[cell] * (self.starts[cell + 1] - self.starts[cell])
        cdef double cycles = n_rows * row_cycles
        self.n_parts = <Py_ssize_t>min(1 + cycles / (TASK_CYCLES + 40 * self.k), self.max_parts)
        return self.rows.team.run(task, <void*>self, self.n_parts, cycles)

    cdef Py_ssize_t read_next(
        self, Py_ssize_t part, Py_ssize_t* cursor, Block* block, int thread
    ) noexcept nogil:
        """Read a part's next rows, and return where they start, or -1 at its end.

        `cursor` is two zeros at first. It then holds the cells and the rows of the last one so far.
        """
        cdef Py_ssize_t cell, first, place = part * self.n_needed // self.n_parts + cursor[0]
        if place >= (part + 1) * self.n_needed // self.n_parts:
            return -1
        if cursor[0] % 256 == 255 and self.rows.team.must_stop(thread):
            return -1
        cell = self.needed[place]
        first = self.starts[cell] + cursor[1]
        self.rows.read(block, first, self.starts[cell + 1], thread)
        cursor[1] += BLOCK
        if first + BLOCK >= self.starts[cell + 1]:
            cursor[0], cursor[1] = cursor[0] + 1, 0
        return first

    cdef void price_task(self, Py_ssize_t part, int thread) noexcept nogil:
        cdef double* changes = self.changes + part * (self.k + 1) * BATCH
        cdef Loss* seen = self.totals + part * (self.k + 1)
        cdef Py_ssize_t[2] cursor = [0, 0]
        cdef Py_ssize_t first, r, v
        cdef vd shared[BATCH_VECTORS]
        cdef vd bits[BATCH_VECTORS]
        cdef vd weight, distance, to_first, to_second, limit, interest
        cdef const Ties* ties
        cdef const double* line
        cdef double* own
        cdef Block block
        memset(seen, 0, (self.k + 1) * sizeof(Loss))
        for v in range(BATCH_VECTORS):
            shared[v] = splat_d(0)
            for r in range(HALF):
                (<double*>bits)[v * HALF + r] = 1u << (v * HALF + r)
        while (first := self.read_next(part, cursor, &block, thread)) >= 0:
            line = self.batch.fill(&block, thread)
            for r in range(block.count):
                ties = self.ties + first + r
                own = changes + ties.nearest * BATCH
                if not seen[ties.nearest].count:
                    memset(own, 0, BATCH * sizeof(double))
                self.count_row(first + r, 1, seen)
                weight = splat_d(self.rows.weights[block.index[r]] if self.rows.weights else 1)
                to_first, to_second = splat_d(ties.first), splat_d(ties.second)
                limit, interest = splat_d(ties.second * MARGIN), splat_d(0)
                for v in range(BATCH_VECTORS):
                    distance = load_d(line + r * BATCH + v * HALF)
                    interest += if_less_d(distance, limit, bits[v], splat_d(0))
                    shared[v] += weight * (minimum_d(distance, to_first) - to_first)
                    distance = minimum_d(maximum_d(distance, to_first), to_second) - to_first
                    store_d(own + v * HALF, mul_add_d(weight, distance, load_d(own + v * HALF)))
                self.interests[first + r] = <uint32_t>sum_lanes_d(interest)
        for v in range(BATCH_VECTORS):
            store_d(changes + self.k * BATCH + v * HALF, shared[v])

    cdef void add_prices(self, double* prices, double* partners) noexcept nogil:
        """Write each candidate's best change in the cost, and the medoid that it would replace."""
        cdef double sums[BATCH]
        cdef const double* changes
        cdef Loss seen, unseen
        cdef Py_ssize_t m, part, j
        for j in range(BATCH):
            prices[j], partners[j] = INFINITY, 0
        for m in range(self.n_fixed, self.k):
            unseen = self.losses[m]
            memset(sums, 0, sizeof(sums))
            for part in range(self.n_parts):
                seen = self.totals[part * (self.k + 1) + m]
                if seen.count:
                    unseen = Loss(unseen.cost - seen.cost, unseen.count - seen.count)
                    changes = self.changes + (part * (self.k + 1) + m) * BATCH
                    for j in range(BATCH):
                        sums[j] += changes[j]
            if unseen.count:  # otherwise its cost is only rounding
                for j in range(BATCH):
                    sums[j] += unseen.cost
            for j from 0 <= j < BATCH by HALF:
                store_d(partners + j, if_less_d(
                    load_d(sums + j), load_d(prices + j), splat_d(m), load_d(partners + j)
                ))
                store_d(prices + j, minimum_d(load_d(sums + j), load_d(prices + j)))
        for part in range(self.n_parts):
            for j in range(BATCH):
                prices[j] += self.changes[(part * (self.k + 1) + self.k) * BATCH + j]

    cdef bint is_gain(self) except -1 nogil:
        """Whether the swap in hand lowers the cost, by distances that are accurate to float64."""
        cdef Py_ssize_t part
        cdef double change = 0
        self.choose_cells(<RangeTask>self.near_swap_task, 16)
        self.run_parts(<Task>self.try_task, 2 + (50 + self.rows.read_cycles) * 3 / self.k)
        for part in range(self.n_parts):
            change += self.totals[part * (self.k + 1)].cost
        return change < -MIN_GAIN * self.cost

    cdef void try_task(self, Py_ssize_t part, int thread) noexcept nogil:
        cdef Py_ssize_t j, i, first, end, start = part * self.n_needed // self.n_parts
        cdef uint32_t bit = 1u << self.candidate
        cdef double change, total = 0
        cdef const Ties* ties
        for j in range(start, (part + 1) * self.n_needed // self.n_parts):
            first, end = self.starts[self.needed[j]], self.starts[self.needed[j] + 1]
            if not self.has_interests[self.needed[j]]:
                self.has_interests[self.needed[j]] = True
                memset(self.interests + first, 0, (end - first) * sizeof(uint32_t))
            for i in range(first, end):
                ties, self.offered[i] = self.ties + i, INFINITY
                if self.interests[i] & bit:
                    self.offered[i] = self.batch.distance(i, self.candidate, thread)
                elif ties.nearest != self.removed:
                    continue
                change = ties.second if ties.nearest == self.removed else ties.first
                change = min(change, self.offered[i]) - ties.first
                total += change * self.rows.weights[i] if self.rows.weights else change
        self.totals[part * (self.k + 1)].cost = total

    cdef int update(self) except -1 nogil:
        """Bring the needed cells up to date with the swap in hand, or at first with all medoids."""
        cdef Py_ssize_t part, m
        cdef double share = 1 if self.removed < 0 else 2.0 / self.k
        self.run_parts(
            <Task>self.update_task, 3 + share * (100 + (self.k + 16) * self.medoids.pair_cycles)
        )
        for part in range(self.n_parts):
            self.cost += self.totals[part * (self.k + 1) + self.k].cost
            for m in range(self.k):
                self.losses[m].cost += self.totals[part * (self.k + 1) + m].cost
                self.losses[m].count += self.totals[part * (self.k + 1) + m].count
        return 0

    cdef void update_task(self, Py_ssize_t part, int thread) noexcept nogil:
        cdef Loss* totals = self.totals + part * (self.k + 1)
        cdef Py_ssize_t cell, i, j, removed = self.removed
        cdef Py_ssize_t start = part * self.n_needed // self.n_parts
        cdef Py_ssize_t end = (part + 1) * self.n_needed // self.n_parts
        cdef double farthest, offered
        cdef Ties* ties
        cdef Block block
        memset(totals, 0, (self.k + 1) * sizeof(Loss))
        block.count = 0
        for j in range(start, end):
            if (j - start) % 256 == 255 and self.rows.team.must_stop(thread):
                return
            for i in range(self.starts[self.needed[j]], self.starts[self.needed[j] + 1]):
                ties, offered = self.ties + i, self.offered[i]
                if ties.nearest != removed and ties.runner_up != removed and offered >= ties.second:
                    continue
                self.count_row(i, -1, totals)
                if ties.nearest == removed:  # no other medoid is nearer than the second was
                    ties[0] = Ties(ties.second, ties.second, ties.runner_up, removed)
                if offered < ties.first:
                    ties[0] = Ties(offered, ties.first, removed, ties.nearest)
                elif offered < ties.second:
                    ties.second, ties.runner_up = offered, removed
                else:  # some other medoid may be the second nearest now
                    block.index[block.count] = i
                    block.count += 1
                    if block.count == self.medoids.block_rows:
                        self.search_again(&block, totals, thread)
                    continue
                self.count_row(i, 1, totals)
        if block.count:
            self.search_again(&block, totals, thread)
        for j in range(start, end):
            cell, farthest = self.needed[j], 0
            for i in range(self.starts[cell], self.starts[cell + 1]):
                farthest = max(farthest, self.ties[i].second)
            self.reaches[cell] = (self.radii[cell] + farthest) * MARGIN

    cdef inline void count_row(self, Py_ssize_t i, int sign, Loss* totals) noexcept nogil:
        cdef const Ties* ties = self.ties + i
        cdef double weight = sign * self.rows.weights[i] if self.rows.weights else sign
        if ties.nearest >= 0:
            totals[ties.nearest].cost += weight * (ties.second - ties.first)
            totals[ties.nearest].count += sign
            totals[self.k].cost += weight * ties.first

    cdef void search_again(self, Block* block, Loss* totals, int thread) noexcept nogil:
        """Find these rows' second medoids, and any first that is not known. Empties the block."""
        cdef Ties* ties
        cdef double* line
        cdef int r
        self.rows.fetch(block, thread)
        cdef double* lines = self.medoids.fill(block, thread)
        for r in range(block.count):
            ties, line = self.ties + block.index[r], lines + r * self.medoids.stride
            if ties.nearest < 0:
                ties.nearest = place_of_least(line, self.k)
                ties.first = self.medoids.distance(block.index[r], ties.nearest, thread)
            ties.second, ties.runner_up, line[ties.nearest] = INFINITY, -1, INFINITY
            if self.k > 1:
                ties.runner_up = place_of_least(line, self.k)
                ties.second = self.medoids.distance(block.index[r], ties.runner_up, thread)
            if ties.second < ties.first:  # the table's rounding had them the other way round
                ties[0] = Ties(ties.second, ties.first, ties.runner_up, ties.nearest)
            self.count_row(block.index[r], 1, totals)
            self.interests[block.index[r]] = ~0u  # its second may be farther than it was
        block.count = 0
