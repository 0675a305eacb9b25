from .strategy cimport RowBounds

cdef enum:
    REACHES = 2  # radii that divide near centres from far ones; each gives a valid bound


cdef class Hamerly(RowBounds):
    cdef float* lower  # a lower bound on each row's distance to every centre but its own
    cdef float* near_drift[REACHES]  # by cluster: the longest move of a near centre
    cdef float* far_gap[REACHES]  # by cluster: a lower bound on the distance to a far one
    cdef float max_drift
    cdef bint local  # whether those two tables are used, or only `max_drift`

    cdef void gap_task(self, Py_ssize_t own, int thread) noexcept nogil
