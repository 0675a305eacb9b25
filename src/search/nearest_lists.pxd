cimport cython
from libc.stdint cimport int32_t

from ..core.distances cimport Candidate
from ..core.simd cimport vf
from ..data.rows cimport Block
from ..tiles.error_bounds cimport PackedCenters
from ..tiles.packing cimport Panel
from .nearest cimport Search
from .tiled cimport TiledSearch


cdef struct ListSpace:
    # One thread's scratch.
    vf* scores  # [centre][panel of rows]
    vf* minima  # [group of centres][panel of rows]
    int32_t* hits  # the centres that are candidates for some row of a panel
    int32_t* hit_lanes  # and for each, a bit for every such row
    int32_t* listed  # one row's candidates
    Candidate* offers
    Candidate* spare


@cython.final
cdef class NearestLists:
    cdef Search search
    cdef TiledSearch tiled  # the same, or None
    cdef ListSpace* spaces
    cdef Py_ssize_t length  # of each list
    cdef int32_t* labels
    cdef double* distances

    cdef int aim_at(self, labels, distances) except -1
    cdef void aim(self, Py_ssize_t length, int32_t* labels, double* distances) noexcept nogil
    cdef void task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil
    cdef void list_block(self, const Block* block, int thread) noexcept nogil
    cdef Py_ssize_t score_tile(
        self, const PackedCenters* tier, const Panel* const* rows, int count, ListSpace* space
    ) noexcept nogil
    cdef Py_ssize_t list_panel(
        self, const PackedCenters* tier, const Panel* rows, const Block* block, int start,
        int panel, Py_ssize_t n_groups, int thread,
    ) noexcept nogil
    cdef void select(
        self, const Block* block, int r, const int32_t* listed, Py_ssize_t n_listed, int thread
    ) noexcept nogil
