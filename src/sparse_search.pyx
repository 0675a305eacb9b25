"""Nearest centres for sparse rows, in time that follows the stored values.

|x|^2 + |c|^2 - 2 x.c in the rows' dtype filters the centres. With m stored values and a unit of
rounding u, it errs by at most (m + 6) u (|x|^2 + |c|^2). Rivals are then compared by a float64
distance that is within 1e-13 of the definition's, relative to itself.
"""

cimport cython
from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport int32_t

from .columns cimport Columns, chunk_at
from .distances cimport center_at, doubles_at, last_doubles, value_at
from .lanes cimport Lanes, add_lane_product, lanes_at, repeated_value, same_lanes
from .margins cimport SHRINK, WIDEN, lower_from_square, upper_from_square
from .nearest cimport Found, Search, rows_per_task
from .rows cimport BLOCK, Block
from .simd cimport (
    HALF, LANES, bits_of, choose, first_bits, lane_numbers, least_lane, less, load, lowest_bit,
    minimum, narrow, padded, pieces, splat, splat_d, store, store_d, to_float, vd, vf, vm,
)
from .sparse_rows cimport Entries, SparseRows, entries_of
from .team cimport Task
from .twofold cimport add_twofold, add_with_error

# `transform` reports an estimate only if its bracket is narrower than this share of it, and, in
# float64, if it is above this share of the centre's squared length.
cdef float TRANSFORM_ERROR = 1e-4
cdef double LEAST_SHARE = 1e-2


cdef inline void bracket_chunk(
    const Entries* row, double norm, const char* chunk, const char* center_norms, int width,
    bint wide, float* lows, Py_ssize_t n_padded, double* middles,
) noexcept nogil:
    cdef Lanes dots[4]
    cdef Lanes value, norms
    cdef const char* column
    cdef Py_ssize_t i
    cdef int v
    for v in range(width):
        dots[v] = same_lanes(0)
    for i in range(row.count):
        value = repeated_value(row.values, i, wide)
        column = chunk + <Py_ssize_t>row.columns[i] * width * sizeof(vf)
        for v in range(width):
            add_lane_product(dots + v, value, lanes_at(column + v * sizeof(vf), wide), wide)
    cdef double slack = (row.count + 8) * (2.4e-16 if wide else 1.2e-7)
    cdef vf middle, error
    for v in range(width):
        norms = lanes_at(center_norms + v * sizeof(vf), wide)
        if wide:  # half the lanes are real; the next store overwrites the others
            norms.doubles += splat_d(norm)
            dots[v].doubles = norms.doubles - dots[v].doubles * splat_d(2)
            store_d(middles + v * HALF, dots[v].doubles)
            middle = narrow(dots[v].doubles, splat_d(0))
            error = narrow(norms.doubles * splat_d(slack), splat_d(0)) + middle * splat(WIDEN - 1)
        else:
            norms.floats += splat(norm)
            middle = norms.floats - dots[v].floats * splat(2)
            error = norms.floats * splat(slack)
        error += splat(1e-30)  # covers underflow
        store(lows + v * (HALF if wide else LANES), middle - error)
        store(lows + n_padded + v * (HALF if wide else LANES), middle + error)


