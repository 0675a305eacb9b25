"""Finding the rows that a metric cannot use: those of zeros, or those with every value missing."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport uint8_t

from ..core.distances cimport value_at
from ..core.memory cimport address
from ..core.team cimport RangeTask
from .normalize cimport has_direction
from .rows cimport BLOCK, Block, Rows, rows_per_task


@cython.final
cdef class UsableRows:
    """Writes to `out` whether each row has a direction. `rows` are dense and not normalised.

    With `n_numeric`, it writes whether the row has a value instead. In that many columns a missing
    value is NaN, and in the rest, which hold the codes of categories, it is negative.
    """

    cdef Rows rows
    cdef uint8_t* out
    cdef Py_ssize_t n_numeric

    def __init__(self, Rows rows not None, out, Py_ssize_t n_numeric=-1):
        self.rows, self.out, self.n_numeric = rows, <uint8_t*>address(out, "?", rows.n), n_numeric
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
                self.out[first + r] = (
                    self.has_value(block.row[r]) if self.n_numeric >= 0
                    else has_direction(block.row[r], self.rows.d, self.rows.is_float64)
                )

    cdef bint has_value(self, const char* row) noexcept nogil:
        cdef Py_ssize_t j
        cdef double value
        for j in range(self.rows.d):
            value = value_at(row, j, self.rows.is_float64)
            if not isnan(value) if j < self.n_numeric else value >= 0:
                return True
        return False
