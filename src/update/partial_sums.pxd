"""The arithmetic on one cluster's sums: adding a row, taking one out, and rounding the mean.

Sums are double-double. Each is an array of high halves, followed by an array of low halves.
"""

from ..core.distances cimport doubles_at, last_doubles, set_value
from ..core.double_double cimport add_double_double, add_with_error
from ..core.simd cimport (
    HALF, any_nonzero, ceil_div, mul_add_d, prefetch, prefetch_ragged, product_error, splat_d,
    sum_lanes_d, vd,
)


cdef struct PartialSum:
    # What one part of the rows adds to one cluster. The sums of its columns follow it in memory.
    Py_ssize_t count  # of rows with positive weight, at the last merge
    double weight, weight_low  # a double-double, updated row by row only if there are weights
    # `moved` and `cost` cover the rows that have left [0] and arrived [1] since the last merge.
    Py_ssize_t moved[2]
    double weight_lost  # the weight of those that have left
    bint has_lows  # whether any low half may differ from zero
    vd cost[2]  # lanes that add up to their weighted squared distances to the centre


cdef struct Cluster:
    Py_ssize_t count  # of rows with positive weight
    Py_ssize_t changes  # rows that had left or arrived at the last merge
    double weight
    double cost  # the weighted sum of its rows' squared distances to its centre
    double peak_cost, peak_weight  # the largest since its sums were last cleared
    double shift  # the squared distance from its centre to its mean; -1 if no move is planned
    double saving  # the cost that this move would save
    bint needs_recount  # whether cancellation has cost its sums too many digits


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
    """Add one vector of a row to the sums. Returns `distance` plus its squared differences."""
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
    """Add a row to a partial sum if it is `arriving`, or take it out. Prefetches `next_row`."""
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
    # A masked load waits for every cache line under its vector, so all of those are prefetched.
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
    """Write a double-double mean, whose halves are `width` apart, to `rounded`."""
    cdef Py_ssize_t j
    for j in range(d):
        set_value(rounded, j, mean[j] + mean[width + j], is_float64)


cdef inline void measure_move(
    Cluster* cluster, const double* mean, Py_ssize_t width, Py_ssize_t d, const char* center,
    const char* rounded, bint is_float64,
) noexcept nogil:
    """Set the cluster's `shift` and `saving` for a move from `center` to `rounded`."""
    cdef Py_ssize_t j
    cdef vd old, new, step, shift = splat_d(0), saving = splat_d(0)
    cdef const vd* halves = <const vd*>mean
    for j from 0 <= j < d by HALF:
        old = last_doubles(center, j, min(d - j, <Py_ssize_t>HALF), is_float64)
        new = last_doubles(rounded, j, min(d - j, <Py_ssize_t>HALF), is_float64)
        step = new - old
        shift = mul_add_d(step, step, shift)
        # |mean - old|^2 - |mean - new|^2, factored so that nothing large cancels.
        saving = mul_add_d(
            step,
            (halves[j // HALF] - old) + (halves[j // HALF] - new)
            + halves[(width + j) // HALF] * splat_d(2),
            saving,
        )
    cluster.shift = sum_lanes_d(shift)
    cluster.saving = cluster.weight * sum_lanes_d(saving)
    cluster.cost += 0 * cluster.shift  # NaN if a sum overflowed, so that the inertia shows it
