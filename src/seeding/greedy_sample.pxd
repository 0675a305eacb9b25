cimport cython

from .rejection cimport Sampler


@cython.final
cdef class ScoringSample:
    cdef Sampler sampler
    cdef int rows_per_center
    cdef Py_ssize_t capacity, size
    cdef Py_ssize_t valid_until  # the number of centres at which the sample is too small
    cdef bint has_all_rows
    # For each row, and then zeros up to a whole block. A row's cost is its D^2 times its
    # importance, which is scaled so that all costs add up to 1 when the sample is new.
    cdef Py_ssize_t* index
    cdef double* distances
    cdef double* importance

    cdef Py_ssize_t size_for(self, Py_ssize_t n_centers) noexcept nogil
    cdef int renew(self) except -1 nogil
    cdef int take_all_rows(self) except -1 nogil
    cdef void all_rows_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef int draw_rows(self, Py_ssize_t wanted) except -1 nogil
    cdef void add_row(self, Py_ssize_t index, double distance, double mass) noexcept nogil
