"""Reading a CSR matrix."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..core.memory cimport Arena, address
from ..core.simd cimport sum_lanes_d
from .normalize cimport careful_inverse, has_direction, has_inverse, has_unit_length, square_lanes
from .rows cimport Rows


@cython.final
cdef class SparseRows(Rows):
    """A CSR matrix of floats or doubles, already checked, with no column twice in a row.

    With `dense`, rows are expanded as they are read, for the dense kernels. Without it, blocks hold
    only indices. `scales`, from `find_scales`, give the rows unit length.
    """

    def __init__(
        self, starts, columns, values, Py_ssize_t d, bint dense, bint is_float64, weights,
        selection, int n_threads, scales=None,
    ):
        self.arena = Arena()
        self.n, self.d, self.dense = len(starts) - 1, d, dense
        self.starts = <const int64_t*>address(starts, "lq", self.n + 1)
        self.columns = <const int32_t*>address(columns, "il", self.starts[self.n])
        self.float64_values = values.itemsize == 8
        self.values = <const char*>address(values, "df" if is_float64 else "f", self.starts[self.n])
        self.n_entries = self.starts[self.n]
        self.mean_entries = <double>self.starts[self.n] / self.n
        if not dense:
            self.scales = <const double*>address(scales, "d", self.n)
        self.owners = starts, columns, values, scales
        self.prepare(is_float64, weights, selection, n_threads, scales is not None)
        if not dense:
            self.read_cycles = 10 + 4 * self.mean_entries

    cdef void copy_stored(self, const Py_ssize_t* index, int count, char* out) noexcept nogil:
        cdef Entries row
        cdef Py_ssize_t r, i
        memset(out, 0, count * self.row_bytes)
        for r in range(count):
            row = entries_of(self, index[r])
            for i in range(row.count):
                if self.is_float64:
                    (<double*>out)[r * self.d + row.columns[i]] = entry_at(&row, i)
                else:
                    (<float*>out)[r * self.d + row.columns[i]] = entry_at(&row, i)


def find_scales(starts, values, bint is_float64, scales):
    """Write to `scales` the factor that gives each row unit length, as for a dense row.

    A row with no direction gets 0.
    """
    cdef Py_ssize_t row, count, n = len(starts) - 1
    cdef const int64_t* start = <const int64_t*>address(starts, "lq", n + 1)
    cdef const char* stored = <const char*>address(values, "df", start[n])
    cdef double* out = <double*>address(scales, "d", n)
    cdef bint float64_values = values.itemsize == 8
    cdef const char* own
    cdef double square
    with nogil:
        for row in range(n):
            own = stored + start[row] * (8 if float64_values else 4)
            count = start[row + 1] - start[row]
            square = sum_lanes_d(square_lanes(own, count, float64_values))
            if not has_direction(own, count, float64_values):
                out[row] = 0
            elif not has_inverse(square, is_float64):
                out[row] = careful_inverse(own, count, float64_values)
            elif has_unit_length(square, count, is_float64):
                out[row] = 1
            else:
                out[row] = 1 / sqrt(square) if is_float64 else <double><float>(1 / sqrt(square))


def has_duplicate_columns(starts, columns, Py_ssize_t d):
    """Whether some row of a CSR structure, whose indices are in range, stores a column twice."""
    cdef Py_ssize_t row, i, n = len(starts) - 1
    cdef const int64_t* start = <const int64_t*>address(starts, "lq", n + 1)
    cdef const int32_t* column = <const int32_t*>address(columns, "il", start[n])
    cdef Arena arena = Arena()
    cdef int64_t* last_seen = NULL  # for each column, 1 + the position of its latest entry
    cdef Py_ssize_t first, end, n_falls = 0
    cdef int found
    # Rows whose columns ascend have no duplicates, and need no table. In that case the columns fall
    # only where a row starts. One loop over many rows is several times as quick as one for each.
    with nogil:
        for first in range(0, n, 1024):
            end = min(first + 1024, n)
            for i in range(start[first] + 1, start[end]):
                n_falls += column[i] <= column[i - 1]
            for row in range(first + 1, end):
                i = start[row]
                n_falls -= start[first] < i < start[row + 1] and column[i] <= column[i - 1]
            if n_falls:
                break
    if not n_falls:
        return False
    last_seen, found = <int64_t*>arena.zeros(d * sizeof(int64_t)), 0
    with nogil:
        for row in range(n):
            for i in range(start[row], start[row + 1]):
                found |= last_seen[column[i]] > start[row]
                last_seen[column[i]] = i + 1
    return found != 0


def mark_columns(columns, is_used):
    """Set is_used[c] for each c in `columns`, which must all be in range."""
    cdef Py_ssize_t i, count = len(columns)
    cdef const int32_t* column = <const int32_t*>address(columns, "il", count)
    cdef char* marks = <char*>address(is_used, "?", len(is_used))
    with nogil:
        for i in range(count):
            marks[column[i]] = True
