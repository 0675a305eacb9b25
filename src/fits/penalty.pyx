"""The best partition of points on a line into k clusters, by a penalty for each cluster.

With a penalty in place of a fixed k, one pass of dynamic programming finds the best partition. The
least cost is convex in k, so some penalty gives k clusters, and a search finds it in a few passes.
See Gronlund, Larsen, Mathiasen, Nielsen, Schneider and Song (2017), *Fast Exact k-Means, k-Medians
and Bregman Divergence Clustering in 1D*.

A pass goes in rounds. Each has an anchor, up to which the table is final, and considers the
clusters that start by the anchor and end after it. The cost of one is that of its two sides, plus
(offset + offset)^2 / (inverse + inverse) for joining them. Every term of every sum is positive, so
nothing cancels, whatever the points' scales and weights.
"""

from libc.math cimport INFINITY, pow

from ..core.memory cimport Arena
from ..core.simd cimport HALF, LANES, if_less_d, load_d, minimum_d, splat_d, store_d, vd
from ..core.team cimport Team

cdef enum:
    LEAF = 8  # ends that are compared with every start in their range, side by side
    LEAF_VECTORS = LEAF // HALF
    POLLED_POINTS = 1 << 16
    MAX_GUESSES = 8  # by the law for smooth data, before chords alone are used
    MAX_PASSES = 500  # never reached, unless costs are not finite

cdef double COLLINEAR = 1 - 1e-13
# A pass errs by rounding errors of the penalty, so that must not be far above the cost.
cdef double MAX_PENALTY_RATIO = 1000
cdef double[8] STEPS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef int allocate_programme(Programme* programme, Arena arena, Py_ssize_t n) except -1:
    cdef Py_ssize_t size = 8 * (n + 1 + LANES + LEAF)
    programme.best, programme.starts = <double*>arena.take(size), <Py_ssize_t*>arena.take(size)
    programme.costs, programme.offsets = <double*>arena.take(size), <double*>arena.take(size)
    programme.inverses = <double*>arena.take(size)
    programme.found.cuts = <Py_ssize_t*>arena.take(size)
    programme.fewer.cuts = <Py_ssize_t*>arena.take(size)
    programme.more.cuts = <Py_ssize_t*>arena.take(size)
    return 0


cdef inline Py_ssize_t grow(
    Programme* programme, const Points* points, Py_ssize_t anchor, Py_ssize_t last, int step,
    double max_cost,
) noexcept nogil:
    """Describe ever more points on one side of the anchor, up to the position `last`.

    It stops once they cost more than `max_cost`, and returns the position that it reached.
    """
    cdef const double* weights = points.weights - (step > 0)
    cdef const double* gaps = points.gaps - step
    cdef const double* best = programme.best
    cdef double* costs = programme.costs
    cdef double* offsets = programme.offsets
    cdef double* inverses = programme.inverses
    cdef double total = 0, inverse = 0, cost = 0, distance, before
    cdef double span = -points.gaps[anchor] if step > 0 else 0  # from the anchor to the last point
    cdef double outward = 0, inward = 0  # weighted distances from the anchor, and from that point
    cdef Py_ssize_t p = anchor
    while p != last and cost <= max_cost:
        p += step
        span += gaps[p]
        outward += weights[p] * span
        inward += total * gaps[p]
        distance, before = inward * inverse, total
        total += weights[p]
        inverse = 1 / total
        cost += distance * distance * (weights[p] * (before * inverse))
        costs[p] = cost if step > 0 else cost + best[p]
        offsets[p], inverses[p] = outward * inverse, inverse
    return p


cdef inline Py_ssize_t best_start(
    const Programme* programme, Py_ssize_t end, Py_ssize_t low, Py_ssize_t high, double* least
) noexcept nogil:
    cdef vd offset = splat_d(programme.offsets[end]), inverse = splat_d(programme.inverses[end])
    cdef vd distance, cost, best = splat_d(INFINITY), start = splat_d(low)
    cdef vd starts = load_d(STEPS) + start
    cdef double lanes[LANES]
    cdef Py_ssize_t p
    cdef int lane, winner = 0
    for p from low <= p <= high by HALF:
        distance = load_d(programme.offsets + p) + offset
        cost = distance * distance / (load_d(programme.inverses + p) + inverse)
        cost = if_less_d(splat_d(high), starts, best, cost + load_d(programme.costs + p))
        start, best = if_less_d(cost, best, starts, start), minimum_d(cost, best)
        starts += splat_d(HALF)
    store_d(lanes, best)
    store_d(lanes + HALF, start)
    least[0] = lanes[0]
    for lane in range(1, HALF):
        winner += (lane - winner) * (lanes[lane] < least[0])
        least[0] = min(least[0], lanes[lane])
    return <Py_ssize_t>lanes[HALF + winner]


