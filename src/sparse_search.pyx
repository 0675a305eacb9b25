"""Nearest centres for sparse rows, in time that follows the stored values.

Distances are |x|^2 + |c|^2 - 2 x.c in float64. With m stored values, that errs by at most
(m + 8) 1.2e-16 (|x|^2 + |c|^2). Where this could be 4e-13 of the distance, the distance is taken
from differences instead.
"""

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport int32_t

from .columns cimport Columns, chunk_at
from .distances cimport center_at, doubles_at, last_doubles, precise_distance, value_at
from .margins cimport lower_from_square, upper_from_square
from .nearest cimport Found, Leaders, Search, rows_per_task
from .rows cimport BLOCK, Block
from .simd cimport (
    HALF, LANES, all_above, load_d, maximum_d, minimum_d, mul_add_d, padded, pieces, prefetch_bytes,
    splat_d, store_d, vd,
    vf,
)
from .sparse_rows cimport Entries, SparseRows, entries_of, entry_at
from .team cimport Task
from .twofold cimport add_twofold, add_with_error

cdef enum:
    # With fewer centres, or few rows, transposing the centres takes longer than it saves.
    LEAST_TRANSPOSED = 4


cdef inline double dot_product(const Entries* row, const char* center, bint wide) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(row.count):
        total += entry_at(row, i) * value_at(center, row.columns[i], wide)
    return total


cdef inline bint estimate_chunk(
    const Entries* row, double norm, double least_share, const char* chunk,
    const double* center_norms, int width, bint wide, double* out,
) noexcept nogil:
    """Returns whether every estimate is above `least_share` of the two squared lengths."""
    cdef vd dots[8]
    cdef vd value, norms
    cdef const char* column
    cdef Py_ssize_t i
    cdef int v, count = width if wide else 2 * width
    cdef bint sound = True
    for v in range(count):
        dots[v] = splat_d(0)
    for i in range(row.count):
        column = chunk + <Py_ssize_t>row.columns[i + row.lead] * width * sizeof(vf)
        prefetch_bytes(column, width * sizeof(vf))
        value = splat_d(entry_at(row, i))
        column = chunk + <Py_ssize_t>row.columns[i] * width * sizeof(vf)
        for v in range(count):
            dots[v] = mul_add_d(value, doubles_at(column, v * HALF, wide), dots[v])
    for v in range(count):
        norms = load_d(center_norms + v * HALF) + splat_d(norm)
        value = norms - dots[v] * splat_d(2)
        sound &= all_above(value, norms * splat_d(least_share))
        store_d(out + v * HALF, value)
    return sound


cdef inline Leaders least_two(double* values, Py_ssize_t count) noexcept nogil:
    """`values` has room for one more vector, and loses what is there."""
    cdef vd best = splat_d(INFINITY), second = best
    cdef double lanes[LANES]
    cdef Leaders leaders = Leaders(0, INFINITY, INFINITY)
    cdef Py_ssize_t i
    store_d(values + count, best)
    for i from 0 <= i < count by HALF:
        second = minimum_d(second, maximum_d(best, load_d(values + i)))
        best = minimum_d(best, load_d(values + i))
    store_d(lanes, best)
    store_d(lanes + HALF, second)
    for i in range(LANES):
        leaders.second = min(leaders.second, max(leaders.best, lanes[i]))
        leaders.best = min(leaders.best, lanes[i])
    while leaders.label + HALF < count and all_above(
        load_d(values + leaders.label), splat_d(leaders.best)
    ):
        leaders.label += HALF
    while leaders.label + 1 < count and values[leaders.label] > leaders.best:
        leaders.label += 1
    return leaders


