cimport cython
from libc.stdint cimport int32_t

from ..core.distances cimport center_at
from ..search.nearest cimport Search
from ..search.sparse_search cimport SparseSearch


@cython.final
cdef class Supports:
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


cdef Supports supports_for(Search search)


cdef inline Py_ssize_t slot_for(Supports supports, Py_ssize_t label, int32_t column) noexcept nogil:
    """In an open centre. Without supports, a column is its own slot."""
    if supports is None:
        return column
    cdef int32_t* slot = supports.slots + label * supports.d + column
    if not slot[0]:
        supports.columns[label * supports.d + supports.counts[label]] = column
        supports.counts[label] += 1
        slot[0] = supports.counts[label]
    return slot[0] - 1


cdef inline char* packed_center(Supports supports, Py_ssize_t label) noexcept nogil:
    return supports.values + label * supports.row_bytes


cdef inline char* opened_center(Supports supports, Search search, Py_ssize_t label) noexcept nogil:
    """A centre by slot."""
    if supports is None:
        return <char*>center_at(&search.centers, label)
    supports.open(label)
    return packed_center(supports, label)


cdef inline Py_ssize_t count_slots(
    Supports supports, Search search, Py_ssize_t label
) noexcept nogil:
    return search.rows.d if supports is None else max(supports.counts[label], 0)
