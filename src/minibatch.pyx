"""One update of mini-batch k-means (Sculley 2010)."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from .distances cimport center_at, value_at
from .memory cimport address
from .nearest cimport Search
from .rows cimport BLOCK, Block, Rows
from .sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from .supports cimport Supports, packed_center, slot_for, supports_for
from .team cimport Task


@cython.final
cdef class RunningMeans:
    """Keeps each of a search's centres at the mean of all the rows that it has taken in.

    `counts` holds their weight. A centre's sum starts as its count times the centre.
    """

    cdef Search search
    cdef Rows rows
    cdef Supports supports  # for sparse rows, whose sums are by slot; else None
    cdef object count_array
    cdef double* counts
    cdef double* sums
    cdef double* shifts
    cdef uint8_t* has_sum
    cdef uint8_t* touched
    cdef const int32_t* labels
    cdef double weight_unit

    def __cinit__(self, Search search not None, counts):
        cdef Py_ssize_t k = search.capacity
        self.search, self.rows, self.count_array = search, search.rows, counts
        self.counts = <double*>address(counts, "d", k)
        self.supports = supports_for(search)
        self.sums = <double*>self.rows.arena.zeros(k * self.rows.d * sizeof(double))
        self.shifts = <double*>self.rows.arena.take(k * sizeof(double))
        self.has_sum = <uint8_t*>self.rows.arena.zeros(k)
        self.touched = <uint8_t*>self.rows.arena.zeros(k)

    def forget(self, labels):
        """Take note that these centres and their counts were replaced."""
        cdef Py_ssize_t i, count = len(labels)
        cdef const Py_ssize_t* replaced = <const Py_ssize_t*>address(labels, "lq", count)
        for i in range(count):
            self.has_sum[replaced[i]] = False
            if self.supports is not None:
                memset(self.sums + replaced[i] * self.rows.d, 0, self.rows.d * sizeof(double))
                self.supports.close(replaced[i])
                self.supports.search.published = False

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
        if self.supports is not None:
            self.supports.search.published = True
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
            self.shifts[c] = 0
            if self.touched[c] and self.rows.wide:
                self.shifts[c] = move(self, c, <double*>self.center_of(c))
            elif self.touched[c]:
                self.shifts[c] = move(self, c, <float*>self.center_of(c))
            if self.touched[c] and self.supports is not None:
                self.supports.publish(c)
            self.touched[c] = False

    cdef inline char* center_of(self, Py_ssize_t label) noexcept nogil:
        if self.supports is None:
            return <char*>center_at(&self.search.centers, label)
        self.supports.open(label)
        return packed_center(self.supports, label)

    cdef inline Py_ssize_t used_columns(self, Py_ssize_t label) noexcept nogil:
        return self.rows.d if self.supports is None else self.supports.counts[label]

    cdef void add_block(self, Block* block, int thread) noexcept nogil:
        cdef Py_ssize_t j, label, d = self.rows.d
        cdef const char* center
        cdef const char* row
        cdef double* sums
        cdef Entries entries
        cdef double weight
        cdef bint wide = self.rows.wide
        cdef int r
        self.rows.fetch(block, thread)
        for r in range(block.count):
            label = self.labels[block.index[r]]
            weight = self.rows.weights[block.index[r]] if self.rows.weights else 1
            weight *= self.weight_unit
            if weight == 0:
                continue
            if not self.has_sum[label]:
                center = self.center_of(label)
                for j in range(self.used_columns(label)):
                    self.sums[label * d + j] = value_at(center, j, wide) * self.counts[label]
            self.has_sum[label] = self.touched[label] = True
            self.counts[label] += weight
            sums = self.sums + label * d
            if self.supports is None:
                row = block.row[r]
                for j in range(d):
                    sums[j] += weight * value_at(row, j, wide)
            else:
                entries = entries_of(<SparseRows>self.rows, block.index[r])
                for j in range(entries.count):
                    sums[slot_for(self.supports, label, entries.columns[j])] += (
                        weight * entry_at(&entries, j)
                    )


ctypedef fused Real:
    float
    double


cdef double move(RunningMeans means, Py_ssize_t label, Real* center) noexcept nogil:
    cdef const double* sums = means.sums + label * means.rows.d
    cdef double length = 0, count = means.counts[label]
    cdef double shifts[8]
    cdef Py_ssize_t j, i, d = means.used_columns(label)
    cdef Real mean
    if means.rows.unit:  # the sum's length stands in for the count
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
