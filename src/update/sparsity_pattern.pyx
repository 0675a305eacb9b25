"""The sparsity pattern of the centres: the columns that each has ever used, packed into slots.

The mean of sparse rows is mostly zeros too. With its sums and values stored by slot, the time to
move a centre grows with the number of its slots, and not with the number of columns.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..core.distances cimport center_at
from ..core.real cimport Real
from ..core.simd cimport prefetch
from ..core.tuning cimport MAX_PATTERN_FILL, MIN_RESERVED_COLUMNS, SCATTER_LEAD_SLOTS
from ..search.nearest cimport Search
from ..search.sparse_search cimport SparseSearch
from ..search.transposed cimport chunk_at


cdef void gather_values(
    SparsityPattern pattern, Py_ssize_t label, const Real* center, Real* packed
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(pattern.d):
        if center[j] != 0:
            packed[slot_for(pattern, label, j)] = center[j]


cdef void scatter_values(
    const Real* packed, const int32_t* columns, Py_ssize_t count, Real* out, Py_ssize_t step
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        prefetch(out + columns[min(i + SCATTER_LEAD_SLOTS, count - 1)] * step)
        out[columns[i] * step] = packed[i]


cdef void write_center(
    SparsityPattern pattern, Py_ssize_t label, const Real* packed
) noexcept nogil:
    """Write a centre's packed values to the search's centres, and to their transposed copy."""
    cdef const int32_t* columns = pattern.columns + label * pattern.d
    cdef Py_ssize_t size, count = pattern.counts[label]
    scatter_values(packed, columns, count, <Real*>center_at(&pattern.search.centers, label), 1)
    if pattern.search.columns is not None:
        size = pattern.search.columns.chunk_centers
        scatter_values(
            packed, columns, count,
            <Real*>chunk_at(pattern.search.columns, label // size) + label % size, size,
        )


cdef SparsityPattern pattern_for(Search search):
    """A new pattern, or None if the rows are dense or will fill most of each centre's columns."""
    if not isinstance(search, SparseSearch):
        return None
    cdef double entries = search.rows.n * (<SparseSearch>search).sparse.mean_entries
    if entries < MAX_PATTERN_FILL * search.capacity * search.rows.d:
        return SparsityPattern(search)
    return None


@cython.final
cdef class SparsityPattern:
    """Holds the centres by slot. Different threads may work on different centres."""

    def __cinit__(self, SparseSearch search not None):
        cdef Py_ssize_t k = search.capacity
        self.search, self.d, self.row_bytes = search, search.rows.d, search.rows.row_bytes
        self.counts = <Py_ssize_t*>search.rows.arena.take(k * sizeof(Py_ssize_t))
        memset(self.counts, -1, k * sizeof(Py_ssize_t))
        self.slots = <int32_t*>search.rows.arena.zeros(k * self.d * sizeof(int32_t))
        self.columns = <int32_t*>self.allocate(k * self.d * sizeof(int32_t))
        self.values = <char*>self.allocate(k * self.row_bytes)

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        """Allocate zeros for an array by centre and slot. Each centre uses only its first slots."""
        if self.d < MIN_RESERVED_COLUMNS:
            return self.search.rows.arena.zeros(size)
        return self.search.rows.arena.reserve(size)

    cdef void open(self, Py_ssize_t label) noexcept nogil:
        """Pack a centre from the search into slots, unless that has been done.

        Until it is closed, only `publish` may change that centre in the search.
        """
        if self.counts[label] >= 0:
            return
        self.counts[label] = 0
        cdef const char* center = center_at(&self.search.centers, label)
        if self.search.rows.is_float64:
            gather_values(self, label, <const double*>center, <double*>packed_center(self, label))
        else:
            gather_values(self, label, <const float*>center, <float*>packed_center(self, label))

    cdef void close(self, Py_ssize_t label) noexcept nogil:
        """Forget a centre's slots."""
        cdef Py_ssize_t i, count = max(self.counts[label], 0)
        for i in range(count):
            self.slots[label * self.d + self.columns[label * self.d + i]] = 0
        memset(packed_center(self, label), 0, count * (self.row_bytes // self.d))
        self.counts[label] = -1

    cdef void publish(self, Py_ssize_t label) noexcept nogil:
        """Bring the loaded search up to date with a centre's packed values."""
        cdef const char* packed = packed_center(self, label)
        if self.search.rows.is_float64:
            write_center(self, label, <const double*>packed)
        else:
            write_center(self, label, <const float*>packed)
        self.search.set_norm(label, packed, self.counts[label])

    cdef void spread(self, Py_ssize_t label, const double* packed, double* out) noexcept nogil:
        """Expand a centre's `packed` values from slots to all d columns of `out`."""
        memset(out, 0, self.d * sizeof(double))
        scatter_values(packed, self.columns + label * self.d, max(self.counts[label], 0), out, 1)
