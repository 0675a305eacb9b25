cimport cython

from ..core.simd cimport as_float, as_int, pick, splat, splat_i, vf
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport SHRINK

cdef enum:
    EPOCHS = 16  # steps that the last bits of a bound can tell apart


@cython.final
cdef class GroupDrifts:
    cdef TiledSearch search
    cdef Py_ssize_t group_size, n_groups
    cdef int n_epochs
    cdef int epoch  # of the centres as they are; at 0, all bounds must be stamped afresh
    cdef float* losses  # [group][epoch]: at least its centres' longest move since; then zeros
    cdef float* moved  # [centre][epoch]
    cdef char* past  # [epoch][place]
    cdef const char* previous
    cdef const float* drift

    cdef int advance(self, const char* previous, const float* drift) except -1 nogil
    cdef void group_task(self, Py_ssize_t group, int thread) noexcept nogil


cdef inline vf stamped(vf bound, int epoch) noexcept nogil:
    """Lower bounds with their epoch. Clearing bits for it leaves one no larger, or not positive."""
    return as_float(as_int(bound) & splat_i(-EPOCHS) | splat_i(epoch))


cdef inline vf loosened(vf bound, const float* losses) noexcept nogil:
    """What stamped bounds are worth now, given their group's losses."""
    return (stamped(bound, 0) - pick(losses, as_int(bound))) * splat(SHRINK)


cdef inline const float* pending_losses(GroupDrifts drifts, Py_ssize_t group) noexcept nogil:
    """A group's losses, for bounds that have been stamped afresh if that was due."""
    return drifts.losses + (group if drifts.epoch else drifts.n_groups) * EPOCHS
