"""Each row's m nearest centres, in order.

Tiles score every centre. The centres are dealt into groups, and a score that m of the groups' least
scores do not exceed is one that m centres reach. Only the centres whose error bounds overlap that
score are measured and sorted.
"""

cimport cython
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport (
    Candidate, Centers, center_at, is_close, precise_distance, quick_distance, settle,
)
from ..core.memory cimport address
from ..core.simd cimport (
    HALF, LANES, at_most, bits_of, ceil_div, choose, equal_i, first_bits, less, load, load_i,
    maximum, minimum, round_up, splat, splat_i, store_chosen, store_i, to_int, vf, vm,
)
from ..core.team cimport RangeTask
from ..core.tuning cimport GROUPS_PER_LISTED, MAX_SCORE_HALVINGS, MIN_LIST_GROUPS
from ..data.rows cimport BLOCK, Block, rows_per_task
from ..tiles.error_bounds cimport PackedCenters, candidate_score, in_range
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport Panel
from ..tiles.scoring cimport score_centers, score_few_rows
from .nearest cimport Search
from .tiled cimport TiledSearch

cdef enum:
    RUN_BITS = 7
    RUN = 1 << RUN_BITS  # candidates that are sorted by counting, which takes their square in time


cdef inline bint precedes(
    const Centers* centers, const char* row, Candidate a, Candidate b
) noexcept nogil:
    """Whether a is listed before b. Without a `row`, their distances are taken to be exact."""
    cdef Candidate winner = a
    if row and is_close(centers, a.distance, b.distance):
        settle(centers, row, &winner, b)
        return winner.label == a.label
    return a.distance < b.distance or (a.distance == b.distance and a.label < b.label)


cdef void sort_run(
    const Centers* centers, const char* row, const Candidate* given, int count, Candidate* out
) noexcept nogil:
    """Place each by how many rounded distances are smaller, and then mend the order exactly."""
    cdef int32_t keys[RUN + LANES]  # distinct, and ordered alike as integers and as floats
    cdef int32_t places[RUN + LANES]
    cdef double largest = 1e-290
    cdef vf own, smaller
    cdef Candidate moved
    cdef int i, j
    for i in range(count):
        largest = max(largest, given[i].distance)
    cdef double factor = (1 << 30 - RUN_BITS) / largest
    for i in range(count):
        keys[i] = (<int32_t>(given[i].distance * factor) << RUN_BITS | i) + (1 << 23)
    store_i(keys + count, splat_i(0))
    for i from 0 <= i < count by LANES:
        own, smaller = load(<float*>keys + i), splat(0)
        for j in range(count):
            smaller += choose(less(splat((<float*>keys)[j]), own), splat(1), splat(0))
        store_i(places + i, to_int(smaller))
    for i in range(count):
        out[places[i]] = given[i]
    for i in range(1, count):
        moved, j = out[i], i
        while j and precedes(centers, row, moved, out[j - 1]):
            out[j] = out[j - 1]
            j -= 1
        out[j] = moved


cdef void sort_candidates(
    const Centers* centers, const char* row, Candidate* given, Py_ssize_t count, Candidate* out
) noexcept nogil:
    """A merge sort, which uses `given` as scratch."""
    if count <= RUN:
        sort_run(centers, row, given, count, out)
        return
    cdef Py_ssize_t i, left = 0, half = count // 2, right = half
    sort_candidates(centers, row, given, half, out)
    sort_candidates(centers, row, given + half, count - half, out + half)
    memcpy(given, out, count * sizeof(Candidate))
    for i in range(count):
        if right == count or (left < half and precedes(centers, row, given[left], given[right])):
            out[i], left = given[left], left + 1
        else:
            out[i], right = given[right], right + 1


