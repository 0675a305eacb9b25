"""One lower bound for each row and group of nearby centres (Yinyang: Ding et al. 2015).

A group is a whole number of tiles. The rows that need a group are gathered, so tiles run full.
A row's bound for a group covers every centre in it but the row's own.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .assign cimport Table, TileSearch
from .distances cimport Centers, Claim, claim_of, quick_distance, settle
from .frame cimport BYTES, FLOATS, SHORTS, Panel, Precision, spread_lanes, words_of
from .lloyd cimport BoundedStrategy
from .margins cimport (
    FAR_DISTANCE, ROW_NORM_LIMIT, SHRINK, WIDEN, Tier, lower_bound, lower_from_square, panel_at,
    score_within, upper_bound, upper_from_square,
)
from .nearest cimport Found
from .rows cimport BLOCK, Block
from .simd cimport (
    LANES, TILE_WIDTH, at_most, bits_of, choose, equal_i, first_bits, lane_numbers, least_lane,
    less, load, look_up, lowest_bit, minimum, minimum_of_each, padded, pieces, prefetch_bytes,
    splat, splat_i, store, store_chosen, sum_lanes, vf, vi, vm,
)
from .team cimport Task
from .tiles cimport gathered_tile, lane_of

cdef enum:
    # More rows in a task fill more tiles, but their packed form should stay in the second cache.
    MOST_TASK_ROWS = 20 * BLOCK
    TASK_BYTES = 1 << 19

cdef double MOST_TASK_CYCLES = 1e8  # bounds Ctrl-C's delay

# What gathering adds for each row in doubt, and for each of its groups.
cdef double ROW_CYCLES = 60, VISIT_CYCLES = 18
cdef double TIGHTENED = 0.75  # the share of those groups left once a row's own distance is known

GROUP_UNIT = 2 * LANES  # a group's size is a multiple of this


cdef struct Packed:
    # A row's lane of its Panel, and its own centre's place in the panels.
    float norm, length, step, radius
    int32_t place


cdef struct Stretch:
    # One task's rows, numbered from `first`.
    Py_ssize_t first
    int size, thread
    Tier tier
    float* lower  # [group][row]
    int32_t* words  # [row][word]
    Py_ssize_t word_stride
    vf* scores  # [row of a batch][panel of a group]
    Py_ssize_t close_calls
    float least[MOST_TASK_ROWS]  # of each row's lower bounds
    float reach[MOST_TASK_ROWS]  # the upper bound of rows in doubt, and -infinity for the others
    double held[MOST_TASK_ROWS]  # their quick distance to their own centre
    Packed packed[MOST_TASK_ROWS]


cdef inline void score_batch(
    const Stretch* s, const int32_t* listed, int count, const Panel* panels, int n_panels,
    int32_t first_place, Precision precision, vf* least,
) noexcept nogil:
    """Score up to LANES rows against a group, with infinity for each row's own centre."""
    cdef const int32_t* rows[TILE_WIDTH]
    cdef float steps[TILE_WIDTH]
    cdef vf tile[2 * TILE_WIDTH]
    cdef vf score
    cdef vi places
    cdef int base, r, p, side
    for r in range(LANES):
        least[r] = splat(INFINITY)
    for base from 0 <= base < count by TILE_WIDTH:
        for r in range(TILE_WIDTH):
            rows[r] = s.words + listed[base + r] * s.word_stride
            steps[r] = s.packed[listed[base + r]].step
        for p in range(0, n_panels, 2):
            gathered_tile(
                rows, steps, TILE_WIDTH, panel_at(&s.tier, panels, p),
                panel_at(&s.tier, panels, p + 1), s.tier.n_words, precision, tile,
            )
            for side in range(2):
                places = lane_numbers() + splat_i(first_place + (p + side) * LANES)
                for r in range(TILE_WIDTH):
                    score = choose(
                        equal_i(places, splat_i(s.packed[listed[base + r]].place)),
                        splat(INFINITY), tile[2 * r + side],
                    )
                    s.scores[(base + r) * n_panels + p + side] = score
                    least[base + r] = minimum(least[base + r], score)


