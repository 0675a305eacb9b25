cimport cython
from libc.stdint cimport int32_t

from ..core.distances cimport center_at
from ..search.nearest cimport Search
from ..search.sparse_search cimport SparseSearch


@cython.final
cdef class SparsityPattern:
    cdef SparseSearch search
    cdef Py_ssize_t d, row_bytes
    cdef Py_ssize_t* counts  # of each centre's slots; -1 until it is opened
    cdef int32_t* slots  # [centre][column]: one more than the slot, or 0
    cdef int32_t* columns  # [centre][slot]
    cdef char* values  # [centre][slot]: the centre as it stands

    cdef void* allocate(self, Py_ssize_t size) except NULL
    cdef void open(self, Py_ssize_t label) noexcept nogil
    cdef void close(self, Py_ssize_t label) noexcept nogil
    cdef void publish(self, Py_ssize_t label) noexcept nogil
    cdef void spread(self, Py_ssize_t label, const double* packed, double* out) noexcept nogil


cdef SparsityPattern pattern_for(Search search)


cdef inline Py_ssize_t slot_for(
    SparsityPattern pattern, Py_ssize_t label, int32_t column
) noexcept nogil:
    """The slot of a column in an open centre, which gets a new slot if it has none.

    Without a pattern, each column is its own slot.
    """
    if pattern is None:
        return column
    cdef int32_t* slot = pattern.slots + label * pattern.d + column
    if not slot[0]:
        pattern.columns[label * pattern.d + pattern.counts[label]] = column
        pattern.counts[label] += 1
        slot[0] = pattern.counts[label]
    return slot[0] - 1


cdef inline char* packed_center(SparsityPattern pattern, Py_ssize_t label) noexcept nogil:
    return pattern.values + label * pattern.row_bytes


cdef inline char* opened_center(
    SparsityPattern pattern, Search search, Py_ssize_t label
) noexcept nogil:
    """A centre's values by slot, after opening it. Without a pattern, the centre itself."""
    if pattern is None:
        return <char*>center_at(&search.centers, label)
    pattern.open(label)
    return packed_center(pattern, label)


cdef inline Py_ssize_t count_slots(
    SparsityPattern pattern, Search search, Py_ssize_t label
) noexcept nogil:
    return search.rows.d if pattern is None else max(pattern.counts[label], 0)
