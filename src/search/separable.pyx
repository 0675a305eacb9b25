"""Nearest centres under a cost with one term for each column, where dot products do not apply.

That covers Manhattan distance, squared distance over the values that are present, and the mixed
cost of Huang (1998), *Extensions to the k-Means Algorithm for Clustering Large Data Sets with
Categorical Values*. Tiles score every centre in the rows' dtype, and `defined_cost` decides among
those whose scores are too close to tell apart.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isfinite, isnan, sqrt
from libc.stdint cimport int32_t

from ..core.distances cimport center_at, value_at
from ..core.lanes cimport (
    MAGNITUDES, MATCHES, PLAIN_SUM_COLUMNS, PRESENT_SQUARES, SQUARES, ColumnTerm, Lanes,
    distance_tile, store_lanes,
)
from ..core.memory cimport address
from ..core.real cimport Real
from ..core.simd cimport (
    HALF, HAS_BYTE_GAPS, LANES, TILE_WIDTH, bits_of, ceil_div, choose, choose_i, first_bits, less,
    load, load_d, lowest_bit, maximum, minimum, prefetch_ragged, root, root_d, round_up, splat,
    splat_i, store, store_d, store_i, transpose, vd, vf, vi, vm, widen,
)
from ..core.team cimport RangeTask
from ..core.tuning cimport (
    MAX_ROW_PREFETCH_BYTES, MIN_SCREENED_CENTERS, MIN_SCREENED_COLUMNS, SCORE_BYTES,
)
from ..data.rows cimport BLOCK, Block, Rows, rows_per_task
from ..tiles.error_bounds cimport FAR_DISTANCE, SHRINK, WIDEN
from .byte_screen cimport ByteScreen
from .nearest cimport Found, Search
from .transposed cimport TransposedCenters, chunk_at


# Scores outside this range may have underflowed or overflowed as floats.
cdef float MIN_SCORE = 1e-24, MAX_SCORE = 1e37


cdef struct Tiles:
    # Rows and a chunk of centres, each from the first column that counts.
    const char* rows[BLOCK]
    int count
    const char* chunk
    int chunk_width
    Py_ssize_t d
    char* out
    Py_ssize_t out_bytes  # for each row


cdef inline void fill_tiles(
    const Tiles* tiles, int width, ColumnTerm term, bint is_float64
) noexcept nogil:
    cdef int top, r, v, height = TILE_WIDTH if width < 3 else TILE_WIDTH // 2
    cdef Lanes totals[16]
    for top from 0 <= top < tiles.count by height:
        distance_tile(
            &tiles.rows[top], height, tiles.chunk, width, tiles.chunk_width, tiles.d, term,
            is_float64, totals,
        )
        for r in range(height):
            for v in range(width):
                store_lanes(
                    tiles.out + (top + r) * tiles.out_bytes + v * sizeof(vf), totals[r * width + v],
                    is_float64,
                )


cdef inline void fill_by_width(
    const Tiles* tiles, int width, ColumnTerm term, bint is_float64
) noexcept nogil:
    """Constant arguments, here and in `fill_by_term`, give each case its own compiled loops."""
    if width == 1:
        fill_tiles(tiles, 1, term, is_float64)
    elif width == 2:
        fill_tiles(tiles, 2, term, is_float64)
    elif width == 3:
        fill_tiles(tiles, 3, term, is_float64)
    else:
        fill_tiles(tiles, 4, term, is_float64)


cdef inline void fill_by_term(
    const Tiles* tiles, int width, ColumnTerm term, bint is_float64
) noexcept nogil:
    if term == SQUARES:
        fill_by_width(tiles, width, SQUARES, is_float64)
    elif term == PRESENT_SQUARES:
        fill_by_width(tiles, width, PRESENT_SQUARES, is_float64)
    elif term == MAGNITUDES:
        fill_by_width(tiles, width, MAGNITUDES, is_float64)
    else:
        fill_by_width(tiles, width, MATCHES, is_float64)


cdef void fill_scores(
    SeparableSearch search, const char* const* rows, int count, Py_ssize_t first, ColumnTerm term,
    char* out,
) noexcept nogil:
    """Write the sums of one kind of term, for the centres from the chunk that holds `first`."""
    cdef Tiles tiles
    cdef Py_ssize_t r, chunk, k = search.centers.k, size = 8 if search.rows.is_float64 else 4
    cdef Py_ssize_t column = search.n_numeric if term == MATCHES else 0
    cdef Py_ssize_t chunk_centers = search.columns.chunk_centers
    cdef int width
    for r in range(round_up(count, TILE_WIDTH)):
        tiles.rows[r] = rows[r] + column * size
    tiles.count, tiles.chunk_width = count, search.columns.width
    tiles.d = search.rows.d - column if term == MATCHES else search.n_numeric
    tiles.out_bytes = search.stride * size
    for chunk in range(first // chunk_centers, ceil_div(k, chunk_centers)):
        tiles.chunk = chunk_at(search.columns, chunk) + column * tiles.chunk_width * sizeof(vf)
        tiles.out = out + chunk * chunk_centers * size
        width = ceil_div(min(k - chunk * chunk_centers, chunk_centers), search.columns.lanes)
        if search.rows.is_float64:
            fill_by_term(&tiles, width, term, True)
        else:
            fill_by_term(&tiles, width, term, False)


cdef inline int count_mismatches(
    const Real* row, const Real* center, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t j
    cdef int count = 0
    for j in range(first, end):
        count += (row[j] >= 0) & (row[j] != center[j])
    return count


cdef inline int mismatches(
    SeparableSearch search, const char* row, const char* center
) noexcept nogil:
    cdef Py_ssize_t first = search.n_numeric, end = search.rows.d
    if search.rows.is_float64:
        return count_mismatches(<const double*>row, <const double*>center, first, end)
    return count_mismatches(<const float*>row, <const float*>center, first, end)


cdef void add_mismatches(
    SeparableSearch search, const char* const* rows, int count, const Real* matches, Real* scores
) noexcept nogil:
    cdef Py_ssize_t r, c, j, k = round_up(search.centers.k, search.columns.lanes)
    cdef Real gamma = search.gamma
    cdef int n_present
    for r in range(count):
        n_present = 0
        for j in range(search.n_numeric, search.rows.d):
            n_present += (<const Real*>rows[r])[j] >= 0
        for c in range(r * search.stride, r * search.stride + k):
            scores[c] = (scores[c] if search.n_numeric else 0) + gamma * (n_present - matches[c])


cdef inline bint widen_scores(float* scores, Py_ssize_t k, bint roots, double* out) noexcept nogil:
    """Returns whether they were all in the range where floats are accurate."""
    cdef vf values, least = splat(1), total = splat(0)
    cdef Py_ssize_t c
    for c from 0 <= c < k by LANES:
        values = load(scores + c)
        least, total = minimum(least, values), total + values
        store(scores + c, root(values) if roots else values)
        store_d(out + c, widen(scores + c))
        store_d(out + c + HALF, widen(scores + c + HALF))
    cdef vm in_range = less(splat(MIN_SCORE), least) & less(total, splat(MAX_SCORE))
    return bits_of(in_range) == first_bits(LANES)


cdef inline double numeric_cost(
    const char* row, const char* center, Py_ssize_t d, ColumnTerm term, bint is_float64
) noexcept nogil:
    if term == SQUARES:
        return sum_terms(row, center, 0, d, SQUARES, is_float64)
    if term == MAGNITUDES:
        return sum_terms(row, center, 0, d, MAGNITUDES, is_float64)
    return sum_terms(row, center, 0, d, PRESENT_SQUARES, is_float64)


@cython.final
cdef class SeparableSearch(Search):
    """Its "distances" are costs, which it squares only if `squares` is set.

    `term` is "squares", "present squares" or "magnitudes", for all but the last `n_categorical`
    columns. Those hold codes, and add `gamma` where they differ, unless the row's is negative. A
    centre has no NaN and no negative code.
    """

    def __init__(
        self, Rows rows not None, centers, str term, Py_ssize_t n_categorical=0, double gamma=1,
        bint squares=False,
    ):
        if not (rows.dense and 0 <= n_categorical <= rows.d):
            raise TypeError("expected dense rows, with all of the categorical columns")
        self.attach(rows, centers)
        self.term = {
            "squares": SQUARES, "present squares": PRESENT_SQUARES, "magnitudes": MAGNITUDES
        }[term]
        self.n_numeric, self.gamma, self.squares = rows.d - n_categorical, gamma, squares
        self.hides_copies = False
        self.obeys_triangle = self.term != PRESENT_SQUARES and not n_categorical
        self.centers.tolerance += (PLAIN_SUM_COLUMNS + 12) * 6.5e-8  # the tiles' own roundings
        self.pair_cycles = 0.5 + rows.row_bytes / (1.0 * sizeof(vf))
        self.columns = TransposedCenters(rows, self.capacity)
        self.stride = round_up(self.capacity, LANES)
        self.group_rows = BLOCK if BLOCK * self.stride * 8 <= SCORE_BYTES else LANES
        self.scratch = <char*>rows.arena.zeros(
            rows.team.size * 2 * self.group_rows * self.stride * sizeof(double)
        )
        if (
            HAS_BYTE_GAPS != 0 and self.term == MAGNITUDES and not rows.is_float64
            and not n_categorical and MIN_SCREENED_COLUMNS <= rows.d <= 4096
            and self.capacity >= MIN_SCREENED_CENTERS
        ):
            self.screen = ByteScreen(rows, self.capacity)

    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        cdef Py_ssize_t c
        cdef const char* center
        self.centers.k = end
        if self.screen is not None:
            self.screen.is_usable = False
        for c in range(first, end):
            center = center_at(&self.centers, c)
            if sum_terms(center, center, 0, self.rows.d, SQUARES, self.rows.is_float64) != 0:
                self.finite = False
        return self.columns.load_range(&self.centers, first)

    cdef int load_all(self) except -1 nogil:
        """Seeding and tables load ranges instead, and have no use for the screen."""
        Search.load_all(self)
        if self.screen is not None and self.finite:
            self.screen.prepare(&self.centers)
        return 0

    cdef double cost(self, const char* row, const char* center) noexcept nogil:
        """In float64, and in vector order."""
        cdef double total = 0
        if self.n_numeric and self.rows.is_float64:
            total = numeric_cost(row, center, self.n_numeric, self.term, True)
        elif self.n_numeric:
            total = numeric_cost(row, center, self.n_numeric, self.term, False)
        if self.n_numeric < self.rows.d:
            total += self.gamma * mismatches(self, row, center)
        return total * total if self.squares else total

    cdef double defined_cost(self, const char* row, Py_ssize_t label) noexcept nogil:
        """The definition: the numeric terms in float64 and in column order, and then the rest."""
        cdef const char* center = center_at(&self.centers, label)
        cdef double gap, total = 0
        cdef Py_ssize_t j
        for j in range(self.n_numeric):
            gap = value_at(row, j, self.rows.is_float64) - value_at(center, j, self.rows.is_float64)
            if not (self.term == PRESENT_SQUARES and isnan(gap)):
                total += fabs(gap) if self.term == MAGNITUDES else gap * gap
        return total + self.gamma * mismatches(self, row, center)

    cdef double squared_move(self, const char* old, const char* new) noexcept nogil:
        cdef double cost = self.cost(old, new)
        return cost * cost if self.term == MAGNITUDES else cost

    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil:
        return self.cost(self.rows.row(index, thread), center_at(&self.centers, label))

    cdef double least_distance(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double enough
    ) except -1 nogil:
        cdef const char* row = self.rows.row(index, 0)
        cdef double least = INFINITY
        while first < end and not least <= enough:
            least = min(least, self.cost(row, center_at(&self.centers, first)))
            first += 1
        return least

    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil:
        cdef int r
        for r in range(block.count):
            out[r] = self.cost(block.row[r], center_at(&self.centers, labels[r] if labels else 0))

    cdef char* score(
        self, const char* const* rows, int count, Py_ssize_t first, int thread
    ) noexcept nogil:
        """The costs of up to `group_rows` rows, in their dtype, with `stride` values for each."""
        cdef Py_ssize_t size = self.group_rows * self.stride * sizeof(double)
        cdef char* scores = self.scratch + 2 * thread * size
        if self.n_numeric:
            fill_scores(self, rows, count, first, self.term, scores)
        if self.n_numeric < self.rows.d:
            fill_scores(self, rows, count, first, MATCHES, scores + size)
            if self.rows.is_float64:
                add_mismatches(self, rows, count, <double*>(scores + size), <double*>scores)
            else:
                add_mismatches(self, rows, count, <float*>(scores + size), <float*>scores)
        return scores

    cdef float* score_in_floats(
        self, const char* const* rows, int count, Py_ssize_t first, int thread
    ) noexcept nogil:
        cdef double* scores = <double*>self.score(rows, count, first, thread)
        cdef float* floats = <float*>(scores + self.group_rows * self.stride)
        cdef Py_ssize_t i
        if not self.rows.is_float64:
            return <float*>scores
        for i in range(count * self.stride):
            floats[i] = scores[i]
        return floats

    cdef void tabulate(
        self, const Block* block, double* out, Py_ssize_t stride, bint roots, int thread
    ) noexcept nogil:
        """Values from float32 rows are accurate to about seven digits."""
        cdef Py_ssize_t top, r, c, count, k = self.centers.k
        cdef const char* scores
        cdef double* line
        cdef vd doubles
        for top from 0 <= top < block.count by self.group_rows:
            count = min(block.count - top, self.group_rows)
            scores = self.score(&block.row[top], count, 0, thread)
            for r in range(count):
                line = out + (top + r) * stride
                if self.rows.is_float64:
                    for c from 0 <= c < k by HALF:
                        doubles = load_d(<const double*>scores + r * self.stride + c)
                        store_d(line + c, root_d(doubles) if roots else doubles)
                elif not widen_scores(<float*>scores + r * self.stride, k, roots, line):
                    for c in range(k):
                        if not MIN_SCORE < (line[c] ** 2 if roots else line[c]) < MAX_SCORE:
                            line[c] = self.cost(block.row[top + r], center_at(&self.centers, c))
                            line[c] = sqrt(line[c]) if roots else line[c]

    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil:
        cdef Py_ssize_t top, r, count, size = min(self.rows.row_bytes, MAX_ROW_PREFETCH_BYTES)
        cdef float* scores
        cdef bint screens = self.screen is not None and self.screen.is_usable
        for top from 0 <= top < block.count by self.group_rows:
            count = min(block.count - top, self.group_rows)
            for r in range(top, top + count):
                prefetch_ragged(block.row[BLOCK + r], size)
            scores = <float*>self.scratch + 4 * thread * self.group_rows * self.stride
            if not (screens and self.screen.score(&block.row[top], count, scores, thread)):
                scores = self.score_in_floats(&block.row[top], count, first, thread)
            for r from 0 <= r < count by LANES:
                self.rank_lanes(
                    &block.row[top + r], scores + r * self.stride, count - r, first, found, top + r
                )
        for r in range(block.count, BLOCK):
            found.label[r] = 0

    cdef void rank_lanes(
        self, const char* const* rows, const float* scores, int count, Py_ssize_t first,
        Found* found, int start,
    ) noexcept nogil:
        """Write the labels and bounds of LANES rows, of which `count` or all are real."""
        cdef vf square[LANES]
        cdef vf best = splat(INFINITY), second = best, check = splat(0)
        cdef vi label = splat_i(first)
        cdef Py_ssize_t c, k = self.centers.k
        cdef float tolerance = self.centers.tolerance
        cdef int i
        for c from first - first % LANES <= c < k by LANES:
            for i in range(LANES):
                square[i] = load(scores + i * self.stride + c)
            transpose(square)
            for i in range(LANES):
                if c + i < k:
                    label = choose_i(less(square[i], best), splat_i(c + i), label)
                    second = minimum(second, maximum(best, square[i]))
                    best = minimum(best, square[i])
                    check += square[i]
        store_i(&found.label[start], label)
        cdef vm in_range = less(check, splat(MAX_SCORE))
        cdef vf upper = best * splat(1 + tolerance) + splat(MIN_SCORE)
        cdef vf lower = second * splat(1 - tolerance) - splat(MIN_SCORE)
        upper, lower = choose(in_range, upper, splat(INFINITY)), choose(in_range, lower, splat(0))
        cdef unsigned close = ~bits_of(less(upper, lower)) & first_bits(count)
        if not self.n_numeric and self.gamma == 1:  # counts are exact
            close = 0
        while close:
            i = lowest_bit(close)
            close &= close - 1
            found.label[start + i] = self.decide(rows[i], scores + i * self.stride, first)
        # If `decide` has chosen another centre, these bounds cross, and so are never relied on.
        lower = maximum(lower, splat(0))
        if self.term != MAGNITUDES:
            upper, lower = root(upper), root(lower)
        store(&found.upper[start], upper * splat(WIDEN))
        store(&found.lower[start], minimum(lower, splat(FAR_DISTANCE)) * splat(SHRINK))

    cdef Py_ssize_t decide(
        self, const char* row, const float* scores, Py_ssize_t first
    ) noexcept nogil:
        """The nearest centre by the definition. Those with a negative score are left out."""
        cdef Py_ssize_t c, label = -1
        cdef double cost, best = INFINITY, limit = INFINITY
        for c in range(first, self.centers.k):
            if 0 <= scores[c] < min(limit, MAX_SCORE):
                limit = scores[c]
        limit = limit * (1 + 3 * self.centers.tolerance) + 2 * MIN_SCORE
        for c in range(first, self.centers.k):
            if scores[c] < 0 or limit < scores[c]:
                continue
            cost = self.defined_cost(row, c) if self.finite else NAN
            if cost < best or label < 0:
                best, label = cost, c
        if not isfinite(best):
            self.finite = False
        return label

    def write_lists(self, Py_ssize_t length, labels, distances):
        """Write each row's `length` nearest centres in order, and their costs if wanted."""
        cdef double cycles = self.row_cycles(self.capacity) + length * 3 * self.capacity
        self.list_length = length
        self.pass_labels = <int32_t*>address(labels, "il", self.rows.n * length)
        self.pass_distances = <double*>address(distances, "d", self.rows.n * length)
        with nogil:
            self.load_all()
            self.rows.team.run_ranges(
                <RangeTask>self.list_task, <void*>self, self.rows.n,
                rows_per_task(self.rows.n, cycles), self.rows.n * cycles,
            )

    cdef void list_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t first, r, place, label, length = self.list_length
        cdef float* scores
        for first from start <= first < end by self.group_rows:
            self.rows.read(&block, first, min(first + self.group_rows, end), thread)
            scores = self.score_in_floats(block.row, block.count, 0, thread)
            for r in range(block.count):
                if self.rows.team.must_stop(thread):
                    return
                for place in range((first + r) * length, (first + r + 1) * length):
                    self.pass_labels[place] = label = self.decide(block.row[r], scores, 0)
                    scores[label] = -1
                    if self.pass_distances:
                        self.pass_distances[place] = self.defined_cost(block.row[r], label)
                scores += self.stride
