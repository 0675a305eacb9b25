"""The base of updates that work out each centre from a list of its cluster's rows.

One task reviews one cluster, and takes its rows in order, so no result depends on the threads. A
cluster whose rows and centre have not changed is skipped.
"""

from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcmp, memcpy, memset

from ..core.distances cimport center_at
from ..core.memory cimport address
from ..core.simd cimport prefetch_ragged
from ..core.team cimport Task
from ..core.tuning cimport MAX_ROW_PREFETCH_BYTES
from ..data.rows cimport BLOCK, Block
from ..search.separable cimport SeparableSearch
from .center_update cimport CenterUpdate


cdef class MemberUpdate(CenterUpdate):
    def __init__(self, SeparableSearch search not None):
        self.search, self.rows, self.k = search, search.rows, search.capacity
        if self.rows.n > INT32_MAX:
            raise ValueError(f"X has {self.rows.n:,} rows, but this method takes {INT32_MAX:,}")
        self.groups = <Group*>self.rows.arena.take(self.k * sizeof(Group))
        self.counted = <int32_t*>self.rows.arena.take(self.rows.n * sizeof(int32_t))
        self.members = <int32_t*>self.rows.arena.take(self.rows.n * sizeof(int32_t))
        self.planned = <char*>self.rows.arena.take(self.k * self.rows.row_bytes)
        self.restart()

    def restart(self):
        memset(self.groups, 0, self.k * sizeof(Group))
        memset(self.counted, -1, self.rows.n * sizeof(int32_t))

    def follow(self, labels, changed=None):
        cdef const int32_t* given = <const int32_t*>address(labels, "il", self.rows.n)
        cdef Py_ssize_t c, n_stale = 0
        cdef bint moved
        with nogil:
            moved = self.regroup(given)
            for c in range(self.k):
                n_stale += self.groups[c].count * self.groups[c].is_stale
            self.rows.team.run(
                <Task>self.review_task, <void*>self, self.k, n_stale * (10.0 + self.rows.d)
            )
        self.inertia = self.n_empty = 0
        for c in range(self.k):
            self.inertia += self.groups[c].cost
            self.n_empty += self.groups[c].count == 0 and c >= self.n_fixed
        return moved

    cdef bint regroup(self, const int32_t* labels) noexcept nogil:
        """List each cluster's rows with weight. Returns whether any of them has moved."""
        cdef Py_ssize_t i, c, end = 0, n = self.rows.n
        cdef const double* weights = self.rows.weights
        cdef int32_t* counted = self.counted
        cdef Group* groups = self.groups
        cdef bint moved = False
        for i in range(n):
            if labels[i] == counted[i] or (weights and weights[i] == 0):
                continue
            if counted[i] >= 0:
                groups[counted[i]].count -= 1
                groups[counted[i]].is_stale = True
            if labels[i] >= 0:
                groups[labels[i]].count += 1
                groups[labels[i]].is_stale = True
            counted[i], moved = labels[i], True
        if not moved:
            return False
        for c in range(self.k):
            end += groups[c].count
            groups[c].start = end
        for i in range(n - 1, -1, -1):
            if counted[i] >= 0:
                groups[counted[i]].start -= 1
                self.members[groups[counted[i]].start] = i
        return True

    cdef void review_task(self, Py_ssize_t cluster, int thread) noexcept nogil:
        cdef Group* group = self.groups + cluster
        cdef const char* center = center_at(&self.search.centers, cluster)
        cdef char* planned = self.planned + cluster * self.rows.row_bytes
        if not group.is_stale:
            return
        group.is_stale, group.cost, group.weight, group.shift = False, 0, 0, 0
        if group.count:
            memcpy(planned, center, self.rows.row_bytes)
            self.review(cluster, planned, thread)
            if cluster >= self.n_fixed:
                group.shift = self.search.squared_move(center, planned)
                group.cost += 0 * group.shift  # NaN if a sum overflowed

    cdef bint read_members(
        self, Py_ssize_t cluster, Py_ssize_t done, Block* block, double* weights, int thread
    ) noexcept nogil:
        """Read the next block of a cluster's rows, and their weights. False if there is none."""
        cdef const Group* group = self.groups + cluster
        cdef Py_ssize_t r, size = min(self.rows.row_bytes, MAX_ROW_PREFETCH_BYTES)
        if done >= group.count or (done % (256 * BLOCK) == 0 and self.rows.team.must_stop(thread)):
            return False
        self.rows.gather(block, 0, self.members + group.start, done, group.count, thread)
        for r in range(block.count):
            prefetch_ragged(block.row[BLOCK + r], size)
            weights[r] = self.rows.weights[block.index[r]] if self.rows.weights else 1
        return True

    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil:
        """Set a cluster's cost and weight, and turn `planned` from its centre into its next one."""

    def move_centers(self):
        cdef Py_ssize_t c, size = self.rows.row_bytes
        cdef double shift = 0
        cdef char* center
        for c in range(self.n_fixed, self.k):
            center = <char*>center_at(&self.search.centers, c)
            if self.groups[c].count and memcmp(center, self.planned + c * size, size):
                memcpy(center, self.planned + c * size, size)
                shift += self.groups[c].shift
                self.groups[c].is_stale, self.groups[c].shift = True, 0
        return shift

    def costs(self):
        """As of the last `follow`."""
        return [self.groups[c].cost for c in range(self.k)]

    def weights(self):
        return [self.groups[c].weight for c in range(self.k)]

    def sizes(self, out):
        cdef Py_ssize_t* counts = <Py_ssize_t*>address(out, "lq", self.k)
        cdef Py_ssize_t c
        for c in range(self.k):
            counts[c] = self.groups[c].count
