"""Means over all pairs of dense rows, for small clusters and for values that floats cannot resolve.

A chunk of rows is transposed, with one row in each lane, and all rows stream past it in their own
dtype. Each pair is computed twice, but nothing is summed across lanes, so the end of a cluster
costs almost nothing.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from ..core.distances cimport set_value, value_at
from ..core.lanes cimport SQUARES, Lanes, distance_tile
from ..core.simd cimport (
    HALF, HEIGHT, LANES, load_d, minimum_d, mul_add_d, root, root_d, splat_d, store, store_d, widen,
)
from ..core.team cimport RangeTask
from ..data.rows cimport BLOCK, Block, Rows
from .all_pairs cimport DISTANCE, WITHIN, AllPairs

cdef enum:
    STREAM_VECTORS = 4  # in a chunk: more share each load of a row, but take more registers
    MAX_CHUNK_ROWS = STREAM_VECTORS * LANES


cdef struct Chunk:
    Py_ssize_t first, size, cluster
    const char* columns
    # For each of its rows: the mean so far over the current cluster, and the smallest mean over an
    # earlier cluster other than its own.
    double totals[MAX_CHUNK_ROWS]
    double min_means[MAX_CHUNK_ROWS]


cdef inline void add_terms(
    StreamedPairs job, Chunk* chunk, const Lanes* squares, double share, bint is_float64
) noexcept nogil:
    """Add one row's terms with the chunk's rows to their totals, weighted by that row's share."""
    cdef float floats[MAX_CHUNK_ROWS]
    cdef double terms[MAX_CHUNK_ROWS]
    cdef int v, i, n_rows = STREAM_VECTORS * (HALF if is_float64 else LANES)
    cdef bint rooted = job.term == DISTANCE
    for v in range(STREAM_VECTORS):
        if is_float64:
            store_d(terms + v * HALF, root_d(squares[v].doubles) if rooted else squares[v].doubles)
        else:
            store(floats + v * LANES, root(squares[v].floats) if rooted else squares[v].floats)
    if not is_float64:
        for i from 0 <= i < n_rows by HALF:
            store_d(terms + i, widen(floats + i))
    if job.term == WITHIN:
        for i in range(n_rows):
            terms[i] = terms[i] < job.limit
    for i from 0 <= i < n_rows by HALF:
        store_d(
            chunk.totals + i, mul_add_d(load_d(terms + i), splat_d(share), load_d(chunk.totals + i))
        )


cdef inline void end_cluster(StreamedPairs job, Chunk* chunk, bint is_float64) noexcept nogil:
    """Record the chunk's means over the cluster that has just ended, and start the next."""
    cdef Py_ssize_t i, first = chunk.first
    cdef const Py_ssize_t* span = job.starts + chunk.cluster
    for i in range(max(span[0], first), min(span[1], first + chunk.size)):
        job.own[i], chunk.totals[i - first] = chunk.totals[i - first], INFINITY
    for i from 0 <= i < STREAM_VECTORS * (HALF if is_float64 else LANES) by HALF:
        store_d(
            chunk.min_means + i, minimum_d(load_d(chunk.min_means + i), load_d(chunk.totals + i))
        )
        store_d(chunk.totals + i, splat_d(0))
    chunk.cluster += 1


cdef inline void add_block(
    StreamedPairs job, Chunk* chunk, const Block* block, bint is_float64
) noexcept nogil:
    cdef Lanes squares[HEIGHT * STREAM_VECTORS]
    cdef Py_ssize_t row
    cdef int top, r
    for top from 0 <= top < block.count by HEIGHT:
        distance_tile(
            &block.row[top], HEIGHT, chunk.columns, STREAM_VECTORS, STREAM_VECTORS, job.rows.d,
            SQUARES, is_float64, squares,
        )
        for r in range(HEIGHT):
            if top + r < block.count:
                row = block.index[top + r]
                add_terms(job, chunk, squares + r * STREAM_VECTORS, job.shares[row], is_float64)
                if row + 1 == job.starts[chunk.cluster + 1]:
                    end_cluster(job, chunk, is_float64)


@cython.final
cdef class StreamedPairs(AllPairs):
    """The squares of distances must lie within the range of the rows' dtype."""

    cdef Py_ssize_t chunk_rows
    cdef char* scratch

    def run(self):
        cdef Rows rows = self.rows
        cdef Py_ssize_t n = rows.n
        self.chunk_rows = STREAM_VECTORS * (HALF if rows.is_float64 else LANES)
        self.scratch = <char*>rows.arena.take(rows.team.size * self.chunk_rows * rows.row_bytes)
        with nogil:
            rows.team.run_ranges(
                <RangeTask>self.task, <void*>self, n, self.chunk_rows, n * rows.read_cycles * n
            )

    cdef void task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef char* columns = self.scratch + thread * self.chunk_rows * self.rows.row_bytes
        cdef Chunk chunk
        cdef Block block
        cdef const char* row
        cdef Py_ssize_t r, j, n = self.rows.n
        cdef bint is_float64 = self.rows.is_float64
        chunk.first, chunk.size, chunk.cluster, chunk.columns = first, end - first, 0, columns
        for r in range(self.chunk_rows):
            chunk.totals[r], chunk.min_means[r] = 0, INFINITY
            row = self.rows.row(chunk.first + min(r, chunk.size - 1), thread)
            for j in range(self.rows.d):
                set_value(
                    columns, j * self.chunk_rows + r, value_at(row, j, is_float64), is_float64
                )
        for r from 0 <= r < n by BLOCK:
            if r % (64 * BLOCK) == 0 and self.rows.team.must_stop(thread):
                return
            self.rows.read(&block, r, n, thread)
            # The constant argument lets each call compile to a specialised loop.
            if is_float64:
                add_block(self, &chunk, &block, True)
            else:
                add_block(self, &chunk, &block, False)
        memcpy(self.other + chunk.first, chunk.min_means, chunk.size * sizeof(double))
