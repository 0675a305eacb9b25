"""Finding rows of zeros, which have no direction, so that the cosine metric can leave them out."""

cimport cython
from libc.stdint cimport uint8_t

from ..core.memory cimport address
from ..core.simd cimport ceil_div
from ..core.team cimport Task
from ..search.nearest cimport rows_per_task
from .normalize cimport has_direction
from .rows cimport BLOCK, Block, Rows


@cython.final
cdef class Directions:
    """Writes to `out` whether each row has a direction. `rows` are dense and not normalised."""

    cdef Rows rows
    cdef uint8_t* out
    cdef Py_ssize_t task_rows

    def __cinit__(self, Rows rows not None, out):
        self.rows, self.out = rows, <uint8_t*>address(out, "?", rows.n)
        self.task_rows = rows_per_task(rows.n, rows.read_cycles)
        with nogil:
            rows.team.run(
                <Task>self.task, <void*>self, ceil_div(rows.n, self.task_rows),
                rows.n * rows.read_cycles,
            )

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t r, first, end = min((task + 1) * self.task_rows, self.rows.n)
        for first from task * self.task_rows <= first < end by BLOCK:
            self.rows.read(&block, first, end, thread)
            for r in range(block.count):
                self.out[first + r] = has_direction(block.row[r], self.rows.d, self.rows.is_float64)