cdef inline void fill_leaf(
    Programme* programme, Py_ssize_t first, int count, Py_ssize_t low, Py_ssize_t high,
    double penalty,
) noexcept nogil:
    cdef vd best[LEAF_VECTORS]
    cdef vd start[LEAF_VECTORS]
    cdef vd distance, cost, position = splat_d(low)
    cdef double least[LEAF]
    cdef double starts[LEAF]
    cdef Py_ssize_t p
    cdef int v
    for v in range(LEAF_VECTORS):
        best[v], start[v] = splat_d(INFINITY), position
    for p in range(low, high + 1):
        for v in range(LEAF_VECTORS):
            distance = load_d(programme.offsets + first + v * HALF) + splat_d(programme.offsets[p])
            cost = splat_d(programme.costs[p]) + distance * distance / (
                load_d(programme.inverses + first + v * HALF) + splat_d(programme.inverses[p])
            )
            start[v] = if_less_d(cost, best[v], position, start[v])
            best[v] = minimum_d(cost, best[v])
        position += splat_d(1)
    for v in range(LEAF_VECTORS):
        store_d(least + v * HALF, best[v])
        store_d(starts + v * HALF, start[v])
    for v in range(count):
        programme.best[first + v] = least[v] + programme.costs[first + v] + penalty
        programme.starts[first + v] = <Py_ssize_t>starts[v]


cdef Py_ssize_t fill_ends(
    Programme* programme, Py_ssize_t first, Py_ssize_t last, Py_ssize_t low, Py_ssize_t high,
    double penalty, double ceiling,
) noexcept nogil:
    """Find the best start from `low` to `high` for each end from `first` to `last`.

    A later end never has an earlier start, so the middle end divides both ranges. Ends that cost
    more than `ceiling` may be left out. Returns the last end that was filled.
    """
    cdef Py_ssize_t middle, start, filled
    cdef double least
    while last - first >= LEAF:
        middle = first + (last - first + LEAF + 2) // (2 * LEAF + 2) * (LEAF + 1) - 1
        start = best_start(programme, middle, low, high, &least)
        programme.best[middle] = least + programme.costs[middle] + penalty
        programme.starts[middle] = start
        filled = fill_ends(programme, first, middle - 1, low, start, penalty, ceiling)
        if filled < middle - 1 or programme.best[middle] > ceiling:
            return filled
        first, low = middle + 1, start
    if first <= last:
        fill_leaf(programme, first, last - first + 1, low, high, penalty)
    return last


cdef bint fill_tables(Programme* programme, const Points* points, double penalty) noexcept nogil:
    """One pass, which writes `best` and `starts`. Returns false if it is interrupted."""
    cdef Py_ssize_t end, anchor = 0, polled = 0
    cdef double ceiling
    programme.best[0], programme.starts[0] = 0, 0
    while anchor < points.n:
        grow(programme, points, anchor, programme.starts[anchor], -1, INFINITY)
        programme.costs[anchor], programme.offsets[anchor] = programme.best[anchor], 0
        programme.inverses[anchor] = INFINITY
        end = max(grow(programme, points, anchor, points.n, 1, penalty / 4), anchor + 1)
        # A cluster that starts after the anchor costs at least this, so ends below it are final.
        ceiling = programme.best[anchor] + penalty
        end = fill_ends(
            programme, anchor + 1, end, programme.starts[anchor], anchor, penalty, ceiling
        )
        while end > anchor + 1 and programme.best[end] > ceiling:
            end -= 1
        anchor = end
        if anchor > polled + POLLED_POINTS:
            polled = anchor
            if (<Team>programme.team).must_stop(programme.thread):
                return False
    return True


cdef double cost_of(
    Programme* programme, const Points* points, const Partition* partition
) noexcept nogil:
    cdef double cost = 0
    cdef Py_ssize_t c, end
    for c in range(partition.count):
        end = grow(programme, points, partition.cuts[c], partition.cuts[c + 1], 1, INFINITY)
        cost += programme.costs[end]
    return cost


