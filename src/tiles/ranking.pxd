"""Keeps the two least scores in each vector lane, whichever kernel computes the scores.

The second least proves whether the least is a clear winner, and gives Lloyd's strategies their
lower bounds. search/collectors.pxd turns a finished ranking into labels and bounds.
"""

from libc.math cimport INFINITY

from ..core.simd cimport choose_i, less, maximum, minimum, splat, splat_i, vf, vi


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
