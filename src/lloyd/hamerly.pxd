from .strategy cimport RowBounds

cdef enum:
    REACHES = 2  # meanings of "near", each of which gives a valid bound


cdef class Hamerly(RowBounds):
    cdef float* lower
    cdef float* near_drift[REACHES]  # by cluster: the most that a centre near it has moved
    cdef float* far_gap[REACHES]  # and at most the distance from its centre to any that is not near
    cdef float most_drift
    cdef bint local
