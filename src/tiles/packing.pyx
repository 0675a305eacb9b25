"""Packs rows and centres into panels for the microkernels, as floats or quantised to integers.

Packing subtracts a robust centre of the data, which keeps dot products from cancelling, and scales
by a power of two, which keeps squares within the range of float32. The results are the "scaled
coordinates" in which all bounds on distances are kept.
"""

cimport cython
from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.string cimport memcpy

from ..core.distances cimport value_at
from ..core.real cimport Real
from ..core.simd cimport (
    HALF, LANES, ROW_LEVELS, as_int, ceil_div, column_at, column_at_d, dot2, dot4, load, load_d,
    load_first, load_first_d, magnitude, maximum, mul_add, mul_add_d, mul_sub, narrow, prefetch,
    root, round_up, shift_left, splat, splat_d, splat_i, to_float, transpose, vd, vf, vi,
    wrapping_add,
)
from ..core.tuning cimport MAX_REMEDIAN_LEVELS
from ..data.rows cimport Rows

cdef enum:
    # Scaling brings the extent of a sample of the rows to about 2^20. Floats can then hold the
    # squares of rows that are 2^30 times farther out, and of differences 2^60 times smaller.
    EXTENT_EXPONENT = 20


cdef void median_of_three(Real* a, const Real* b, const Real* c, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        a[j] = max(min(a[j], b[j]), min(max(a[j], b[j]), c[j]))


cdef void remedian(
    Rows rows, Py_ssize_t first, Py_ssize_t count, int levels, char* out
) noexcept nogil:
    """Write to `out` the remedian (Rousseeuw and Bassett 1990) of 3^levels evenly spread rows.

    `out` also serves as scratch, and must have space for 2 * levels + 1 rows.
    """
    cdef Py_ssize_t third, size = rows.row_bytes
    if levels == 0:
        memcpy(out, rows.row(first + count // 2, 0), size)
        return
    for third in range(3):
        remedian(rows, first + third * (count // 3), count // 3, levels - 1, out + third * size)
    if rows.is_float64:
        median_of_three(<double*>out, <double*>(out + size), <double*>(out + 2 * size), rows.d)
    else:
        median_of_three(<float*>out, <float*>(out + size), <float*>(out + 2 * size), rows.d)


cdef inline vf scaled_columns(
    const char* row, const char* offset, double scale, Py_ssize_t j, int count, bint is_float64
) noexcept nogil:
    """Centre and scale `count` columns from j. Doubles take one more, negligible, rounding."""
    cdef const float* x = <const float*>row + j
    cdef const double* y = <const double*>row + j
    cdef const double* o = <const double*>offset + j
    cdef vd low, high = splat_d(0)
    if not is_float64:
        return mul_add(
            load(x) if count == LANES else load_first(x, count), splat(scale),
            load(<const float*>offset + j),
        )
    low = load_d(y) if count >= HALF else load_first_d(y, count)
    if count > HALF:
        high = load_d(y + HALF) if count == LANES else load_first_d(y + HALF, count - HALF)
        high = mul_add_d(high, splat_d(scale), load_d(o + HALF))
    return narrow(mul_add_d(low, splat_d(scale), load_d(o)), high)


cdef inline vf pack_columns(
    const char* const* row, const char* offset, double scale, Py_ssize_t j, int count, int n_out,
    bint is_float64, vf* out,
) noexcept nogil:
    """Transpose `count` columns into `out`, with zeros up to `n_out`, and sum their squares."""
    cdef vf square[LANES]
    cdef vf even = splat(0), odd = splat(0)
    cdef int i
    for i in range(LANES):
        square[i] = scaled_columns(row[i], offset, scale, j, count, is_float64)
    transpose(square)
    for i in range(0, n_out, 2):
        out[j + i] = square[i]
        out[j + i + 1] = square[i + 1]
        even = mul_add(square[i], square[i], even)
        odd = mul_add(square[i + 1], square[i + 1], odd)
    return even + odd


cdef inline vf pack_last_columns(
    const char* const* row, const char* offset, double scale, Py_ssize_t first, Py_ssize_t d,
    bint is_float64, vf* out,
) noexcept nogil:
    """Like `pack_columns`, for the last four columns or fewer, which it reads one at a time."""
    cdef vf squares = splat(0)
    cdef Py_ssize_t j
    for j in range(first + 1, first + 4):
        out[j] = splat(0)
    for j in range(first, d):
        if is_float64:
            out[j] = scaled_doubles(
                column_at_d(row, j), column_at_d(row + HALF, j), offset, j, scale
            )
        else:
            out[j] = scaled_floats(column_at(row, j), offset, j, scale)
        squares = mul_add(out[j], out[j], squares)
    return squares


cdef inline void prefetch_panel(
    const char* const* row, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef int i
    while first < end:
        for i in range(LANES):
            prefetch(row[i] + first)
        first += 64


cdef inline void pack_panel(
    const char* const* row, const char* const* ahead, const char* offset, double scale,
    Py_ssize_t d, bint is_float64, Panel* panel,
) noexcept nogil:
    cdef vf* out = words_of(panel)
    cdef vf norm = splat(0)
    cdef Py_ssize_t reach, j = 0, size = 8 if is_float64 else 4
    while j + LANES <= d:
        if ahead:
            prefetch_panel(ahead, j * size, (j + LANES) * size)
        norm += pack_columns(row, offset, scale, j, LANES, LANES, is_float64, out)
        j += LANES
    cdef int rest = d - j
    if ahead and (d * size > 16 or ahead[1] - ahead[0] > 64):  # else the hardware keeps up
        prefetch_panel(ahead, j * size, d * size)
        # A masked load waits for its whole vector, so prefetch that vector's last byte too.
        reach = d * size if rest <= 4 else (
            j + (HALF if is_float64 and rest <= HALF else LANES)
        ) * size
        prefetch_panel(ahead, reach - 1, reach)
    if rest > 12:
        norm += pack_columns(row, offset, scale, j, rest, min(16, <int>LANES), is_float64, out)
    elif rest > 8:
        norm += pack_columns(row, offset, scale, j, rest, min(12, <int>LANES), is_float64, out)
    elif rest > 4:
        norm += pack_columns(row, offset, scale, j, rest, min(8, <int>LANES), is_float64, out)
    elif rest > 0:
        norm += pack_last_columns(row, offset, scale, j, d, is_float64, out)
    panel.norm = norm


@cython.final
cdef class Packer:
    """Chooses an origin and a scale from a sample of the rows, and packs vectors with them.

    A poor choice makes the bounds looser, and so costs time, but never changes a label.
    """

    def __cinit__(self, Rows rows not None):
        cdef int exponent, levels = 0
        while levels < MAX_REMEDIAN_LEVELS and rows.n >> (3 * levels + 4):
            levels += 1
        self.d, self.is_float64 = rows.d, rows.is_float64
        self.offset = <char*>rows.arena.zeros(round_up(rows.d, LANES) * sizeof(double))
        cdef char* medians = <char*>rows.arena.take((2 * levels + 1) * rows.row_bytes)
        remedian(rows, 0, rows.n, levels, medians)

        # If the rows hardly differ, a share of the origin's magnitude stands in for their extent.
        cdef double middle, extent = 0
        cdef Py_ssize_t j, sample
        cdef const char* row
        for sample in range(levels + 1):
            row = rows.row(rows.n * sample // (levels + 1), 0)
            for j in range(rows.d):
                middle = value_at(medians, j, rows.is_float64)
                extent = max(
                    extent, fabs(value_at(row, j, rows.is_float64) - middle), fabs(middle) / 64
                )
        frexp(extent if 0 < extent and isfinite(extent) else 1024, &exponent)
        # Within these limits the scale fits the dtype, and float64 neither overflows nor underflows
        # on distances that the scaled floats can tell apart.
        cdef int limit = 440 if rows.is_float64 else 120
        self.scale = ldexp(1, max(-limit, min(EXTENT_EXPONENT - exponent, limit)))
        for j in range(rows.d):
            if rows.is_float64:
                (<double*>self.offset)[j] = -value_at(medians, j, True) * self.scale
            else:
                (<float*>self.offset)[j] = -value_at(medians, j, False) * self.scale

    cdef void pack(
        self, const char* const* row, const char* const* ahead, Panel* panel
    ) noexcept nogil:
        """Pack LANES rows into `panel` as floats, with zeros up to a multiple of four columns.

        Meanwhile it prefetches the LANES rows in `ahead`, unless that is NULL.
        """
        if self.is_float64:
            pack_panel(row, ahead, self.offset, self.scale, self.d, True, panel)
        else:
            pack_panel(row, ahead, self.offset, self.scale, self.d, False, panel)


cdef inline void round_panel(
    const Panel* floats, Py_ssize_t d, vf step, int bits, int offset, Panel* integers
) noexcept nogil:
    cdef const vf* values = words_of(floats)
    cdef vi* out = <vi*>words_of(integers)
    cdef vf errors[4]
    cdef vf squares[4]
    # Adding 1.5 x 2^23 rounds to an integer, which lands in the low bits of the float.
    cdef vf shifted, level, error, rounder = splat(12582912 + offset), inverse = splat(1) / step
    cdef vi word = splat_i(0)
    cdef vi exact[2]  # sums of squares, for 16 bits
    exact[0] = exact[1] = word
    cdef Py_ssize_t j
    cdef int i
    for i in range(4):
        errors[i] = squares[i] = splat(0)
    for j in range(0, d, 4):
        for i in range(4):
            shifted = mul_add(values[j + i], inverse, rounder)
            level = shifted - rounder
            error = mul_sub(level, step, values[j + i])
            errors[i] = mul_add(error, error, errors[i])
            if bits == 8:
                squares[i] = mul_add(level, level, squares[i])
            word |= shift_left(as_int(shifted) & splat_i((1 << bits) - 1), bits * i % 32)
            if bits * (i + 1) % 32 == 0:
                if bits == 16:
                    exact[i // 2] = dot2(exact[i // 2], word, word)
                out[0], word = word, splat_i(0)
                out += 1

    if bits == 16:
        squares[0] = to_float(wrapping_add(exact[0], exact[1]))
    # A sum of d squares is within d units of rounding, and d is under 2^14, so the factor 1.001
    # covers it. Rounding in the scaling, and in each error above, adds under 8 units of the length
    # to the radius.
    integers.norm = ((squares[0] + squares[1]) + (squares[2] + squares[3])) * step * step
    integers.length = root(integers.norm) * splat(1.001)
    integers.radius = mul_add(
        integers.length, splat(5e-7),
        root((errors[0] + errors[1]) + (errors[2] + errors[3])) * splat(1.001),
    )
    integers.step = step
    integers.bias = splat_i(0)


cdef void quantise(
    const Panel* floats, Py_ssize_t d, Precision precision, bint are_centers, Panel* integers
) noexcept nogil:
    """Round each vector of `floats` into `integers`, with a step of its own.

    The bytes of rows are offset to make them unsigned, as the dot product instructions require.
    """
    cdef vf peak[4]
    cdef Py_ssize_t j
    cdef int i
    for i in range(4):
        peak[i] = splat(1e-18)
    if precision == SHORTS:
        peak[0] = maximum(root(floats.norm), peak[0])
        round_panel(floats, d, peak[0] / splat(SHORT_LENGTH), 16, 0, integers)
        return
    for j in range(0, d, 4):
        for i in range(4):
            peak[i] = maximum(peak[i], magnitude(words_of(floats)[j + i]))
    cdef vf step = maximum(maximum(peak[0], peak[1]), maximum(peak[2], peak[3]))
    step *= splat(1.0 / (127 if are_centers else ROW_LEVELS))
    round_panel(floats, d, step, 8, 0 if are_centers else ROW_LEVELS + 1, integers)
    cdef vi offsets = splat_i(<int>(0x01010101u * (ROW_LEVELS + 1)))
    if are_centers:
        for j in range(ceil_div(d, 4)):
            integers.bias = dot4(integers.bias, offsets, as_int(words_of(integers)[j]))
        integers.bias = -integers.bias
