"""Nearest centres for sparse rows, in time proportional to the number of stored values.

Distances are |x|^2 + |c|^2 - 2 x.c in float64. With m stored values, that errs by at most
(m + 8) 1.2e-16 (|x|^2 + |c|^2). Where this could be 4e-13 of the distance, the distance is taken
from differences instead.

Float32 centres are first ranked in floats, by the score |c|^2 / 2 - x.c. That errs by at most
(m + 3) 6e-8 (|x|^2 + |c|^2), and a centre that wins by more than the error needs no recheck.

Deciding a near tie by the definition of distance takes time for every column. So that is done only
in an `exact` search, for rows that were given dense.
"""

cimport cython
from libc.math cimport INFINITY, isfinite, rint, sqrt
from libc.stdint cimport int32_t

from ..core.distances cimport (
    center_at, defined_distance, doubles_at, last_doubles, precise_distance, value_at,
)
from ..core.double_double cimport add_double_double, add_with_error
from ..core.simd cimport (
    HALF, LANES, ceil_div, if_less_d, mul_add_d, round_up, splat_d, store_d, sum_lanes_d, vd,
)
from ..core.team cimport Task
from ..core.tuning cimport MIN_TRANSPOSED_CENTERS, SPARSE_PREFETCH_ROWS
from ..data.rows cimport Block, rows_per_task
from ..data.sparse_rows cimport (
    Entries, SparseRows, entries_of, entry_at, prefetch_entries, prefetch_starts,
)
from ..tiles.ranking cimport Ranking, clear_ranking, finish_ranking
from .collectors cimport least_two, pad_labels, record_nearest
from .nearest cimport Found, NearestTwo, Search
from .sparse_tiles cimport (
    estimate_chunk, four_dot_products, rank_chunk, squared_length, trusted_share, two_dot_products,
)
from .transposed cimport TransposedCenters, chunk_at

cdef enum:
    # With so few rows, most of the time goes on the centres' squared lengths. Those are then summed
    # more quickly, to within 6 units of rounding, instead of in double-double.
    MAX_FEW_ROWS = 8


cdef inline vd sixteen_squares(const char* center, Py_ssize_t j, bint is_float64) noexcept nogil:
    cdef vd value
    cdef vd totals[4]
    cdef int i
    for i in range(16):
        value = doubles_at(center, j + i * HALF, is_float64)
        totals[i % 4] = mul_add_d(value, value, totals[i % 4]) if i >= 4 else value * value
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef inline bint is_coarse(const char* values, Py_ssize_t count, bint is_float64) noexcept nogil:
    """Whether these are small multiples of 1 / 256, as counts and one-hot codes are.

    No step rounds in any formula for the distance between two such vectors.
    """
    cdef Py_ssize_t j
    cdef double value, square = 0
    for j in range(count):
        value = 256 * value_at(values, j, is_float64)
        if value:
            if value != rint(value):
                return False
            square += value * value
    return square < 2.0 ** 50


