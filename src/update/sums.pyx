"""Keeping each cluster's sums in step with the labels, by moving only rows whose label changed.

Each part of the rows has its own partial sums (see means.pyx), which take rows in order. If there
are more threads than parts, several tasks scan each part, and each task owns some of the clusters.
So no sum depends on the number of threads.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..core.memory cimport address
from ..core.simd cimport (
    LANES, bits_of, ceil_div, equal_i, first_bits, lane_numbers, load_i, prefetch, round_up,
    splat_i, store_chosen,
)
from ..core.team cimport RangeTask, Task
from ..core.tuning cimport MAX_SCAN_VALUES
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from .means cimport ClusterMeans, partial_of
from .partial_sums cimport PartialSum, move_row

cdef enum:
    # Rows whose moves are listed at once. More give prefetching a longer run, but take more stack.
    SCAN_ROWS = 85 * BLOCK


cdef inline void transfer_block(
    Sums sums, char* partials, const Block* block, const int32_t* sources, const int32_t* targets,
    Py_ssize_t d, bint is_float64, bint weighted,
) noexcept nogil:
    cdef Py_ssize_t partial_bytes = sums.partial_bytes, row_bytes = sums.rows.row_bytes
    cdef const char* centers = sums.search.centers.data
    cdef const char* next_row
    cdef double weight = 1
    cdef int r, lead = sums.rows.lead
    for r in range(block.count):
        next_row = block.row[r + lead]
        if weighted:
            weight = sums.rows.weights[block.index[r]]
            if weight == 0:
                continue
        if sources[r] >= 0:
            move_row(
                <PartialSum*>(partials + sources[r] * partial_bytes), False, block.row[r], next_row,
                centers + sources[r] * row_bytes, d, is_float64, weight, weighted,
            )
        if targets[r] >= 0:
            move_row(
                <PartialSum*>(partials + targets[r] * partial_bytes), True, block.row[r], next_row,
                centers + targets[r] * row_bytes, d, is_float64, weight, weighted,
            )


cdef inline void transfer_by_shape(
    Sums sums, char* partials, const Block* block, const int32_t* sources, const int32_t* targets,
    bint weighted,
) noexcept nogil:
    """Call `transfer_block` with a constant dtype and range of d, for a specialised loop."""
    cdef Py_ssize_t d = sums.rows.d, few = min(max(d, 1), 4)
    if sums.rows.is_float64 and d <= 4:
        transfer_block(sums, partials, block, sources, targets, few, True, weighted)
    elif sums.rows.is_float64:
        transfer_block(sums, partials, block, sources, targets, d, True, weighted)
    elif d <= 4:
        transfer_block(sums, partials, block, sources, targets, few, False, weighted)
    else:
        transfer_block(sums, partials, block, sources, targets, d, False, weighted)


cdef inline int list_moved(
    const int32_t* labels, const int32_t* counted, int size, const uint8_t* changed, int32_t* moved
) noexcept nogil:
    """Write to `moved` the positions where `labels` and `counted` differ. Returns their number."""
    cdef int block, i, count = 0
    cdef unsigned same
    for block in range(size // BLOCK):
        if changed == NULL or changed[block]:
            for i from block * BLOCK <= i < (block + 1) * BLOCK by LANES:
                same = bits_of(equal_i(load_i(labels + i), load_i(counted + i)))
                count += store_chosen(
                    moved + count, lane_numbers() + splat_i(i), same ^ first_bits(LANES)
                )
    for i in range(size - size % BLOCK, size):
        moved[count] = i
        count += labels[i] != counted[i]
    return count


cdef class Sums(ClusterMeans):
    """Follows an array of labels, and moves the search's centres to the clusters' means.

    The labels belong to the search's rows, or to a copy of them in another order.
    """

    def __init__(self, Search search not None, Rows copy=None):
        ClusterMeans.__init__(self, search, copy)
        self.n_owners = min(ceil_div(self.rows.team.size, self.n_parts), self.k)
        self.counted = <int32_t*>self.rows.arena.take((self.rows.n + LANES) * sizeof(int32_t))
        self.restart()

    def restart(self):
        self.labels, self.label_array = NULL, None
        self.filling = self.n_owners == 1 and self.rows.dense
        if self.pattern is not None:
            self.pattern.search.is_up_to_date = False
        with nogil:
            if not self.filling:
                self.commit()
            self.rows.team.run_ranges(
                <RangeTask>self.clear_task, <void*>self, self.k, self.task_clusters,
                self.k * self.n_parts * self.partial_bytes / 16.0,
            )

    def follow(self, labels, changed=None):
        self.changed = <const uint8_t*>address(
            changed if labels is self.label_array else None, "B", ceil_div(self.rows.n, BLOCK)
        )
        self.labels, self.label_array = <const int32_t*>address(labels, "il", self.rows.n), labels
        cdef Py_ssize_t c, changes = 0, n_recounts = 0
        with nogil:
            self.scan()
            self.merge()
            self.filling = False
            for c in range(self.k):
                changes += self.clusters[c].changes
                if self.clusters[c].needs_recount:
                    n_recounts += 1
                    self.clear(c)
                    self.clusters[c].needs_recount = True
            if n_recounts:
                self.recounting = True
                self.scan()
                self.merge()
                self.recounting = False
            self.add_up()
        return changes > 0

    cdef int scan(self) except -1 nogil:
        """Move each row whose label has changed between the partial sums.

        It goes in waves of rows, so that no task runs for long.
        """
        cdef Py_ssize_t n = self.rows.n
        cdef Py_ssize_t wave = self.n_parts * round_up(
            1 + MAX_SCAN_VALUES // (self.rows.d + 16), BLOCK
        )
        # Most steps move a few rows in a hundred.
        cdef double share = 2 if self.filling or self.counted[0] < 0 else 0.1
        cdef double cycles = 0.5 + self.rows.read_cycles * share
        self.wave_end = 0
        while self.wave_end < n:
            self.wave_first, self.wave_end = self.wave_end, min(self.wave_end + wave, n)
            self.rows.team.run(
                <Task>self.scan_task, <void*>self, self.n_parts * self.n_owners,
                (self.wave_end - self.wave_first) * cycles,
            )
        return self.commit() if self.n_owners > 1 and not self.recounting else 0

    cdef Py_ssize_t part_start(self, Py_ssize_t part) noexcept nogil:
        cdef Py_ssize_t n_blocks = ceil_div(self.wave_end - self.wave_first, BLOCK)
        return min(self.wave_first + n_blocks * part // self.n_parts * BLOCK, self.wave_end)

    cdef void scan_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef unsigned n_owners = self.n_owners, owner = task % n_owners
        cdef Py_ssize_t part = task // n_owners
        cdef Py_ssize_t first = self.part_start(part), end = self.part_start(part + 1)
        cdef int32_t moved[SCAN_ROWS + LANES]
        cdef int32_t sources[SCAN_ROWS]
        cdef int32_t targets[SCAN_ROWS]
        cdef const int32_t* labels
        cdef int32_t* counted
        cdef int32_t source, target
        cdef int i, size, count, n_own
        while first < end:
            size = min(end - first, <Py_ssize_t>SCAN_ROWS)
            labels, counted = self.labels + first, self.counted + first
            if self.filling:
                memset(sources, -1, sizeof(sources))
                self.transfer(part, first, NULL, size, sources, labels, thread)
                memcpy(counted, labels, size * sizeof(int32_t))
                first += size
                continue
            count = 0
            if self.recounting:
                for i in range(size):
                    moved[count] = i
                    count += labels[i] >= 0 and self.clusters[labels[i]].needs_recount
            else:
                count = list_moved(
                    labels, counted, size, self.changed + first // BLOCK if self.changed else NULL,
                    moved,
                )
            n_own = 0
            for i in range(count):
                source, target = -1 if self.recounting else counted[moved[i]], labels[moved[i]]
                if n_owners == 1:
                    counted[moved[i]] = target
                else:  # another task's cluster becomes -1, without a branch to mispredict
                    source |= -<int32_t>(<unsigned>source % n_owners != owner)
                    target |= -<int32_t>(<unsigned>target % n_owners != owner)
                moved[n_own], sources[n_own], targets[n_own] = moved[i], source, target
                n_own += (source & target) >= 0  # unless both are -1
            self.transfer(part, first, moved, n_own, sources, targets, thread)
            first += size

    cdef int commit(self) except -1 nogil:
        """Set `counted` to the labels, or to -1 if there are none."""
        cdef Py_ssize_t n = self.rows.n
        return self.rows.team.run_ranges(
            <RangeTask>self.commit_task, <void*>self, n, SCAN_ROWS, n / 8.0
        )

    cdef void commit_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef size_t size = (end - first) * sizeof(int32_t)
        if self.labels:
            memcpy(self.counted + first, self.labels + first, size)
        else:
            memset(self.counted + first, -1, size)

    cdef void transfer(
        self, Py_ssize_t part, Py_ssize_t base, const int32_t* offsets, Py_ssize_t count,
        const int32_t* sources, const int32_t* targets, int thread,
    ) noexcept nogil:
        """Move the rows base + offsets[:count] from clusters `sources` to clusters `targets`.

        A label of -1 stands for no cluster. For dense rows, `offsets` may be NULL for 0, 1, 2, ...
        """
        cdef Block block
        cdef char* partials = <char*>partial_of(self, part, 0)
        cdef Py_ssize_t i, r
        for i from 0 <= i < count by BLOCK:
            if offsets:
                self.rows.gather(&block, base, offsets, i, count, thread)
            else:
                self.rows.read(&block, base + i, base + count, thread)
            if self.rows.weights:
                if offsets:  # prefetch the next block's weights, and at first this block's too
                    for r in range(i + BLOCK if i else 0, min(i + 2 * BLOCK, count)):
                        prefetch(self.rows.weights + base + offsets[r])
                transfer_by_shape(self, partials, &block, sources + i, targets + i, True)
            else:
                transfer_by_shape(self, partials, &block, sources + i, targets + i, False)
