"""For each row, the mean of some term over its pairs with each cluster, in O(n) memory.

Each pair is computed once and counts for both rows. A slab of one cluster's rows stays packed,
and all later rows stream past it. Differences are taken in floats, from an origin in that cluster.
If it is the cluster's mean, rounding is small beside every row's mean distance to the cluster.
Wide rows take half the operations as products, wherever little cancels in that frame.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memset

from .lanes cimport Lanes, gap_tile
from .memory cimport address
from .rows cimport BLOCK, Block, Rows
from .simd cimport (
    HALF, LANES, TILE_WIDTH, bits_of, choose, held, less, load, load_d, load_first, minimum,
    mul_add, mul_sub, padded, root, splat, store, store_d, sum_lanes, vf, widen,
)
from .team cimport TASK_CYCLES, Task

cdef enum:
    CHUNK = 4 * LANES  # rows of a slab that are packed together
    # Larger slabs share the reading of the other rows, but should stay in the second cache.
    MOST_SLAB_ROWS = 512
    SLAB_BYTES = 1 << 19
    LEAST_PRODUCT_COLUMNS = 32  # with fewer, checking the products takes what they save
    WAVE = 128  # tasks whose sums wait to be merged

cdef float CANCELLED = 1.0 / 32  # of the two squared lengths: smaller squares come from differences


cdef struct Piece:
    Py_ssize_t first, end, cluster


cdef struct Visitors:
    # A block of the rows that stream past, in the slab's frame.
    int count
    const char* row[BLOCK]
    float share[BLOCK]
    float norm[BLOCK]
    vf total[BLOCK]  # lanes that add up to its mean over the slab


ctypedef fused Real:
    float
    double


cdef inline void reframe(
    const Real* row, const Real* origin, Real scale, Py_ssize_t d, float* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        out[j] = <float>((row[j] - origin[j]) * scale)


cdef inline float norm_of(const float* row, Py_ssize_t d) noexcept nogil:
    cdef vf values = load_first(row + d - d % LANES, d % LANES), total = values * values
    cdef Py_ssize_t j
    for j from 0 <= j <= d - LANES by LANES:
        total = mul_add(load(row + j), load(row + j), total)
    return sum_lanes(total)


cdef inline bint squares_by_products(
    const char* const* rows, const float* row_norms, int height, const float* chunk,
    const float* chunk_norms, int width, Py_ssize_t d, Lanes* squares,
) noexcept nogil:
    """What `gap_tile` writes. Returns whether all of it can be trusted."""
    cdef vf products[16]
    cdef vf column[4]
    cdef vf norms, spare = splat(0)
    cdef Py_ssize_t j
    cdef int r, v
    for r in range(height * width):
        products[r] = splat(0)
    for j in range(d):
        for v in range(width):
            column[v] = held(load(chunk + (j * width + v) * LANES))
        for r in range(height):
            for v in range(width):
                products[r * width + v] = mul_add(
                    splat((<const float*>rows[r])[j]), column[v], products[r * width + v]
                )
    for r in range(height):
        for v in range(width):
            norms = splat(row_norms[r]) + load(chunk_norms + v * LANES)
            squares[r * width + v].floats = mul_sub(products[r * width + v], splat(2), norms)
            spare = minimum(spare, mul_sub(norms, splat(CANCELLED), squares[r * width + v].floats))
    return not bits_of(less(spare, splat(0)))


cdef inline void meet_chunk(
    Pairs job, Visitors* visitors, Py_ssize_t first, int width, double* slab_totals
) noexcept nogil:
    """A block's rows against the slab's rows from `first` on, which fill `width` vectors."""
    cdef int top, r, v, height = min(2 * TILE_WIDTH // width, 8)
    cdef const float* chunk = job.slab + first * job.d
    cdef bint by_products = job.by_products
    cdef Lanes squares[16]
    cdef vf totals[4]
    cdef vf term, limit = splat(job.limit)
    cdef float lanes[LANES]
    cdef Term kind = job.term
    for v in range(width):
        totals[v] = splat(0)
    for top from 0 <= top < visitors.count by height:
        by_products = by_products and squares_by_products(
            &visitors.row[top], &visitors.norm[top], height, chunk, job.slab_norms + first, width,
            job.d, squares,
        )
        if not by_products:  # where one tile has failed, the next is likely to
            gap_tile(&visitors.row[top], height, <char*>chunk, width, width, job.d, False, squares)
        for r in range(height):
            for v in range(width):
                term = squares[r * width + v].floats
                if kind == DISTANCE:
                    term = root(term)
                elif kind == WITHIN:
                    term = choose(less(term, limit), splat(1), splat(0))
                totals[v] = mul_add(term, splat(visitors.share[top + r]), totals[v])
                visitors.total[top + r] = mul_add(
                    term, load(job.slab_shares + first + v * LANES), visitors.total[top + r]
                )
    for v in range(width):
        store(lanes, totals[v])
        for r from 0 <= r < LANES by HALF:
            top = first + v * LANES + r
            store_d(slab_totals + top, load_d(slab_totals + top) + widen(lanes + r))


cdef inline int width_for(Py_ssize_t count) noexcept nogil:
    return 1 if count <= LANES else 2 if count <= 2 * LANES else 4


@cython.final
cdef class Pairs:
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
    cdef float* slab_norms
    cdef bint by_products
    cdef float* scratch  # [thread][row of a block][column]
    cdef double* toward  # each later row's mean over the slab's cluster so far
    cdef double* slab_totals  # [task][row of the slab], then the sum for the current cluster
    cdef double* own
    cdef double* other
    cdef Piece pieces[WAVE]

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
        cdef Py_ssize_t most = padded(min(SLAB_BYTES // (4 * d) + 1, MOST_SLAB_ROWS, n), CHUNK)
        self.slab = <float*>rows.arena.take(most * d * sizeof(float))
        self.slab_shares = <float*>rows.arena.take(most * sizeof(float))
        self.slab_norms = <float*>rows.arena.take(most * sizeof(float))
        self.by_products = d >= LEAST_PRODUCT_COLUMNS
        self.scratch = <float*>rows.arena.take(rows.team.size * BLOCK * d * sizeof(float))
        self.toward = <double*>rows.arena.zeros(n * sizeof(double))
        self.slab_totals = <double*>rows.arena.take((WAVE + 1) * MOST_SLAB_ROWS * sizeof(double))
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

    cdef inline float frame_row(self, const char* row, float* out) noexcept nogil:
        """Returns its squared length, if products need that."""
        if self.rows.wide:
            reframe(<const double*>row, <const double*>self.origin, self.scale, self.d, out)
        else:
            reframe(<const float*>row, <const float*>self.origin, <float>self.scale, self.d, out)
        return norm_of(out, self.d) if self.by_products else 0

    cdef void pack_slab(self) noexcept nogil:
        cdef Py_ssize_t r, j, first, lanes
        for first from 0 <= first < self.size by CHUNK:
            lanes = LANES * width_for(self.size - first)
            for r in range(first, first + lanes):
                self.slab_shares[r] = self.shares[self.first + r] if r < self.size else 0
                self.slab_norms[r] = self.frame_row(
                    self.rows.row(self.first + min(r, self.size - 1), 0), self.scratch
                )
                for j in range(self.d):
                    self.slab[first * self.d + j * lanes + r - first] = self.scratch[j]

    cdef int stream_rows(self) except -1 nogil:
        """The slab's own rows come first, as a piece whose pairs count only once."""
        cdef double row_cycles = self.rows.read_cycles + self.size * (self.d + 16.0) / (2 * LANES)
        cdef Py_ssize_t piece_rows = padded(<Py_ssize_t>(4 * TASK_CYCLES / row_cycles) + 1, BLOCK)
        cdef Py_ssize_t r, task, count, end, row = self.first, cluster = self.cluster
        cdef double* running = self.slab_totals + WAVE * MOST_SLAB_ROWS
        cdef const Piece* piece
        memset(running, 0, self.size * sizeof(double))
        while row < self.rows.n:
            count = 0
            while count < WAVE and row < self.rows.n:
                end = self.first + self.size
                end = min(row + piece_rows, end if row < end else self.starts[cluster + 1])
                self.pieces[count] = Piece(row, end, cluster)
                count, row = count + 1, end
                cluster += row == self.starts[cluster + 1]
            self.rows.team.run(
                <Task>self.piece_task, <void*>self, count, (row - self.pieces[0].first) * row_cycles
            )
            for task in range(count):
                piece = self.pieces + task
                for r in range(self.size):
                    running[r] += self.slab_totals[task * MOST_SLAB_ROWS + r]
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
        cdef Piece piece = self.pieces[task]
        cdef double* slab_totals = self.slab_totals + task * MOST_SLAB_ROWS
        cdef float* scratch = self.scratch + thread * BLOCK * self.d
        cdef Block block
        cdef Visitors visitors
        cdef Py_ssize_t row, first
        cdef int r, last
        memset(slab_totals, 0, padded(self.size, CHUNK) * sizeof(double))
        for row from piece.first <= row < piece.end by BLOCK:
            self.rows.read(&block, row, piece.end, thread)
            visitors.count, last = block.count, block.count - 1
            for r in range(padded(block.count, 8)):
                visitors.row[r] = <const char*>(scratch + min(r, last) * self.d)
                visitors.total[r] = splat(0)
                if r <= last:
                    visitors.norm[r] = self.frame_row(block.row[r], scratch + r * self.d)
                    visitors.share[r] = self.shares[row + r]
                else:
                    visitors.norm[r], visitors.share[r] = visitors.norm[last], 0
            for first from 0 <= first < self.size by CHUNK:
                # Each call compiles to its own loops.
                if width_for(self.size - first) == 4:
                    meet_chunk(self, &visitors, first, 4, slab_totals)
                elif width_for(self.size - first) == 2:
                    meet_chunk(self, &visitors, first, 2, slab_totals)
                else:
                    meet_chunk(self, &visitors, first, 1, slab_totals)
            for r in range(block.count if row >= self.first + self.size else 0):
                self.toward[row + r] += sum_lanes(visitors.total[r])
