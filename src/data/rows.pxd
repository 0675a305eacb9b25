from libc.stdint cimport int32_t

from ..core.memory cimport Arena
from ..core.simd cimport LANES, round_up
from ..core.team cimport Team
from ..core.tuning cimport TASK_CYCLES
from .storage cimport StridedMatrix

cdef enum:
    BLOCK = 48  # rows that kernels handle at once: a multiple of three vectors at every width


cdef struct Block:
    # Entries past `count` repeat the last row, so that kernels need no tail code.
    int count
    Py_ssize_t index[BLOCK]
    # Each row is d contiguous values: doubles if Rows.is_float64, else floats. The second half of
    # the array is only for prefetching: it points at the rows that come next, if they are known.
    const char* row[2 * BLOCK]


cdef class Rows:
    cdef readonly Py_ssize_t n, d
    cdef public Py_ssize_t given_d  # the columns of X, before any empty ones were dropped
    cdef readonly bint is_float64
    cdef Py_ssize_t row_bytes  # of a row as it is handed out
    cdef double read_cycles  # about the cost of touching one row
    cdef int lead  # how many rows ahead to prefetch
    cdef Team team
    cdef Arena arena
    cdef const double* weights  # NULL for all ones
    cdef const Py_ssize_t* selection  # the stored row behind each of the n; NULL for all in order
    cdef object owners  # keeps alive the arrays that the pointers here lead into
    cdef StridedMatrix* matrices  # matrices that stand side by side to make up the rows
    cdef Py_ssize_t n_matrices
    cdef bint normalize  # whether rows are scaled to unit length as they are read
    cdef public bint on_sphere  # whether they then have unit length, as centres must too
    # If set, each value is read as (value - origin) * factor, by column.
    cdef const double* origins
    cdef const double* factors
    cdef readonly bint contiguous  # whether blocks can point straight at the stored rows
    cdef bint dense  # whether blocks hold rows at all, and not just their indices
    cdef char* scratch  # each thread's converted or normalised rows
    cdef Py_ssize_t thread_bytes

    cdef int prepare(
        self, bint is_float64, weights, selection, int n_threads, bint normalize
    ) except -1
    cdef void* centers_address(self, object centers, Py_ssize_t k) except NULL
    cdef void copy_stored(self, const Py_ssize_t* index, int count, char* out) noexcept nogil
    cdef void normalize_block(
        self, const char* const* rows, int count, bint padded, char* out
    ) noexcept nogil
    cdef void convert(self, const Py_ssize_t* index, int count, char* out) noexcept nogil
    cdef void point(self, Block* block, Py_ssize_t step, int thread) noexcept nogil
    cdef void read(
        self, Block* block, Py_ssize_t first, Py_ssize_t end, int thread
    ) noexcept nogil
    cdef void gather(
        self, Block* block, Py_ssize_t base, const int32_t* offsets, Py_ssize_t done,
        Py_ssize_t count, int thread,
    ) noexcept nogil
    cdef void fetch(self, Block* block, int thread) noexcept nogil
    cdef void prefetch_row(self, Py_ssize_t index) noexcept nogil
    cdef const char* row(self, Py_ssize_t index, int thread) noexcept nogil


cdef inline Py_ssize_t stored_index(Rows rows, Py_ssize_t index) noexcept nogil:
    return rows.selection[index] if rows.selection else index


cdef inline Py_ssize_t rows_per_task(Py_ssize_t n, double row_cycles) noexcept nogil:
    """A whole number of blocks. Long passes get longer tasks, which read memory faster."""
    cdef double usual = TASK_CYCLES / row_cycles
    return round_up(<Py_ssize_t>max(usual / 2, min(n / 64.0, 16 * usual)) + 1, BLOCK)


cdef inline void point_at(
    const char** row, const char* first, Py_ssize_t count, Py_ssize_t row_bytes
) noexcept nogil:
    """Fill LANES row pointers from contiguous rows, repeating the last of `count`."""
    cdef Py_ssize_t lane
    for lane in range(LANES):
        row[lane] = first + min(lane, count - 1) * row_bytes
