"""Weighted sums over all the rows: of each column's powers, and of a value for each label.

The rows are cut into parts by their number alone, so no sum depends on the threads.
"""

cimport cython
from libc.math cimport fabs, isnan
from libc.stdint cimport int32_t

from ..core.distances cimport value_at
from ..core.memory cimport address
from ..core.simd cimport ceil_div, round_up
from ..core.team cimport RangeTask
from ..core.tuning cimport MAX_SUM_PARTS, ROWS_PER_PARTIAL_SUM
from ..data.rows cimport BLOCK, Block, Rows


cdef class PartedSums:
    cdef Rows rows
    cdef Py_ssize_t part_rows, n_parts, stride
    cdef double* partials

    cdef int run(
        self, Rows rows, RangeTask task, Py_ssize_t size, Py_ssize_t least_rows, double row_cycles
    ) except -1:
        """Run a task for each part of at least `least_rows`, which starts with `size` zeros."""
        self.rows, self.stride = rows, round_up(size, 16)
        self.part_rows = round_up(max(ceil_div(rows.n, MAX_SUM_PARTS), least_rows), BLOCK)
        self.n_parts = ceil_div(rows.n, self.part_rows)
        self.partials = <double*>rows.arena.zeros(self.n_parts * self.stride * sizeof(double))
        with nogil:
            rows.team.run_ranges(task, <void*>self, rows.n, self.part_rows, rows.n * row_cycles)
        return 0


cdef inline void add_powers(
    const char* row, double weight, const double* origins, const double* factors, Py_ssize_t d,
    bint is_float64, bint skips_gaps, double* sums,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double gap
    for j in range(d):
        gap = (value_at(row, j, is_float64) - origins[j]) * factors[j]
        if skips_gaps:
            sums[3 * d + j] += 0 if isnan(gap) else weight
            gap = 0 if isnan(gap) else gap
        sums[j] += weight * gap
        sums[d + j] += weight * gap * gap
    for j in range(d):
        gap = fabs(value_at(row, j, is_float64) - origins[j])
        sums[2 * d + j] = gap if gap > sums[2 * d + j] else sums[2 * d + j]


@cython.final
cdef class ColumnSums(PartedSums):
    """Writes three values for each column to `out`, from the rows that have weight.

    They are the weighted sums of g and of g^2, where g = (value - origin) * factor, and the largest
    distance from the origin. `scaling` holds the origins, and then the factors. With `skips_gaps`,
    NaN is left out, and a fourth value is the weight of the rest.
    """

    cdef const double* origins
    cdef bint skips_gaps

    def __init__(self, Rows rows not None, scaling, out, bint skips_gaps):
        cdef Py_ssize_t part, j, d = rows.d, size = (3 + skips_gaps) * d
        cdef double* sums = <double*>address(out, "d", size)
        self.skips_gaps = skips_gaps
        cdef double value
        if not rows.dense:
            raise TypeError("expected rows that are read as dense ones")
        self.origins = <const double*>address(scaling, "d", 2 * d)
        self.run(rows, <RangeTask>self.task, size, 4 * ROWS_PER_PARTIAL_SUM, 4 * rows.read_cycles)
        for j in range(size):
            sums[j] = 0
        for part in range(self.n_parts):
            for j in range(size):
                value = self.partials[part * self.stride + j]
                sums[j] = max(sums[j], value) if j // d == 2 else sums[j] + value

    cdef void task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef double* sums = self.partials + start // self.part_rows * self.stride
        cdef const double* origins = self.origins
        cdef Py_ssize_t first, d = self.rows.d
        cdef Block block
        cdef double weight
        cdef int r
        for first from start <= first < end by BLOCK:
            if first % (64 * BLOCK) == 0 and self.rows.team.must_stop(thread):
                return
            self.rows.read(&block, first, end, thread)
            for r in range(block.count):
                weight = self.rows.weights[first + r] if self.rows.weights else 1
                if not weight:
                    continue
                # Constant arguments give each case its own compiled loop.
                if self.skips_gaps and self.rows.is_float64:
                    add_powers(block.row[r], weight, origins, origins + d, d, True, True, sums)
                elif self.skips_gaps:
                    add_powers(block.row[r], weight, origins, origins + d, d, False, True, sums)
                elif self.rows.is_float64:
                    add_powers(block.row[r], weight, origins, origins + d, d, True, False, sums)
                else:
                    add_powers(block.row[r], weight, origins, origins + d, d, False, False, sums)


@cython.final
cdef class LabelSums(PartedSums):
    """Writes each label's weighted sum of `values` to `out`. Without values, that is its weight."""

    cdef const int32_t* labels
    cdef const double* values

    def __init__(self, Rows rows not None, labels, values, out):
        cdef Py_ssize_t part, c, k = len(out)
        cdef double* sums = <double*>address(out, "d", k)
        self.labels = <const int32_t*>address(labels, "il", rows.n)
        self.values = <const double*>address(values, "d", rows.n)
        self.run(rows, <RangeTask>self.task, 2 * k, ROWS_PER_PARTIAL_SUM * k, 3)
        for c in range(k):
            sums[c] = 0
        for part in range(self.n_parts):
            for c in range(2 * k):
                sums[c // 2] += self.partials[part * self.stride + c]

    cdef void task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        """Odd and even rows have their own sums, so that a run of one label waits half as long."""
        cdef double* sums = self.partials + first // self.part_rows * self.stride
        cdef const double* values = self.values
        cdef const double* weights = self.rows.weights
        cdef const int32_t* labels = self.labels
        cdef Py_ssize_t i
        for i in range(first, end):
            sums[2 * <Py_ssize_t>labels[i] + (i & 1)] += (
                (values[i] if values else 1.0) * (weights[i] if weights else 1.0)
            )
