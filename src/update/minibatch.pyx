"""One update of mini-batch k-means: Sculley (2010), *Web-scale k-means clustering*."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..core.distances cimport value_at
from ..core.memory cimport address
from ..core.real cimport Real
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, Rows
from ..data.sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from ..search.nearest cimport Search
from .sparsity_pattern cimport SparsityPattern, count_slots, opened_center, pattern_for, slot_for


@cython.final
cdef class RunningMeans:
    """Keeps each of a search's centres at the mean of all the rows that it has taken in.

    `counts` holds each centre's total weight so far, and is updated in place. A
    centre's sum starts as its count times the centre.
    """

    cdef Search search
    cdef Rows rows
    cdef SparsityPattern pattern  # if not None, sums are by slot
    cdef object count_array
    cdef double* counts
    cdef double* sums
    cdef double* shifts
    cdef uint8_t* has_sum
    cdef uint8_t* touched
    cdef const int32_t* labels
    cdef double weight_unit

    def __init__(self, Search search not None, counts):
        cdef Py_ssize_t k = search.capacity
        self.search, self.rows, self.count_array = search, search.rows, counts
        self.counts = <double*>address(counts, "d", k)
        self.pattern = pattern_for(search)
        cdef Py_ssize_t size = k * self.rows.d * sizeof(double)
        if self.pattern is None:
            self.sums = <double*>self.rows.arena.zeros(size)
        else:
            self.sums = <double*>self.pattern.allocate(size)
        self.shifts = <double*>self.rows.arena.take(k * sizeof(double))
        self.has_sum = <uint8_t*>self.rows.arena.zeros(k)
        self.touched = <uint8_t*>self.rows.arena.zeros(k)

    def replace(self, labels, indices):
        """Put the centres `labels` on the rows `indices`. Returns their total squared shift."""
        cdef Py_ssize_t i, label, count = len(labels)
        cdef const Py_ssize_t* replaced = <const Py_ssize_t*>address(labels, "lq", count)
        cdef const Py_ssize_t* rows = <const Py_ssize_t*>address(indices, "lq", count)
        cdef Block block
        cdef double shift = 0
        with nogil:
            for i in range(count):
                label, block.index[0], block.count = replaced[i], rows[i], 1
                self.rows.fetch(&block, 0)
                opened_center(self.pattern, self.search, label)
                memset(self.sums + label * self.rows.d, 0, self.n_slots(label) * sizeof(double))
                self.add_row(&block, 0, label, 1)
                shift += self.move(label, 1)
                self.has_sum[label] = False
        return shift

    def absorb(self, labels, double weight_unit):
        """Take in every row, and move the centres. Returns their total squared shift."""
        self.weight_unit = weight_unit
        self.labels = <const int32_t*>address(labels, "il", self.rows.n)
        cdef Py_ssize_t c, k = self.search.capacity
        cdef double shift = 0
        with nogil:
            self.rows.team.run(
                <Task>self.task, <void*>self, self.rows.team.size,
                self.rows.n * self.rows.read_cycles + min(k, self.rows.n) * self.rows.d / 2.0,
            )
        if self.pattern is not None:
            self.pattern.search.is_up_to_date = True
        for c in range(k):
            shift += self.shifts[c]
        return shift

    cdef void task(self, Py_ssize_t task, int thread) noexcept nogil:
        """Each task owns a range of centres, so no sum depends on the number of threads."""
        cdef Py_ssize_t c, i, k = self.search.capacity, n_tasks = self.rows.team.size
        cdef Py_ssize_t first = k * task // n_tasks, end = k * (task + 1) // n_tasks
        cdef Block block
        block.count = 0
        for i in range(self.rows.n):
            block.index[block.count] = i
            block.count += (first <= self.labels[i]) & (self.labels[i] < end)
            if block.count == BLOCK or (block.count and i == self.rows.n - 1):
                self.add_block(&block, thread)
                block.count = 0
        for c in range(first, end):
            self.shifts[c] = self.move(c, self.counts[c]) if self.touched[c] else 0
            self.touched[c] = False

    cdef inline Py_ssize_t n_slots(self, Py_ssize_t label) noexcept nogil:
        return count_slots(self.pattern, self.search, label)

    cdef double move(self, Py_ssize_t label, double count) noexcept nogil:
        """Move a centre to its sum over `count`. Returns its squared shift."""
        cdef char* center = opened_center(self.pattern, self.search, label)
        cdef const double* sums = self.sums + label * self.rows.d
        cdef double shift
        if self.rows.is_float64:
            shift = move_to_mean(
                <double*>center, sums, count, self.n_slots(label), self.rows.on_sphere
            )
        else:
            shift = move_to_mean(
                <float*>center, sums, count, self.n_slots(label), self.rows.on_sphere
            )
        if self.pattern is not None:
            self.pattern.publish(label)
        return shift

    cdef void add_block(self, Block* block, int thread) noexcept nogil:
        cdef Py_ssize_t j, label, d = self.rows.d
        cdef const char* center
        cdef double weight
        cdef bint is_float64 = self.rows.is_float64
        cdef int r
        self.rows.fetch(block, thread)
        for r in range(block.count):
            label = self.labels[block.index[r]]
            weight = self.rows.weights[block.index[r]] if self.rows.weights else 1
            weight *= self.weight_unit
            if weight == 0:
                continue
            if not self.has_sum[label]:
                center = opened_center(self.pattern, self.search, label)
                for j in range(self.n_slots(label)):
                    self.sums[label * d + j] = value_at(center, j, is_float64) * self.counts[label]
            self.has_sum[label] = self.touched[label] = True
            self.counts[label] += weight
            self.add_row(block, r, label, weight)

    cdef inline void add_row(
        self, const Block* block, int r, Py_ssize_t label, double weight
    ) noexcept nogil:
        cdef double* sums = self.sums + label * self.rows.d
        cdef const char* row = block.row[r]
        cdef bint is_float64 = self.rows.is_float64
        cdef Entries entries
        cdef Py_ssize_t j
        if self.rows.dense:
            for j in range(self.rows.d):
                sums[j] += weight * value_at(row, j, is_float64)
            return
        entries = entries_of(<SparseRows>self.rows, block.index[r])
        for j in range(entries.count):
            sums[slot_for(self.pattern, label, entries.columns[j])] += (
                weight * entry_at(&entries, j)
            )


cdef double move_to_mean(
    Real* center, const double* sums, double count, Py_ssize_t d, bint normalize
) noexcept nogil:
    cdef double shifts[8]  # independent sums, so that the loop can be vectorised
    cdef double length = 0
    cdef Py_ssize_t j, i
    cdef Real mean
    if normalize:  # divide by the sum's length instead of the count
        for j in range(d):
            length += (sums[j] / count) ** 2
        if not length:
            return 0
        count *= sqrt(length)
    shifts[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for j in range(0, d, 8):
        for i in range(8 if j + 8 <= d else d - j):
            mean = <Real>(sums[j + i] / count)
            shifts[i] += (<double>mean - center[j + i]) * (<double>mean - center[j + i])
            center[j + i] = mean
    for i in range(1, 8):
        shifts[0] += shifts[i]
    return shifts[0]
