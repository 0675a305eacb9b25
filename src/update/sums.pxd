from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport Rows
from ..search.nearest cimport Search
from .partial_sums cimport Cluster, PartialSum
from .sparsity_pattern cimport SparsityPattern


cdef class Sums:
    cdef readonly Search search
    cdef Rows rows
    cdef SparsityPattern pattern  # if not None, sums and means are by slot
    cdef Py_ssize_t k, width, partial_bytes, n_parts, n_owners
    cdef char* partials  # [part][cluster]
    cdef Cluster* clusters
    cdef char* means  # rounded to the centres' dtype
    cdef double* scratch
    cdef int32_t* counted  # each row's label as the sums have it, or -1
    cdef const int32_t* labels
    cdef object label_array
    cdef const uint8_t* changed
    cdef Py_ssize_t wave_first, wave_end, task_clusters, move_task_clusters
    cdef bint recounting
    cdef bint filling  # whether every row is new, so that none need be listed
    cdef readonly double inertia
    cdef readonly Py_ssize_t n_empty

    cdef void clear(self, Py_ssize_t cluster) noexcept nogil
    cdef void move_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void clear_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef int scan(self) except -1 nogil
    cdef Py_ssize_t part_start(self, Py_ssize_t part) noexcept nogil
    cdef void scan_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef int commit(self) except -1 nogil
    cdef void commit_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void transfer(
        self, Py_ssize_t part, Py_ssize_t base, const int32_t* offsets, Py_ssize_t count,
        const int32_t* sources, const int32_t* targets, int thread,
    ) noexcept nogil
    cdef double* sum_of(self, Py_ssize_t cluster, int thread, double* weight) noexcept nogil
    cdef double* mean_of(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef double* by_column(self, Py_ssize_t cluster, double* halves) noexcept nogil
    cdef void plan_move(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef void add_up(self) noexcept nogil
    cdef int merge(self) except -1 nogil
    cdef void merge_task(self, Py_ssize_t task, int thread) noexcept nogil


cdef inline PartialSum* partial_of(Sums sums, Py_ssize_t part, Py_ssize_t cluster) noexcept nogil:
    return <PartialSum*>(sums.partials + (part * sums.k + cluster) * sums.partial_bytes)
