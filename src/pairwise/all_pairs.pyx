"""For each row, the mean of some term over its pairs with each cluster, in O(n) memory.

Each pair is computed once and counts for both rows. A slab of one cluster's rows stays packed,
and all later rows stream past it. Differences are taken in floats, from an origin in that cluster.
If it is the cluster's mean, rounding is small beside every row's mean distance to the cluster.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from ..core.lanes cimport Lanes, gap_tile
from ..core.memory cimport address
from ..core.real cimport Real
from ..core.simd cimport (
    HALF, LANES, TILE_WIDTH, choose, less, load, load_d, mul_add, root, round_up, splat, store,
    store_d, sum_lanes, vf, widen,
)
from ..core.team cimport TASK_CYCLES, Task
from ..data.rows cimport BLOCK, Block, Rows

cdef enum:
    CHUNK = 4 * LANES  # rows of a slab that are packed together
    # Larger slabs share the reading of the other rows, but should stay in the second cache.
    MAX_SLAB_ROWS = 512
    SLAB_BYTES = 1 << 19
    WAVE = 128  # tasks whose sums wait to be merged


cdef struct Piece:
    Py_ssize_t first, end, cluster


cdef inline void reframe(
    const Real* row, const Real* origin, Real scale, Py_ssize_t d, float* out, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        out[j * step] = <float>((row[j] - origin[j]) * scale)


cdef inline void meet_chunk(
    AllPairs job, const char* const* rows, int count, const float* row_shares, Py_ssize_t first,
    int width, vf* row_totals, double* slab_totals,
) noexcept nogil:
    """A block's rows against the slab's rows from `first` on, which fill `width` vectors."""
    cdef int top, r, v, height = min(2 * TILE_WIDTH // width, 8)
    cdef Lanes squares[16]
    cdef vf totals[4]
    cdef vf term, limit = splat(job.limit)
    cdef float lanes[LANES]
    cdef Term kind = job.term
    for v in range(width):
        totals[v] = splat(0)
    for top from 0 <= top < count by height:
        gap_tile(
            rows + top, height, <const char*>(job.slab + first * job.d), width, width, job.d,
            False, squares,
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
                    term, load(job.slab_shares + first + v * LANES), row_totals[top + r]
                )
    for v in range(width):
        store(lanes, totals[v])
        for r from 0 <= r < LANES by HALF:
            top = first + v * LANES + r
            store_d(slab_totals + top, load_d(slab_totals + top) + widen(lanes + r))


cdef inline int width_for(Py_ssize_t count) noexcept nogil:
    return 1 if count <= LANES else 2 if count <= 2 * LANES else 4


@cython.final
cdef class AllPairs:
    """Cluster c is the dense rows from starts[c] to starts[c + 1], and its `shares` add up to 1.

    Writes each row's mean over its `own` cluster, and its least mean over an `other`. Distances
    are multiplied by `scale`, which must keep their squares within the range of floats.
    """

    cdef Rows rows
    cdef Term term
    cdef Py_ssize_t d, k, cluster, first, size
    cdef const Py_ssize_t* starts
    cdef const double* shares
    cdef const char* origin
    cdef double scale
    cdef float limit
    cdef float* slab  # [chunk][column][row]
    cdef float* slab_shares
    cdef float* scratch  # [thread][row of a block][column]
    cdef double* toward  # each later row's mean over the slab's cluster so far
    cdef double* slab_totals  # [task][row of the slab], then the sum for the current cluster
    cdef double* own
    cdef double* other
    cdef Piece ceil_div[WAVE]

    def __cinit__(
        self, Rows rows not None, starts, shares, origins, double scale, Term term, double limit,
        own, other,
    ):
        cdef Py_ssize_t i, c, end, n = rows.n, d = rows.d
        self.rows, self.d, self.k, self.term = rows, d, len(starts) - 1, term
        self.scale, self.limit = scale, limit
        self.starts = <const Py_ssize_t*>address(starts, "lq", self.k + 1)
        self.shares = <const double*>address(shares, "d", n)
        self.own, self.other = <double*>address(own, "d", n), <double*>address(other, "d", n)
        cdef const char* first_origin = <const char*>rows.centers_address(origins, self.k)
        cdef Py_ssize_t most = round_up(min(SLAB_BYTES // (4 * d) + 1, MAX_SLAB_ROWS, n), CHUNK)
        self.slab = <float*>rows.arena.take(most * d * sizeof(float))
        self.slab_shares = <float*>rows.arena.take(most * sizeof(float))
        self.scratch = <float*>rows.arena.take(rows.team.size * BLOCK * d * sizeof(float))
        self.toward = <double*>rows.arena.zeros(n * sizeof(double))
        self.slab_totals = <double*>rows.arena.take((WAVE + 1) * MAX_SLAB_ROWS * sizeof(double))
        with nogil:
            for i in range(n):
                self.own[i], self.other[i] = 0, INFINITY
            for c in range(self.k):
                self.cluster, self.origin = c, first_origin + c * rows.row_bytes
                self.first, end = self.starts[c], self.starts[c + 1]
                while self.first < end:
                    self.size = min(most, end - self.first)
                    self.pack_slab()
                    self.stream_rows()
                    self.first += self.size
                for i in range(self.starts[c], n):
                    if i < end:
                        self.own[i] += self.toward[i]
                    else:
                        self.other[i] = min(self.other[i], self.toward[i])
                    self.toward[i] = 0

    cdef inline void frame_row(self, const char* row, float* out, Py_ssize_t step) noexcept nogil:
        if self.rows.is_float64:
            reframe(<const double*>row, <const double*>self.origin, self.scale, self.d, out, step)
        else:
            reframe(
                <const float*>row, <const float*>self.origin, <float>self.scale, self.d, out, step
            )

    cdef void pack_slab(self) noexcept nogil:
        cdef Py_ssize_t r, first, lanes
        for first from 0 <= first < self.size by CHUNK:
            lanes = LANES * width_for(self.size - first)
            for r in range(first, first + lanes):
                self.slab_shares[r] = self.shares[self.first + r] if r < self.size else 0
                self.frame_row(
                    self.rows.row(self.first + min(r, self.size - 1), 0),
                    self.slab + first * self.d + r - first, lanes,
                )

    cdef int stream_rows(self) except -1 nogil:
        """The slab's own rows come first, as a piece whose pairs count only once."""
        cdef double row_cycles = self.rows.read_cycles + self.size * (self.d + 16.0) / (2 * LANES)
        cdef Py_ssize_t piece_rows = round_up(<Py_ssize_t>(4 * TASK_CYCLES / row_cycles) + 1, BLOCK)
        cdef Py_ssize_t r, task, count, end, row = self.first, cluster = self.cluster
        cdef double* running = self.slab_totals + WAVE * MAX_SLAB_ROWS
        cdef const Piece* piece
        memset(running, 0, self.size * sizeof(double))
        while row < self.rows.n:
            count = 0
            while count < WAVE and row < self.rows.n:
                end = self.first + self.size
                end = min(row + piece_rows, end if row < end else self.starts[cluster + 1])
                self.ceil_div[count] = Piece(row, end, cluster)
                count, row = count + 1, end
                cluster += row == self.starts[cluster + 1]
            self.rows.team.run(
                <Task>self.piece_task, <void*>self, count,
                (row - self.ceil_div[0].first) * row_cycles,
            )
            for task in range(count):
                piece = self.ceil_div + task
                for r in range(self.size):
                    running[r] += self.slab_totals[task * MAX_SLAB_ROWS + r]
                if piece.end < self.starts[piece.cluster + 1]:
                    continue
                for r in range(self.size):
                    if piece.cluster == self.cluster:
                        self.own[self.first + r] = running[r]
                    else:
                        self.other[self.first + r] = min(self.other[self.first + r], running[r])
                    running[r] = 0
        return 0

    cdef void piece_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Piece piece = self.ceil_div[task]
        cdef double* slab_totals = self.slab_totals + task * MAX_SLAB_ROWS
        cdef float* scratch = self.scratch + thread * BLOCK * self.d
        cdef Block block
        cdef const char* framed[BLOCK]
        cdef float row_shares[BLOCK]
        cdef vf row_totals[BLOCK]
        cdef Py_ssize_t row, first
        cdef int r, count
        memset(slab_totals, 0, round_up(self.size, CHUNK) * sizeof(double))
        for row from piece.first <= row < piece.end by BLOCK:
            self.rows.read(&block, row, piece.end, thread)
            count = block.count
            for r in range(round_up(count, 8)):
                if r < count:
                    self.frame_row(block.row[r], scratch + r * self.d, 1)
                framed[r] = <const char*>(scratch + min(r, count - 1) * self.d)
                row_shares[r], row_totals[r] = self.shares[row + r] if r < count else 0, splat(0)
            for first from 0 <= first < self.size by CHUNK:
                # Each call compiles to its own loops.
                if width_for(self.size - first) == 4:
                    meet_chunk(self, framed, count, row_shares, first, 4, row_totals, slab_totals)
                elif width_for(self.size - first) == 2:
                    meet_chunk(self, framed, count, row_shares, first, 2, row_totals, slab_totals)
                else:
                    meet_chunk(self, framed, count, row_shares, first, 1, row_totals, slab_totals)
            for r in range(count if row >= self.first + self.size else 0):
                self.toward[row + r] += sum_lanes(row_totals[r])
