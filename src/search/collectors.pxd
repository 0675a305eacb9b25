"""What a search collects for each row, apart from how it scores the centres.

Searches collect the nearest centre into a `Found`, and on request the bounds of Hamerly (2010) or
the group bounds of Yinyang (Ding et al. 2015). These functions are inlined into each search's
loops, so they cost no call. tiles/ranking.pxd has the part that works on whole vectors of scores.
"""

from libc.math cimport INFINITY

from ..core.distances cimport Centers
from ..core.simd cimport (
    HALF, LANES, all_above, ceil_div, choose, load_d, maximum, maximum_d, minimum, minimum_d, splat,
    splat_d, store, store_d, store_i, vd, vf, vm,
)
from ..data.rows cimport BLOCK
from ..tiles.error_bounds cimport (
    PackedCenters, lower_bound, lower_from_square, upper_bound, upper_from_square,
)
from ..tiles.microkernels cimport TILE_PANELS
from ..tiles.packing cimport Panel
from ..tiles.ranking cimport Ranking
from .nearest cimport Found, NearestTwo


cdef struct GroupBounds:
    # lower[g * stride + r] is a lower bound on the distance from a block's row r to the centres of
    # group g, other than its own. A group is `group_panels` consecutive panels.
    float* lower
    Py_ssize_t stride, group_panels


cdef inline void add_distance(
    NearestTwo* nearest, Py_ssize_t label, double distance
) noexcept nogil:
    """Take one more centre into account, without a branch, which would be mispredicted."""
    nearest.label += (label - nearest.label) * (distance < nearest.best)
    nearest.second = min(nearest.second, max(nearest.best, distance))
    nearest.best = min(nearest.best, distance)


cdef inline NearestTwo least_two(double* values, Py_ssize_t count) noexcept nogil:
    """The two least of `count` values, and where the least is. Overwrites one vector past them."""
    cdef vd best = splat_d(INFINITY), second = best
    cdef double lanes[LANES]
    cdef NearestTwo nearest = NearestTwo(0, INFINITY, INFINITY)
    cdef Py_ssize_t i
    store_d(values + count, best)
    for i from 0 <= i < count by HALF:
        second = minimum_d(second, maximum_d(best, load_d(values + i)))
        best = minimum_d(best, load_d(values + i))
    store_d(lanes, best)
    store_d(lanes + HALF, second)
    for i in range(LANES):
        nearest.second = min(nearest.second, max(nearest.best, lanes[i]))
        nearest.best = min(nearest.best, lanes[i])
    while nearest.label + HALF < count and all_above(
        load_d(values + nearest.label), splat_d(nearest.best)
    ):
        nearest.label += HALF
    while nearest.label + 1 < count and values[nearest.label] > nearest.best:
        nearest.label += 1
    return nearest


cdef inline void record_nearest(
    Found* found, int r, const NearestTwo* nearest, bint bounds, const Centers* centers,
    double scale,
) noexcept nogil:
    """Write the result for row r, from squared distances."""
    found.label[r] = nearest.label
    if bounds:
        found.upper[r] = upper_from_square(centers, nearest.best, scale)
        found.lower[r] = lower_from_square(centers, nearest.second, scale)


cdef inline void record_ranking(
    Found* found, int start, const Ranking* rank, bint bounds, const PackedCenters* tier,
    const Panel* rows, vm valid,
) noexcept nogil:
    """Write the results for LANES rows, from scores. Only `valid` lanes get useful bounds."""
    store_i(&found.label[start], rank.place)
    if bounds:
        store(
            &found.upper[start], choose(valid, upper_bound(tier, rows, rank.best), splat(INFINITY))
        )
        store(&found.lower[start], choose(valid, lower_bound(tier, rows, rank.second), splat(0)))


cdef inline void fill_table(
    const PackedCenters* tier, const Panel* rows, const vf* minima, Py_ssize_t n_panels, vf others,
    vm valid, const GroupBounds* table, int start,
) noexcept nogil:
    """Write each group's lower bounds to `table`, for the panel of rows from `start`.

    A group's least score may be that of the row's own centre. `others`, the lower bound for all
    other centres, holds in any case, so the larger of the two is used.
    """
    cdef Py_ssize_t g, q
    cdef vf least
    for g in range(ceil_div(n_panels, table.group_panels)):
        least = splat(INFINITY)
        for q in range(g * table.group_panels, min((g + 1) * table.group_panels, n_panels)):
            least = minimum(least, minima[q * TILE_PANELS])
        least = maximum(lower_bound(tier, rows, least), others)
        store(table.lower + g * table.stride + start, choose(valid, least, splat(0)))


cdef inline void pad_labels(Found* found, int count) noexcept nogil:
    """Give label 0 to the block's padding, so that its labels can be used as indices."""
    cdef int r
    for r in range(count, BLOCK):
        found.label[r] = 0