@cython.final
cdef class GroupBounds(BoundedStrategy):
    """Groups are runs of `group_size` centres in the order given to TileSearch.arrange."""

    cdef TileSearch tiles
    cdef readonly Py_ssize_t group_size
    cdef Py_ssize_t n_groups, task_rows, thread_bytes, word_bytes
    cdef float* upper  # at least each row's distance to its centre
    cdef float* lower  # [task][group][row]
    cdef float* group_drift
    cdef int32_t* place_of
    cdef char* scratch
    cdef bint always_gather  # even where starting from scratch would be quicker: for tests

    def __init__(
        self, TileSearch search not None, labels, Py_ssize_t group_size, bint always_gather=False
    ):
        self.attach(search, labels)
        self.always_gather = always_gather
        cdef Py_ssize_t k = search.capacity, n = self.rows.n
        self.tiles, self.group_size, self.n_groups = search, group_size, pieces(k, group_size)
        cdef Py_ssize_t float_bytes = padded(self.rows.d, LANES) * 4
        self.task_rows = padded(max(1, min(
            TASK_BYTES // (float_bytes >> search.coarsest),
            <Py_ssize_t>(MOST_TASK_CYCLES / search.row_cycles(k)),
            pieces(n, 4 * self.rows.team.size), <Py_ssize_t>MOST_TASK_ROWS,
        )), BLOCK)
        self.upper = <float*>self.rows.arena.take(padded(n, BLOCK) * sizeof(float))
        self.lower = <float*>self.rows.arena.take(
            padded(n, self.task_rows) * self.n_groups * sizeof(float)
        )
        self.group_drift = <float*>self.rows.arena.take(self.n_groups * sizeof(float))
        self.place_of = <int32_t*>self.rows.arena.take(k * sizeof(int32_t))
        self.word_bytes = self.task_rows * float_bytes
        self.thread_bytes = padded(self.word_bytes + group_size * sizeof(vf) + sizeof(Stretch), 64)
        self.scratch = <char*>self.rows.arena.take(self.rows.team.size * self.thread_bytes)

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t place, g, k = self.search.capacity
        cdef const int32_t* order = self.tiles.order
        self.load_centers()
        for g in range(self.n_groups):
            self.group_drift[g] = 0
            for place in range(g * self.group_size, min((g + 1) * self.group_size, k)):
                self.place_of[order[place]] = place
                self.group_drift[g] = max(self.group_drift[g], self.drift[order[place]])
        return self.rows.team.run(
            <Task>self.first_task if self.fresh else <Task>self.later_task, <void*>self,
            pieces(self.rows.n, self.task_rows), self.rows.n * self.search.row_cycles(k) / 2,
        )

    cdef void first_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Found found
        cdef Table table = Table(NULL, self.task_rows, self.group_size // LANES)
        cdef Py_ssize_t row, first = task * self.task_rows
        cdef Py_ssize_t end = min(first + self.task_rows, self.rows.n)
        for row from first <= row < end by BLOCK:
            self.rows.read(&block, row, end, thread)
            table.lower = self.lower + first * self.n_groups + row - first
            self.tiles.find_with(&block, 0, True, &found, &table, thread)
            memcpy(self.labels + row, found.label, block.count * sizeof(int32_t))
            memcpy(self.upper + row, found.upper, block.count * sizeof(float))

    cdef void later_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef char* scratch = self.scratch + thread * self.thread_bytes
        cdef Stretch* s = <Stretch*>(scratch + self.word_bytes + self.group_size * sizeof(vf))
        s.first, s.thread, s.close_calls = task * self.task_rows, thread, 0
        s.size = min(self.task_rows, self.rows.n - s.first)
        s.tier = self.tiles.next_tier(thread)[0]
        s.lower = self.lower + s.first * self.n_groups
        s.words, s.word_stride = <int32_t*>scratch, padded(s.tier.n_words, LANES)
        s.scores = <vf*>(scratch + self.word_bytes)

        cdef int32_t listed[MOST_TASK_ROWS + 2 * LANES]
        cdef int r, count = self.list_doubtful(s, listed)
        if count < 0:
            self.first_task(task, thread)
        if count <= 0 or not self.tighten(s, listed, count):
            return
        cdef Py_ssize_t g, pairs = 0
        cdef const float* lower
        for g in range(self.n_groups):
            lower = s.lower + g * self.task_rows
            count = 0
            for r from 0 <= r < s.size by LANES:
                count += store_chosen(
                    listed + count, lane_numbers() + splat_i(r),
                    bits_of(at_most(load(lower + r), load(&s.reach[r]))) & first_bits(s.size - r),
                )
            for r in range(count, padded(count, LANES)):
                listed[r] = listed[count - 1]
            for r from 0 <= r < count by LANES:
                self.visit(s, g, listed + r, min(count - r, <int>LANES))
            pairs += count
        self.tiles.account(&s.tier, pairs * self.group_size, s.close_calls, thread)

    cdef int list_doubtful(self, Stretch* s, int32_t* listed) noexcept nogil:
        """Loosen all bounds, and list the rows whose label may have changed.

        Returns -1 if starting from scratch would be quicker.
        """
        cdef float* least = s.least
        cdef float* upper = self.upper + s.first
        cdef const int32_t* labels = self.labels + s.first
        cdef float* lower
        cdef vf bound, drift
        cdef Py_ssize_t g
        cdef int r, size = s.size, count = 0
        cdef vf pairs = splat(0)
        for r from 0 <= r < size by LANES:
            bound = splat(INFINITY)
            if r + LANES <= size:
                bound = load(upper + r) + look_up(self.drift, labels + r, self.search.capacity)
            store(upper + r, bound * splat(WIDEN))
            store(least + r, splat(INFINITY))
            store(&s.reach[r], splat(-INFINITY))
        for g in range(self.n_groups):
            lower, drift = s.lower + g * self.task_rows, splat(self.group_drift[g])
            for r from 0 <= r < size by LANES:
                bound = (load(lower + r) - drift) * splat(SHRINK)
                store(lower + r, bound)
                store(least + r, minimum(bound, load(least + r)))
                pairs = choose(at_most(bound, load(upper + r)), pairs + splat(1), pairs)
        for r from 0 <= r < size by LANES:
            count += store_chosen(
                listed + count, lane_numbers() + splat_i(r),
                ~bits_of(less(load(upper + r), load(least + r))) & first_bits(size - r),
            )
        cdef double visits = TIGHTENED * sum_lanes(pairs)
        if not self.always_gather and (
            visits * (VISIT_CYCLES + self.group_size * s.tier.pair_cycles)
            + count * (ROW_CYCLES + self.rows.read_cycles)
            > size * self.search.capacity * s.tier.pair_cycles
        ):
            return -1

        return count

    cdef int tighten(self, Stretch* s, int32_t* listed, int count) noexcept nogil:
        """Measure the listed rows' own distances, and pack and count those still in doubt."""
        cdef Block block
        cdef Centers centers = self.search.centers
        cdef float* upper = self.upper + s.first
        cdef const int32_t* labels = self.labels + s.first
        cdef int i, r, row, kept = 0, packed = 0, lead = self.rows.lead
        for i from 0 <= i < count by BLOCK:
            self.rows.gather(&block, s.first, listed, i, count, s.thread)
            for r in range(block.count):
                row = listed[i + r]
                prefetch_bytes(block.row[r + lead], centers.row_bytes)
                s.held[row] = quick_distance(&centers, block.row[r], labels[row])
            for r in range(block.count):
                row = listed[i + r]
                upper[row] = upper_from_square(&centers, s.held[row], self.search.scale)
                listed[kept] = row
                kept += not upper[row] < s.least[row]
            r = kept - packed  # packed while they are in the cache, in whole panels until the end
            r -= r % LANES if i + BLOCK < count else 0
            self.pack(s, listed + packed, r)
            packed += r
        return kept

    cdef void pack(self, Stretch* s, const int32_t* listed, int count) noexcept nogil:
        """Pack the listed rows, each with its words together, and open them to visits."""
        cdef Block block
        cdef const Panel* panel
        cdef const char* words[LANES]
        cdef Packed* packed
        cdef int i, r, lane, row
        for i from 0 <= i < count by BLOCK:
            block.count = min(count - i, <int>BLOCK)
            for r in range(block.count):
                block.index[r] = s.first + listed[i + r]
            self.rows.fetch(&block, s.thread)
            for r from 0 <= r < block.count by LANES:
                panel = self.tiles.pack_rows(&s.tier, &block, r, 0, s.thread)
                for lane in range(LANES):
                    row = block.index[r + lane] - s.first
                    words[lane] = <char*>(s.words + row * s.word_stride)
                spread_lanes(words_of(panel), s.tier.n_words, words)
                for lane in range(min(block.count - r, <int>LANES)):
                    row = listed[i + r + lane]
                    packed = &s.packed[row]
                    packed.norm = (<const float*>&panel.norm)[lane]
                    packed.length = (<const float*>&panel.length)[lane]
                    packed.step = (<const float*>&panel.step)[lane]
                    packed.radius = (<const float*>&panel.radius)[lane]
                    packed.place = self.place_of[self.labels[s.first + row]]
                    s.reach[row] = self.upper[s.first + row]
                    if not (packed.norm <= ROW_NORM_LIMIT and s.reach[row] < FAR_DISTANCE / 2):
                        self.settle_alone(s, row, block.row[r + lane])

    cdef void settle_alone(self, Stretch* s, int row, const char* values) noexcept nogil:
        """Label a row that the frame cannot hold. It keeps no bounds."""
        cdef Py_ssize_t g
        self.labels[s.first + row] = self.search.compare_all(values, 0).label
        self.upper[s.first + row], s.reach[row] = INFINITY, -INFINITY
        for g in range(self.n_groups):
            s.lower[g * self.task_rows + row] = 0

    cdef void visit(
        self, Stretch* s, Py_ssize_t g, const int32_t* listed, int count
    ) noexcept nogil:
        """Renew a group's bound for up to LANES rows; `listed` is padded to that many."""
        cdef int32_t first_place = g * self.group_size
        cdef int n_panels = padded(
            min(self.group_size, self.search.capacity - first_place), 2 * LANES
        ) // LANES
        cdef const Panel* panels = panel_at(&s.tier, s.tier.panels, first_place // LANES)
        cdef Panel rows
        cdef vf least[LANES]
        cdef float reach[LANES]
        cdef float bounds[LANES]
        cdef int lane
        for lane in range(LANES):
            (<float*>&rows.norm)[lane] = s.packed[listed[lane]].norm
            (<float*>&rows.length)[lane] = s.packed[listed[lane]].length
            (<float*>&rows.radius)[lane] = s.packed[listed[lane]].radius
            reach[lane] = s.reach[listed[lane]]
        if s.tier.precision == BYTES:
            score_batch(s, listed, count, panels, n_panels, first_place, BYTES, least)
        elif s.tier.precision == SHORTS:
            score_batch(s, listed, count, panels, n_panels, first_place, SHORTS, least)
        else:
            score_batch(s, listed, count, panels, n_panels, first_place, FLOATS, least)
        cdef vf best = minimum_of_each(least)
        cdef vf bound = lower_bound(&s.tier, &rows, best)
        cdef unsigned close = bits_of(at_most(bound, load(reach))) & first_bits(count)
        cdef float* lower = s.lower + g * self.task_rows
        store(bounds, bound)
        for lane in range(count):
            lower[listed[lane]] = bounds[lane]
        if not close:
            return

        cdef vf limits = score_within(
            &s.tier, &rows, minimum(load(reach), upper_bound(&s.tier, &rows, best))
        )
        cdef unsigned left = close
        cdef float rests[LANES]
        store(rests, splat(INFINITY))
        while left:
            lane = lowest_bit(left)
            left &= left - 1
            lower[listed[lane]] = INFINITY
            rests[lane] = self.contest(
                s, listed[lane], s.scores + lane * n_panels, n_panels, first_place,
                lane_of(&limits, lane),
            )
        store(bounds, lower_bound(&s.tier, &rows, load(rests)))
        while close:
            lane = lowest_bit(close)
            close &= close - 1
            lower[listed[lane]] = min(lower[listed[lane]], bounds[lane])

    cdef float contest(
        self, Stretch* s, int row, const vf* scores, int n_panels, int32_t first_place, vf limit
    ) noexcept nogil:
        """Let the centres that score within the limit challenge for a row.

        Each loser lowers its group's bound. Returns the least score of the other centres.
        """
        cdef const char* values = self.rows.row(s.first + row, s.thread)
        cdef const Centers* centers = &self.search.centers
        cdef Claim loser, holder = Claim(self.labels[s.first + row], s.held[row])
        cdef vf rest = splat(INFINITY)
        cdef float* lower
        cdef unsigned rivals
        cdef vm near
        cdef int p, g, label
        for p in range(n_panels):
            near = at_most(scores[p], limit)
            rest = choose(near, rest, minimum(rest, scores[p]))
            rivals = bits_of(near)
            while rivals:
                label = self.tiles.order[first_place + p * LANES + lowest_bit(rivals)]
                loser = settle(centers, values, &holder, claim_of(centers, values, label))
                rivals &= rivals - 1
                s.close_calls += 1
                g = <unsigned>self.place_of[loser.label] // <unsigned>self.group_size
                lower = s.lower + g * self.task_rows + row
                lower[0] = min(
                    lower[0], lower_from_square(centers, loser.distance, self.search.scale)
                )
        self.labels[s.first + row], s.held[row] = holder.label, holder.distance
        s.packed[row].place = self.place_of[holder.label]
        s.reach[row] = upper_from_square(centers, holder.distance, self.search.scale)
        self.upper[s.first + row] = s.reach[row]
        return least_lane(rest)
