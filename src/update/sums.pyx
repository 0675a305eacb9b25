"""The k-means update (Lloyd 1982): each cluster's sum, updated only for rows that change label.

Sums are double-double, so rows that come and go leave no trace, and the mean of equal rows is that
row. Even so, a row 1e30 times larger than the rest would swamp them. When such a row leaves, the
cluster's cost or weight collapses, and the cluster is then added up again from its rows.

The rows are cut into a number of parts that depends only on the data's shape. Each part has its own
partial sums, which take rows in order. If there are more threads than parts, several tasks scan
each part, and each task owns some of the clusters. So no sum depends on the number of threads.
"""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from ..core.double_double cimport add_double_double, add_with_error
from ..core.memory cimport address
from ..core.simd cimport (
    HALF, LANES, bits_of, ceil_div, equal_i, first_bits, lane_numbers, load_i, prefetch,
    product_error, round_up, splat_d, splat_i, store_chosen, sum_lanes_d, vd,
)
from ..core.team cimport TASK_CYCLES, Task
from ..data.normalize cimport normalize_mean
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Search
from .partial_sums cimport Cluster, PartialSum, move_row, round_mean, measure_move
from .sparsity_pattern cimport count_slots, opened_center, pattern_for

cdef enum:
    MAX_SUM_PARTS = 8  # more parts keep more threads busy, but take memory and time to merge
    MIN_ROWS_PER_SUM = 1  # a part needs this many rows for each value that it adds to a merge
    # Rows whose moves are listed at once: more prefetch better, on more stack.
    SCAN_ROWS = 85 * BLOCK
    MAX_SCAN_VALUES = 1 << 24  # the most that one task adds up, which bounds the delay of Ctrl-C

# A cost or weight that falls to this share of its peak has lost three digits, and is recounted. A
# larger share is more accurate, but recounts more often.
cdef double MIN_SHARE_OF_PEAK = 2.0 ** -10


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


cdef inline Py_ssize_t used_columns(Sums sums, Py_ssize_t cluster) noexcept nogil:
    return count_slots(sums.pattern, sums.search, cluster)


