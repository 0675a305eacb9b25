cimport cython
from libc.stdint cimport int32_t

from .frame cimport Frame, Panel
from .margins cimport Tier
from .nearest cimport Found, Search
from .rows cimport Block
from .simd cimport vf


cdef struct Workspace:
    # One thread's scratch.
    char* floats  # TILE_PANELS panels of rows
    char* integers
    vf* minima  # [panel of centres][panel of rows]
    int32_t* hits  # panels of centres to score again
    double debt  # cycles that integers have lately cost beyond what they saved
    char padding[88]  # keeps threads off each other's cache lines


@cython.final
cdef class TileSearch(Search):
    cdef Frame frame
    cdef Tier floats, integers
    cdef readonly bint quantised  # whether the integer tier is in use
    cdef bint adaptive  # whether it may give way to floats
    cdef const int32_t* order  # the centre at each position in the panels
    cdef object order_array
    cdef Py_ssize_t first_loaded
    cdef Workspace* workspaces

    cdef void pack_task(self, Py_ssize_t task, int thread) noexcept nogil
    cdef const Tier* next_tier(self, int thread) noexcept nogil
    cdef void account(
        self, const Tier* tier, double pairs, Py_ssize_t close_calls, int thread
    ) noexcept nogil
    cdef const Panel* pack_rows(
        self, const Tier* tier, const char* const* row, int slot, int thread
    ) noexcept nogil
    cdef void find_with(
        self, const Block* block, Py_ssize_t first, bint bounds, Found* found, float* table,
        Py_ssize_t group_panels, Py_ssize_t table_stride, int thread,
    ) noexcept nogil
    cdef Py_ssize_t recheck(
        self, const Tier* tier, const Panel* rows, const Block* block, int start, unsigned close,
        vf limit, Py_ssize_t first, const vf* minima, bint bounds, Found* found, int thread,
    ) noexcept nogil
