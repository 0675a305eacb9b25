from ..data.rows cimport Rows
from ..search.nearest cimport Search
from .greedy_sample cimport ScoringSample
from .rejection cimport Proposal, Sampler


cdef class Greedy:
    cdef Sampler sampler
    cdef Rows rows
    cdef ScoringSample sample
    cdef int sample_trials, full_trials  # candidates a step, if scored on a sample or on all rows
    cdef int trials  # whichever of those applies now
    cdef bint sees_all_rows  # whether each candidate and winner meets every row of X
    cdef double cost_left  # the share of the sample's first cost that remains
    cdef double last_gain  # the mean gain of the last round's winners, as a share of `cost_left`

    # A round's entrants are the winners of the round before, and then its own candidates.
    cdef Py_ssize_t max_steps, max_entrants, n_winners, n_entrants
    cdef Py_ssize_t* entrants  # their rows
    cdef Proposal* drawn
    cdef double* gains
    cdef Search entrant_search  # whose centres are those rows; None if they are read in place

    cdef int prepare(self, Sampler sampler, trials, int rows_per_center) except -1
    cdef object entrant_array(self)
    cdef int adopt_sample(self) except -1 nogil
    cdef int measure_gains(self) except -1 nogil
    cdef int copy_entrants(self) except -1 nogil
    cdef void copy_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef int play_round(self) except -1 nogil
    cdef Py_ssize_t find_winner(self, Py_ssize_t first, Py_ssize_t since) except -2 nogil
