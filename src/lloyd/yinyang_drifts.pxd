cimport cython

from ..core.simd cimport as_float, as_int, pick, splat, splat_i, vf
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport SHRINK

cdef enum:
    EPOCHS = 16  # a bound's last four bits hold the step at which it was set


@cython.final
cdef class GroupDrifts:
    cdef TiledSearch search
    cdef Py_ssize_t group_size, n_groups
    cdef int n_epochs
    cdef int epoch  # of the current centres; at 0, all bounds must be stamped afresh
    # [group][epoch]: an upper bound on the longest move of its centres since that epoch. One more
    # group of zeros follows.
    cdef float* losses
    # [centre][epoch]: an upper bound on its move since that epoch.
    cdef float* moved
    # [epoch][place]: copies of the centres.
    cdef char* past
    cdef const char* previous
    cdef const float* drift

    cdef int advance(self, const char* previous, const float* drift) except -1 nogil
    cdef void group_task(self, Py_ssize_t group, int thread) noexcept nogil


cdef inline vf stamped(vf bound, int epoch) noexcept nogil:
    """Write the epoch into lower bounds' last bits.

    Clearing those bits again leaves a bound no larger than it was, or else not positive.
    """
    return as_float(as_int(bound) & splat_i(-EPOCHS) | splat_i(epoch))


cdef inline vf loosened(vf bound, const float* losses) noexcept nogil:
    """The current value of stamped bounds, given their group's `losses` since each epoch."""
    return (stamped(bound, 0) - pick(losses, as_int(bound))) * splat(SHRINK)


cdef inline const float* pending_losses(GroupDrifts drifts, Py_ssize_t group) noexcept nogil:
    """The losses still to subtract from a group's bounds: none if just stamped afresh."""
    return drifts.losses + (group if drifts.epoch else drifts.n_groups) * EPOCHS
