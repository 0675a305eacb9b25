from libc.stdint cimport int32_t, uint8_t

from ..core.distances cimport Centers
from ..data.hashing cimport Slot
from ..data.rows cimport BLOCK, Block, Rows


cdef struct Found:
    int32_t label[BLOCK]  # each row's nearest centre
    # Bounds on distances (not squared), times Search.scale; filled only on request.
    float upper[BLOCK]  # to the nearest centre
    float lower[BLOCK]  # to every other one


cdef struct NearestTwo:
    # A row's nearest centre, and its squared distances to the nearest and the second nearest.
    Py_ssize_t label
    double best, second


cdef class Search:
    cdef readonly Rows rows
    cdef readonly object center_array
    cdef readonly bint finite  # false once a NaN, an infinity or an overflow has been met
    # The weighted sum of the squared distances' own squares, in the last pass that measured them.
    cdef readonly double second_moment
    cdef Centers centers  # its `k` is the number loaded so far
    cdef Py_ssize_t capacity  # the number of centres in the array
    cdef double scale  # multiplies the distances in all bounds
    cdef double pair_cycles  # about what `find` spends on one row and one centre
    cdef uint8_t* hidden  # marks centres that equal an earlier one, and so can never win
    cdef bint hides_copies
    # Whether a row is at least as far from a centre as the Euclidean triangle inequality says.
    cdef bint obeys_triangle
    cdef Slot* slots  # a hash table that finds those copies
    # The arguments of the pass that is running, for its tasks.
    cdef int32_t* pass_labels
    cdef double* pass_distances
    cdef float* pass_leads
    cdef double* pass_totals  # two for each task
    cdef Py_ssize_t task_rows, n_totals
    cdef bint pass_finds

    cdef int attach(self, Rows rows, object centers) except -1
    cdef void* matrix_address(self, object matrix) except NULL
    cdef int load_all(self) except -1 nogil
    cdef int load_range(self, Py_ssize_t first, Py_ssize_t end) except -1 nogil
    cdef void find(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, int thread
    ) noexcept nogil
    cdef NearestTwo compare_all(self, const char* row, Py_ssize_t first) noexcept nogil
    cdef void measure(
        self, const Block* block, const int32_t* labels, double* out, int thread
    ) noexcept nogil
    cdef double distance(self, Py_ssize_t index, Py_ssize_t label, int thread) noexcept nogil
    cdef const double* distances(
        self, Py_ssize_t index, Py_ssize_t first, int thread
    ) noexcept nogil
    cdef void tabulate(
        self, const Block* block, double* out, Py_ssize_t stride, bint roots, int thread
    ) noexcept nogil
    cdef double squared_move(self, const char* old, const char* new) noexcept nogil
    cdef void note_moved(self, Py_ssize_t label) noexcept nogil
    cdef double least_distance(
        self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t end, double enough
    ) except -1 nogil
    cdef double row_cycles(self, Py_ssize_t n_centers) noexcept nogil
    cdef int label_rows(self, int32_t* labels) except -1 nogil
    cdef void label_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void measure_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef double measure_rows(self, labels, distances, bint finds) except? -1
