"""Keeps the two least scores in each vector lane, whichever kernel computes the scores.

The second least proves whether the least is a clear winner, and gives Lloyd's strategies their
lower bounds. search/collectors.pxd turns a finished ranking into labels and bounds.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..core.simd cimport (
    LANES, at_most, bits_of, choose, choose_i, less, lowest_bit, maximum, min_lane, minimum, splat,
    splat_i, vf, vi, vm,
)


cdef struct Ranking:
    # In each lane: the two least scores so far, and the place of the centre with the least.
    vf best, second
    vi place


cdef inline void clear_ranking(Ranking* rank) noexcept nogil:
    rank.best = rank.second = splat(INFINITY)
    rank.place = splat_i(0)


cdef inline void keep_two_least(vf* best, vf* second, vf score) noexcept nogil:
    second[0] = minimum(second[0], maximum(best[0], score))
    best[0] = minimum(best[0], score)


cdef inline void add_to_ranking(Ranking* rank, vf score, vi place) noexcept nogil:
    """On a tie, the centre that was added first stays ahead."""
    rank.place = choose_i(less(score, rank.best), place, rank.place)
    keep_two_least(&rank.best, &rank.second, score)


cdef inline int32_t finish_ranking(const Ranking* lanes, float* best, float* second) noexcept nogil:
    """Where the lanes hold centres of one row: write the two least scores, and return the place."""
    best[0] = min_lane(lanes.best)
    cdef vm leading = at_most(lanes.best, splat(best[0]))
    cdef unsigned bits = bits_of(leading)
    second[0] = min_lane(choose(leading, lanes.second, lanes.best))
    if bits & (bits - 1):  # two lanes tie
        second[0] = best[0]
    return (<const int32_t*>&lanes.place)[lowest_bit(bits | 1u << (LANES - 1))]
