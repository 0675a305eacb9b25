cimport cython
from libc.stdint cimport int32_t, uint64_t

from ..data.rows cimport Block, Rows
from ..search.nearest cimport Search
from .sampling cimport Masses


cdef struct Proposal:
    # Until it is tested, `distance` and `threshold` hold uniform random numbers. The first picks
    # the row, as a share of the total mass, and the second is a share of its stale D^2.
    Py_ssize_t index
    double distance  # D^2 for the centres that there were when its batch was tested
    double threshold  # it is accepted if its D^2 is still above this when its turn comes
    double acceptance  # the chance of that when it was tested: D^2 over the stale D^2


@cython.final
cdef class Sampler:
    cdef Search search
    cdef Rows rows
    cdef Masses masses
    cdef object index_array
    cdef Py_ssize_t* indices
    cdef Py_ssize_t k, chosen, loaded  # centres wanted, chosen so far, and loaded into the search
    cdef object envelope_array
    cdef const double* envelopes  # see `propose_from`
    cdef Py_ssize_t next_row
    cdef uint64_t state

    cdef double* stale  # each row's D^2 when its block was last refreshed
    cdef int32_t* seen  # for each block, the number of centres at that refresh
    cdef double negligible  # a refresh skips blocks with no more mass than this
    cdef double row_cycles, pair_cycles

    cdef Proposal* proposals
    cdef Py_ssize_t max_proposals, n_proposals, next_proposal, batch_centers
    cdef double proposed, expected  # recent proposals, and how many of them should be accepted
    cdef readonly Py_ssize_t n_refreshes  # the first pass included
    cdef Py_ssize_t refreshed_centers  # how many there were at the last refresh
    cdef double waste  # cycles spent on rejections since the last refresh

    cdef int start(self) except -1 nogil
    cdef void choose(self, Py_ssize_t index) noexcept nogil
    cdef int load_chosen(self) except -1 nogil
    cdef void current_distances(
        self, const Block* block, Py_ssize_t seen, const double* stale, double* out, int thread
    ) noexcept nogil
    cdef double block_mass(self, Py_ssize_t block) noexcept nogil
    cdef double refresh_cycles(self) noexcept nogil
    cdef int refresh(self) except -1 nogil
    cdef void refresh_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil
    cdef int propose(self, double wanted, double ahead, bint stratified) except -1 nogil
    cdef int propose_in_order(self, double wanted) except -1 nogil
    cdef double test_batch(self, double wanted, bint stratified, bint in_order) except -1 nogil
    cdef void proposal_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil
    cdef int draw(self, int per_center, Py_ssize_t at_least, Proposal* out) except -1 nogil
