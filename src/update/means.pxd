from ..data.rows cimport Rows
from ..search.nearest cimport Search
from .center_update cimport CenterUpdate
from .partial_sums cimport Cluster, PartialSum
from .sparsity_pattern cimport SparsityPattern


cdef class ClusterMeans(CenterUpdate):
    cdef readonly Search search
    cdef Rows rows
    cdef SparsityPattern pattern  # if not None, sums and means are by slot
    cdef Py_ssize_t k, n_parts, partial_bytes, task_clusters, move_task_clusters
    cdef Py_ssize_t width  # the columns, rounded up to whole vectors
    cdef char* partials  # [part][cluster]
    cdef Cluster* clusters
    cdef char* means  # rounded to the centres' dtype
    cdef double* scratch  # see `scratch_of`
    cdef bint is_adopted  # whether the sums include rows held elsewhere, which rules out a recount
    cdef bint recounting  # whether the clusters marked `needs_recount` are being added up again

    cdef void add_up(self) noexcept nogil
    cdef void clear(self, Py_ssize_t cluster) noexcept nogil
    cdef void clear_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef void move_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef double* sum_of(self, Py_ssize_t cluster, int thread, double* weight) noexcept nogil
    cdef double* mean_of(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef double* by_column(self, Py_ssize_t cluster, double* halves) noexcept nogil
    cdef void plan_move(self, Py_ssize_t cluster, int thread) noexcept nogil
    cdef int merge(self) except -1 nogil
    cdef void merge_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil


cdef inline PartialSum* partial_of(
    ClusterMeans means, Py_ssize_t part, Py_ssize_t cluster
) noexcept nogil:
    return <PartialSum*>(means.partials + (part * means.k + cluster) * means.partial_bytes)


cdef inline double* scratch_of(ClusterMeans means, int thread) noexcept nogil:
    """Space for one double-double row. There is one for each thread, and then two more."""
    return means.scratch + thread * (2 * means.width + 16)
