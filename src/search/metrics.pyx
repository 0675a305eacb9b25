"""Searches under Manhattan distance or a Python function, for seeding.

As in every `Search`, the distances that they return are squared.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t

from ..core.distances cimport center_at, doubles_at, last_doubles, value_at
from ..core.simd cimport HALF, maximum_d, round_up, splat_d, sum_lanes_d, vd
from ..data.hashing cimport same_values
from ..data.rows cimport BLOCK, Block, Rows
from ..data.sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from .nearest cimport Found, Search


cdef class MetricSearch(Search):
    """Compares a row with each centre in turn. A subclass defines `unsquared_distance`."""

    cdef double* scratch
    cdef Py_ssize_t stride

    def __init__(self, Rows rows not None, centers):
        Search.__init__(self, rows, centers)
        self.stride = round_up(self.capacity, 16)
        self.scratch = <double*>rows.arena.take(rows.team.size * self.stride * sizeof(double))

    cdef double unsquared_distance(
        self, Py_ssize_t index, const char* row, Py_ssize_t label, int thread
    ) noexcept nogil:
        """The distance, not squared. `row` has the values, unless the rows are sparse."""
        return 0

    cdef const char* values(self, Py_ssize_t index, int thread) noexcept nogil:
        return self.rows.row(index, thread) if self.rows.dense else NULL

    cdef double square(
        self, Py_ssize_t index, const char* row, Py_ssize_t label, int thread
    ) noexcept nogil:
        cdef double gap = self.unsquared_distance(index, row, label, thread)
        if not isfinite(gap * gap):
            self.finite = False
        return gap * gap if self.finite else 0  # zeros bring the seeding to a quick end

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        return self.square(index, self.values(index, thread), label, thread)

    cdef const double* distances(
        self, Py_ssize_t index, Py_ssize_t first, int thread
    ) noexcept nogil:
        cdef double* out = self.scratch + thread * self.stride
        cdef const char* row = self.values(index, thread)
        cdef Py_ssize_t c
        for c in range(first, self.centers.k):
            out[c] = self.square(index, row, c, thread)
        return out

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef double best, distance
        cdef Py_ssize_t c
        cdef int r
        for r in range(BLOCK):
            best, found.label[r] = INFINITY, 0
            if r >= block.count:
                continue
            for c in range(first, self.centers.k):
                distance = self.square(block.index[r], block.row[r], c, thread)
                if distance < best:
                    best, found.label[r] = distance, c

    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil:
        cdef int r
        for r in range(block.count):
            out[r] = self.square(block.index[r], block.row[r], labels[r] if labels else 0, thread)

    cdef double least_distance(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double enough
    ) except -1 nogil:
        cdef const char* row = self.values(index, 0)
        cdef double least = INFINITY
        while first < end and not least <= enough:
            least = min(least, self.square(index, row, first, 0))
            first += 1
        return least


cdef inline double manhattan_distance(
    const char* row, const char* center, Py_ssize_t d, bint is_float64
) noexcept nogil:
    cdef vd gap, total = splat_d(0), other = splat_d(0)
    cdef Py_ssize_t j = 0
    while j + HALF < d:
        gap = doubles_at(row, j, is_float64) - doubles_at(center, j, is_float64)
        total, other = other, total + maximum_d(gap, -gap)
        j += HALF
    gap = last_doubles(row, j, d - j, is_float64) - last_doubles(center, j, d - j, is_float64)
    return sum_lanes_d(total + other + maximum_d(gap, -gap))


@cython.final
cdef class ManhattanSearch(MetricSearch):
    cdef double* lengths  # the L1 norms of the loaded centres, for sparse rows
    cdef Py_ssize_t n_loaded

    def __init__(self, Rows rows not None, centers):
        MetricSearch.__init__(self, rows, centers)
        self.lengths = <double*>rows.arena.take(self.capacity * sizeof(double))

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        cdef Py_ssize_t c, j
        cdef const char* center
        self.centers.k = self.n_loaded = end
        if self.rows.dense:
            return 0
        for c in range(first, end):
            self.lengths[c], center = 0, center_at(&self.centers, c)
            for j in range(self.rows.d):
                self.lengths[c] += fabs(value_at(center, j, self.rows.is_float64))
        return 0

    cdef double unsquared_distance(
        self, Py_ssize_t index, const char* row, Py_ssize_t label, int thread
    ) noexcept nogil:
        cdef const char* center = center_at(&self.centers, label)
        cdef Entries entries
        cdef double value, total
        cdef Py_ssize_t i
        if not self.rows.dense:
            if label < self.n_loaded:
                entries, total = entries_of(<SparseRows>self.rows, index), self.lengths[label]
                for i in range(entries.count):
                    value = value_at(center, entries.columns[i], self.rows.is_float64)
                    total += fabs(entry_at(&entries, i) - value) - fabs(value)
                # Accurate, since little has cancelled.
                if not total < 1e-3 * self.lengths[label]:
                    return total
            row = self.rows.row(index, thread)
        if self.rows.is_float64:
            return manhattan_distance(row, center, self.rows.d, True)
        return manhattan_distance(row, center, self.rows.d, False)


@cython.final
cdef class CalledSearch(MetricSearch):
    """Calls function(row's index, centre), on one thread. The first exception ends the calls."""

    cdef object function
    cdef list errors

    def __init__(self, Rows rows not None, centers, function, list errors not None):
        MetricSearch.__init__(self, rows, centers)
        self.function, self.errors = function, errors
        self.pair_cycles = 5000

    cdef double unsquared_distance(
        self, Py_ssize_t index, const char* row, Py_ssize_t label, int thread
    ) noexcept nogil:
        # A row's distance to itself must be exactly 0, or seeding could draw it twice.
        if same_values(
            row if self.rows.dense else self.rows.row(index, thread),
            center_at(&self.centers, label), self.rows.d, self.rows.is_float64,
        ):
            return 0
        with gil:
            try:
                return 0 if self.errors else self.function(index, self.center_array[label])
            except BaseException as error:
                self.errors.append(error)
                return INFINITY
