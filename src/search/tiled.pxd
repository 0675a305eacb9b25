cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport vf, vm
from ..data.rows cimport Block
from ..tiles.dominant cimport DominantColumns
from ..tiles.error_bounds cimport PackedCenters
from ..tiles.packing cimport Packer, Panel, Precision
from ..tiles.ranking cimport Ranking
from .collectors cimport GroupBounds
from .nearest cimport Found, Search


cdef struct Workspace:
    # One thread's scratch.
    char* floats  # TILE_PANELS panels of rows
    char* integers
    vf* minima  # [panel of centres][panel of rows]
    int32_t* hits  # panels of centres to score again
    # By precision: the cycles that its rechecks have lately cost, less those it saved.
    double excess_cycles[3]
    char padding[72]  # keeps threads off each other's cache lines


@cython.final
cdef class TiledSearch(Search):
    cdef Packer packer
    cdef DominantColumns dominant
    cdef int ahead_rows
    cdef PackedCenters tiers[3]  # by precision
    cdef Precision coarsest
    cdef bint adaptive  # whether that tier may give way to finer ones
    cdef const int32_t* order  # the centre at each position in the panels
    cdef object order_array
    cdef Py_ssize_t first_loaded  # the first panel that the last load changed
    cdef Workspace* workspaces

    cdef void bound_radii(self, PackedCenters* tier, Py_ssize_t end_panel) noexcept nogil
    cdef void pack_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef vm pack_centers(
        self, const char* const* centers, vm present, Panel* floats
    ) noexcept nogil
    cdef void finish_centers(
        self, const PackedCenters* tier, const char* const* centers, vm usable, const Panel* floats,
        Panel* out,
    ) noexcept nogil
    cdef const PackedCenters* next_tier(self, int thread) noexcept nogil
    cdef void account(
        self, const PackedCenters* tier, double pairs, Py_ssize_t candidates, int thread
    ) noexcept nogil
    cdef const Panel* pack_rows(
        self, const PackedCenters* tier, const Block* block, int first, int slot, int thread
    ) noexcept nogil
    cdef void store_rows(
        self, const PackedCenters* tier, const Block* block, int head, Py_ssize_t first,
        int32_t* out, int thread,
    ) noexcept nogil
    cdef void find_with(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found,
        const GroupBounds* table, int thread,
    ) noexcept nogil
    cdef void record_panel(
        self, const PackedCenters* tier, const Panel* rows, const Ranking* rank, vm valid,
        int start, bint bounds, Found* found,
    ) noexcept nogil
    cdef void compare_lanes(
        self, const Block* block, int start, unsigned lanes, Py_ssize_t first, Found* found
    ) noexcept nogil
    cdef Py_ssize_t recheck(
        self, const PackedCenters* tier, const Panel* rows, const Block* block, int start,
        unsigned close, vf limit, Py_ssize_t first, const vf* minima, bint bounds, Found* found,
        int thread,
    ) noexcept nogil
