"""Means over all pairs of sparse rows, with dot products from an inverted index of the columns."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..core.simd cimport (
    HALF, all_above, load_d, load_first_d, mul_add_d, root_d, round_up, splat_d, store_d,
    sum_lanes_d, vd,
)
from ..core.team cimport Task
from ..data.sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from .all_pairs cimport DISTANCE, WITHIN, AllPairs

# If |x|^2 + |y|^2 - 2 x.y is under this share of |x|^2 + |y|^2, too many digits have cancelled, and
# it is computed again from differences. A larger share is more accurate, but slower.
cdef double MIN_EXPANDED_SHARE = 1e-6


@cython.final
cdef class SparsePairs(AllPairs):
    """For SparseRows, of which there must be fewer than 2^31."""

    cdef SparseRows sparse
    cdef Py_ssize_t stride
    cdef double* norms
    cdef int64_t* column_starts
    cdef int32_t* column_rows  # each column's rows
    cdef double* values
    cdef double* scratch  # for each thread: a term for each row, then d zeros

    def run(self):
        cdef SparseRows rows = self.rows
        cdef Py_ssize_t n = rows.n
        self.sparse, self.stride = rows, round_up(n, 16)
        self.scratch = <double*>rows.arena.zeros(
            rows.team.size * (self.stride + rows.d) * sizeof(double)
        )
        self.index_columns()
        with nogil:
            rows.team.run(<Task>self.task, <void*>self, n, 4.0 * n * n)

    cdef int index_columns(self) except -1:
        """Build the inverted index, which is the matrix in CSC form, and the squared norms."""
        cdef Py_ssize_t i, j, place, d = self.rows.d
        cdef Entries row
        # Column j is counted at j + 2. After the running sum, j + 1 holds its start, and serves as
        # its cursor. Filling leaves that at the column's end, which is the start of column j + 1.
        cdef int64_t* starts = <int64_t*>self.rows.arena.zeros((d + 2) * sizeof(int64_t))
        for i in range(self.rows.n):
            row = entries_of(self.sparse, i)
            for j in range(row.count):
                starts[row.columns[j] + 2] += 1
        for j in range(d):
            starts[j + 2] += starts[j + 1]
        self.column_starts = starts
        self.column_rows = <int32_t*>self.rows.arena.take(starts[d + 1] * sizeof(int32_t))
        self.values = <double*>self.rows.arena.take(starts[d + 1] * sizeof(double))
        self.norms = <double*>self.rows.arena.zeros(self.stride * sizeof(double))
        for i in range(self.rows.n):
            row = entries_of(self.sparse, i)
            for j in range(row.count):
                place = starts[row.columns[j] + 1]
                starts[row.columns[j] + 1] += 1
                self.column_rows[place], self.values[place] = i, entry_at(&row, j)
                self.norms[i] += entry_at(&row, j) * entry_at(&row, j)
        return 0

    cdef double by_differences(
        self, const Entries* row, Py_ssize_t index, double* gaps
    ) noexcept nogil:
        """The squared distance from `row` to row `index`. `gaps` is d zeros before and after."""
        cdef Entries both[2]
        cdef Py_ssize_t j, side
        cdef double total = 0
        both[0], both[1] = row[0], entries_of(self.sparse, index)
        for side in range(2):
            for j in range(both[side].count):
                gaps[both[side].columns[j]] += (1 - 2 * side) * entry_at(&both[side], j)
        for side in range(2):
            for j in range(both[side].count):
                total += gaps[both[side].columns[j]] ** 2
                gaps[both[side].columns[j]] = 0
        return total

    cdef void task(self, Py_ssize_t index, int thread) noexcept nogil:
        cdef double* terms = self.scratch + thread * (self.stride + self.rows.d)
        cdef Entries row = entries_of(self.sparse, index)
        cdef const int32_t* column_rows = self.column_rows
        cdef const double* values = self.values
        cdef const int64_t* span
        cdef Py_ssize_t i, j, c, count
        cdef double value, limit = self.limit
        cdef vd term, total, norm = splat_d(self.norms[index])
        memset(terms, 0, self.stride * sizeof(double))
        for j in range(row.count):
            value, span = entry_at(&row, j), self.column_starts + row.columns[j]
            for i in range(span[0], span[1]):
                terms[column_rows[i]] += value * values[i]
        for i from 0 <= i < self.stride by HALF:
            total = norm + load_d(self.norms + i)
            term = total - load_d(terms + i) * splat_d(2)
            if not all_above(term, total * splat_d(MIN_EXPANDED_SHARE)):
                store_d(terms + i, term)
                for j in range(i, min(i + HALF, self.rows.n)):
                    if terms[j] < MIN_EXPANDED_SHARE * (self.norms[index] + self.norms[j]):
                        terms[j] = self.by_differences(&row, j, terms + self.stride)
                term = load_d(terms + i)
            store_d(terms + i, root_d(term) if self.term == DISTANCE else term)
        if self.term == WITHIN:
            for i in range(self.stride):
                terms[i] = terms[i] < limit
        self.other[index] = INFINITY
        for c in range(self.k):
            total = splat_d(0)
            for i from self.starts[c] <= i < self.starts[c + 1] by HALF:
                count = min(self.starts[c + 1] - i, <Py_ssize_t>HALF)
                total = mul_add_d(
                    load_first_d(terms + i, count), load_first_d(self.shares + i, count), total
                )
            if self.starts[c] <= index < self.starts[c + 1]:
                self.own[index] = sum_lanes_d(total)
            else:
                self.other[index] = min(self.other[index], sum_lanes_d(total))
