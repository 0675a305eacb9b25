"""Searches that compare one pair at a time: Manhattan distance for sparse rows, or a function.

The distances that they return are squared only if `squares` is set.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t

from ..core.distances cimport center_at, value_at
from ..core.lanes cimport MAGNITUDES
from ..core.simd cimport round_up
from ..data.hashing cimport same_values
from ..data.rows cimport BLOCK, Block, Rows
from ..data.sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from .nearest cimport Found, Search
from .separable cimport sum_terms


cdef class MetricSearch(Search):
    """Compares a row with each centre in turn. A subclass defines `unsquared_distance`."""

    cdef double* scratch
    cdef Py_ssize_t stride
    cdef bint squares

    def __init__(self, Rows rows not None, centers, bint squares):
        Search.__init__(self, rows, centers)
        self.squares = squares
        self.stride = round_up(self.capacity, 16)
        self.scratch = <double*>rows.arena.take(rows.team.size * self.stride * sizeof(double))

    cdef double unsquared_distance(
        self, Py_ssize_t index, const char* row, Py_ssize_t label, int thread
    ) noexcept nogil:
        """The distance, not squared. `row` has the values, unless the rows are sparse."""
        return 0

    cdef const char* values(self, Py_ssize_t index, int thread) noexcept nogil:
        return self.rows.row(index, thread) if self.rows.dense else NULL

    cdef double cost(
        self, Py_ssize_t index, const char* row, Py_ssize_t label, int thread
    ) noexcept nogil:
        cdef double gap = self.unsquared_distance(index, row, label, thread)
        if not isfinite(gap * gap):
            self.finite = False
        if not self.finite:
            return 0  # zeros bring the work to a quick end
        return gap * gap if self.squares else gap

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        return self.cost(index, self.values(index, thread), label, thread)

    cdef const double* distances(
        self, Py_ssize_t index, Py_ssize_t first, int thread
    ) noexcept nogil:
        cdef double* out = self.scratch + thread * self.stride
        cdef const char* row = self.values(index, thread)
        cdef Py_ssize_t c
        for c in range(first, self.centers.k):
            out[c] = self.cost(index, row, c, thread)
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
                distance = self.cost(block.index[r], block.row[r], c, thread)
                if distance < best:
                    best, found.label[r] = distance, c

    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil:
        cdef int r
        for r in range(block.count):
            out[r] = self.cost(block.index[r], block.row[r], labels[r] if labels else 0, thread)

    cdef double least_distance(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double enough
    ) except -1 nogil:
        cdef const char* row = self.values(index, 0)
        cdef double least = INFINITY
        while first < end and not least <= enough:
            least = min(least, self.cost(index, row, first, 0))
            first += 1
        return least


@cython.final
cdef class SparseManhattan(MetricSearch):
    cdef double* lengths  # the L1 norms of the loaded centres
    cdef Py_ssize_t n_loaded

    def __init__(self, Rows rows not None, centers, bint squares):
        if rows.dense:
            raise TypeError("expected rows that are read as sparse ones")
        MetricSearch.__init__(self, rows, centers, squares)
        self.lengths = <double*>rows.arena.take(self.capacity * sizeof(double))

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        cdef Py_ssize_t c, j
        cdef const char* center
        self.centers.k = self.n_loaded = end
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
        if label < self.n_loaded:
            entries, total = entries_of(<SparseRows>self.rows, index), self.lengths[label]
            for i in range(entries.count):
                value = value_at(center, entries.columns[i], self.rows.is_float64)
                total += fabs(entry_at(&entries, i) - value) - fabs(value)
            if not total < 1e-3 * self.lengths[label]:  # accurate, since little has cancelled
                return total
        row = self.rows.row(index, thread)
        return sum_terms(row, center, 0, self.rows.d, MAGNITUDES, self.rows.is_float64)


@cython.final
cdef class CalledSearch(MetricSearch):
    """Calls function(row's index, centre), on one thread. The first exception ends the calls."""

    cdef object function
    cdef readonly object error

    def __init__(self, Rows rows not None, centers, bint squares, function):
        MetricSearch.__init__(self, rows, centers, squares)
        self.function = function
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
                return self.function(index, self.center_array[label]) if self.finite else 0
            except BaseException as error:
                self.error = error
                return INFINITY
