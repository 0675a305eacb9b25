"""Moving sparse rows between clusters' sums."""

cimport cython
from libc.stdint cimport int32_t

from .simd cimport first_lane_d, product_error, splat_d
from .sparse_rows cimport Entries, entries_of, entry_at
from .sparse_search cimport SparseSearch
from .sums cimport Sums, tally_of
from .supports cimport slot_for
from .tallies cimport Tally, note_move
from .twofold cimport add_twofold


@cython.final
cdef class SparseSums(Sums):
    """For a SparseSearch whose centres are loaded."""

    cdef void transfer(
        self, Py_ssize_t part, Py_ssize_t base, const int32_t* offsets, Py_ssize_t count,
        const int32_t* sources, const int32_t* targets, int thread,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double weight = 1
        for i in range(count):
            if self.rows.weights:
                weight = self.rows.weights[base + offsets[i]]
            if weight and sources[i] >= 0:
                self.move(part, sources[i], False, base + offsets[i], weight, thread)
            if weight and targets[i] >= 0:
                self.move(part, targets[i], True, base + offsets[i], weight, thread)

    cdef void move(
        self, Py_ssize_t part, Py_ssize_t cluster, bint arriving, Py_ssize_t index, double weight,
        int thread,
    ) noexcept nogil:
        cdef Entries row = entries_of((<SparseSearch>self.search).sparse, index)
        cdef Tally* tally = tally_of(self, part, cluster)
        cdef double* high = <double*>(tally + 1)
        cdef double value, error, factor = weight if arriving else -weight
        cdef bint weighted = self.rows.weights != NULL
        cdef Py_ssize_t i, slot
        self.supports.open(cluster)
        for i in range(row.count):
            value, slot = entry_at(&row, i), slot_for(self.supports, cluster, row.columns[i])
            error = 0
            if weighted:
                error = first_lane_d(
                    product_error(splat_d(value), splat_d(factor), splat_d(value * factor))
                )
            add_twofold(high + slot, &error, value * factor)
            if error:
                high[self.width + slot] += error
                tally.has_lows = True
        cdef double cost = self.search.distance(index, cluster, thread) * weight
        (<double*>&tally.cost[arriving])[0] += cost
        note_move(tally, arriving, weight, weighted)
