"""Means over all pairs of dense rows, with each pair computed once and counted for both rows.

A strip of one cluster's rows stays packed, and all later rows stream past it. Differences are taken
in floats, after centring on an origin in that cluster. If the origin is the cluster's mean, the
rounding error is small beside every row's mean distance to the cluster.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from ..core.lanes cimport SQUARES, Lanes, distance_tile
from ..core.real cimport Real
from ..core.simd cimport (
    HALF, LANES, TILE_WIDTH, choose, less, load, load_d, mul_add, root, round_up, splat, store,
    store_d, sum_lanes, vf, widen,
)
from ..core.team cimport Task
from ..core.tuning cimport MAX_PAIR_TASKS, MAX_STRIP_ROWS, STRIP_BYTES, TASK_CYCLES
from ..data.rows cimport BLOCK, Block, Rows
from .all_pairs cimport DISTANCE, WITHIN, AllPairs, Term

cdef enum:
    PAIR_CHUNK_ROWS = 4 * LANES  # rows of a strip that are packed together


cdef struct Segment:
    # The rows that one task streams past the strip. They are all in one cluster.
    Py_ssize_t first, end, cluster


cdef inline void center_and_scale(
    const Real* row, const Real* origin, Real scale, Py_ssize_t d, float* out, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        out[j * step] = <float>((row[j] - origin[j]) * scale)


cdef inline void add_chunk(
    SymmetricPairs job, const char* const* rows, int count, const float* row_shares,
    Py_ssize_t first, int width, vf* row_totals, double* strip_totals,
) noexcept nogil:
    """Add the terms between a block's rows and the `width` vectors of the strip from `first` on.

    Each term goes to both `row_totals` and `strip_totals`, weighted by the other row's share.
    """
    cdef int top, r, v, height = min(2 * TILE_WIDTH // width, 8)
    cdef Lanes squares[16]
    cdef vf totals[4]
    cdef vf term, limit = splat(<float>job.limit)
    cdef float lanes[LANES]
    cdef Term kind = job.term
    for v in range(width):
        totals[v] = splat(0)
    for top from 0 <= top < count by height:
        distance_tile(
            rows + top, height, <const char*>(job.strip + first * job.d), width, width, job.d,
            SQUARES, False, squares,
        )
        for r in range(height):
            for v in range(width):
                term = squares[r * width + v].floats
                if kind == DISTANCE:
                    term = root(term)
                elif kind == WITHIN:
                    term = choose(less(term, limit), splat(1), splat(0))
                totals[v] = mul_add(term, splat(row_shares[top + r]), totals[v])
                row_totals[top + r] = mul_add(
                    term, load(job.strip_shares + first + v * LANES), row_totals[top + r]
                )
    for v in range(width):
        store(lanes, totals[v])
        for r from 0 <= r < LANES by HALF:
            top = first + v * LANES + r
            store_d(strip_totals + top, load_d(strip_totals + top) + widen(lanes + r))


cdef inline int width_for(Py_ssize_t count) noexcept nogil:
    return 1 if count <= LANES else 2 if count <= 2 * LANES else 4


@cython.final
cdef class SymmetricPairs(AllPairs):
    cdef Py_ssize_t d
    cdef Py_ssize_t cluster, first, size  # of the strip
    cdef const char* origin
    cdef double scale
    cdef float* strip  # [chunk][column][row]
    cdef float* strip_shares
    cdef float* scratch  # [thread][row of a block][column]
    cdef double* later_means  # each later row's mean over the strip's cluster so far
    cdef double* strip_totals  # [task][row of the strip], then the sum for the current cluster
    cdef Segment segments[MAX_PAIR_TASKS]

    def run(self, origins, double scale):
        """`origins` has a point for each cluster.

        Distances are multiplied by `scale`, which must keep their squares in the range of floats.
        """
        cdef Rows rows = self.rows
        cdef Py_ssize_t i, c, end, n = rows.n, d = rows.d
        self.d, self.scale = d, scale
        cdef const char* first_origin = <const char*>rows.centers_address(origins, self.k)
        cdef Py_ssize_t max_size = round_up(
            min(STRIP_BYTES // (4 * d) + 1, MAX_STRIP_ROWS, n), PAIR_CHUNK_ROWS
        )
        self.strip = <float*>rows.arena.take(max_size * d * sizeof(float))
        self.strip_shares = <float*>rows.arena.take(max_size * sizeof(float))
        self.scratch = <float*>rows.arena.take(rows.team.size * BLOCK * d * sizeof(float))
        self.later_means = <double*>rows.arena.zeros(n * sizeof(double))
        self.strip_totals = <double*>rows.arena.take(
            (MAX_PAIR_TASKS + 1) * MAX_STRIP_ROWS * sizeof(double)
        )
        with nogil:
            for i in range(n):
                self.own[i], self.other[i] = 0, INFINITY
            for c in range(self.k):
                self.cluster, self.origin = c, first_origin + c * rows.row_bytes
                self.first, end = self.starts[c], self.starts[c + 1]
                while self.first < end:
                    self.size = min(max_size, end - self.first)
                    self.pack_strip()
                    self.stream_rows()
                    self.first += self.size
                for i in range(self.starts[c], n):
                    if i < end:
                        self.own[i] += self.later_means[i]
                    else:
                        self.other[i] = min(self.other[i], self.later_means[i])
                    self.later_means[i] = 0

    cdef inline void pack_row(self, const char* row, float* out, Py_ssize_t step) noexcept nogil:
        if self.rows.is_float64:
            center_and_scale(
                <const double*>row, <const double*>self.origin, self.scale, self.d, out, step
            )
        else:
            center_and_scale(
                <const float*>row, <const float*>self.origin, <float>self.scale, self.d, out, step
            )

    cdef void pack_strip(self) noexcept nogil:
        cdef Py_ssize_t r, first, lanes
        for first from 0 <= first < self.size by PAIR_CHUNK_ROWS:
            lanes = LANES * width_for(self.size - first)
            for r in range(first, first + lanes):
                self.strip_shares[r] = self.shares[self.first + r] if r < self.size else 0
                self.pack_row(
                    self.rows.row(self.first + min(r, self.size - 1), 0),
                    self.strip + first * self.d + r - first, lanes,
                )

    cdef int stream_rows(self) except -1 nogil:
        """Pair the strip with its own rows and all later ones, and record its rows' means.

        The strip's own rows come first. Their pairs turn up in both orders, so each counts for one
        row only.
        """
        cdef double row_cycles = self.rows.read_cycles + self.size * (self.d + 16.0) / (2 * LANES)
        cdef Py_ssize_t segment_rows = round_up(
            <Py_ssize_t>(4 * TASK_CYCLES / row_cycles) + 1, BLOCK
        )
        cdef Py_ssize_t r, task, count, end, row = self.first, cluster = self.cluster
        cdef double* running = self.strip_totals + MAX_PAIR_TASKS * MAX_STRIP_ROWS
        cdef const Segment* segment
        memset(running, 0, self.size * sizeof(double))
        while row < self.rows.n:
            count = 0
            while count < MAX_PAIR_TASKS and row < self.rows.n:
                end = self.first + self.size
                end = min(row + segment_rows, end if row < end else self.starts[cluster + 1])
                self.segments[count] = Segment(row, end, cluster)
                count, row = count + 1, end
                cluster += row == self.starts[cluster + 1]
            self.rows.team.run(
                <Task>self.segment_task, <void*>self, count,
                (row - self.segments[0].first) * row_cycles,
            )
            for task in range(count):
                segment = self.segments + task
                for r in range(self.size):
                    running[r] += self.strip_totals[task * MAX_STRIP_ROWS + r]
                if segment.end < self.starts[segment.cluster + 1]:
                    continue
                for r in range(self.size):
                    if segment.cluster == self.cluster:
                        self.own[self.first + r] = running[r]
                    else:
                        self.other[self.first + r] = min(self.other[self.first + r], running[r])
                    running[r] = 0
        return 0

    cdef void segment_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Segment segment = self.segments[task]
        cdef double* strip_totals = self.strip_totals + task * MAX_STRIP_ROWS
        cdef float* scratch = self.scratch + thread * BLOCK * self.d
        cdef Block block
        cdef const char* packed[BLOCK]
        cdef float row_shares[BLOCK]
        cdef vf row_totals[BLOCK]
        cdef Py_ssize_t row, first
        cdef int r, count
        memset(strip_totals, 0, round_up(self.size, PAIR_CHUNK_ROWS) * sizeof(double))
        for row from segment.first <= row < segment.end by BLOCK:
            self.rows.read(&block, row, segment.end, thread)
            count = block.count
            for r in range(round_up(count, 8)):
                if r < count:
                    self.pack_row(block.row[r], scratch + r * self.d, 1)
                packed[r] = <const char*>(scratch + min(r, count - 1) * self.d)
                row_shares[r], row_totals[r] = self.shares[row + r] if r < count else 0, splat(0)
            for first from 0 <= first < self.size by PAIR_CHUNK_ROWS:
                # The constant argument lets each call compile to a specialised loop.
                if width_for(self.size - first) == 4:
                    add_chunk(self, packed, count, row_shares, first, 4, row_totals, strip_totals)
                elif width_for(self.size - first) == 2:
                    add_chunk(self, packed, count, row_shares, first, 2, row_totals, strip_totals)
                else:
                    add_chunk(self, packed, count, row_shares, first, 1, row_totals, strip_totals)
            if row >= self.first + self.size:  # past the strip's own rows
                for r in range(count):
                    self.later_means[row + r] += sum_lanes(row_totals[r])
