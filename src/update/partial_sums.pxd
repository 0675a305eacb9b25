"""The arithmetic on one cluster: adding a row, taking one out, and rounding the mean."""

from ..core.distances cimport doubles_at, last_doubles
from ..core.simd cimport (
    HALF, any_nonzero, mul_add_d, pieces, prefetch, prefetch_ragged, product_error, splat_d,
    sum_lanes_d, vd,
)
from ..core.double_double cimport add_twofold, add_with_error


cdef struct Tally:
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
    Tally* tally, bint arriving, double weight, bint weighted
) noexcept nogil:
    tally.moved[arriving] += 1
    if weighted:
        add_twofold(&tally.weight, &tally.weight_low, weight if arriving else -weight)
        tally.weight_lost += 0 if arriving else weight


cdef inline vd add_lanes(
    Tally* tally, vd* high, vd* low, vd value, vd center, vd weight, bint wide, bint weighted,
    vd distance,
) noexcept nogil:
    cdef vd product = value * weight
    cdef vd error = add_with_error(high, product)
    if weighted:
        error += product_error(value, weight, product)
    if wide or weighted or any_nonzero(error):  # floats seldom round in a double's sum
        low[0] += error
        tally.has_lows = True
    return mul_add_d(value - center, value - center, distance)


cdef inline void move_row(
    Tally* tally, bint arriving, const char* row, const char* next_row, const char* center,
    Py_ssize_t d, bint wide, double weight, bint weighted,
) noexcept nogil:
    cdef vd* high = <vd*>(tally + 1)
    cdef vd* low = high + pieces(d, HALF)
    cdef vd factor = splat_d(weight if arriving else -weight)
    cdef vd distance = splat_d(0), other = splat_d(0)
    cdef Py_ssize_t j = 0, size = 8 if wide else 4
    while j + HALF < d:
        prefetch(next_row + j * size)
        distance, other = other, add_lanes(
            tally, high, low, doubles_at(row, j, wide), doubles_at(center, j, wide), factor, wide,
            weighted, distance,
        )
        high += 1
        low += 1
        j += HALF
    # A masked load waits for its whole vector.
    prefetch_ragged(next_row + j * size, (4 if d <= 4 else HALF) * size)
    distance = other + add_lanes(
        tally, high, low, last_doubles(row, j, d - j, wide), last_doubles(center, j, d - j, wide),
        factor,
        wide, weighted, distance,
    )
    tally.cost[arriving] += distance * splat_d(weight) if weighted else distance
    note_move(tally, arriving, weight, weighted)


cdef inline void round_mean(
    const double* mean, Py_ssize_t width, Py_ssize_t d, char* rounded, bint wide
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        if wide:
            (<double*>rounded)[j] = mean[j] + mean[width + j]
        else:
            (<float*>rounded)[j] = mean[j] + mean[width + j]


cdef inline void weigh_move(
    Cluster* cluster, const double* mean, Py_ssize_t width, Py_ssize_t d, const char* center,
    const char* rounded, bint wide,
) noexcept nogil:
    """Work out what moving from `center` to `rounded` would do."""
    cdef Py_ssize_t j
    cdef vd old, new, step, shift = splat_d(0), drop = splat_d(0)
    cdef const vd* halves = <const vd*>mean
    for j from 0 <= j < d by HALF:
        old = last_doubles(center, j, min(d - j, <Py_ssize_t>HALF), wide)
        new = last_doubles(rounded, j, min(d - j, <Py_ssize_t>HALF), wide)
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
