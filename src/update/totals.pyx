"""Clusters' sums by column, for passing between chunks of X and for the overall variance."""

from libc.string cimport memcpy, memset

from ..core.distances cimport center_at, last_doubles
from ..core.memory cimport address
from ..core.simd cimport HALF, load_d, load_first_d, splat_d, store_d, sum_lanes_d, vd
from .means cimport partial_of, scratch_of
from .partial_sums cimport PartialSum
from .sums cimport Sums


def export_totals(Sums sums not None, totals):
    """Write to `totals` a line of 2 d + 4 values for each cluster.

    A line has the high halves of the d sums and of the weight, then their low halves, then the
    number of rows, and then the cost.
    """
    cdef Py_ssize_t c, d = sums.rows.d
    cdef double* line = <double*>address(totals, "d", sums.k * (2 * d + 4))
    cdef const double* halves
    cdef double weight[2]
    for c in range(sums.k):
        halves = sums.by_column(c, sums.sum_of(c, 0, weight))
        memcpy(line, halves, d * sizeof(double))
        memcpy(line + d + 1, halves + sums.width, d * sizeof(double))
        line[d], line[2 * d + 1] = weight[0], weight[1]
        line[2 * d + 2], line[2 * d + 3] = sums.clusters[c].count, sums.clusters[c].cost
        line += 2 * d + 4


def adopt_totals(Sums sums not None, totals):
    """Set `sums` to `totals`, which `export_totals` wrote for rows that are held elsewhere.

    If the rows that `sums` follows are among those, it can go on to follow their labels.
    """
    cdef Py_ssize_t c, d = sums.rows.d
    cdef const double* line = <const double*>address(totals, "d", sums.k * (2 * d + 4))
    cdef PartialSum* partial
    sums.is_adopted = True
    for c in range(sums.k):
        sums.clear(c)
        partial = partial_of(sums, 0, c)
        memcpy(partial + 1, line, d * sizeof(double))
        memcpy(<double*>(partial + 1) + sums.width, line + d + 1, d * sizeof(double))
        partial.weight, partial.weight_low, partial.has_lows = line[d], line[2 * d + 1], True
        sums.clusters[c].count = partial.count = <Py_ssize_t>line[2 * d + 2]
        sums.clusters[c].cost = line[2 * d + 3]
        if sums.clusters[c].count:
            sums.plan_move(c, 0)
        line += 2 * d + 4
    sums.add_up()


def mean_variance(Sums sums not None):
    """The mean of the columns' weighted variances, from the spread within and between clusters."""
    cdef Py_ssize_t c, j, d = sums.rows.d
    cdef double* overall = scratch_of(sums, sums.rows.team.size)
    cdef const double* mean
    cdef const char* center
    cdef vd high, offset, gap, offsets, gaps
    cdef double weight, share, total_weight = 0, spread = 0
    cdef int count
    with nogil:
        memset(overall, 0, sums.width * sizeof(double))
        for c in range(sums.k):
            if sums.clusters[c].count == 0:
                continue
            mean = sums.by_column(c, sums.mean_of(c, 0))
            center = center_at(&sums.search.centers, c)
            weight = sums.clusters[c].weight
            share, offsets, gaps = weight / (total_weight + weight), splat_d(0), splat_d(0)
            for j from 0 <= j < d by HALF:  # West's (1979) running variance
                count = min(d - j, <Py_ssize_t>HALF)
                high = load_first_d(mean + j, count)
                offset = high - last_doubles(center, j, count, sums.rows.is_float64)
                offset += load_first_d(mean + sums.width + j, count)
                gap = high - load_d(overall + j)
                store_d(overall + j, load_d(overall + j) + gap * splat_d(share))
                offsets += offset * offset
                gaps += gap * splat_d(total_weight * share) * gap
            spread += sums.clusters[c].cost + sum_lanes_d(gaps) - weight * sum_lanes_d(offsets)
            total_weight += weight
    return max(spread, 0.0) / (total_weight * sums.search.rows.given_d)
