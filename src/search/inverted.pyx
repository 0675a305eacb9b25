"""Squared distances from one sparse row to many, through an inverted index of their columns.

The work is one multiplication for each column that two rows share, whatever the number of columns.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..core.memory cimport Arena
from ..core.simd cimport HALF, all_above, load_d, round_up, splat_d, store_d, vd
from ..data.sparse_rows cimport Entries, SparseRows, entries_of, entry_at

# If |x|^2 + |y|^2 - 2 x.y is under this share of |x|^2 + |y|^2, too many digits have cancelled, and
# it is computed again from differences. A larger share is more accurate, but slower.
cdef double MIN_EXPANDED_SHARE = 1e-6


@cython.final
cdef class InvertedIndex:
    """Some rows in CSC form, with their squared norms."""

    cdef int build(self, SparseRows rows, const Py_ssize_t* indices, Py_ssize_t size) except -1:
        """Index the rows indices[:size], or the first `size` if that is NULL; fewer than 2^31."""
        self.rows, self.indices, self.size = rows, indices, size
        self.arena, self.stride = Arena(), round_up(size, 16)
        cdef Py_ssize_t i, j, place, d = rows.d
        cdef Entries row
        # Column j is counted at j + 2. After the running sum, j + 1 holds its start, and serves as
        # its cursor. Filling leaves that at the column's end, which is the start of column j + 1.
        cdef int64_t* starts = <int64_t*>self.arena.zeros((d + 2) * sizeof(int64_t))
        for i in range(size):
            row = self.entries(i)
            for j in range(row.count):
                starts[row.columns[j] + 2] += 1
        for j in range(d):
            starts[j + 2] += starts[j + 1]
        self.column_starts = starts
        self.column_rows = <int32_t*>self.arena.take(starts[d + 1] * sizeof(int32_t))
        self.values = <double*>self.arena.take(starts[d + 1] * sizeof(double))
        self.norms = <double*>self.arena.zeros(self.stride * sizeof(double))
        cdef double value, norm
        for i in range(size):
            row, norm = self.entries(i), 0
            for j in range(row.count):
                place, value = starts[row.columns[j] + 1], entry_at(&row, j)
                starts[row.columns[j] + 1] = place + 1
                self.column_rows[place], self.values[place] = i, value
                norm += value * value
            self.norms[i] = norm
        self.scratch = <double*>self.arena.zeros(
            rows.team.size * (self.stride + d) * sizeof(double)
        )
        return 0

    cdef Entries entries(self, Py_ssize_t place) noexcept nogil:
        return entries_of(self.rows, self.indices[place] if self.indices else place)

    cdef double by_differences(
        self, const Entries* row, Py_ssize_t place, double* gaps
    ) noexcept nogil:
        """The distance from `row` to an indexed row. `gaps` is d zeros before and after."""
        cdef Entries both[2]
        cdef Py_ssize_t j, side
        cdef double total = 0
        both[0], both[1] = row[0], self.entries(place)
        for side in range(2):
            for j in range(both[side].count):
                gaps[both[side].columns[j]] += (1 - 2 * side) * entry_at(&both[side], j)
        for side in range(2):
            for j in range(both[side].count):
                total += gaps[both[side].columns[j]] ** 2
                gaps[both[side].columns[j]] = 0
        return total

    cdef double* distances(self, Py_ssize_t index, int thread) noexcept nogil:
        """The distances from any row to the indexed ones, in whole vectors of the thread's own."""
        cdef double* out = self.scratch + thread * (self.stride + self.rows.d)
        cdef Entries row = entries_of(self.rows, index)
        cdef const int32_t* column_rows = self.column_rows
        cdef const double* values = self.values
        cdef const double* norms = self.norms
        cdef Py_ssize_t i, j, end
        cdef double value, norm = 0
        cdef vd square, total
        memset(out, 0, self.stride * sizeof(double))
        for j in range(row.count):
            value, end = entry_at(&row, j), self.column_starts[row.columns[j] + 1]
            norm += value * value
            for i in range(self.column_starts[row.columns[j]], end):
                out[column_rows[i]] += value * values[i]
        end = self.size
        for i from 0 <= i < end by HALF:
            total = splat_d(norm) + load_d(norms + i)
            square = total - load_d(out + i) * splat_d(2)
            store_d(out + i, square)
            if not all_above(square, total * splat_d(MIN_EXPANDED_SHARE)):
                for j in range(i, min(i + HALF, end)):
                    if out[j] < MIN_EXPANDED_SHARE * (norm + norms[j]):
                        out[j] = self.by_differences(&row, j, out + self.stride)
        return out
