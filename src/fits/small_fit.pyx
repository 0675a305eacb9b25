"""Greedy k-means++ and Lloyd's steps on a problem so small that any set-up would dominate.

Every distance is computed by the definition, on one thread.
"""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from ..core.distances cimport defined_distances
from ..core.memory cimport Arena
from ..core.rng cimport uniform
from ..core.simd cimport (
    HALF, LANES, bits_of, column_at_d, equal_i, first_bits, if_less_d, load_d, load_i, minimum_d,
    mul_add_d, narrow, round_up, splat_d, store_d, store_i, sum_lanes_d, to_int, vd, vi,
)
from ..data.rows cimport point_at


cdef inline Py_ssize_t sum_width(Py_ssize_t d) noexcept nogil:
    return round_up(d, HALF) + HALF


cdef int allocate_fit(
    SmallFit* fit, Arena arena, Py_ssize_t n, Py_ssize_t d, Py_ssize_t k
) except -1:
    n = round_up(n, LANES)
    fit.d, fit.k = d, k
    fit.rows, fit.columns = <double*>arena.zeros(8 * (n * d + HALF)), <vd*>arena.take(8 * n * d)
    fit.weights, fit.distances = <double*>arena.take(8 * n), <double*>arena.take(8 * n)
    fit.labels, fit.masses = <int32_t*>arena.zeros(4 * n), <double*>arena.take(8 * n)
    fit.centers = <double*>arena.zeros(8 * (k * d + HALF))
    fit.sums = <double*>arena.take(8 * k * sum_width(d))
    return 0


