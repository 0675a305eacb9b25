from libc.stdint cimport int32_t, uint8_t

from .means cimport ClusterMeans


cdef class Sums(ClusterMeans):
    cdef int32_t* counted  # each row's label as the sums have it, or -1
    cdef const int32_t* labels
    cdef object label_array
    cdef const uint8_t* changed
    cdef Py_ssize_t n_owners  # tasks for each part; cluster c belongs to number c % n_owners
    cdef Py_ssize_t wave_first, wave_end  # the rows being scanned
    cdef bint filling  # whether every row is new, so that none need be listed

    cdef int scan(self) except -1 nogil
    cdef Py_ssize_t part_start(self, Py_ssize_t part) noexcept nogil
    cdef void scan_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef int commit(self) except -1 nogil
    cdef void commit_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef void transfer(
        self, Py_ssize_t part, Py_ssize_t base, const int32_t* offsets, Py_ssize_t count,
        const int32_t* sources, const int32_t* targets, int thread,
    ) noexcept nogil
