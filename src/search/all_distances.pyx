"""The distance from every row to every centre, by plain differences in the rows' dtype."""

cimport cython
from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy

from ..core.distances cimport center_at, precise_distance
from ..core.lanes cimport SQUARES, Lanes, distance_tile, store_lanes
from ..core.simd cimport (
    LANES, TILE_WIDTH, bits_of, ceil_div, first_bits, less, root, root_d, splat, splat_d,
    sum_lanes_d, vd, vf,
)
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, rows_per_task
from .nearest cimport Search
from .transposed cimport TransposedCenters, chunk_at


cdef inline void fill_chunk(
    AllDistances job, const Block* block, Py_ssize_t chunk, int width, bint is_float64
) noexcept nogil:
    """Write the distances from a block's rows to one chunk of centres, `width` vectors wide."""
    cdef int top, r, v, size = 8 if is_float64 else 4
    cdef int height = TILE_WIDTH if width < 3 else TILE_WIDTH // 2
    cdef Py_ssize_t c, first = chunk * job.columns.chunk_centers, k = job.search.capacity
    cdef Py_ssize_t count = min(k - first, job.columns.chunk_centers), d = job.search.rows.d
    cdef Lanes totals[16]
    cdef Lanes total
    cdef vf roots[16]
    cdef vd check = splat_d(0)  # becomes NaN if any distance is not finite
    cdef unsigned in_range
    cdef double distance
    cdef char* out
    for top from 0 <= top < block.count by height:
        distance_tile(
            &block.row[top], height, chunk_at(job.columns, chunk), width, job.columns.width, d,
            SQUARES, is_float64, totals,
        )
        in_range = first_bits(LANES)
        for v in range(height * width):
            total = totals[v]
            if is_float64:
                check += total.doubles * splat_d(0)
                total.doubles = root_d(total.doubles)
            else:
                in_range &= bits_of(
                    less(splat(1e-24), total.floats) & less(total.floats, splat(1e38))
                )
                total.floats = root(total.floats)
            store_lanes(<char*>(roots + v), total, is_float64)
        for r in range(min(height, block.count - top)):
            out = job.out + (block.index[top + r] * k + first) * size
            # A constant size lets the compiler inline the copy.
            if count * size == width * <Py_ssize_t>sizeof(vf):
                memcpy(out, roots + r * width, width * sizeof(vf))
            else:
                memcpy(out, roots + r * width, count * size)
            if in_range == first_bits(LANES):
                continue
            for c in range(count):
                if not 1e-12 < (<float*>out)[c] < 1e19:  # floats may have under- or overflowed
                    distance = precise_distance(
                        block.row[top + r], center_at(&job.search.centers, first + c), d, False
                    )
                    (<float*>out)[c] = sqrt(distance)
                    check += splat_d(distance * 0)
    if not isfinite(sum_lanes_d(check)):
        job.search.finite = False


cdef inline void fill_by_width(
    AllDistances job, const Block* block, Py_ssize_t chunk, bint is_float64
) noexcept nogil:
    """Call `fill_chunk` with a constant width, which gives each its own compiled loops."""
    cdef Py_ssize_t left = job.search.capacity - chunk * job.columns.chunk_centers
    if left > 3 * job.columns.lanes:
        fill_chunk(job, block, chunk, 4, is_float64)
    elif left > 2 * job.columns.lanes:
        fill_chunk(job, block, chunk, 3, is_float64)
    elif left > job.columns.lanes:
        fill_chunk(job, block, chunk, 2, is_float64)
    else:
        fill_chunk(job, block, chunk, 1, is_float64)


@cython.final
cdef class AllDistances:
    """Writes the distances, not squared, from a search's dense rows to its centres."""

    cdef Search search
    cdef TransposedCenters columns
    cdef char* out
    cdef Py_ssize_t task_rows

    def __cinit__(self, Search search not None, out):
        cdef Py_ssize_t n = search.rows.n, k = search.capacity
        cdef double cycles = search.rows.read_cycles + k * (0.5 + search.rows.row_bytes / 100.0)
        self.search, self.columns = search, TransposedCenters(search.rows, k)
        self.out = <char*>search.matrix_address(out)
        self.task_rows = rows_per_task(n, cycles)
        with nogil:
            self.columns.load_range(&search.centers, 0)
            search.rows.team.run(
                <Task>self.task, <void*>self, ceil_div(n, self.task_rows), n * cycles
            )

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t chunk, first, end = min((task + 1) * self.task_rows, self.search.rows.n)
        for first from task * self.task_rows <= first < end by BLOCK:
            self.search.rows.read(&block, first, end, thread)
            for chunk in range(ceil_div(self.search.capacity, self.columns.chunk_centers)):
                if self.search.rows.is_float64:
                    fill_by_width(self, &block, chunk, True)
                else:
                    fill_by_width(self, &block, chunk, False)
