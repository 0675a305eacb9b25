from ..core.simd cimport vf
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from .rejection cimport Sampler


cdef struct SampleBlock:
    # BLOCK rows of the sample. A row's cost is its D^2 times its `worth`, so that all the costs
    # add up to 1 when the sample is new. A candidate with score s would make it offset + s slope.
    float cost[BLOCK]
    float offset[BLOCK]
    float slope[BLOCK]
    # If scores are too `coarse` for a row, it gets a precise distance to each candidate that
    # scores under its `reach`. For other rows, that is -infinity.
    float reach[BLOCK]
    double worth[BLOCK]
    Py_ssize_t index[BLOCK]
    Py_ssize_t coarse
    double blur  # the share of all cost that rounding to integers could hide in these rows
    char padding[48]  # to whole cache lines


cdef class Greedy:
    cdef Sampler sampler
    cdef Rows rows
    cdef Search candidates  # the last winner, then this step's draws
    cdef Py_ssize_t* drawn
    cdef int sample_trials, full_trials, trials, rows_per_center

    cdef SampleBlock* batches
    cdef double* distances  # of the sample's rows, while it is being made
    cdef Py_ssize_t capacity, size, task_batches, valid_until
    cdef double cost_left
    cdef float* gains  # [task][candidate]
    cdef vf* gain_lanes  # [thread][candidate]

    cdef Py_ssize_t sample_size(self, Py_ssize_t n_centers) noexcept nogil
    cdef int prepare(
        self, Sampler sampler, Search candidates, trials, int rows_per_center
    ) except -1
    cdef int resample(self) except -1 nogil
    cdef void all_rows_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void add_row(self, Py_ssize_t index, double distance, double mass) noexcept nogil
    cdef void read_batch(self, Py_ssize_t number, Block* block, int thread) noexcept nogil
    cdef int pack(self) except -1 nogil
    cdef int load_candidates(self) except -1 nogil
    cdef vf* score(self, Py_ssize_t batch, int tile, int thread) noexcept nogil
    cdef void gain_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef int step(self) except -1 nogil
