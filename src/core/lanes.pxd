"""One vector of floats or of doubles, for kernels that work in the rows' own dtype.

`is_float64` must be a constant at each call, so that the compiler drops the field that is not used.
"""

from .simd cimport (
    doubles_as_float, held, held_d, load, load_d, load_first, load_first_d, magnitude, magnitude_d,
    mul_add, mul_add_d, splat, splat_d, store, store_d, store_first, sum_lanes, sum_lanes_d, vd, vf,
    where_equal, where_equal_d,
)

cdef enum:
    # Columns that are added in floats between compensations. More are faster, but less accurate.
    PLAIN_SUM_COLUMNS = 32


cdef enum ColumnTerm:  # what one column adds to a sum over a row and a point
    SQUARES  # the squared difference
    PRESENT_SQUARES  # the same, or nothing if the row's value is NaN
    MAGNITUDES  # the absolute difference
    MATCHES  # 1 if they are equal


cdef struct Lanes:
    vf floats
    vd doubles


cdef inline Lanes same_lanes(double value) noexcept nogil:
    cdef Lanes lanes
    lanes.floats, lanes.doubles = splat(value), splat_d(value)
    return lanes


cdef inline Lanes lanes_at(const char* values, bint is_float64) noexcept nogil:
    """Load one vector, and keep it in a register however often it is used."""
    cdef Lanes lanes = same_lanes(0)
    if is_float64:
        lanes.doubles = held_d(load_d(<const double*>values))
    else:
        lanes.floats = held(load(<const float*>values))
    return lanes


cdef inline Lanes last_lanes(const char* values, Py_ssize_t size, bint is_float64) noexcept nogil:
    """Load the first `size` bytes of a vector, and fill the rest with zeros."""
    cdef Lanes lanes = same_lanes(0)
    if is_float64:
        lanes.doubles = load_first_d(<const double*>values, size >> 3)
    else:
        lanes.floats = load_first(<const float*>values, size >> 2)
    return lanes


cdef inline Lanes repeated_value(const char* values, Py_ssize_t j, bint is_float64) noexcept nogil:
    cdef Lanes lanes = same_lanes(0)
    if is_float64:
        lanes.doubles = splat_d((<const double*>values)[j])
    else:
        lanes.floats = splat((<const float*>values)[j])
    return lanes


cdef inline void store_lanes(char* out, Lanes lanes, bint is_float64) noexcept nogil:
    if is_float64:
        store_d(<double*>out, lanes.doubles)
    else:
        store(<float*>out, lanes.floats)


cdef inline void store_first_lanes(
    char* out, Lanes lanes, Py_ssize_t size, bint is_float64
) noexcept nogil:
    """Store only the first `size` bytes of a vector."""
    store_first(
        <float*>out, doubles_as_float(lanes.doubles) if is_float64 else lanes.floats, size >> 2
    )


cdef inline Lanes times(Lanes a, Lanes b, bint is_float64) noexcept nogil:
    if is_float64:
        a.doubles *= b.doubles
    else:
        a.floats *= b.floats
    return a


cdef inline void add_squared_difference(
    Lanes* total, Lanes a, Lanes b, bint is_float64
) noexcept nogil:
    if is_float64:
        total.doubles = mul_add_d(a.doubles - b.doubles, a.doubles - b.doubles, total.doubles)
    else:
        total.floats = mul_add(a.floats - b.floats, a.floats - b.floats, total.floats)


cdef inline vd add_term_d(vd total, vd value, vd point, ColumnTerm term) noexcept nogil:
    cdef vd gap = value - point
    if term == MATCHES:
        return total + where_equal_d(value, point, splat_d(1))
    if term == MAGNITUDES:
        return total + magnitude_d(gap)
    if term == PRESENT_SQUARES:
        gap = where_equal_d(value, value, gap)
    return mul_add_d(gap, gap, total)


cdef inline vf add_term(vf total, vf value, vf point, ColumnTerm term) noexcept nogil:
    cdef vf gap = value - point
    if term == MATCHES:
        return total + where_equal(value, point, splat(1))
    if term == MAGNITUDES:
        # Zen has separate adders, which the subtractions keep busy.
        return mul_add(magnitude(gap), held(splat(1)), total)
    if term == PRESENT_SQUARES:
        gap = where_equal(value, value, gap)
    return mul_add(gap, gap, total)


cdef inline double lane_total(Lanes lanes, bint is_float64) noexcept nogil:
    return sum_lanes_d(lanes.doubles) if is_float64 else sum_lanes(lanes.floats)


cdef inline void add_columns(
    const char* const* rows, int height, const char* chunk, int width, int stride, Py_ssize_t first,
    Py_ssize_t end, ColumnTerm term, bint is_float64, Lanes* totals,
) noexcept nogil:
    """Add the terms of the columns from `first` to `end` to a tile's totals."""
    cdef Lanes column[4]
    cdef Lanes value
    cdef Lanes* total
    cdef Py_ssize_t j
    cdef int r, v
    for j in range(first, end):
        for v in range(width):
            column[v] = lanes_at(chunk + (j * stride + v) * sizeof(vf), is_float64)
        for r in range(height):
            value = repeated_value(rows[r], j, is_float64)
            for v in range(width):
                total = totals + r * width + v
                if is_float64:
                    total.doubles = add_term_d(
                        total.doubles, value.doubles, column[v].doubles, term
                    )
                else:
                    total.floats = add_term(total.floats, value.floats, column[v].floats, term)


cdef inline void distance_tile(
    const char* const* rows, int height, const char* chunk, int width, int stride, Py_ssize_t d,
    ColumnTerm term, bint is_float64, Lanes* totals,
) noexcept nogil:
    """Write the sums of terms for `height` rows and a chunk of points to totals[row][vector].

    The chunk is transposed, with one point in each lane. It has `stride` vectors for each column in
    turn, of which `width` are used. Equal terms all round the same way, so floats need Kahan's
    compensated summation: each group of columns starts from what the last group lost to rounding.
    """
    cdef vf compensated[16]
    cdef vf total
    cdef Py_ssize_t first = 0, end = d if is_float64 else min(d, <Py_ssize_t>PLAIN_SUM_COLUMNS)
    cdef int r
    for r in range(height * width):
        totals[r] = same_lanes(0)
    add_columns(rows, height, chunk, width, stride, 0, end, term, is_float64, totals)
    if end == d:
        return
    for r in range(height * width):
        compensated[r], totals[r].floats = totals[r].floats, splat(0)
    while end < d:
        first, end = end, min(end + PLAIN_SUM_COLUMNS, d)
        add_columns(rows, height, chunk, width, stride, first, end, term, False, totals)
        for r in range(height * width):
            total = compensated[r] + totals[r].floats
            totals[r].floats -= total - compensated[r]
            compensated[r] = total
    for r in range(height * width):
        totals[r].floats = compensated[r]