cdef vf reached_by(const vf* minima, Py_ssize_t n_groups, Py_ssize_t length) noexcept nogil:
    """In each lane, a score that `length` groups or slightly more reach, found by bisection."""
    cdef vf middle, count, low = minima[0], high = low, n_reaching = splat(n_groups)
    cdef Py_ssize_t g
    cdef int _
    cdef vm is_enough
    for g in range(n_groups):
        low, high = minimum(low, minima[g * TILE_PANELS]), maximum(high, minima[g * TILE_PANELS])
    for _ in range(MAX_SCORE_HALVINGS):
        if not bits_of(less(splat(length + length // 16), n_reaching)):
            break
        middle, count = (low + high) * splat(0.5), splat(0)
        for g in range(n_groups):
            count += choose(at_most(minima[g * TILE_PANELS], middle), splat(1), splat(0))
        is_enough = at_most(splat(length), count)
        low, high = choose(is_enough, low, middle), choose(is_enough, middle, high)
        n_reaching = choose(is_enough, count, n_reaching)
    return high


def list_thread_bytes(Py_ssize_t k):
    return k * (2 * TILE_PANELS * sizeof(vf) + 12 + 2 * sizeof(Candidate))


@cython.final
cdef class NearestLists:
    """Takes over a new search, of centres that must be finite."""

    def __init__(self, Search search not None):
        self.search, search.hides_copies = search, False
        self.tiled = search if isinstance(search, TiledSearch) else None
        cdef Py_ssize_t size = search.capacity + LANES
        cdef Py_ssize_t scored = 0 if self.tiled is None else size * TILE_PANELS * sizeof(vf)
        cdef int thread
        self.spaces = <ListSpace*>search.rows.arena.take(search.rows.team.size * sizeof(ListSpace))
        for thread in range(search.rows.team.size):
            self.spaces[thread] = ListSpace(
                <vf*>search.rows.arena.take(scored), <vf*>search.rows.arena.take(scored),
                <int32_t*>search.rows.arena.take(4 * size),
                <int32_t*>search.rows.arena.take(4 * size),
                <int32_t*>search.rows.arena.take(4 * size),
                <Candidate*>search.rows.arena.take(size * sizeof(Candidate)),
                <Candidate*>search.rows.arena.take(size * sizeof(Candidate)),
            )
        search.reload()

    def write(self, labels, distances):
        """Fill a line of `labels` for each row, and of squared `distances` unless that is None."""
        cdef Py_ssize_t n = self.search.rows.n
        self.aim_at(labels, distances)
        cdef double cycles = (
            self.search.row_cycles(self.search.capacity)
            + self.length * (40 + self.search.rows.row_bytes / 32.0)
        )
        with nogil:
            self.search.rows.team.run_ranges(
                <RangeTask>self.task, <void*>self, n, rows_per_task(n, cycles), n * cycles
            )

    cdef int aim_at(self, labels, distances) except -1:
        self.aim(
            labels.shape[1], <int32_t*>address(labels, "il", self.search.rows.n * labels.shape[1]),
            <double*>address(distances, "d", labels.size),
        )
        return 0

    cdef void aim(self, Py_ssize_t length, int32_t* labels, double* distances) noexcept nogil:
        """Say where `list_block` is to write. The length must be from 1 to k."""
        self.length, self.labels, self.distances = length, labels, distances

    cdef void task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t first
        for first from start <= first < end by BLOCK:
            self.search.rows.read(&block, first, end, thread)
            self.list_block(&block, thread)

    cdef void list_block(self, const Block* block, int thread) noexcept nogil:
        cdef Py_ssize_t n_groups, surplus = 0, k = self.search.capacity
        cdef const Panel* rows[TILE_PANELS]
        cdef int r, p, n_panels
        if self.tiled is None:
            for r in range(block.count):
                self.select(block, r, NULL, k, thread)
            return
        cdef PackedCenters tier = self.tiled.next_tier(thread)[0]
        for r from 0 <= r < block.count by TILE_PANELS * LANES:
            n_panels = min(ceil_div(block.count - r, LANES), <Py_ssize_t>TILE_PANELS)
            for p in range(TILE_PANELS):
                rows[p] = rows[0] if p >= n_panels else self.tiled.pack_rows(
                    &tier, block, r + p * LANES, p, thread
                )
            n_groups = self.score_tile(&tier, rows, block.count - r, self.spaces + thread)
            for p in range(n_panels):
                surplus += self.list_panel(
                    &tier, rows[p], block, r + p * LANES, p, n_groups, thread
                )
        self.tiled.account(&tier, <double>max(block.count, <int>LANES) * k, surplus, thread)

    cdef Py_ssize_t score_tile(
        self, const PackedCenters* tier, const Panel* const* rows, int count, ListSpace* space
    ) noexcept nogil:
        """Write the scores, and each group's least. Returns the number of groups."""
        cdef Py_ssize_t i, first, size, k = self.search.capacity
        cdef Py_ssize_t n_groups = min(
            round_up(max(GROUPS_PER_LISTED * self.length, <Py_ssize_t>MIN_LIST_GROUPS), LANES), k
        )
        cdef vf* minima = space.minima
        cdef vf* scores
        if count <= HALF:
            score_few_rows(tier, rows[0], count, k, space.scores)
        for i in range(n_groups * TILE_PANELS):
            minima[i] = splat(INFINITY)
        for first from 0 <= first < k by n_groups:
            size, scores = min(n_groups, k - first), space.scores + first * TILE_PANELS
            if count > HALF:
                score_centers(tier, rows, first, size, scores)
            for i from 0 <= i < size * TILE_PANELS by (1 if count > HALF else TILE_PANELS):
                minima[i] = minimum(minima[i], scores[i])
        return n_groups

    cdef Py_ssize_t list_panel(
        self, const PackedCenters* tier, const Panel* rows, const Block* block, int start,
        int panel, Py_ssize_t n_groups, int thread,
    ) noexcept nogil:
        """Returns how many more centres it measured than it listed."""
        cdef ListSpace space = self.spaces[thread]
        cdef vf reached = reached_by(space.minima + panel, n_groups, self.length)
        cdef vf limit = candidate_score(tier, rows, reached)
        cdef unsigned lanes
        cdef unsigned valid = bits_of(in_range(rows, reached)) & first_bits(block.count - start)
        cdef Py_ssize_t c, count, n_hits = 0, surplus = 0, k = self.search.capacity
        cdef int lane
        for c in range(k):
            lanes = bits_of(at_most(space.scores[c * TILE_PANELS + panel], limit)) & valid
            space.hits[n_hits], space.hit_lanes[n_hits] = c, lanes
            n_hits += lanes != 0
        store_i(space.hit_lanes + n_hits, splat_i(0))
        for lane in range(min(block.count - start, <int>LANES)):
            count = 0
            for c from 0 <= c < n_hits by LANES:
                lanes = bits_of(
                    equal_i(load_i(space.hit_lanes + c) & splat_i(1 << lane), splat_i(1 << lane))
                )
                count += store_chosen(space.listed + count, load_i(space.hits + c), lanes)
            if count < self.length:  # the row is out of the scores' range
                self.select(block, start + lane, NULL, k, thread)
            else:
                self.select(block, start + lane, space.listed, count, thread)
                surplus += count - self.length
        return surplus

    cdef void select(
        self, const Block* block, int r, const int32_t* listed, Py_ssize_t n_listed, int thread
    ) noexcept nogil:
        """Write one row's list, from the centres that are `listed`, or from all of them."""
        cdef Centers centers = self.search.centers
        cdef const double* known = self.search.distances(block.index[r], 0, thread)
        cdef const char* row = <const char*>NULL if known else block.row[r]
        cdef Candidate* offers = self.spaces[thread].offers
        cdef Candidate* sorted = self.spaces[thread].spare
        cdef Py_ssize_t i, label, count = 0, length = self.length
        cdef double distance, limit = INFINITY
        for i in range(n_listed):
            label = listed[i] if listed else i
            distance = known[label] if known else quick_distance(&centers, row, label)
            if not isfinite(distance):
                self.search.finite = False
                return
            offers[count] = Candidate(label, distance)
            count += distance <= limit
            if count == 2 * length + RUN // 2:
                sort_candidates(&centers, row, offers, count, sorted)
                memcpy(offers, sorted, length * sizeof(Candidate))
                count = length
                limit = offers[length - 1].distance * (1 + 4 * centers.tolerance) + 2e-300
        sort_candidates(&centers, row, offers, count, sorted)
        cdef Py_ssize_t place = block.index[r] * length
        for i in range(length):
            self.labels[place + i] = sorted[i].label
        for i in range(length if self.distances else 0):
            self.distances[place + i] = sorted[i].distance if known else precise_distance(
                row, center_at(&centers, sorted[i].label), centers.d, centers.is_float64
            )
