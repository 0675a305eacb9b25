"""Keeping each cluster's sums in step with the labels, by moving only rows whose label changed.

Each part of the rows has its own partial sums (see means.pyx), which take rows in order. If there
are more threads than parts, the moves are listed first. Several tasks then share each part, and
each task owns some of the clusters. So no sum depends on the number of threads.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..core.memory cimport address
from ..core.simd cimport (
    LANES, bits_of, ceil_div, choose_i, equal_i, first_bits, lane_numbers, load_i, prefetch,
    round_up, splat_i, store_chosen, vi, vm,
)
from ..core.team cimport RangeTask, Task
from ..core.tuning cimport MAX_SCAN_VALUES, TASK_CYCLES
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


cdef inline int select_moves(
    Moves moves, int count, const int32_t* labels, int n_owners, int owner, Moves own,
    int32_t* targets,
) noexcept nogil:
    """Copy to `own` and `targets` the moves from or to one owner's clusters, and count them.

    Another owner's cluster becomes -1. `labels` are the new ones, of all the run's rows.
    """
    cdef int32_t found[LANES]
    cdef int i, lane, n_own = 0
    cdef vi source, target, mask = splat_i(n_owners - 1), none = splat_i(-1)
    cdef vm is_own
    cdef unsigned kept
    for i from 0 <= i < count by LANES:
        for lane in range(LANES):
            found[lane] = labels[moves.offsets[min(i + lane, count - 1)]]
        source, target = load_i(moves.sources + i), load_i(found)
        is_own = equal_i(source & mask, splat_i(owner))
        source = choose_i(is_own, source, none)
        is_own = equal_i(target & mask, splat_i(owner))
        target = choose_i(is_own, target, none)
        kept = ~bits_of(equal_i(source & target, none)) & first_bits(count - i)
        store_chosen(own.offsets + n_own, load_i(moves.offsets + i), kept)
        store_chosen(own.sources + n_own, source, kept)
        n_own += store_chosen(targets + n_own, target, kept)
    return n_own


cdef class Sums(ClusterMeans):
    """Follows an array of labels, and moves the search's centres to the clusters' means.

    The labels belong to the search's rows, or to a copy of them in another order.
    """

    def __init__(self, Search search not None, Rows copy=None):
        ClusterMeans.__init__(self, search, copy)
        cdef Py_ssize_t n = self.rows.n
        cdef Py_ssize_t longest = min(1 + MAX_SCAN_VALUES // self.rows.d, <Py_ssize_t>SCAN_ROWS)
        if not self.rows.dense:
            longest = SCAN_ROWS
        self.part_runs = ceil_div(n, self.n_parts * longest)
        cdef Py_ssize_t n_runs = self.n_parts * self.part_runs
        self.run_rows = round_up(ceil_div(n, n_runs), BLOCK)
        self.counted = <int32_t*>self.rows.arena.take((n + LANES) * sizeof(int32_t))
        if self.rows.team.size > self.n_parts:
            self.lists = <int32_t*>self.rows.arena.take(
                2 * n_runs * (self.run_rows + LANES) * sizeof(int32_t)
            )
            self.n_listed = <int*>self.rows.arena.take(n_runs * sizeof(int))
        self.restart()

    def restart(self):
        self.labels, self.label_array, self.filling = NULL, None, True
        if self.pattern is not None:
            self.pattern.search.is_up_to_date = False
        with nogil:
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
        """Move each row whose label has changed between the partial sums."""
        cdef Py_ssize_t run, n = self.rows.n, n_runs = self.n_parts * self.part_runs
        cdef double move_cycles = 20 + 3 * self.rows.read_cycles
        # Most steps move a few rows in a hundred.
        cdef double cycles = n * (0.5 + move_cycles * (1 if self.filling else 0.03))
        self.n_owners = 1
        if self.lists:
            self.rows.team.run(<Task>self.list_task, <void*>self, n_runs, n / 2.0)
            cycles = 0
            for run in range(n_runs):
                cycles += self.n_listed[run] * move_cycles
            # Two tasks for each thread even out the clusters' sizes, if there is work for so many.
            while self.n_owners < self.k and self.n_owners * self.n_parts < min(
                2.0 * self.rows.team.size, 4 * cycles / TASK_CYCLES
            ):
                self.n_owners *= 2
        return self.rows.team.run(
            <Task>self.move_rows_task, <void*>self, self.n_parts * self.n_owners, cycles
        )

    cdef int list_moves(self, Py_ssize_t run, Moves moves) noexcept nogil:
        """Write a run's moves, take them as counted, and return their number."""
        cdef Py_ssize_t first = run * self.run_rows
        cdef int i, count = 0, size = min(self.rows.n - first, self.run_rows)
        if size <= 0:
            return 0
        cdef const int32_t* labels = self.labels + first
        cdef int32_t* counted = self.counted + first
        if self.filling:
            memcpy(counted, labels, size * sizeof(int32_t))
            for count in range(size):
                moves.offsets[count] = count
            count = size
        elif self.recounting:
            for i in range(size):
                moves.offsets[count] = i
                count += labels[i] >= 0 and self.clusters[labels[i]].needs_recount
        else:
            count = list_moved(
                labels, counted, size, self.changed + first // BLOCK if self.changed else NULL,
                moves.offsets,
            )
            for i in range(count):
                moves.sources[i] = counted[moves.offsets[i]]
                counted[moves.offsets[i]] = labels[moves.offsets[i]]
            return count
        memset(moves.sources, -1, count * sizeof(int32_t))
        return count

    cdef Moves listed_moves(self, Py_ssize_t run) noexcept nogil:
        cdef Py_ssize_t size = self.run_rows + LANES
        return Moves(self.lists + 2 * run * size, self.lists + (2 * run + 1) * size)

    cdef void list_task(self, Py_ssize_t run, int thread) noexcept nogil:
        self.n_listed[run] = self.list_moves(run, self.listed_moves(run))

    cdef void move_rows_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t run, first, part = task // self.n_owners
        cdef int32_t offsets[SCAN_ROWS + LANES]
        cdef int32_t sources[SCAN_ROWS + LANES]
        cdef int32_t targets[SCAN_ROWS + LANES]
        cdef Moves own = Moves(&offsets[0], &sources[0])
        cdef const int32_t* labels
        cdef int i, count
        for run in range(part * self.part_runs, (part + 1) * self.part_runs):
            first = run * self.run_rows
            if first >= self.rows.n or self.rows.team.must_stop(thread):
                return
            labels = self.labels + first
            if self.lists:
                count = select_moves(
                    self.listed_moves(run), self.n_listed[run], labels, self.n_owners,
                    task % self.n_owners, own, targets,
                )
            elif self.filling and self.rows.dense:  # consecutive rows are quicker to read
                self.transfer(part, first, NULL, self.list_moves(run, own), sources, labels, thread)
                continue
            else:
                count = self.list_moves(run, own)
                for i in range(count):
                    targets[i] = labels[offsets[i]]
            self.transfer(part, first, offsets, count, sources, targets, thread)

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