@cython.final
cdef class SparseSearch(Search):
    def __init__(self, SparseRows rows not None, centers, bint exact=False):
        self.attach(rows, centers)
        self.sparse, self.exact = rows, exact
        if self.capacity >= MIN_TRANSPOSED_CENTERS and rows.n * rows.mean_entries > rows.d / 2.0:
            self.columns = TransposedCenters(rows, self.capacity)
        self.n_padded = round_up(self.capacity, 4 * LANES) + LANES
        self.norms = <double*>rows.arena.zeros(2 * self.n_padded * sizeof(double))
        self.n_nonzero = <double*>rows.arena.take(self.n_padded * sizeof(double))
        self.halves = <float*>rows.arena.take(self.n_padded * sizeof(float))
        self.scratch = <double*>rows.arena.take(rows.team.size * self.n_padded * sizeof(double))
        self.pair_cycles = 0.5 + rows.mean_entries * (2 if self.columns is None else 4.0 / HALF)
        self.hides_copies = False

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        self.centers.k = end
        if not self.is_up_to_date:
            if first == 0:
                self.n_normed = 0
            self.norm_up_to(end)
            if self.columns is not None:
                self.columns.load_range(&self.centers, first)
        self.is_up_to_date = False
        if first == 0:
            self.longest, self.has_coarse_centers = 0, self.exact
        cdef Py_ssize_t c
        for c in range(first, end):
            self.halves[c], self.longest = self.norms[c] / 2, max(self.longest, self.norms[c])
            self.has_coarse_centers = self.has_coarse_centers and is_coarse(
                center_at(&self.centers, c), self.rows.d, self.rows.is_float64
            )
        for c in range(end, round_up(end, 4 * LANES)):
            self.halves[c] = INFINITY
        return 0

    cdef int norm_up_to(self, Py_ssize_t end) except -1 nogil:
        """Compute the squared lengths that are missing among the first `end` centres."""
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
        """Set a centre's squared length from d of its values, including every nonzero one."""
        cdef Py_ssize_t j = 0
        cdef bint is_float64 = self.rows.is_float64
        cdef vd value, high = splat_d(0), low = splat_d(0), n_nonzero = splat_d(0)
        while self.rows.n <= MAX_FEW_ROWS and j + 16 * HALF < d:
            low += add_with_error(&high, sixteen_squares(center, j, is_float64))
            j += 16 * HALF
        while j + HALF < d:
            value = doubles_at(center, j, is_float64)
            low += add_with_error(&high, value * value)
            n_nonzero += if_less_d(splat_d(0), value * value, splat_d(1), splat_d(0))
            j += HALF
        value = last_doubles(center, j, d - j, is_float64)
        low += add_with_error(&high, value * value)
        n_nonzero += if_less_d(splat_d(0), value * value, splat_d(1), splat_d(0))
        self.n_nonzero[label] = sum_lanes_d(n_nonzero)
        cdef double halves[LANES]
        cdef double norm = 0, norm_low = 0
        store_d(halves, high)
        store_d(halves + HALF, low)
        for j in range(LANES):
            add_double_double(&norm, &norm_low, halves[j])
        self.norms[label], self.norms[self.n_padded + label] = norm, norm_low
        if not isfinite(norm):
            self.finite = False

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        """One squared distance, accurate even where |x|^2 + |c|^2 - 2 x.c cancels.

        In that case it adds the squared differences in the row's stored columns to the rest of
        |c|^2. That rest is a double-double difference, good to about 1e-30 of |c|^2. A distance too
        small for that is computed from all the columns, unless the row stores every column that the
        centre uses.
        """
        cdef Entries row = entries_of(self.sparse, index)
        cdef const char* center = center_at(&self.centers, label)
        cdef double value, gap, total = 0
        cdef double dots[2]
        cdef double rest = self.norms[label], low = self.norms[self.n_padded + label]
        cdef bint is_float64 = self.rows.is_float64
        cdef Py_ssize_t i, n_shared = 0
        cdef double norms = rest + two_dot_products(&row, center, center, is_float64, dots)
        if norms - 2 * dots[0] > trusted_share(&row) * norms:
            return norms - 2 * dots[0]
        for i in range(row.count):
            value = value_at(center, row.columns[i], is_float64)
            gap = entry_at(&row, i) - value
            total += gap * gap
            add_double_double(&rest, &low, -(value * value))
            n_shared += value * value > 0
        if self.rows.n > MAX_FEW_ROWS:
            if n_shared == self.n_nonzero[label]:
                return total
            total += rest + low
            if not total < 1e-14 * self.norms[label]:
                return total
        return precise_distance(self.rows.row(index, thread), center, self.rows.d, is_float64)

    cdef const double* distances(
        self, Py_ssize_t index, Py_ssize_t first, int thread
    ) noexcept nogil:
        """A row's distances, in the thread's scratch. Centres before `first` may be left out."""
        cdef Entries row = entries_of(self.sparse, index)
        cdef double* out = self.scratch + thread * self.n_padded
        cdef int width = 0 if self.columns is None else self.columns.width
        cdef Py_ssize_t i, c, start, size = self.columns.chunk_centers if width else 4
        cdef bint accurate, is_float64 = self.rows.is_float64
        cdef const char* chunk
        cdef const double* norms
        cdef double norm = squared_length(&row), share = trusted_share(&row)
        for i in range(first // size, ceil_div(self.centers.k, size)):
            start, norms = i * size, self.norms + i * size
            chunk = chunk_at(self.columns, i) if width else NULL
            # Constant arguments give each case its own compiled loop.
            if not width:
                four_dot_products(&row, &self.centers, start, is_float64, out + start)
                for c in range(4):
                    accurate, out[start + c] = False, norm + norms[c] - 2 * out[start + c]
            elif is_float64 and width == 4:
                accurate = estimate_chunk(&row, norm, share, chunk, norms, 4, True, out + start)
            elif is_float64 and width == 2:
                accurate = estimate_chunk(&row, norm, share, chunk, norms, 2, True, out + start)
            elif is_float64:
                accurate = estimate_chunk(&row, norm, share, chunk, norms, 1, True, out + start)
            elif width == 4:
                accurate = estimate_chunk(&row, norm, share, chunk, norms, 4, False, out + start)
            elif width == 2:
                accurate = estimate_chunk(&row, norm, share, chunk, norms, 2, False, out + start)
            else:
                accurate = estimate_chunk(&row, norm, share, chunk, norms, 1, False, out + start)
            if accurate:
                continue
            for c in range(start, min(start + size, self.centers.k)):
                if self.finite and not out[c] > share * (norm + self.norms[c]):
                    out[c] = self.distance(index, c, thread)
                    if not isfinite(out[c]):
                        self.finite = False
        return out

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef NearestTwo nearest
        cdef double* distances
        cdef int r
        pad_labels(found, block.count)
        prefetch_starts(self.sparse, block)
        for r in range(block.count):
            prefetch_entries(
                self.sparse, block.index[min(r + SPARSE_PREFETCH_ROWS, block.count - 1)]
            )
            if not self.has_clear_winner(block.index[r], first, &nearest):
                distances = <double*>self.distances(block.index[r], first, thread)
                nearest = least_two(distances + first, self.centers.k - first)
                nearest.label += first
                if self.exact:
                    self.settle_ties(block.index[r], first, distances, &nearest, thread)
            record_nearest(found, r, &nearest, bounds, &self.centers, 1)

    cdef void settle_ties(
        self, Py_ssize_t index, Py_ssize_t first, const double* distances, NearestTwo* nearest,
        int thread,
    ) noexcept nogil:
        """Correct `nearest` if the definition prefers a centre that is within rounding of it."""
        cdef double limit = nearest.best * (1 + 1e-12 + 5e-16 * self.rows.d) + 1e-300
        if not nearest.second <= limit:
            return
        cdef Entries row = entries_of(self.sparse, index)
        if self.has_coarse_centers and is_coarse(row.values, row.count, row.is_float64):
            return
        cdef const char* values = self.rows.row(index, thread)
        cdef double distance, least = INFINITY
        cdef Py_ssize_t c
        for c in range(first, self.centers.k):
            if distances[c] <= limit:
                distance = defined_distance(
                    values, center_at(&self.centers, c), self.rows.d, self.rows.is_float64
                )
                if distance < least:
                    nearest.label, least = c, distance
        nearest.best, nearest.second = limit, nearest.best

    cdef bint has_clear_winner(
        self, Py_ssize_t index, Py_ssize_t first, NearestTwo* nearest
    ) noexcept nogil:
        """Whether quick scores prove which centre is nearest.

        If so, `nearest` gets its label, an upper bound on its squared distance, and a lower bound
        on those of the others.
        """
        cdef Entries row = entries_of(self.sparse, index)
        cdef double scores[2]
        cdef double norm, error
        if self.centers.k == 2:
            norm = two_dot_products(
                &row, self.centers.data, center_at(&self.centers, 1), self.rows.is_float64, scores
            )
            scores[0], scores[1] = self.norms[0] / 2 - scores[0], self.norms[1] / 2 - scores[1]
            nearest.label = scores[1] < scores[0]
            scores[0], scores[1] = min(scores[0], scores[1]), max(scores[0], scores[1])
            error = (row.count + 8) * 2e-16 * (norm + self.longest) + 1e-300
        elif self.columns is not None and not self.rows.is_float64:
            norm = self.rank_floats(&row, first, scores, &nearest.label)
            error = (row.count + 4) * 1.3e-7 * (norm + self.longest) + 1e-30
        else:
            return False
        nearest.best = norm + 2 * (scores[0] + error)
        nearest.second = max(norm + 2 * (scores[1] - error), 0.0)
        return scores[1] - scores[0] > 2 * error and self.longest + norm < 1e37

    cdef double rank_floats(
        self, const Entries* row, Py_ssize_t first, double* scores, Py_ssize_t* label
    ) noexcept nogil:
        """Write the two least `scores`, and the `label` of the least. Returns |x|^2."""
        cdef Ranking lanes
        cdef Py_ssize_t start, size = self.columns.chunk_centers
        cdef int used, stride = self.columns.width
        cdef const char* chunk
        cdef float norm = 0
        clear_ranking(&lanes)
        for start from first - first % size <= start < self.centers.k by size:
            chunk = chunk_at(self.columns, start // size)
            used = ceil_div(min(self.centers.k - start, size), LANES)
            # Constant arguments give each case its own compiled loop.
            if used == 4:
                norm = rank_chunk(row, chunk, self.halves, start, 4, 4, &lanes)
            elif used == 3:
                norm = rank_chunk(row, chunk, self.halves, start, 4, 3, &lanes)
            elif used == 2:
                norm = rank_chunk(row, chunk, self.halves, start, stride, 2, &lanes)
            else:
                norm = rank_chunk(row, chunk, self.halves, start, stride, 1, &lanes)
        cdef float best, second
        label[0] = finish_ranking(&lanes, &best, &second)
        scores[0], scores[1] = best, second
        return norm

    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil:
        cdef int r
        for r in range(block.count):
            out[r] = self.distance(block.index[r], labels[r] if labels else 0, thread)

    cdef double least_distance(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double enough
    ) except -1 nogil:
        cdef double least = INFINITY
        self.norm_up_to(end)
        while first < end and not least <= enough:
            least = min(least, self.distance(index, first, 0))
            first += 1
        return least

    def transform(self, out):
        """Write the distances, not squared, from every row to every centre."""
        cdef double cycles = self.row_cycles(self.capacity) + 5 * self.capacity
        self.matrix = <char*>self.matrix_address(out)
        self.task_rows = rows_per_task(self.rows.n, cycles)
        with nogil:
            self.load_all()
            self.rows.team.run(
                <Task>self.transform_task, <void*>self, ceil_div(self.rows.n, self.task_rows),
                self.rows.n * cycles,
            )

    cdef void transform_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef const double* distances
        cdef Py_ssize_t i, c, k = self.capacity
        for i in range(task * self.task_rows, min((task + 1) * self.task_rows, self.rows.n)):
            distances = self.distances(i, 0, thread)
            for c in range(k):
                if self.rows.is_float64:
                    (<double*>self.matrix)[i * k + c] = sqrt(distances[c])
                else:
                    (<float*>self.matrix)[i * k + c] = sqrt(distances[c])
