"""The k centres with the least cost, for values on a line.

penalty.pyx solves the problem for weighted points. A block of values that holds no cut acts as one
point at its mean, so the work here is to make few points of many values.

To prove where no cut can lie, each block is replaced by two points at its ends, with the same
weight and mean. For any fixed centres, x^2 less the distance to the nearest one is convex in x, so
this adds no more to their cost than it adds to the variance within the blocks. A partition that
keeps the blocks whole gains exactly that much. Under the best centres, the two points around any
cut go to different clusters. So a cut cannot lie where every partition of the new points that cuts
there costs more than one of whole blocks does.
"""

from libc.math cimport cbrt, sqrt
from libc.string cimport memcpy

from ..core.memory cimport Arena, address
from ..core.simd cimport HALF, load_d, mul_add_d, splat_d, sum_lanes_d, vd
from ..core.team cimport Task, Team
from ..core.tuning cimport MIN_PRUNED_BLOCK, ROUGH_BLOCKS_PER_CLUSTER
from .penalty cimport (
    Partition, Points, Programme, allocate_programme, cost_of, cut_into, fill_tables,
)
from .sorting cimport Values, sort_values

cdef double MAX_SQUARES = 1e306  # a limit on a rough bound for every cost


cdef struct Mass:
    double weight
    double above, below  # how far the mean is above the first value, and below the last


cdef int allocate_line(Line* line, Arena arena, Team team, int thread, Py_ssize_t n) except -1:
    allocate_programme(&line.programme, arena, n)
    line.programme.team, line.programme.thread = <void*>team, thread
    line.points.weights = <double*>arena.take(8 * (n + 1))
    line.points.gaps = <double*>arena.take(8 * (n + 1))
    line.edges, line.counts = <Py_ssize_t*>arena.take(8 * (n + 1)), <double*>arena.take(8 * n)
    return 0