cdef class Sums:
    """Follows an array of labels, and moves the search's centres to the clusters' means.

    The labels belong to the search's rows, or to a copy of them in another order.
    """

    def __init__(self, Search search not None, Rows copy=None):
        self.search, self.k = search, search.capacity
        self.rows = search.rows if copy is None else copy
        self.width = round_up(self.rows.d, HALF)
        self.partial_bytes = sizeof(PartialSum) + 2 * self.width * sizeof(double)
        self.pattern, self.n_parts = pattern_for(search), 1
        while (
            self.n_parts < MAX_SUM_PARTS and self.pattern is None
            and 2 * self.n_parts * MIN_ROWS_PER_SUM * self.k * (self.rows.d + 32) <= self.rows.n
        ):
            self.n_parts *= 2
        self.n_owners = min(ceil_div(self.rows.team.size, self.n_parts), self.k)
        self.task_clusters = 1 + TASK_CYCLES // (self.n_parts * (60 + self.width))
        if self.pattern is None:
            self.partials = <char*>self.rows.arena.take(self.n_parts * self.k * self.partial_bytes)
            self.means = <char*>self.rows.arena.take(self.k * self.rows.row_bytes)
        else:
            self.partials = <char*>self.pattern.allocate(self.k * self.partial_bytes)
            self.means = <char*>self.pattern.allocate(self.k * self.rows.row_bytes)
        # In the transposed centres, LANES of them share each cache line.
        self.move_task_clusters = round_up(self.task_clusters, LANES)
        self.clusters = <Cluster*>self.rows.arena.take(self.k * sizeof(Cluster))
        self.scratch = <double*>self.rows.arena.take(
            (self.rows.team.size + 2) * (2 * self.width + 16) * sizeof(double)
        )
        self.counted = <int32_t*>self.rows.arena.take((self.rows.n + LANES) * sizeof(int32_t))
        self.restart()

    def restart(self):
        """Forget all rows."""
        self.labels, self.label_array = NULL, None
        self.filling = self.n_owners == 1 and self.rows.dense
        if self.pattern is not None:
            self.pattern.search.published = False
        with nogil:
            if not self.filling:
                self.commit()
            self.rows.team.run(
                <Task>self.clear_task, <void*>self, ceil_div(self.k, self.task_clusters),
                self.k * self.n_parts * self.partial_bytes / 16.0,
            )

    def follow(self, labels, changed=None):
        """Bring everything up to date with `labels`. Returns whether a row with weight moved.

        A label of -1 leaves a row out. If the last call had the same array, `changed` may hold a
        0 for each BLOCK of it that has not changed since.
        """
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

    def move_centers(self):
        """Move each centre that has rows to their mean. Returns the total squared shift."""
        cdef Py_ssize_t c
        cdef double shift = 0
        for c in range(self.k):
            shift += max(self.clusters[c].shift, 0.0)
        with nogil:
            self.rows.team.run(
                <Task>self.move_task, <void*>self, ceil_div(self.k, self.move_task_clusters),
                self.k * (3 + self.rows.row_bytes / 12.0),
            )
        if self.pattern is not None:
            self.pattern.search.published = True
        return shift

    def costs(self):
        """Each cluster's share of the inertia."""
        return [self.clusters[c].cost for c in range(self.k)]

    def weights(self):
        """Each cluster's total weight."""
        return [self.clusters[c].weight for c in range(self.k)]

    def sizes(self, out):
        """Write each cluster's number of rows with positive weight."""
        cdef Py_ssize_t* counts = <Py_ssize_t*>address(out, "lq", self.k)
        cdef Py_ssize_t c
        for c in range(self.k):
            counts[c] = self.clusters[c].count

    cdef void add_up(self) noexcept nogil:
        """Set `inertia` and `n_empty` from the clusters."""
        cdef Py_ssize_t c
        self.inertia = self.n_empty = 0
        for c in range(self.k):
            self.inertia += self.clusters[c].cost
            self.n_empty += self.clusters[c].count == 0

    cdef void clear(self, Py_ssize_t cluster) noexcept nogil:
        cdef Py_ssize_t part, size = used_columns(self, cluster) * sizeof(double)
        cdef PartialSum* partial = partial_of(self, 0, cluster)
        if self.pattern is None:
            for part in range(self.n_parts):
                memset(partial_of(self, part, cluster), 0, self.partial_bytes)
        else:
            memset(partial, 0, sizeof(PartialSum) + size)
            memset(<double*>(partial + 1) + self.width, 0, size)
            self.pattern.close(cluster)
        memset(self.clusters + cluster, 0, sizeof(Cluster))
        self.clusters[cluster].shift = -1

    cdef void move_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t c, size = self.rows.row_bytes
        cdef Cluster* cluster
        for c in range(
            task * self.move_task_clusters, min((task + 1) * self.move_task_clusters, self.k)
        ):
            cluster = self.clusters + c
            if cluster.shift >= 0:
                memcpy(
                    opened_center(self.pattern, self.search, c), self.means + c * size,
                    used_columns(self, c) * (8 if self.rows.is_float64 else 4),
                )
                if self.pattern is not None:
                    self.pattern.publish(c)
                cluster.cost -= cluster.saving
                cluster.shift, cluster.saving = -1, 0

    cdef void clear_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(task * self.task_clusters, min((task + 1) * self.task_clusters, self.k)):
            self.clear(c)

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
        return self.rows.team.run(
            <Task>self.commit_task, <void*>self, ceil_div(n, SCAN_ROWS), n / 8.0
        )

    cdef void commit_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t first = task * SCAN_ROWS
        cdef size_t size = min(self.rows.n - first, <Py_ssize_t>SCAN_ROWS) * sizeof(int32_t)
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

    cdef double* sum_of(self, Py_ssize_t cluster, int thread, double* weight) noexcept nogil:
        """Add up a cluster's parts in the thread's scratch: `width` high halves, then the low ones.

        The two halves of the cluster's weight are written to `weight`.
        """
        cdef Py_ssize_t part, j, n_vectors = self.width // HALF
        cdef vd* out = <vd*>(self.scratch + thread * (2 * self.width + 16))
        cdef const PartialSum* partial
        cdef const vd* sums
        cdef vd high, low
        weight[0] = weight[1] = 0
        for part in range(self.n_parts):
            add_double_double(weight, weight + 1, partial_of(self, part, cluster).weight)
            weight[1] += partial_of(self, part, cluster).weight_low
        for j in range(ceil_div(used_columns(self, cluster), HALF)):
            high = low = splat_d(0)
            for part in range(self.n_parts):
                partial = partial_of(self, part, cluster)
                sums = <const vd*>(partial + 1)
                low += add_with_error(&high, sums[j])
                if partial.has_lows:
                    low += sums[n_vectors + j]
            out[j], out[n_vectors + j] = high, low
        return <double*>out

    cdef double* mean_of(self, Py_ssize_t cluster, int thread) noexcept nogil:
        """A cluster's mean, in the same place and layout as `sum_of`. Also sets its weight."""
        cdef Py_ssize_t j, n_vectors = self.width // HALF
        cdef double weight[2]
        cdef vd* out = <vd*>self.sum_of(cluster, thread, weight)
        self.clusters[cluster].weight = weight[0] + weight[1]
        cdef vd high, low, mean, product, inverse = splat_d(1 / (weight[0] + weight[1]))
        for j in range(ceil_div(used_columns(self, cluster), HALF)):
            high, low = out[j], out[n_vectors + j]
            mean = (high + low) * inverse
            product = mean * splat_d(weight[0])
            low -= product_error(mean, splat_d(weight[0]), product) + mean * splat_d(weight[1])
            out[j] = mean
            out[n_vectors + j] = ((high - product) + low) * inverse
        return <double*>out

    cdef double* by_column(self, Py_ssize_t cluster, double* halves) noexcept nogil:
        """Expand the result of `sum_of` or `mean_of` from slots to columns. Not thread-safe."""
        if self.pattern is None:
            return halves
        cdef double* out = self.scratch + (self.rows.team.size + 1) * (2 * self.width + 16)
        self.pattern.spread(cluster, halves, out)
        self.pattern.spread(cluster, halves + self.width, out + self.width)
        return out

    cdef void plan_move(self, Py_ssize_t cluster, int thread) noexcept nogil:
        """Round a cluster's mean into its next centre, which is normalised if the rows are."""
        cdef const double* mean = self.mean_of(cluster, thread)
        cdef char* rounded = self.means + cluster * self.rows.row_bytes
        cdef const char* center = opened_center(self.pattern, self.search, cluster)
        cdef Py_ssize_t d = used_columns(self, cluster)
        # The constant argument lets each call compile to a specialised loop.
        if self.rows.is_float64:
            round_mean(mean, self.width, d, rounded, True)
        else:
            round_mean(mean, self.width, d, rounded, False)
        if self.search.rows.normalize:
            normalize_mean(rounded, center, d, self.rows.is_float64)
        if self.rows.is_float64:
            measure_move(self.clusters + cluster, mean, self.width, d, center, rounded, True)
        else:
            measure_move(self.clusters + cluster, mean, self.width, d, center, rounded, False)

    cdef int merge(self) except -1 nogil:
        """Bring the clusters up to date with their partial sums, and plan their centres' moves."""
        return self.rows.team.run(
            <Task>self.merge_task, <void*>self, ceil_div(self.k, self.task_clusters),
            self.k * self.n_parts * (30 + self.width),
        )

    cdef void merge_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t c, part, changes, first = task * self.task_clusters
        cdef Cluster* cluster
        cdef PartialSum* partial
        cdef double gained, lost, weight_lost
        for c in range(first, min(first + self.task_clusters, self.k)):
            cluster = self.clusters + c
            cluster.count = cluster.changes = 0
            gained = lost = weight_lost = 0
            for part in range(self.n_parts):
                partial = partial_of(self, part, c)
                if partial.moved[0] or partial.moved[1]:
                    partial.count += partial.moved[1] - partial.moved[0]
                    if not self.rows.weights:
                        partial.weight = partial.count
                    cluster.changes += partial.moved[0] + partial.moved[1]
                    lost += sum_lanes_d(partial.cost[0])
                    gained += sum_lanes_d(partial.cost[1])
                    weight_lost += partial.weight_lost
                    partial.moved[0] = partial.moved[1] = 0
                    partial.cost[0] = partial.cost[1] = splat_d(0)
                    partial.weight_lost = 0
                cluster.count += partial.count
            if cluster.changes and cluster.count == 0:
                changes = cluster.changes
                self.clear(c)
                cluster.changes = changes
                continue
            cluster.peak_cost = max(cluster.peak_cost, cluster.cost + gained)
            cluster.cost += gained - lost
            if cluster.changes:
                self.plan_move(c, thread)
                cluster.peak_weight = max(cluster.peak_weight, cluster.weight + weight_lost)
            cluster.needs_recount = not self.recounting and (
                cluster.cost - cluster.saving < MIN_SHARE_OF_PEAK * cluster.peak_cost
                or cluster.weight < MIN_SHARE_OF_PEAK * cluster.peak_weight
            )
