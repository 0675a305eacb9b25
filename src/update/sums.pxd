from libc.stdint cimport int32_t, uint8_t

from .means cimport ClusterMeans


cdef struct Moves:
    # The rows of one run that change their cluster: their offsets in it, and their old labels.
    int32_t* offsets
    int32_t* sources


cdef class Sums(ClusterMeans):
    cdef int32_t* counted  # each row's label as the sums have it; not set while `filling`
    cdef const int32_t* labels
    cdef object label_array
    cdef const uint8_t* changed
    cdef bint filling  # whether the sums are empty, so that every row is new
    cdef Py_ssize_t run_rows, part_runs  # a part is `part_runs` runs of `run_rows` rows
    # Tasks for each part, a power of two. Cluster c belongs to number c % n_owners.
    cdef int n_owners
    cdef int32_t* lists  # every run's `Moves`; NULL if parts are never shared among owners
    cdef int* n_listed  # by run

    cdef int scan(self) except -1 nogil
    cdef int list_moves(self, Py_ssize_t run, Moves moves) noexcept nogil
    cdef Moves listed_moves(self, Py_ssize_t run) noexcept nogil
    cdef void list_task(self, Py_ssize_t run, int thread) noexcept nogil
    cdef void move_rows_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void transfer(
        self, Py_ssize_t part, Py_ssize_t base, const int32_t* offsets, Py_ssize_t count,
        const int32_t* sources, const int32_t* targets, int thread,
    ) noexcept nogil
