cimport cython
from libc.stdint cimport int32_t, int64_t

from ..core.distances cimport value_at
from ..core.simd cimport prefetch, prefetch_bytes
from .rows cimport Block, Rows, stored_index


cdef struct Entries:
    # One row's stored values.
    Py_ssize_t count
    Py_ssize_t lead  # for prefetching: `columns` can be read this far past the row's end
    const int32_t* columns
    const char* values
    bint is_float64  # whether the stored values are doubles, whatever Rows.is_float64 says
    double scale  # each value is multiplied by this, to normalise the row
    bint rounded  # whether that product is then rounded to a float


@cython.final
cdef class SparseRows(Rows):
    cdef const int64_t* starts  # SciPy's indptr
    cdef const int32_t* columns  # SciPy's indices
    cdef const char* values  # SciPy's data
    cdef const double* scales  # by stored row; NULL for all ones
    cdef bint float64_values
    cdef Py_ssize_t n_entries
    cdef double mean_entries


cdef inline Entries entries_of(SparseRows rows, Py_ssize_t index) noexcept nogil:
    index = stored_index(rows, index)
    cdef const int64_t* start = rows.starts + index
    return Entries(
        start[1] - start[0], min(rows.n_entries - start[1], 32), rows.columns + start[0],
        rows.values + start[0] * (8 if rows.float64_values else 4), rows.float64_values,
        rows.scales[index] if rows.scales else 1, not rows.is_float64,
    )


cdef inline double entry_at(const Entries* row, Py_ssize_t i) noexcept nogil:
    cdef double value = value_at(row.values, i, row.is_float64)
    if row.scale == 1:
        return value
    return <double><float>(value * row.scale) if row.rounded else value * row.scale


cdef inline void prefetch_starts(SparseRows rows, const Block* block) noexcept nogil:
    cdef int r
    for r in range(block.count):
        prefetch(rows.starts + stored_index(rows, block.index[r]))


cdef inline void prefetch_entries(SparseRows rows, Py_ssize_t index) noexcept nogil:
    """Prefetch a fixed number of bytes, since a loop over the row's length would mispredict."""
    cdef Entries row = entries_of(rows, index)
    prefetch_bytes(<const char*>row.columns, 256)
    prefetch_bytes(row.values, 256)
