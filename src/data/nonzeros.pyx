"""Making a sparse matrix of dense rows that are mostly zeros, in one pass."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..core.distances cimport set_value, value_at
from ..core.memory cimport address
from ..core.simd cimport LANES, any_nonzero, ceil_div, load_d
from ..core.team cimport RangeTask
from .rows cimport BLOCK, Block, Rows, rows_per_task

cdef object empty
from numpy import empty


@cython.final
cdef class Nonzeros:
    """Gives up if more than `max_share` of the values in some run of rows are not zero."""

    cdef Rows rows
    cdef Py_ssize_t task_rows, task_capacity, value_bytes
    cdef bint is_too_full
    cdef int64_t* starts
    # Each task's entries, until their places in the matrix are known.
    cdef int32_t* task_columns
    cdef char* task_values
    cdef int32_t* columns
    cdef char* values

    def __init__(self, Rows rows not None, double max_share):
        self.rows, self.value_bytes = rows, rows.row_bytes // rows.d
        self.task_rows = rows_per_task(rows.n, rows.read_cycles)
        self.task_capacity = <Py_ssize_t>(max_share * self.task_rows * rows.d) + LANES
        cdef Py_ssize_t capacity = ceil_div(rows.n, self.task_rows) * self.task_capacity
        self.task_columns = <int32_t*>rows.arena.take(capacity * sizeof(int32_t))
        self.task_values = <char*>rows.arena.take(capacity * self.value_bytes)

    def as_csr(self):
        """The rows' starts, the columns and the values, or None."""
        cdef Py_ssize_t i, n = self.rows.n
        starts = empty(n + 1, "i8")
        self.starts = <int64_t*>address(starts, "lq", n + 1)
        with nogil:
            self.each_run(<RangeTask>self.find_task, n * self.rows.read_cycles)
        if self.is_too_full:
            return None
        self.starts[0] = 0
        for i in range(n):
            self.starts[i + 1] += self.starts[i]
        columns = empty(self.starts[n], "i4")
        values = empty(self.starts[n], "d" if self.rows.is_float64 else "f")
        self.columns = <int32_t*>address(columns, "il", self.starts[n])
        self.values = <char*>address(values, "df", self.starts[n])
        with nogil:
            self.each_run(<RangeTask>self.move_task, self.starts[n])
        return starts, columns, values

    cdef int each_run(self, RangeTask task, double cycles) except -1 nogil:
        return self.rows.team.run_ranges(task, <void*>self, self.rows.n, self.task_rows, cycles)

    cdef void find_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        """Collect a run's entries, and write each row's number of them where its end belongs."""
        cdef Py_ssize_t offset = start // self.task_rows * self.task_capacity
        cdef int32_t* columns = self.task_columns + offset
        cdef char* values = self.task_values + offset * self.value_bytes
        cdef bint is_float64 = self.rows.is_float64
        cdef Py_ssize_t first, j, stop, before, count = 0, d = self.rows.d, size = self.value_bytes
        cdef Py_ssize_t step = LANES // 2 if is_float64 else LANES
        cdef const char* row
        cdef Block block
        cdef int r
        for first from start <= first < end by BLOCK:
            self.rows.read(&block, first, end, thread)
            for r in range(block.count):
                row, before, j = block.row[r], count, 0
                while j < d:
                    while j + step <= d and not any_nonzero(load_d(<double*>(row + j * size))):
                        j += step
                    if self.is_too_full or count + step > self.task_capacity:
                        self.is_too_full = True
                        return
                    stop = min(j + step, d)
                    while j < stop:  # without a branch, which would be mispredicted
                        columns[count] = j
                        set_value(values, count, value_at(row, j, is_float64), is_float64)
                        count += value_at(row, j, is_float64) != 0
                        j += 1
                self.starts[first + r + 1] = count - before

    cdef void move_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef Py_ssize_t offset = first // self.task_rows * self.task_capacity
        cdef Py_ssize_t start = self.starts[first], count = self.starts[end] - start
        cdef Py_ssize_t size = self.value_bytes
        memcpy(self.columns + start, self.task_columns + offset, count * sizeof(int32_t))
        memcpy(self.values + start * size, self.task_values + offset * size, count * size)
