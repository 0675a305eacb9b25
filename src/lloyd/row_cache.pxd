cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport BLOCK
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport Tier
from ..tiles.packing cimport RECORD_HEAD, Record

cdef enum:
    MAX_TASK_ROWS = 20 * BLOCK


cdef struct Shelf:
    # The records of one task's rows, which are numbered from `first`.
    Py_ssize_t first
    int thread
    Tier tier
    int32_t* records
    Py_ssize_t record_words
    uint8_t* is_kept  # NULL if the records last only while the task runs


@cython.final
cdef class Records:
    cdef TiledSearch search
    cdef Py_ssize_t task_rows, kept_words, scratch_words
    cdef int32_t* kept
    cdef uint8_t* is_kept
    cdef uint8_t* kept_levels  # each task's precision
    cdef int32_t* scratch
    cdef int32_t* centers[3]  # by precision, where rows are kept: each place's lane of its panel

    cdef bint keeps(self, int level) noexcept nogil
    cdef double cycles(self, int level) noexcept nogil
    cdef int load_centers(self) except -1 nogil
    cdef void center_task(self, Py_ssize_t panel, int thread) noexcept nogil
    cdef void open(self, Shelf* shelf, Py_ssize_t task, int level, int thread) noexcept nogil
    cdef void pack(self, const Shelf* shelf, const int32_t* listed, int count) noexcept nogil
    cdef void bound_distances(
        self, const Shelf* shelf, const int32_t* listed, int count, const int32_t* places,
        float* out,
    ) noexcept nogil


cdef inline const Record* record_of(const Shelf* shelf, Py_ssize_t row) noexcept nogil:
    return <Record*>(shelf.records + row * shelf.record_words)


cdef inline int claim_new(
    uint8_t* is_kept, const int32_t* listed, int count, int32_t* new
) noexcept nogil:
    """Mark the listed rows as kept. Those that were not go to `new`; returns their number."""
    cdef int i, n_new = 0
    for i in range(count):
        new[n_new] = listed[i]
        n_new += 1 - is_kept[listed[i]]
        is_kept[listed[i]] = True
    return n_new


cdef inline Py_ssize_t record_words(const Tier* tier) noexcept nogil:
    return RECORD_HEAD + tier.n_words
