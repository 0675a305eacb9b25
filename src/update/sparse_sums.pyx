"""Moving sparse rows between clusters' sums."""

cimport cython
from libc.stdint cimport int32_t

from ..core.distances cimport value_at
from ..core.double_double cimport add_double_double
from ..core.simd cimport first_lane_d, prefetch, product_error, splat_d
from ..data.sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from ..search.sparse_search cimport SparseSearch
from ..search.sparse_tiles cimport trusted_share
from .means cimport partial_of
from .partial_sums cimport PartialSum, note_move
from .sparsity_pattern cimport opened_center, slot_for
from .sums cimport Sums


@cython.final
cdef class SparseSums(Sums):
    """Sums for a SparseSearch, whose centres must be loaded."""

    cdef void transfer(
        self, Py_ssize_t part, Py_ssize_t base, const int32_t* offsets, Py_ssize_t count,
        const int32_t* sources, const int32_t* targets, int thread,
    ) noexcept nogil:
        cdef Py_ssize_t i, ahead
        cdef double weight = 1
        for i in range(count):
            ahead = min(i + 1, count - 1)
            self.prefetch_slots(sources[ahead], base + offsets[ahead])
            self.prefetch_slots(targets[ahead], base + offsets[ahead])
            if self.rows.weights:
                weight = self.rows.weights[base + offsets[i]]
            if weight and sources[i] >= 0:
                self.move(part, sources[i], False, base + offsets[i], weight, thread)
            if weight and targets[i] >= 0:
                self.move(part, targets[i], True, base + offsets[i], weight, thread)

    cdef inline void prefetch_slots(self, Py_ssize_t cluster, Py_ssize_t index) noexcept nogil:
        if cluster < 0 or self.pattern is None:
            return
        cdef Entries row = entries_of(<SparseRows>self.rows, index)
        cdef Py_ssize_t i
        for i in range(row.count):
            prefetch(self.pattern.slots + cluster * self.rows.d + row.columns[i])

    cdef void move(
        self, Py_ssize_t part, Py_ssize_t cluster, bint arriving, Py_ssize_t index, double weight,
        int thread,
    ) noexcept nogil:
        """Add a row to a cluster if it is `arriving`, or else take it out."""
        cdef Entries row = entries_of(<SparseRows>self.rows, index)
        cdef PartialSum* partial = partial_of(self, part, cluster)
        cdef double* high = <double*>(partial + 1)
        cdef double value, error, factor = weight if arriving else -weight
        cdef bint weighted = self.rows.weights != NULL
        cdef Py_ssize_t i, slot
        cdef const char* center = opened_center(self.pattern, self.search, cluster)
        cdef double dot = 0, norms = (<SparseSearch>self.search).norms[cluster]
        for i in range(row.count):
            value, slot = entry_at(&row, i), slot_for(self.pattern, cluster, row.columns[i])
            norms += value * value
            dot += value * value_at(center, slot, self.rows.is_float64)
            error = 0
            if weighted:
                error = first_lane_d(
                    product_error(splat_d(value), splat_d(factor), splat_d(value * factor))
                )
            add_double_double(high + slot, &error, value * factor)
            if error:
                high[self.width + slot] += error
                partial.has_lows = True
        cdef double distance = norms - 2 * dot
        if not distance > trusted_share(&row) * norms:  # too many digits have cancelled
            distance = self.search.distance(index, cluster, thread)
        (<double*>&partial.cost[arriving])[0] += distance * weight
        note_move(partial, arriving, weight, weighted)
