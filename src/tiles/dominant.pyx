"""Finds the few columns that are far larger than the rest, and packs them apart.

Beside ZIP codes, dates or -99999 for a missing value, the other columns vanish in the rounding of a
dot product, and every centre with the same code becomes a close call. So such columns are left out
of the dot products, and the microkernels add half their squared differences to the scores.

Each value is stored as the sum of two floats. With u = 2^-24, a difference g from a value of at
most L then errs by under 3 u |g| + 2^-45 L, and its square by under 7 u g^2 + 2^-66 L^2. Adding up
eight columns, and writing a lane number into the score, takes 40 u g^2 more. The squares are shrunk
by 48 u beforehand. So the bounds of error_bounds.pxd hold, where its lengths are those of the other
columns, once `absolute_error` is allowed for.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t

from ..core.distances cimport value_at
from ..core.simd cimport LANES, equal_i, load_i, mul_add, splat, splat_i, vf, vm
from ..core.tuning cimport (
    DOMINANCE_PROBES, MIN_CROWDED_PROBES, MIN_CROWDING, MIN_DOMINANCE, MIN_PROBED_PAIRS,
    MIN_UNPROBED_CENTERS,
)
from ..data.rows cimport Rows
from .packing cimport Packer, Panel, words_of

cdef double ROOT_OF_HALF = sqrt((1 - 48 * 2.0 ** -24) / 2)
cdef double MAX_LIMIT = 2.0 ** 48  # keeps the scores of rows in range far below SCORE_LIMIT


cdef inline double scaled_value(Packer packer, const char* row, Py_ssize_t j) noexcept nogil:
    return (
        value_at(row, j, packer.is_float64) * packer.scale
        + value_at(packer.offset, j, packer.is_float64)
    )


cdef void measure_spreads(Rows rows, Packer packer, double* spreads) noexcept nogil:
    """Write each column's second largest square in a sample, which one outlier cannot inflate.

    `spreads` holds 2 d zeros.
    """
    cdef double* largest = spreads + rows.d
    cdef Py_ssize_t j, probe
    cdef const char* row
    cdef double square
    for probe in range(DOMINANCE_PROBES):
        row = rows.row(probe * rows.n // DOMINANCE_PROBES, 0)
        for j in range(rows.d):
            square = scaled_value(packer, row, j) * scaled_value(packer, row, j)
            spreads[j] = max(spreads[j], min(largest[j], square))
            largest[j] = max(largest[j], square)


cdef int count_crowded(Rows rows, DominantColumns dominant, double rest) noexcept nogil:
    """The sampled rows that are far nearer to another than to the origin, as rows with a code are.

    `rest` is a typical squared distance in the other columns.
    """
    cdef double values[DOMINANCE_PROBES][MAX_DOMINANT_COLUMNS]
    cdef const char* row
    cdef double norm, gap, least
    cdef int probe, other, j, count = 0
    for probe in range(DOMINANCE_PROBES):
        row = rows.row(probe * rows.n // DOMINANCE_PROBES, 0)
        for j in range(dominant.count):
            values[probe][j] = scaled_value(dominant.packer, row, dominant.columns[j])
    for probe in range(DOMINANCE_PROBES):
        norm, least = 0, INFINITY
        for j in range(dominant.count):
            norm += values[probe][j] ** 2
        for other in range(probe):
            gap = 0
            for j in range(dominant.count):
                gap += (values[probe][j] - values[other][j]) ** 2
            least = min(least, gap)
        count += norm > MIN_CROWDING * (least + rest)
    return count


@cython.final
cdef class DominantColumns:
    """Those that matter to k centres, so none if k is 0. A poor choice changes no label."""

    def __cinit__(self, Rows rows not None, Packer packer not None, Py_ssize_t k):
        self.packer = packer
        if rows.n * k < MIN_PROBED_PAIRS:
            return
        cdef double* spreads = <double*>rows.arena.zeros(2 * rows.d * sizeof(double))
        measure_spreads(rows, packer, spreads)
        cdef Py_ssize_t j, column
        cdef double spread, rest, widest = 0, others = 0
        cdef int count
        for count in range(1, min(rows.d // 2, <Py_ssize_t>MAX_DOMINANT_COLUMNS) + 1):
            column = 0
            for j in range(rows.d):
                if spreads[j] > spreads[column]:
                    column = j
            self.columns[count - 1], spread, spreads[column] = column, spreads[column], 0
            widest, rest = max(widest, spread), 0
            for j in range(rows.d):
                rest += spreads[j]
            if spread > MIN_DOMINANCE * rest > 0 and 16 * sqrt(widest) < MAX_LIMIT:
                self.count, others = count, rest
                # As far out as possible, while the error stays tiny beside the other columns.
                self.limit = min(max(16 * sqrt(widest), 2.0 ** 22 * sqrt(rest)), MAX_LIMIT)
        # Without crowding, a few centres lie so far apart in these columns that floats will do.
        if self.count and k < MIN_UNPROBED_CENTERS:
            self.count *= count_crowded(rows, self, others / 4) >= MIN_CROWDED_PROBES
        self.absolute_error = self.count * 2.0 ** -64 * self.limit * self.limit

    cdef void leave_out(self, Panel* floats) noexcept nogil:
        """Set the dominant columns of a packed panel to zero."""
        cdef vf* values = words_of(floats)
        cdef vf even = splat(0), odd = splat(0)
        cdef Py_ssize_t j
        for j in range(self.count):
            values[self.columns[j]] = splat(0)
        for j in range(0, self.packer.d, 2):
            even = mul_add(values[j], values[j], even)
            odd = mul_add(values[j + 1], values[j + 1], odd)
        floats.norm = even + odd

    cdef vm write(self, const char* const* vectors, double limit, vf* out) noexcept nogil:
        """Write two words for each column of LANES vectors. Returns the lanes within `limit`.

        A value beyond it is written as the limit, which can only shorten its differences from rows
        that are in range.
        """
        cdef int32_t is_beyond[LANES]
        cdef double value
        cdef float high
        cdef int j, lane
        for lane in range(LANES):
            is_beyond[lane] = False
            for j in range(self.count):
                value = scaled_value(self.packer, vectors[lane], self.columns[j])
                if not fabs(value) <= limit:
                    is_beyond[lane], value = True, limit if value > 0 else -limit
                value *= ROOT_OF_HALF
                high = <float>value
                (<float*>(out + 2 * j))[lane] = high
                (<float*>(out + 2 * j + 1))[lane] = value - high
        return equal_i(load_i(is_beyond), splat_i(False))