cdef bint try_penalty(
    Programme* programme, const Points* points, double penalty, Partition* out
) noexcept nogil:
    if not fill_tables(programme, points, penalty):
        return False
    cdef Py_ssize_t c, p = points.n
    out.count, out.penalty = 0, penalty
    while p:
        p, out.count = programme.starts[p], out.count + 1
    p = points.n
    for c in range(out.count, -1, -1):
        out.cuts[c], p = p, programme.starts[p]
    out.cost = programme.best[points.n] - penalty * out.count
    if not out.cost > programme.best[points.n] / 16:  # that has cancelled
        out.cost = cost_of(programme, points, out)
    return True


cdef inline void swap(Partition* a, Partition* b) noexcept nogil:
    a[0], b[0] = b[0], a[0]


cdef void splice(Programme* programme, Py_ssize_t k) noexcept nogil:
    """Make k clusters from two partitions that are best under one penalty, and lie around k.

    Where a cluster of the finer one lies within one of the coarser, their tails can be exchanged
    at no cost (Aggarwal, Schieber and Tokuyama 1994).
    """
    cdef const Py_ssize_t* fewer = programme.fewer.cuts
    cdef const Py_ssize_t* more = programme.more.cuts
    cdef Py_ssize_t c, shared = 0, extra = k - programme.fewer.count
    while more[shared + extra + 1] > fewer[shared + 1]:
        shared += 1
    for c in range(k + 1):
        programme.found.cuts[c] = more[c] if c <= shared + extra else fewer[c - extra]
    programme.found.count = k


cdef double guess_penalty(const Programme* programme, Py_ssize_t k, int n_guesses) noexcept nogil:
    """On smooth data, the penalty that gives k clusters is in proportion to 1 / k^3."""
    cdef const Partition* fewer = &programme.fewer
    cdef const Partition* more = &programme.more
    if not fewer.count:
        return more.penalty * pow(min(<double>more.count / k, 100.0), 3 * n_guesses)
    if not more.count:
        return min(
            fewer.penalty * pow(<double>fewer.count / k, 3 * n_guesses),
            fewer.cost / (k - fewer.count),
        )
    return fewer.penalty * pow(
        more.penalty / fewer.penalty, <double>(k - fewer.count) / (more.count - fewer.count)
    )


cdef void complete_bracket(Programme* programme, const Points* points) noexcept nogil:
    """One cluster, or one for each point, stands in for a side that no penalty has reached."""
    cdef Py_ssize_t p
    if not programme.fewer.count:
        programme.fewer.count, programme.fewer.penalty = 1, INFINITY
        programme.fewer.cuts[0], programme.fewer.cuts[1] = 0, points.n
        programme.fewer.cost = cost_of(programme, points, &programme.fewer)
    if not programme.more.count:
        programme.more.count, programme.more.penalty, programme.more.cost = points.n, 0, 0
        for p in range(points.n + 1):
            programme.more.cuts[p] = p


cdef bint cut_into(
    Programme* programme, const Points* points, Py_ssize_t k, double penalty
) noexcept nogil:
    """Write the best partition to `found`, for 1 < k < n. `penalty` is the first to be tried.

    Returns false if it is interrupted.
    """
    cdef Partition* found = &programme.found
    cdef Partition* fewer = &programme.fewer
    cdef Partition* more = &programme.more
    cdef Partition* side
    cdef bint is_chord = False, is_narrower
    cdef int n_passes
    fewer.count = more.count = 0
    for n_passes in range(1, MAX_PASSES):
        if not try_penalty(programme, points, penalty, found):
            return False
        if found.count == k:
            while found.penalty > MAX_PENALTY_RATIO * found.cost > 0:
                if not try_penalty(programme, points, 2 * found.cost, more):
                    return False
                if more.count != k:
                    break
                swap(found, more)
            return True
        if is_chord and not found.cost + penalty * found.count < COLLINEAR * (
            more.cost + penalty * more.count
        ):
            break
        side = fewer if found.count < k else more
        is_narrower = found.count != side.count
        swap(found, side)
        penalty = guess_penalty(programme, k, n_passes)
        is_chord = n_passes >= MAX_GUESSES or not 0 < penalty < INFINITY or (
            fewer.count and more.count and (more.count - fewer.count <= 3 or not is_narrower)
        )
        if is_chord:
            complete_bracket(programme, points)
            penalty = max(fewer.cost - more.cost, 0.0) / (more.count - fewer.count)
    splice(programme, k)
    return True