cdef Mass mass_of(const Values* given, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    cdef const double* values = given.values
    cdef double weight, low = values[first], high = values[end - 1]
    cdef vd weights = splat_d(1), total = splat_d(0), above = total, below = total
    cdef Py_ssize_t i = first
    while i + HALF <= end:
        if given.weights:
            weights = load_d(given.weights + i)
        total += weights
        above = mul_add_d(weights, load_d(values + i) - splat_d(low), above)
        below = mul_add_d(weights, splat_d(high) - load_d(values + i), below)
        i += HALF
    cdef Mass mass = Mass(sum_lanes_d(total), sum_lanes_d(above), sum_lanes_d(below))
    for i in range(i, end):
        weight = given.weights[i] if given.weights else 1
        mass.weight += weight
        mass.above += weight * (values[i] - low)
        mass.below += weight * (high - values[i])
    return Mass(mass.weight, mass.above / mass.weight, mass.below / mass.weight)


cdef void merge_repeats(Values* given, double* counts) noexcept nogil:
    cdef double* values = given.values
    cdef double* weights = given.weights if given.weights else counts
    cdef Py_ssize_t i, last = 0
    while last + 1 < given.n and values[last] != values[last + 1]:
        last += 1
    if last + 1 == given.n:
        return
    for i in range(0 if given.weights else given.n):
        counts[i] = 1
    for i in range(last + 1, given.n):
        if values[i] == values[last]:
            weights[last] += weights[i]
        else:
            last += 1
            values[last], weights[last] = values[i], weights[i]
    given.n, given.weights = last + 1, weights


cdef double extent(const Values* given, Py_ssize_t n_parts, bint is_weighted) noexcept nogil:
    """The sum of (weight x width^2)^(1 / 3) over parts with equal numbers of values.

    On smooth data, each of the best clusters gets an equal share of it (Panter and Dite 1951).
    """
    cdef Py_ssize_t first, end, size = max(given.n // n_parts, 1)
    cdef double weight, width, total = 0
    for first from 0 <= first < given.n by size:
        end = min(first + size, given.n)
        width = given.values[min(end, given.n - 1)] - given.values[first]
        weight = mass_of(given, first, end).weight if is_weighted and given.weights else end - first
        total += cbrt(weight * width * width)
    return total


cdef Py_ssize_t cut_blocks(Line* line, const Values* given, Py_ssize_t wanted) noexcept nogil:
    """Write the `edges` of about so many blocks of equal extent. Returns their number."""
    cdef const double* values = given.values
    cdef double width, limit = (extent(given, wanted // 2, False) / wanted) ** 3
    cdef Py_ssize_t count, first, size, step
    cdef int _
    for _ in range(4):  # far values swell the extent, and leave too few blocks
        count = first = 0
        while first < given.n:
            size, step = 0, 1
            while step:  # doubles, and then halves
                width = values[min(first + size + step, given.n - 1)] - values[first]
                if first + size + step < given.n and (size + step + 1) * width * width <= limit:
                    size += step
                    step = 2 * step if size == 2 * step - 1 else step // 2
                else:
                    step //= 2
            line.edges[count] = first
            count, first = count + 1, first + size + 1
        if 2 * count > wanted:
            break
        limit *= (<double>count / wanted) ** 3
    line.edges[count] = given.n
    return count


cdef void place_points(
    Line* line, const Values* given, Py_ssize_t n_blocks, bint at_ends
) noexcept nogil:
    """Make a point at the mean of each block, or two `at_ends` of each."""
    cdef Points* points = &line.points
    cdef const double* values = given.values
    cdef Py_ssize_t block, first, end, p = 0
    cdef double width, gap = 0
    cdef Mass mass
    for block in range(n_blocks):
        first, end = line.edges[block], line.edges[block + 1]
        if end - first == 1:
            mass = Mass(given.weights[first] if given.weights else 1, 0, 0)
        else:
            mass = mass_of(given, first, end)
        gap += values[first] - values[max(first - 1, 0)]
        if at_ends and end - first > 1:
            width = values[end - 1] - values[first]
            points.weights[p] = max(mass.weight * (mass.below / width), 1e-300)
            points.weights[p + 1] = max(mass.weight * (mass.above / width), 1e-300)
            points.gaps[p], points.gaps[p + 1] = gap, width
            p, gap = p + 2, 0
        else:
            points.weights[p], points.gaps[p] = mass.weight, gap + mass.above
            p, gap = p + 1, mass.below
    points.n, points.gaps[0], points.gaps[p] = p, 0, 0


cdef bint cut_between_blocks(
    Line* line, const Values* given, Py_ssize_t n_blocks, Py_ssize_t k, double* penalty
) noexcept nogil:
    """Find the best partition that keeps the blocks whole, and update the `penalty`."""
    cdef Partition* found = &line.programme.found
    cdef Py_ssize_t c
    if k == 1 or n_blocks <= k:
        found.count = min(k, n_blocks)
        for c in range(found.count):
            found.cuts[c] = c
        found.cuts[found.count] = n_blocks
        return True
    place_points(line, given, n_blocks, False)
    if not cut_into(&line.programme, &line.points, k, penalty[0]):
        return False
    penalty[0] = found.penalty
    return True


cdef inline void reverse(double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count // 2):
        values[i], values[count - 1 - i] = values[count - 1 - i], values[i]


cdef Py_ssize_t prune(
    Line* line, const Values* given, Py_ssize_t n_blocks, Py_ssize_t k, double penalty
) noexcept nogil:
    """From a partition of the blocks, make new ones whose edges are all the cuts still possible.

    Returns their number, or 0 if it is interrupted.
    """
    cdef Programme* programme = &line.programme
    cdef Points* points = &line.points
    cdef Py_ssize_t* edges = programme.fewer.cuts
    cdef double* before = <double*>programme.more.cuts
    cdef Py_ssize_t block, i, p = 0, c = 0, count = 0
    memcpy(edges, line.edges, (n_blocks + 1) * sizeof(Py_ssize_t))
    place_points(line, given, n_blocks, True)
    for block in range(n_blocks):
        if programme.found.cuts[c] == block:
            programme.found.cuts[c], c = p, c + 1
        p += 1 + (edges[block + 1] - edges[block] > 1)
    programme.found.cuts[c] = p
    cdef double bound = cost_of(programme, points, &programme.found) + k * penalty
    bound = bound * (1 + 1e-15 * (given.n + 1e4)) + 1e-290  # covers every rounding
    if not fill_tables(programme, points, penalty):
        return 0
    memcpy(before, programme.best, (points.n + 1) * sizeof(double))
    reverse(points.weights, points.n)
    reverse(points.gaps, points.n + 1)
    if not fill_tables(programme, points, penalty):
        return 0
    p = 0
    for block in range(n_blocks):
        if not p or not before[p] + programme.best[points.n - p] > bound:
            line.edges[count], count = edges[block], count + 1
        p += 1
        if edges[block + 1] - edges[block] > 1:
            if not before[p] + programme.best[points.n - p] > bound:
                for i in range(edges[block] + 1, edges[block + 1]):
                    line.edges[count], count = i, count + 1
            p += 1
    line.edges[count] = given.n
    return count


cdef bint is_in_range(const Values* given) noexcept nogil:
    cdef const double* values = given.values
    cdef vd gaps, first = splat_d(values[0]), squares = splat_d(0)
    cdef double total = 0, weight = mass_of(given, 0, given.n).weight if given.weights else given.n
    cdef Py_ssize_t i
    for i from 0 <= i <= given.n - HALF by HALF:
        gaps = load_d(values + i) - first
        squares = mul_add_d(gaps, gaps, squares)
    for i in range(given.n - given.n % HALF, given.n):
        total += (values[i] - values[0]) ** 2
    return (total + sum_lanes_d(squares)) * max(weight, 1.0) < MAX_SQUARES  # false for NaN


cdef bint best_centers(Line* line, Values given, Py_ssize_t k, double* centers) noexcept nogil:
    """Write the `centers` in order. The last repeats if there are under k distinct values.

    It overwrites the values, and their weights, which must be positive. Returns false if a cost
    might not be finite, or if it is interrupted.
    """
    cdef Programme* programme = &line.programme
    cdef Py_ssize_t c, first, end, n_blocks = 0
    if not is_in_range(&given):
        return False
    sort_values(given, Values(0, programme.costs, programme.offsets), programme.starts)
    merge_repeats(&given, line.counts)
    cdef double penalty = (extent(&given, 3 * k, True) / k) ** 3 / 6
    if given.n > 3 * ROUGH_BLOCKS_PER_CLUSTER * k:
        n_blocks = cut_blocks(line, &given, ROUGH_BLOCKS_PER_CLUSTER * k)
        if not cut_between_blocks(line, &given, n_blocks, k, &penalty):
            return False
    # The share of the values that outlives pruning is about k^2 over the number of blocks.
    n_blocks = <Py_ssize_t>(k * max(sqrt(given.n) / 3, <double>ROUGH_BLOCKS_PER_CLUSTER))
    if k > 1 and given.n > MIN_PRUNED_BLOCK * n_blocks:
        n_blocks = cut_blocks(line, &given, n_blocks)
        if not cut_between_blocks(line, &given, n_blocks, k, &penalty):
            return False
        n_blocks = prune(line, &given, n_blocks, k, penalty)
    else:
        n_blocks = given.n
        for c in range(n_blocks + 1):
            line.edges[c] = c
    if not (n_blocks and cut_between_blocks(line, &given, n_blocks, k, &penalty)):
        return False
    cdef Mass mass
    for c in range(programme.found.count):
        first, end = line.edges[programme.found.cuts[c]], line.edges[programme.found.cuts[c + 1]]
        mass = mass_of(&given, first, end)
        centers[c] = (
            given.values[first] + mass.above if mass.above < mass.below
            else given.values[end - 1] - mass.below
        )
    for c in range(programme.found.count, k):
        centers[c] = centers[c - 1]
    return True


cdef struct Problem:
    Line line
    Values given
    Py_ssize_t k
    double* centers
    bint is_solved


cdef void solve_task(Problem* problem, Py_ssize_t _task, int _thread) noexcept nogil:
    problem.is_solved = best_centers(&problem.line, problem.given, problem.k, problem.centers)


def solve_line(values, weights, centers):
    """`best_centers` for float64 arrays, which it overwrites. `weights` may be None."""
    cdef Arena arena = Arena()
    cdef Team team = Team(1, arena)
    cdef Problem problem
    cdef Py_ssize_t n = len(values)
    problem.given = Values(n, <double*>address(values, "d", n), <double*>address(weights, "d", n))
    problem.k, problem.centers = len(centers), <double*>address(centers, "d", len(centers))
    allocate_line(&problem.line, arena, team, 0, n)
    with nogil:
        team.run(<Task>solve_task, &problem, 1, 0)
    return problem.is_solved
