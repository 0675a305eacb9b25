cimport cython
from libc.stdint cimport int32_t, uint8_t

from ..data.rows cimport BLOCK
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport PackedCenters, all_words
from ..tiles.packing cimport ROW_HEADER_WORDS, RowHeader

cdef enum:
    MAX_SCAN_ROWS = 20 * BLOCK  # rows in a task: more fill more tiles, but take more stack


cdef struct TaskCache:
    # One task's part of the cache. Its rows are numbered from `first`.
    Py_ssize_t first
    int thread
    PackedCenters tier
    int32_t* words
    Py_ssize_t row_words  # each row's words, and before them the last fields of its header
    uint8_t* is_cached  # by row; NULL if `words` is scratch that lasts only for this task


@cython.final
cdef class RowCache:
    cdef TiledSearch search
    cdef Py_ssize_t task_rows, cache_words, scratch_words
    cdef int32_t* cached
    cdef uint8_t* is_cached
    cdef uint8_t* cached_levels  # the precision in which each task's rows are cached
    cdef int32_t* scratch
    cdef int32_t* centers[3]  # for each cached precision, the centres stored one by one

    cdef bint caches(self, int level) noexcept nogil
    cdef double cycles(self, int level) noexcept nogil
    cdef int load_centers(self) except -1 nogil
    cdef void center_task(self, Py_ssize_t panel, int thread) noexcept nogil
    cdef void open(self, TaskCache* cache, Py_ssize_t task, int level, int thread) noexcept nogil
    cdef void bound_distances(
        self, const TaskCache* cache, const int32_t* listed, int count, const int32_t* places,
        float* out,
    ) noexcept nogil


cdef inline const RowHeader* cached_row(const TaskCache* cache, Py_ssize_t row) noexcept nogil:
    return <RowHeader*>(cache.words + row * cache.row_words)


cdef void pack_missing_rows(
    TiledSearch search, const TaskCache* cache, const int32_t* listed, int count
) noexcept nogil


cdef inline Py_ssize_t row_words(const PackedCenters* tier) noexcept nogil:
    return ROW_HEADER_WORDS + all_words(tier)
