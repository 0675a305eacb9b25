cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport LANES, vf
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport Tier
from ..tiles.packing cimport Panel
from .row_cache cimport MAX_TASK_ROWS, Shelf
from .yinyang_drifts cimport GroupDrifts


cdef struct Stretch:
    # One task's rows, numbered from its first.
    Shelf shelf
    int size
    int32_t* labels
    float* upper  # at least each row's distance to its centre
    float* lower  # [group][row], stamped
    Py_ssize_t stride  # from one group's bounds to the next
    float reach[MAX_TASK_ROWS]  # at least the distance to the nearest centre; -inf if not in doubt
    int32_t place[MAX_TASK_ROWS]  # of the row's own centre, in the panels
    # Memory to prefetch while tiles run.
    const char* ahead
    const char* ahead_end
    Py_ssize_t pace  # its bytes for each tile

    # The visit in hand.
    int32_t first_place
    vf* scores  # [listed row][panel], unless the group is one panel

    # Rows, and the places of centres that may be nearer to them than their own.
    int32_t* challenged
    int32_t* challengers
    int n_challenges, n_failed


cdef struct SampleBlock:
    # LANES rows, as they meet a group.
    vf least[LANES]  # each row's least scores
    Panel rows
    vf reach, best
    unsigned close


@cython.final
cdef class Visitor:
    cdef TiledSearch tiles
    cdef GroupDrifts drifts
    cdef Py_ssize_t group_size, list_size, thread_bytes
    cdef int visit_rows
    cdef int32_t* place_of  # by label
    cdef char* scratch

    cdef Stretch* stretch_for(self, int thread) noexcept nogil
    cdef double cycles(self, const Tier* tier) noexcept nogil
    cdef Py_ssize_t visit_groups(self, Stretch* s) noexcept nogil
    cdef void visit(
        self, Stretch* s, Py_ssize_t g, const int32_t* listed, int count
    ) noexcept nogil
    cdef void challenge(
        self, Stretch* s, Py_ssize_t g, const int32_t* listed, const SampleBlock* batch,
        const vf* scores, int n_panels,
    ) noexcept nogil
    cdef void settle_challenges(self, Stretch* s) noexcept nogil
