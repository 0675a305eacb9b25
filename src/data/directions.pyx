"""Finding rows of zeros, which have no direction, so that the cosine metric can leave them out."""

cimport cython
from libc.stdint cimport uint8_t

from ..core.memory cimport address
from ..core.team cimport RangeTask
from .normalize cimport has_direction
from .rows cimport BLOCK, Block, Rows, rows_per_task


@cython.final
cdef class Directions:
    """Writes to `out` whether each row has a direction. `rows` are dense and not normalised."""

    cdef Rows rows
    cdef uint8_t* out

    def __init__(self, Rows rows not None, out):
        self.rows, self.out = rows, <uint8_t*>address(out, "?", rows.n)
        with nogil:
            rows.team.run_ranges(
                <RangeTask>self.task, <void*>self, rows.n, rows_per_task(rows.n, rows.read_cycles),
                rows.n * rows.read_cycles,
            )

    cdef void task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t r, first
        for first from start <= first < end by BLOCK:
            self.rows.read(&block, first, end, thread)
            for r in range(block.count):
                self.out[first + r] = has_direction(block.row[r], self.rows.d, self.rows.is_float64)