cdef void transpose_rows(SmallFit* fit) noexcept nogil:
    cdef const char* rows[LANES]
    cdef Py_ssize_t i, j, d = fit.d
    for i from 0 <= i < fit.n by LANES:
        point_at(rows, <char*>(fit.rows + i * d), fit.n - i, 8 * d)
        for j in range(d):
            fit.columns[i // HALF * d + 2 * j] = column_at_d(rows, j)
            fit.columns[i // HALF * d + 2 * j + 1] = column_at_d(rows + HALF, j)
    for i in range(fit.n, round_up(fit.n, LANES)):
        fit.weights[i] = 0


cdef void round_centers(SmallFit* fit) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(0 if fit.is_float64 else fit.k * fit.d):
        fit.centers[j] = <float>fit.centers[j]


cdef inline bint label_columns(SmallFit* fit, Py_ssize_t d) noexcept nogil:
    cdef vd distance[2]
    cdef vd best[2]
    cdef vd label[2]
    cdef vd number, inertia = splat_d(0)
    cdef vi labels
    cdef Py_ssize_t i, c
    cdef unsigned moved
    cdef int half, lane
    cdef bint changed = False
    for i from 0 <= i < fit.n by LANES:
        number = splat_d(0)
        for half in range(2):
            best[half], label[half] = splat_d(INFINITY), number
        for c in range(fit.k):
            defined_distances(
                fit.columns + i // HALF * d, <char*>(fit.centers + c * d), d, True, distance
            )
            for half in range(2):
                label[half] = if_less_d(distance[half], best[half], number, label[half])
                best[half] = minimum_d(best[half], distance[half])
            number += splat_d(1)
        for half in range(2):
            store_d(fit.distances + i + half * HALF, best[half])
            inertia = mul_add_d(best[half], load_d(fit.weights + i + half * HALF), inertia)
        labels = to_int(narrow(label[0], label[1]))
        moved = bits_of(equal_i(labels, load_i(fit.labels + i))) ^ first_bits(LANES)
        for lane in range(LANES if moved and not changed else 0):
            if moved >> lane & 1 and fit.weights[i + lane]:
                changed = True
        store_i(fit.labels + i, labels)
    fit.inertia = sum_lanes_d(inertia)
    return changed


cdef bint label_rows(SmallFit* fit) noexcept nogil:
    """Write the labels, distances and inertia. Returns whether a row with weight has moved."""
    return label_columns(fit, 1) if fit.d == 1 else label_columns(fit, fit.d)


cdef double cost_with(SmallFit* fit, Py_ssize_t row, bint keeps) noexcept nogil:
    """The inertia if this row were a centre too. If it `keeps`, the distances are lowered."""
    cdef vd distance[2]
    cdef vd least, cost = splat_d(0)
    cdef Py_ssize_t i, d = fit.d
    cdef int half
    for i from 0 <= i < fit.n by LANES:
        defined_distances(
            fit.columns + i // HALF * d, <char*>(fit.rows + row * d), d, True, distance
        )
        for half in range(2):
            least = minimum_d(distance[half], load_d(fit.distances + i + half * HALF))
            cost = mul_add_d(least, load_d(fit.weights + i + half * HALF), cost)
            if keeps:
                store_d(fit.distances + i + half * HALF, least)
    return sum_lanes_d(cost)


cdef inline Py_ssize_t draw_row(const double* totals, Py_ssize_t n, uint64_t* state) noexcept nogil:
    """From the running totals of the masses. Without any mass, it gives the first row."""
    cdef double target = uniform(state) * totals[n - 1]
    cdef Py_ssize_t half, first = 0
    while n > 1:
        half = n // 2
        first, n = first + half * (totals[first + half - 1] <= target), n - half
    return first if totals[first] > target else 0


cdef void seed_centers(SmallFit* fit, int trials, uint64_t* state) noexcept nogil:
    cdef Py_ssize_t i, c, row, winner = 0
    cdef double total, cost, least
    cdef int _
    for i in range(round_up(fit.n, LANES)):
        fit.distances[i] = INFINITY
    for c in range(fit.k):
        total, least = 0, INFINITY
        for i in range(fit.n):
            total += fit.weights[i] * (fit.distances[i] if c else 1)
            fit.masses[i] = total
        for _ in range(trials if c and total > 0 else total > 0):  # or else the last centre repeats
            row = draw_row(fit.masses, fit.n, state)
            cost = cost_with(fit, row, False) if c else 0
            if cost < least:
                least, winner = cost, row
        memcpy(fit.centers + c * fit.d, fit.rows + winner * fit.d, 8 * fit.d)
        if c + 1 < fit.k:
            cost_with(fit, winner, True)


cdef void add_up(SmallFit* fit) noexcept nogil:
    cdef Py_ssize_t i, j, d = fit.d, width = sum_width(d)
    cdef const double* row
    cdef const double* center
    cdef double* sums
    cdef vd offset, weight
    memset(fit.sums, 0, 8 * fit.k * width)
    for i in range(fit.n):
        row, center = fit.rows + i * d, fit.centers + fit.labels[i] * d
        sums, weight = fit.sums + fit.labels[i] * width, splat_d(fit.weights[i])
        for j from 0 <= j < d by HALF:
            offset = load_d(row + j) - load_d(center + j)  # lanes past the row are never used
            store_d(sums + j, mul_add_d(weight, offset, load_d(sums + j)))
        sums[width - 1] += fit.weights[i]


cdef double move_centers(SmallFit* fit) noexcept nogil:
    """Move the centres to their means. Returns the total squared shift.

    An empty cluster's centre goes to the farthest row, and then the shift counts as infinite.
    """
    cdef Py_ssize_t c, i, j, farthest, d = fit.d, width = sum_width(d)
    cdef double moved, weight, longest, shift = 0
    add_up(fit)
    for c in range(fit.k):
        weight, farthest, longest = fit.sums[(c + 1) * width - 1], -1, 0
        for j in range(d if weight else 0):
            moved = fit.centers[c * d + j] + fit.sums[c * width + j] / weight
            moved = moved if fit.is_float64 else <double><float>moved
            shift += (moved - fit.centers[c * d + j]) ** 2
            fit.centers[c * d + j] = moved
        for i in range(0 if weight else fit.n):
            if fit.weights[i] and fit.distances[i] > longest:
                farthest, longest = i, fit.distances[i]
        if farthest >= 0:
            memcpy(fit.centers + c * d, fit.rows + farthest * d, 8 * d)
            cost_with(fit, farthest, True)
            shift = INFINITY
    return shift


cdef double mean_variance(const SmallFit* fit) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double mean, weight = 0, squares = 0
    for i in range(fit.n):
        weight += fit.weights[i]
    for j in range(fit.d):
        mean = 0
        for i in range(fit.n):
            mean += fit.weights[i] / weight * fit.rows[i * fit.d + j]
        for i in range(fit.n):
            squares += fit.weights[i] * (fit.rows[i * fit.d + j] - mean) ** 2
    return squares / weight / fit.d


cdef void descend(SmallFit* fit, Py_ssize_t max_iter, double tol) noexcept nogil:
    """Lloyd's steps, with the rules for stopping and for counting them of a large fit."""
    cdef double before, shift, variance = -1
    cdef bint changed = True
    label_rows(fit)
    fit.n_iter, fit.converged = 0, False
    while fit.n_iter < max_iter and isfinite(fit.inertia) and not fit.converged:
        fit.n_iter += 1
        if not changed:
            break
        before, shift = fit.inertia, move_centers(fit)
        changed = label_rows(fit) or shift == INFINITY
        if before - fit.inertia <= tol * before:
            variance = mean_variance(fit) if variance < 0 else variance
            fit.converged = shift <= tol * variance
    fit.converged |= not changed
