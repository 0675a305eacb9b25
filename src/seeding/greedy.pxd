from ..core.simd cimport vf
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from .rejection cimport Sampler


cdef struct SampleBlock:
    # BLOCK rows of the sample. A row's cost is its D^2 times its `importance`, which is scaled so
    # that all costs add up to 1 when the sample is new. If a candidate with score s became the
    # row's nearest centre, its cost would be offset + s slope.
    float cost[BLOCK]
    float offset[BLOCK]
    float slope[BLOCK]
    # If scores are too inaccurate for a row, its distance is computed precisely for each candidate
    # that scores under its `cutoff`. For other rows, the cutoff is -infinity.
    float cutoff[BLOCK]
    double importance[BLOCK]
    Py_ssize_t index[BLOCK]
    Py_ssize_t needs_recheck  # whether the block has any such row
    double hidden_cost  # the share of all cost that quantisation error could hide in these rows
    char padding[48]  # to whole cache lines


cdef class Greedy:
    cdef Sampler sampler
    cdef Rows rows
    cdef Search candidates  # the last winner, then this step's draws
    cdef Py_ssize_t* drawn
    cdef int sample_trials, full_trials  # candidates a step, if scored on a sample or on all rows
    cdef int trials  # whichever of those applies now
    cdef int rows_per_center

    cdef SampleBlock* sample
    cdef double* distances  # of the sample's rows, while it is being made
    cdef Py_ssize_t capacity, size, task_blocks
    cdef Py_ssize_t valid_until  # the number of centres at which the sample is too small
    cdef double cost_left  # the share of the sample's first cost that remains
    cdef float* gains  # [task][candidate]
    cdef vf* gain_lanes  # [thread][candidate]

    cdef Py_ssize_t sample_size(self, Py_ssize_t n_centers) noexcept nogil
    cdef int prepare(
        self, Sampler sampler, Search candidates, trials, int rows_per_center
    ) except -1
    cdef int resample(self) except -1 nogil
    cdef void all_rows_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef void add_row(self, Py_ssize_t index, double distance, double mass) noexcept nogil
    cdef void read_block(self, Py_ssize_t number, Block* block, int thread) noexcept nogil
    cdef int pack(self) except -1 nogil
    cdef int load_candidates(self) except -1 nogil
    cdef vf* score(self, Py_ssize_t number, int tile, int thread) noexcept nogil
    cdef void gain_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef int step(self) except -1 nogil
