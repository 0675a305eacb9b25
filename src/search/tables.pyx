"""All the distances from a block of rows to some points, for methods that need more than the least.

Size limits and medoids work through this interface, and so with any metric.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.arcs cimport squared_arcs
from ..core.distances cimport center_at, value_at
from ..core.memory cimport address
from ..core.simd cimport HALF, LANES, first_lane_d, load_d, root_d, round_up, splat_d, store_d
from ..core.team cimport RangeTask
from ..core.tuning cimport SCORE_BYTES
from ..data.rows cimport BLOCK, Block, Rows, rows_per_task, stored_index
from .nearest cimport Search


cdef class DistanceTable:
    cdef int attach(self, Rows rows, Py_ssize_t k) except -1:
        self.rows, self.k, self.stride = rows, k, round_up(k, LANES)
        self.block_rows = BLOCK if BLOCK * self.stride * 8 <= SCORE_BYTES else LANES
        self.scratch = <double*>rows.arena.zeros(
            rows.team.size * self.block_rows * self.stride * sizeof(double)
        )
        return 0

    cdef int put(self, Py_ssize_t point, Py_ssize_t row) except -1 nogil:
        """Make a row one of the points. `load` must follow."""
        return 0

    cdef int load(self, Py_ssize_t count) except -1 nogil:
        """Use the first `count` points, as they now are."""
        return 0

    cdef double* fill(self, const Block* block, int thread) noexcept nogil:
        """The thread's scratch, with row r's distance to point c at r * stride + c."""
        return self.scratch + thread * self.block_rows * self.stride

    cdef void measure(
        self, const Block* block, Py_ssize_t point, double* out, int thread
    ) noexcept nogil:
        """Write the distances to one point to `out`, which holds BLOCK values."""
        cdef int r
        for r in range(block.count):
            out[r] = self.distance(block.index[r], point, thread)

    cdef double distance(self, Py_ssize_t row, Py_ssize_t point, int thread) noexcept nogil:
        """This and `measure` are accurate to float64, where `fill` may be to float32."""
        return 0

    def place(self, indices):
        """Make these rows the first points."""
        cdef Py_ssize_t point
        for point in range(min(len(indices), self.k)):
            self.put(point, indices[point])

    def write(self, out):
        """Write the distances from all the rows to all the points."""
        cdef Py_ssize_t n = self.rows.n
        cdef double cycles = self.rows.read_cycles + self.k * self.pair_cycles
        self.written = <double*>address(out, "d", n * self.k)
        with nogil:
            self.load(self.k)
            self.rows.team.run_ranges(
                <RangeTask>self.write_task, <void*>self, n, rows_per_task(n, cycles), n * cycles
            )

    cdef void write_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t first, r, k = self.k
        cdef const double* lines
        for first from start <= first < end by self.block_rows:
            self.rows.read(&block, first, min(first + self.block_rows, end), thread)
            lines = self.fill(&block, thread)
            for r in range(block.count):
                memcpy(self.written + (first + r) * k, lines + r * self.stride, k * sizeof(double))


cdef class SearchTable(DistanceTable):
    """The points are a search's centres, and it must have `tabulate`.

    With `arcs`, its squared chords become squared arcs. With `roots`, square roots are then taken.
    """

    def __init__(self, Search search not None, bint arcs, bint roots):
        self.attach(search.rows, search.capacity)
        self.search, self.takes_arcs, self.takes_roots = search, arcs, roots
        self.pair_cycles = search.pair_cycles + 1 + 4 * arcs

    cdef int put(self, Py_ssize_t point, Py_ssize_t row) except -1 nogil:
        self.rows.convert(&row, 1, <char*>center_at(&self.search.centers, point))
        return 0

    cdef int load(self, Py_ssize_t count) except -1 nogil:
        return self.search.load_range(0, count)

    cdef void finish(self, double* values, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i
        if self.takes_arcs:
            for i from 0 <= i < count by HALF:
                store_d(values + i, squared_arcs(load_d(values + i)))
        if self.takes_roots:
            for i from 0 <= i < count by HALF:
                store_d(values + i, root_d(load_d(values + i)))

    cdef double* fill(self, const Block* block, int thread) noexcept nogil:
        cdef double* lines = DistanceTable.fill(self, block, thread)
        cdef int r
        self.search.tabulate(
            block, lines, self.stride, self.takes_roots and not self.takes_arcs, thread
        )
        if self.takes_arcs:
            for r in range(block.count):
                self.finish(lines + r * self.stride, self.search.centers.k)
        return lines

    cdef void measure(
        self, const Block* block, Py_ssize_t point, double* out, int thread
    ) noexcept nogil:
        cdef int32_t labels[BLOCK]
        cdef int r
        for r in range(BLOCK):
            labels[r], out[r] = point, 0
        self.search.measure(block, labels, out, thread)
        self.finish(out, block.count)

    cdef double distance(self, Py_ssize_t row, Py_ssize_t point, int thread) noexcept nogil:
        cdef double value = self.search.distance(row, point, thread)
        if self.takes_arcs:
            value = first_lane_d(squared_arcs(splat_d(value)))
        return sqrt(value) if self.takes_roots else value


@cython.final
cdef class MatrixTable(DistanceTable):
    """The rows are those of a square matrix of distances, and a point is one of its columns."""

    cdef Py_ssize_t* columns
    cdef Py_ssize_t count

    def __init__(self, Rows rows not None, Py_ssize_t k):
        if not rows.contiguous or rows.matrices.n != rows.d:
            raise TypeError("expected a square matrix that can be read in place")
        self.attach(rows, k)
        self.columns = <Py_ssize_t*>rows.arena.zeros(k * sizeof(Py_ssize_t))
        self.pair_cycles = 5

    cdef int put(self, Py_ssize_t point, Py_ssize_t row) except -1 nogil:
        self.columns[point] = stored_index(self.rows, row)
        return 0

    cdef int load(self, Py_ssize_t count) except -1 nogil:
        self.count = count
        return 0

    cdef double* fill(self, const Block* block, int thread) noexcept nogil:
        cdef double* lines = DistanceTable.fill(self, block, thread)
        cdef Py_ssize_t r, c
        for r in range(block.count):
            for c in range(self.count):
                lines[r * self.stride + c] = value_at(
                    block.row[r], self.columns[c], self.rows.is_float64
                )
        return lines

    cdef double distance(self, Py_ssize_t row, Py_ssize_t point, int thread) noexcept nogil:
        return value_at(self.rows.row(row, thread), self.columns[point], self.rows.is_float64)