@cython.final
cdef class SparseSearch(Search):
    def __init__(self, SparseRows rows not None, centers):
        self.attach(rows, centers)
        self.sparse = rows
        if self.capacity >= LEAST_TRANSPOSED and rows.n * rows.mean_entries > rows.d / 2.0:
            self.columns = Columns(rows, self.capacity)
        self.n_padded = padded(self.capacity, 4 * LANES) + LANES
        self.norms = <double*>rows.arena.zeros(2 * self.n_padded * sizeof(double))
        self.scratch = <double*>rows.arena.take(rows.team.size * self.n_padded * sizeof(double))
        self.pair_cycles = 0.5 + rows.mean_entries * (2 if self.columns is None else 4.0 / HALF)
        self.hides_copies = False

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        self.centers.k = end
        if self.published:
            self.published = False
            return 0
        if first == 0:
            self.n_normed = 0
        self.norm_up_to(end)
        return 0 if self.columns is None else self.columns.load_range(&self.centers, first)

    cdef int norm_up_to(self, Py_ssize_t end) except -1 nogil:
        self.first_normed, self.n_normed = self.n_normed, max(end, self.n_normed)
        return self.rows.team.run(
            <Task>self.norm_task, <void*>self, self.n_normed - self.first_normed,
            (self.n_normed - self.first_normed) * self.rows.d / 2.0,
        )

    cdef void norm_task(self, Py_ssize_t task, int thread) noexcept nogil:
        self.note_moved(self.first_normed + task)

    cdef void note_moved(self, Py_ssize_t label) noexcept nogil:
        self.set_norm(label, center_at(&self.centers, label), self.rows.d)

    cdef void set_norm(self, Py_ssize_t label, const char* center, Py_ssize_t d) noexcept nogil:
        """From d values, among which are all that are not zero."""
        cdef Py_ssize_t j = 0
        cdef bint wide = self.rows.wide
        cdef vd value, high = splat_d(0), low = splat_d(0)
        while j + HALF < d:
            value = doubles_at(center, j, wide)
            low += add_with_error(&high, value * value)
            j += HALF
        value = last_doubles(center, j, d - j, wide)
        low += add_with_error(&high, value * value)
        cdef double halves[LANES]
        cdef double norm = 0, norm_low = 0
        store_d(halves, high)
        store_d(halves + HALF, low)
        for j in range(LANES):
            add_twofold(&norm, &norm_low, halves[j])
        self.norms[label], self.norms[self.n_padded + label] = norm, norm_low
        if not isfinite(norm):
            self.finite = False

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        """The stored columns' squared gaps, plus what is left of the centre's squared length.

        That rest is a twofold difference, so it holds up where the stored columns dominate.
        """
        cdef Entries row = entries_of(self.sparse, index)
        cdef const char* center = center_at(&self.centers, label)
        cdef double value, gap, total = 0
        cdef double rest = self.norms[label], low = self.norms[self.n_padded + label]
        cdef bint wide = self.rows.wide
        cdef Py_ssize_t i
        for i in range(row.count):
            value = value_at(center, row.columns[i], wide)
            gap = entry_at(&row, i) - value
            total += gap * gap
            add_twofold(&rest, &low, -(value * value))
        rest += low
        if rest == 0 or not total + rest < 1e-14 * self.norms[label]:
            return total + rest
        # The row all but equals the centre, and zero must come out as zero.
        return precise_distance(self.rows.row(index, thread), center, self.rows.d, wide)

    cdef const double* distances(
        self, Py_ssize_t index, Py_ssize_t first, int thread
    ) noexcept nogil:
        """A row's distances, in the thread's scratch. Centres before `first` may be left out."""
        cdef Entries row = entries_of(self.sparse, index)
        cdef double* out = self.scratch + thread * self.n_padded
        cdef int width = 0 if self.columns is None else self.columns.width
        cdef Py_ssize_t i, c, start, size = self.columns.chunk_centers if width else 1
        cdef bint sound, wide = self.rows.wide
        cdef const char* chunk
        cdef const double* norms
        cdef double norm = 0, share = (row.count + 8) * 3e-4
        for i in range(row.count):
            norm += entry_at(&row, i) * entry_at(&row, i)
        for i in range(first // size, pieces(self.centers.k, size)):
            start, norms = i * size, self.norms + i * size
            chunk = chunk_at(self.columns, i) if width else center_at(&self.centers, i)
            # Each call compiles to its own loop.
            if not width:
                sound, out[i] = False, norm + norms[0] - 2 * dot_product(&row, chunk, wide)
            elif wide and width == 4:
                sound = estimate_chunk(&row, norm, share, chunk, norms, 4, True, out + start)
            elif wide and width == 2:
                sound = estimate_chunk(&row, norm, share, chunk, norms, 2, True, out + start)
            elif wide:
                sound = estimate_chunk(&row, norm, share, chunk, norms, 1, True, out + start)
            elif width == 4:
                sound = estimate_chunk(&row, norm, share, chunk, norms, 4, False, out + start)
            elif width == 2:
                sound = estimate_chunk(&row, norm, share, chunk, norms, 2, False, out + start)
            else:
                sound = estimate_chunk(&row, norm, share, chunk, norms, 1, False, out + start)
            for c in range(start, start if sound else min(start + size, self.centers.k)):
                if self.finite and not out[c] > share * (norm + self.norms[c]):
                    out[c] = self.distance(index, c, thread)
                    if not isfinite(out[c]):
                        self.finite = False
        return out

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef Leaders leaders
        cdef int r
        for r in range(BLOCK):
            found.label[r] = 0
        for r in range(block.count):
            leaders = least_two(
                <double*>self.distances(block.index[r], first, thread) + first,
                self.centers.k - first,
            )
            found.label[r] = first + leaders.label
            if bounds:
                found.upper[r] = upper_from_square(&self.centers, leaders.best, 1)
                found.lower[r] = lower_from_square(&self.centers, leaders.second, 1)

    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil:
        cdef int r
        for r in range(block.count):
            out[r] = self.distance(block.index[r], labels[r] if labels else 0, thread)

    cdef bint any_within(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double distance
    ) except -1 nogil:
        cdef Py_ssize_t c
        self.norm_up_to(end)
        for c in range(first, end):
            if self.distance(index, c, 0) <= distance:
                return True
        return False

    def transform(self, out):
        """Write the distances, not squared, from every row to every centre."""
        cdef double cycles = self.row_cycles(self.capacity) + 5 * self.capacity
        self.matrix = <char*>self.matrix_address(out)
        self.task_rows = rows_per_task(self.rows.n, cycles)
        with nogil:
            self.load_all()
            self.rows.team.run(
                <Task>self.transform_task, <void*>self, pieces(self.rows.n, self.task_rows),
                self.rows.n * cycles,
            )

    cdef void transform_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const double* distances
        cdef Py_ssize_t i, c, k = self.capacity
        for i in range(task * self.task_rows, min((task + 1) * self.task_rows, self.rows.n)):
            distances = self.distances(i, 0, thread)
            for c in range(k):
                if self.rows.wide:
                    (<double*>self.matrix)[i * k + c] = sqrt(distances[c])
                else:
                    (<float*>self.matrix)[i * k + c] = sqrt(distances[c])
