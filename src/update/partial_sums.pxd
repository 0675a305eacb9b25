"""The arithmetic on one cluster: adding a row, taking one out, and rounding the mean."""

from ..core.distances cimport doubles_at, last_doubles
from ..core.double_double cimport add_double_double, add_with_error
from ..core.simd cimport (
    HALF, any_nonzero, ceil_div, mul_add_d, prefetch, prefetch_ragged, product_error, splat_d,
    sum_lanes_d, vd,
)


cdef struct PartialSum:
    # One part's share of one cluster. Its sums follow in memory: high halves, then low halves.
    Py_ssize_t count  # of rows with positive weight, at the last merge
    double weight, weight_low  # kept only for weighted rows
    # Since the last merge, for the rows that left [0] and came [1]:
    Py_ssize_t moved[2]
    double weight_lost
    bint has_lows  # whether any low half may differ from zero
    vd cost[2]  # lanes that add up to their weighted D^2


cdef struct Cluster:
    Py_ssize_t count, changes
    double weight
    double cost  # weighted D^2 of its rows to its centre
    double peak_cost, peak_weight  # the most since it was last added up from nothing
    double shift, drop  # what moving to its mean would do: squared distance, and cost saved
    bint worn  # to be added up again


cdef inline void note_move(
    PartialSum* partial, bint arriving, double weight, bint weighted
) noexcept nogil:
    partial.moved[arriving] += 1
    if weighted:
        add_double_double(&partial.weight, &partial.weight_low, weight if arriving else -weight)
        partial.weight_lost += 0 if arriving else weight


cdef inline vd add_lanes(
    PartialSum* partial, vd* high, vd* low, vd value, vd center, vd weight, bint is_float64,
    bint weighted, vd distance,
) noexcept nogil:
    cdef vd product = value * weight
    cdef vd error = add_with_error(high, product)
    if weighted:
        error += product_error(value, weight, product)
    if is_float64 or weighted or any_nonzero(error):  # floats seldom round in a double's sum
        low[0] += error
        partial.has_lows = True
    return mul_add_d(value - center, value - center, distance)


cdef inline void move_row(
    PartialSum* partial, bint arriving, const char* row, const char* next_row, const char* center,
    Py_ssize_t d, bint is_float64, double weight, bint weighted,
) noexcept nogil:
    cdef vd* high = <vd*>(partial + 1)
    cdef vd* low = high + ceil_div(d, HALF)
    cdef vd factor = splat_d(weight if arriving else -weight)
    cdef vd distance = splat_d(0), other = splat_d(0)
    cdef Py_ssize_t j = 0, size = 8 if is_float64 else 4
    while j + HALF < d:
        prefetch(next_row + j * size)
        distance, other = other, add_lanes(
            partial, high, low, doubles_at(row, j, is_float64), doubles_at(center, j, is_float64),
            factor, is_float64, weighted, distance,
        )
        high += 1
        low += 1
        j += HALF
    # A masked load waits for its whole vector.
    prefetch_ragged(next_row + j * size, (4 if d <= 4 else HALF) * size)
    distance = other + add_lanes(
        partial, high, low, last_doubles(row, j, d - j, is_float64),
        last_doubles(center, j, d - j, is_float64), factor, is_float64, weighted, distance,
    )
    partial.cost[arriving] += distance * splat_d(weight) if weighted else distance
    note_move(partial, arriving, weight, weighted)


cdef inline void round_mean(
    const double* mean, Py_ssize_t width, Py_ssize_t d, char* rounded, bint is_float64
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        if is_float64:
            (<double*>rounded)[j] = mean[j] + mean[width + j]
        else:
            (<float*>rounded)[j] = mean[j] + mean[width + j]


cdef inline void weigh_move(
    Cluster* cluster, const double* mean, Py_ssize_t width, Py_ssize_t d, const char* center,
    const char* rounded, bint is_float64,
) noexcept nogil:
    """Work out what moving from `center` to `rounded` would do."""
    cdef Py_ssize_t j
    cdef vd old, new, step, shift = splat_d(0), drop = splat_d(0)
    cdef const vd* halves = <const vd*>mean
    for j from 0 <= j < d by HALF:
        old = last_doubles(center, j, min(d - j, <Py_ssize_t>HALF), is_float64)
        new = last_doubles(rounded, j, min(d - j, <Py_ssize_t>HALF), is_float64)
        step = new - old
        shift = mul_add_d(step, step, shift)
        # |mean - old|^2 - |mean - new|^2, factored so that nothing large cancels.
        drop = mul_add_d(
            step,
            (halves[j // HALF] - old) + (halves[j // HALF] - new)
            + halves[(width + j) // HALF] * splat_d(2),
            drop,
        )
    cluster.shift = sum_lanes_d(shift)
    cluster.drop = cluster.weight * sum_lanes_d(drop)
    cluster.cost += 0 * cluster.shift  # a sum that overflowed shows in the inertia
