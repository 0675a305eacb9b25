cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport LANES, vf
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport PackedCenters
from ..tiles.packing cimport Panel
from .row_cache cimport MAX_SCAN_ROWS, TaskCache
from .yinyang_drifts cimport GroupDrifts


cdef struct ScanState:
    # One task's rows, numbered from its first.
    TaskCache cache
    int size
    int32_t* labels
    float* upper  # an upper bound on each row's distance to its centre
    # [group][row], stamped with their epochs.
    float* lower
    Py_ssize_t stride  # from one group's bounds to the next
    # An upper bound on each row's distance to its nearest centre, or -inf if it needs no scan.
    float reach[MAX_SCAN_ROWS]
    int32_t place[MAX_SCAN_ROWS]  # of the row's own centre, in the panels
    # Memory to prefetch while tiles run.
    const char* ahead
    const char* ahead_end
    Py_ssize_t pace  # bytes to prefetch during each tile

    # The group that is being scanned.
    int32_t first_place
    vf* scores  # [listed row][panel], unless the group is one panel

    # The queue of exact rechecks: rows, and the places of centres that may be nearer than their
    # own.
    int32_t* recheck_rows
    int32_t* recheck_places
    int n_rechecks, n_failed  # a recheck fails if the row keeps its centre


cdef struct ScanBatch:
    # LANES rows during the scan of one group.
    vf least[LANES]  # each row's least scores
    Panel rows
    vf reach, best
    unsigned close  # a bit for each row that the group may hold a nearer centre for


@cython.final
cdef class GroupScanner:
    cdef TiledSearch tiles
    cdef GroupDrifts drifts
    cdef Py_ssize_t group_size, list_size, thread_bytes
    cdef int scan_rows
    cdef int32_t* place_of  # by label
    cdef char* scratch

    cdef ScanState* state_for(self, int thread) noexcept nogil
    cdef double cycles(self, const PackedCenters* tier) noexcept nogil
    cdef Py_ssize_t scan_groups(self, ScanState* s) noexcept nogil
    cdef void scan(
        self, ScanState* s, Py_ssize_t g, const int32_t* listed, int count
    ) noexcept nogil
    cdef void queue_rechecks(
        self, ScanState* s, Py_ssize_t g, const int32_t* listed, const ScanBatch* batch,
        const vf* scores, int n_panels,
    ) noexcept nogil
    cdef void run_rechecks(self, ScanState* s) noexcept nogil
