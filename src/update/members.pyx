"""The base of updates that work out each centre from a list of its cluster's rows.

One task reviews one cluster, and takes its rows in order, so no result depends on the threads. A
cluster whose rows and centre have not changed is skipped. If few rows have moved, an update that
keeps sums is given only those rows.
"""

from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcmp, memcpy, memset

from ..core.distances cimport center_at
from ..core.memory cimport address
from ..core.simd cimport LANES, bits_of, equal_i, first_bits, load_i, lowest_bit, prefetch_ragged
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
        self.is_fresh = True

    def follow(self, labels, changed=None):
        cdef const int32_t* given = <const int32_t*>address(labels, "il", self.rows.n)
        cdef Py_ssize_t c, n_moves
        cdef bint is_stale = True
        with nogil:
            n_moves = self.find_moves(given)
            self.lists_moves = 0 < self.max_moves >= n_moves and not self.is_fresh
            if self.lists_moves:
                self.list_moves(n_moves)
                self.review_stale()
                self.lists_moves = is_stale = False
                for c in range(self.k):
                    is_stale |= self.groups[c].is_stale
            if is_stale:
                self.list_members()
                self.review_stale()
        self.inertia = self.n_empty = self.is_fresh = 0
        for c in range(self.k):
            self.inertia += self.groups[c].cost
            self.n_empty += self.groups[c].count == 0 and c >= self.n_fixed
        return n_moves > 0

    cdef Py_ssize_t find_moves(self, const int32_t* labels) noexcept nogil:
        """Take the labels as counted, and return the number of rows with weight that have moved."""
        cdef Py_ssize_t first, i, n_moves = 0, n = self.rows.n
        cdef const double* weights = self.rows.weights
        cdef int32_t* counted = self.counted
        cdef Group* groups = self.groups
        cdef unsigned differ
        for first from 0 <= first < n by LANES:
            differ = first_bits(n - first)
            if first + LANES <= n:
                differ ^= bits_of(equal_i(load_i(labels + first), load_i(counted + first)))
            while differ:
                i, differ = first + lowest_bit(differ), differ & (differ - 1)
                if labels[i] == counted[i] or (weights and weights[i] == 0):
                    continue
                if counted[i] >= 0:
                    groups[counted[i]].count -= 1
                    groups[counted[i]].is_stale = True
                if labels[i] >= 0:
                    groups[labels[i]].count += 1
                    groups[labels[i]].is_stale = True
                if n_moves < self.max_moves:
                    self.moves[2 * n_moves], self.moves[2 * n_moves + 1] = i, counted[i]
                counted[i] = labels[i]
                n_moves += 1
        return n_moves

    cdef void list_members(self) noexcept nogil:
        cdef Py_ssize_t i, c, end = 0
        cdef const int32_t* counted = self.counted
        cdef Group* groups = self.groups
        for c in range(self.k):
            end += groups[c].count
            groups[c].start, groups[c].n_listed, groups[c].n_leaving = end, groups[c].count, 0
        for i in range(self.rows.n - 1, -1, -1):
            if counted[i] >= 0:
                groups[counted[i]].start -= 1
                self.members[groups[counted[i]].start] = i

    cdef void list_moves(self, Py_ssize_t n_moves) noexcept nogil:
        cdef Py_ssize_t i, c, end = 0
        cdef int32_t row
        cdef Group* groups = self.groups
        cdef int leaves
        for c in range(self.k):
            groups[c].n_listed = groups[c].n_leaving = 0
        for i in range(n_moves):
            for leaves in range(2):
                c = self.moves[2 * i + 1] if leaves else self.counted[self.moves[2 * i]]
                if c >= 0:
                    groups[c].n_listed += 1
                    groups[c].n_leaving += leaves
        for c in range(self.k):
            groups[c].start = end = end + groups[c].n_listed
        for leaves in range(2):
            for i in range(n_moves - 1, -1, -1):
                row = self.moves[2 * i]
                c = self.moves[2 * i + 1] if leaves else self.counted[row]
                if c >= 0:
                    groups[c].start -= 1
                    self.members[groups[c].start] = row

    cdef int review_stale(self) except -1 nogil:
        cdef Py_ssize_t c, n_rows = 0
        for c in range(self.k):
            n_rows += (self.groups[c].n_listed + 4) * self.groups[c].is_stale
        return self.rows.team.run(
            <Task>self.review_task, <void*>self, self.k, n_rows * (20.0 + 2 * self.rows.d)
        )

    cdef void review_task(self, Py_ssize_t cluster, int thread) noexcept nogil:
        cdef Group* group = self.groups + cluster
        cdef const char* center = center_at(&self.search.centers, cluster)
        cdef char* planned = self.planned + cluster * self.rows.row_bytes
        if not group.is_stale:
            return
        group.is_stale, group.shift = False, 0
        if not (group.count and self.lists_moves):
            group.cost = group.weight = 0
        if group.count:
            memcpy(planned, center, self.rows.row_bytes)
            self.review(cluster, planned, thread)
            if cluster >= self.n_fixed:
                group.shift = self.search.squared_move(center, planned)
                group.cost += 0 * group.shift  # NaN if a sum overflowed

    cdef bint read_members(
        self, Py_ssize_t cluster, Py_ssize_t done, Block* block, double* weights, int thread
    ) noexcept nogil:
        """Read the next block of a cluster's list, and the weights, negative for rows that left.

        Returns False at the list's end.
        """
        cdef const Group* group = self.groups + cluster
        cdef Py_ssize_t r, size = min(self.rows.row_bytes, MAX_ROW_PREFETCH_BYTES)
        if done >= group.n_listed:
            return False
        if done % (256 * BLOCK) == 255 * BLOCK and self.rows.team.must_stop(thread):
            return False
        self.rows.gather(block, 0, self.members + group.start, done, group.n_listed, thread)
        for r in range(block.count):
            prefetch_ragged(block.row[BLOCK + r], size)
            weights[r] = self.rows.weights[block.index[r]] if self.rows.weights else 1
        for r in range(min(group.n_leaving - done, block.count)):
            weights[r] = -weights[r]
        return True

    cdef void review(self, Py_ssize_t cluster, char* planned, int thread) noexcept nogil:
        """Set a cluster's cost and weight, and turn `planned` from its centre into its next one.

        Given only the moves, it may mark the cluster as stale, to be given all its rows.
        """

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