@cython.final
cdef class SparseSearch(Search):
    def __init__(self, SparseRows rows not None, centers):
        self.attach(rows, centers)
        self.sparse, self.columns = rows, Columns(rows, self.capacity)
        self.n_padded = padded(self.capacity, 4 * LANES) + LANES
        self.norms = <double*>rows.arena.take(2 * self.capacity * sizeof(double))
        self.rounded_norms = <char*>rows.arena.zeros(self.n_padded * sizeof(double))
        self.scratch = <float*>rows.arena.zeros(rows.team.size * 4 * self.n_padded * sizeof(float))
        self.pair_cycles = 0.5 + rows.mean_entries * 4 / self.columns.lanes
        self.hides_copies = False

    cdef int load(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        self.centers.k = end
        if first == 0:
            self.n_normed = 0
        self.norm_up_to(end)
        return self.columns.load(&self.centers, first)

    cdef int norm_up_to(self, Py_ssize_t end) except -1 nogil:
        self.first_normed, self.n_normed = self.n_normed, max(end, self.n_normed)
        return self.rows.team.run(
            <Task>self.norm_task, <void*>self, self.n_normed - self.first_normed,
            (self.n_normed - self.first_normed) * self.rows.d / 2.0,
        )

    cdef void norm_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t j = 0, label = self.first_normed + task, d = self.rows.d
        cdef const char* center = center_at(&self.centers, label)
        cdef bint wide = self.rows.wide
        cdef vd value, high = splat_d(0), low = splat_d(0)
        while j + HALF < d:
            value = doubles_at(center, j, wide)
            low += add_with_error(&high, value * value)
            j += HALF
        value = last_doubles(center, j, d - j, wide)
        low += add_with_error(&high, value * value)
        cdef double halves[LANES]
        cdef double* norm = self.norms + 2 * label
        store_d(halves, high)
        store_d(halves + HALF, low)
        norm[0] = norm[1] = 0
        for j in range(LANES):
            add_twofold(norm, norm + 1, halves[j])
        if wide:
            (<double*>self.rounded_norms)[label] = norm[0]
        else:
            (<float*>self.rounded_norms)[label] = norm[0]
        if not isfinite(norm[0]):
            self.finite = False

    cdef double entry_distance(self, const Entries* row, Py_ssize_t label) noexcept nogil:
        """The stored columns' squared gaps, plus what is left of the centre's squared length.

        That rest is a twofold difference, so it holds up where the stored columns dominate.
        """
        cdef const char* center = center_at(&self.centers, label)
        cdef double value, gap, total = 0
        cdef double rest = self.norms[2 * label], low = self.norms[2 * label + 1]
        cdef bint wide = self.rows.wide
        cdef Py_ssize_t i
        for i in range(row.count):
            value = value_at(center, row.columns[i], wide)
            gap = value_at(row.values, i, wide) - value
            total += gap * gap
            add_twofold(&rest, &low, -(value * value))
        rest += low
        if rest > 1e-14 * self.norms[2 * label] or total > 1e-14 * self.norms[2 * label]:
            return total + max(rest, 0.0)
        # The row all but equals the centre, and zero must come out as zero.
        cdef Py_ssize_t j
        i = 0
        for j in range(self.rows.d if rest else 0):
            if i < row.count and row.columns[i] == j:
                i += 1
            else:
                total += value_at(center, j, wide) * value_at(center, j, wide)
        return total

    cdef const float* bracket(self, const Entries* row, Py_ssize_t first, int thread) noexcept nogil:
        """Lower bounds on a row's squared distances, and upper ones `n_padded` further on.

        For wide rows, the estimates themselves follow as doubles. Out of the range of floats,
        bounds may be NaN. Centres before `first` may be left out.
        """
        cdef float* lows = self.scratch + thread * 4 * self.n_padded
        cdef Py_ssize_t i, start, size = self.columns.chunk_centers
        cdef int width = self.columns.width
        cdef bint wide = self.rows.wide
        cdef const char* chunk
        cdef const char* norms
        cdef Py_ssize_t gap = self.n_padded
        cdef double* middles = <double*>(lows + 2 * gap)
        cdef double norm = 0
        for i in range(row.count):
            norm += value_at(row.values, i, wide) * value_at(row.values, i, wide)
        for i in range(first // size, pieces(self.centers.k, size)):
            start, chunk = i * size, chunk_at(self.columns, i)
            norms = self.rounded_norms + start * (8 if wide else 4)
            # Each call compiles to its own loop.
            if wide and width == 4:
                bracket_chunk(row, norm, chunk, norms, 4, True, lows + start, gap, middles + start)
            elif wide and width == 2:
                bracket_chunk(row, norm, chunk, norms, 2, True, lows + start, gap, middles + start)
            elif wide:
                bracket_chunk(row, norm, chunk, norms, 1, True, lows + start, gap, middles + start)
            elif width == 4:
                bracket_chunk(row, norm, chunk, norms, 4, False, lows + start, gap, middles + start)
            elif width == 2:
                bracket_chunk(row, norm, chunk, norms, 2, False, lows + start, gap, middles + start)
            else:
                bracket_chunk(row, norm, chunk, norms, 1, False, lows + start, gap, middles + start)
        return lows

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef Entries row
        cdef const float* lows
        cdef Py_ssize_t c, label, k = self.centers.k
        cdef vf limit, rest, low, high
        cdef double distance, best, second
        cdef unsigned rivals
        cdef vm live, beaten
        cdef int r
        first -= first % max(self.columns.chunk_centers, <Py_ssize_t>LANES)
        for r in range(BLOCK):
            found.label[r] = 0
        for r in range(block.count if self.finite else 0):
            row = entries_of(self.sparse, block.index[r])
            lows = self.bracket(&row, first, thread)
            limit = rest = splat(INFINITY)
            for c from first <= c < k by LANES:
                live = less(to_float(lane_numbers()), splat(k - c))
                high = load(lows + self.n_padded + c)
                limit = choose(live & less(splat(0), high) & less(high, limit), high, limit)
            limit = splat(least_lane(limit))
            best = second = INFINITY
            for c from first <= c < k by LANES:
                live = less(to_float(lane_numbers()), splat(k - c))
                low = load(lows + c)
                beaten = less(limit, low)
                rest = choose(live & beaten, minimum(rest, low), rest)
                rivals = first_bits(k - c) & ~bits_of(beaten)
                while rivals:
                    label = c + lowest_bit(rivals)
                    rivals &= rivals - 1
                    distance = self.entry_distance(&row, label)
                    if not isfinite(distance):
                        self.finite = False
                    second = min(second, max(best, distance))
                    if distance < best:
                        best, found.label[r] = distance, label
            if bounds:
                second = min(second, least_lane(rest) * SHRINK, 1e38)
                found.upper[r] = upper_from_square(&self.centers, best, 1)
                found.lower[r] = lower_from_square(&self.centers, second, 1)

    cdef void measure(self, const Block* block, const int32_t* labels, double* out) noexcept nogil:
        cdef Entries row
        cdef int r
        for r in range(block.count):
            row = entries_of(self.sparse, block.index[r])
            out[r] = self.entry_distance(&row, labels[r] if labels else 0)

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        cdef Entries row = entries_of(self.sparse, index)
        return self.entry_distance(&row, label)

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
        cdef Entries row
        cdef const float* lows
        cdef Py_ssize_t i, c, k = self.capacity
        cdef double distance
        cdef float high
        cdef bint sharp
        for i in range(task * self.task_rows, min((task + 1) * self.task_rows, self.rows.n)):
            row = entries_of(self.sparse, i)
            lows = self.bracket(&row, 0, thread)
            for c in range(k):
                high = lows[self.n_padded + c]
                distance = (<double>lows[c] + high) / 2
                sharp = high - lows[c] < TRANSFORM_ERROR * lows[c]
                if self.rows.wide:
                    distance = (<const double*>(lows + 2 * self.n_padded))[c]
                    sharp = sharp and distance > LEAST_SHARE * self.norms[2 * c]
                if not sharp:
                    distance = self.entry_distance(&row, c)
                    if not isfinite(distance):
                        self.finite = False
                if self.rows.wide:
                    (<double*>self.matrix)[i * k + c] = sqrt(distance)
                else:
                    (<float*>self.matrix)[i * k + c] = sqrt(distance)
