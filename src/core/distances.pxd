"""Squared distances between one row and one centre, and the rule that decides near ties.

Rows and centres are `d` contiguous doubles where `is_float64` is set, and floats otherwise. There
are three ways to compute a distance. `defined_distance` is slow, and defines which centre is
nearest. `precise_distance` adds the same float64 terms in vector order. `quick_distance` works in
the rows' own dtype.
"""

from libc.math cimport fabs

from .simd cimport (
    HALF, LANES, any_nonzero, load, load_d, load_first, load_first_d, mul_add, mul_add_d,
    prefetch_bytes, prefetch_ragged, splat, splat_d, store_d, sum_lanes, sum_lanes_d, vd, vf, widen,
    widen_first,
)


cdef struct Centers:
    const char* data
    Py_ssize_t k, d, row_bytes
    bint is_float64
    double tolerance  # bounds the relative gap between quick_distance and the definition


cdef struct Candidate:
    # A candidate for a row's nearest centre.
    Py_ssize_t label
    double distance  # from quick_distance


cdef inline Centers describe_centers(
    const void* data, Py_ssize_t k, Py_ssize_t d, bint is_float64
) noexcept nogil:
    # A sum of squares that goes through m roundings has a relative error of about m unit roundoffs.
    # The definition and precise_distance each take at most d + 8 roundings of 1.2e-16. The sum in
    # floats takes d / LANES + 8 roundings of 6e-8.
    cdef double tolerance = (d + 8) * 2.4e-16 + (0 if is_float64 else (d // LANES + 12) * 6.5e-8)
    return Centers(<const char*>data, k, d, d * (8 if is_float64 else 4), is_float64, tolerance)


cdef inline const char* center_at(const Centers* centers, Py_ssize_t label) noexcept nogil:
    return centers.data + label * centers.row_bytes


cdef inline double value_at(const char* row, Py_ssize_t j, bint is_float64) noexcept nogil:
    return (<const double*>row)[j] if is_float64 else <double>(<const float*>row)[j]


cdef inline void set_value(char* row, Py_ssize_t j, double value, bint is_float64) noexcept nogil:
    if is_float64:
        (<double*>row)[j] = value
    else:
        (<float*>row)[j] = value


cdef inline vd doubles_at(const char* row, Py_ssize_t j, bint is_float64) noexcept nogil:
    if is_float64:
        return load_d(<const double*>row + j)
    return widen(<const float*>row + j)


cdef inline vd last_doubles(
    const char* row, Py_ssize_t j, int count, bint is_float64
) noexcept nogil:
    """The `count` values from column j on, as doubles, followed by zeros."""
    if is_float64:
        return load_first_d(<const double*>row + j, count)
    return widen_first(<const float*>row + j, count)


cdef inline double defined_distance(
    const char* row, const char* center, Py_ssize_t d, bint is_float64
) noexcept nogil:
    """The definition: float64 differences, squared and added in column order, never fused."""
    cdef Py_ssize_t i, j = 0
    cdef double squares[HALF]
    cdef double total = 0
    cdef vd gaps
    while j < d:
        if j + HALF <= d:
            gaps = doubles_at(row, j, is_float64) - doubles_at(center, j, is_float64)
        else:
            gaps = last_doubles(row, j, d - j, is_float64) - last_doubles(
                center, j, d - j, is_float64
            )
        if any_nonzero(gaps):  # rows that tie often agree in most columns, which add nothing
            store_d(squares, gaps * gaps)
            for i in range(HALF):
                total += squares[i]
        j += HALF
    return total


cdef inline void defined_distances(
    const vd* columns, const char* center, Py_ssize_t d, bint is_float64, vd* out
) noexcept nogil:
    """`defined_distance` for LANES rows at once. `columns` has two vectors for each column.

    Each lane must round exactly as that function does: in column order, and never fused.
    """
    cdef vd difference, value
    cdef Py_ssize_t j
    cdef int half
    out[0] = out[1] = splat_d(0)
    for j in range(d):
        value = splat_d(value_at(center, j, is_float64))
        for half in range(2):
            difference = columns[2 * j + half] - value
            out[half] += difference * difference


cdef inline vd distance_lanes(
    const char* row, const char* ahead, const char* center, Py_ssize_t d, bint is_float64
) noexcept nogil:
    """A vector whose lanes add up to precise_distance. Prefetches the row `ahead`, if any."""
    cdef Py_ssize_t j = 0, size = 8 if is_float64 else 4
    cdef int part
    cdef vd difference, total = splat_d(0)
    cdef vd totals[4]
    if d > 4 * HALF:
        for part in range(4):
            totals[part] = total
        while j + 4 * HALF < d:
            if ahead:
                prefetch_bytes(ahead + j * size, 4 * HALF * size)
            for part in range(4):
                difference = doubles_at(row, j, is_float64) - doubles_at(center, j, is_float64)
                totals[part] = mul_add_d(difference, difference, totals[part])
                j += HALF
        total = (totals[0] + totals[1]) + (totals[2] + totals[3])
    if ahead:
        prefetch_ragged(ahead + j * size, (d - j) * size)
    while j + HALF < d:
        difference = doubles_at(row, j, is_float64) - doubles_at(center, j, is_float64)
        total = mul_add_d(difference, difference, total)
        j += HALF
    difference = last_doubles(row, j, d - j, is_float64) - last_doubles(
        center, j, d - j, is_float64
    )
    return mul_add_d(difference, difference, total)


cdef inline double precise_distance(
    const char* row, const char* center, Py_ssize_t d, bint is_float64
) noexcept nogil:
    """The distance in float64, added up in vector order. Seeding and the inertia use it."""
    if is_float64:
        return sum_lanes_d(distance_lanes(row, NULL, center, d, True))
    return sum_lanes_d(distance_lanes(row, NULL, center, d, False))


cdef inline bint is_quick_float(double total) noexcept nogil:
    """Whether a sum of squares in floats is clear of underflow and overflow."""
    return 1e-24 < total < 1e38


cdef inline double capped_sum(double total, bint is_float64) noexcept nogil:
    """A sum of squares in the rows' dtype, or a lower bound on it if it has overflowed."""
    return min(total, 1e308 if is_float64 else 1e38)


cdef inline double quick_distance(
    const Centers* centers, const char* row, Py_ssize_t label
) noexcept nogil:
    """The cheapest distance within `centers.tolerance` of the definition."""
    cdef const float* x = <const float*>row
    cdef const float* c = <const float*>center_at(centers, label)
    cdef Py_ssize_t j = 0, d = centers.d
    cdef vf difference, even = splat(0), odd = splat(0)
    cdef double total
    if not centers.is_float64:
        while j + 2 * LANES <= d:
            difference = load(x + j) - load(c + j)
            even = mul_add(difference, difference, even)
            difference = load(x + j + LANES) - load(c + j + LANES)
            odd = mul_add(difference, difference, odd)
            j += 2 * LANES
        if j + LANES <= d:
            difference = load(x + j) - load(c + j)
            even = mul_add(difference, difference, even)
            j += LANES
        if j < d:
            difference = load_first(x + j, d - j) - load_first(c + j, d - j)
            odd = mul_add(difference, difference, odd)
        total = sum_lanes(even + odd)
        if is_quick_float(total):
            return total
    return precise_distance(row, <const char*>c, d, centers.is_float64)


cdef inline Candidate candidate_for(
    const Centers* centers, const char* row, Py_ssize_t label
) noexcept nogil:
    return Candidate(label, quick_distance(centers, row, label))


cdef inline bint is_close(const Centers* centers, double a, double b) noexcept nogil:
    """Whether the definition might order two quick distances the other way. True for NaN."""
    return not fabs(a - b) > centers.tolerance * (a + b) + 1e-300  # 1e-300 covers underflow


cdef inline Candidate settle(
    const Centers* centers, const char* row, Candidate* best, Candidate candidate
) noexcept nogil:
    """Leave in `best` whichever centre is nearer by the definition, and return the other.

    The lower label wins a tie. Every search and strategy decides its near ties here.
    """
    cdef double distances[2]
    cdef double best_distance = best.distance, new_distance = candidate.distance
    distances[0], distances[1] = best_distance, new_distance
    cdef bint wins = new_distance < best_distance
    if is_close(centers, best_distance, new_distance):
        best_distance = defined_distance(
            row, center_at(centers, best.label), centers.d, centers.is_float64
        )
        new_distance = defined_distance(
            row, center_at(centers, candidate.label), centers.d, centers.is_float64
        )
        wins = new_distance < best_distance or (
            new_distance == best_distance and candidate.label < best.label
        )
    # The swap has no branch, which would be mispredicted. It goes field by field, because copying
    # whole structs would stall the loads that follow.
    cdef Py_ssize_t swap = (best.label ^ candidate.label) & -<Py_ssize_t>wins
    best.label, best.distance = best.label ^ swap, distances[wins]
    return Candidate(candidate.label ^ swap, distances[1 - wins])
