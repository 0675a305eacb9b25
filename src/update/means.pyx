"""The k-means update (Lloyd 1982): merging partial sums into means, and moving the centres there.

The rows are cut into a number of parts that depends only on the data's shape, and each part has its
own sums for each cluster. These are double-double, so rows that come and go leave no trace, and the
mean of equal rows is that row. Even so, a row 1e30 times larger than the rest would swamp them.
When such a row leaves, the cluster's cost or weight collapses, and it is marked to be added up
again.
"""

from libc.string cimport memcpy, memset

from ..core.double_double cimport add_double_double, add_with_error
from ..core.memory cimport address
from ..core.simd cimport HALF, LANES, ceil_div, product_error, round_up, splat_d, sum_lanes_d, vd
from ..core.team cimport RangeTask
from ..core.tuning cimport FEW_SUM_PARTS, MAX_SUM_PARTS, SPARE_ROWS_PER_SUM, TASK_CYCLES
from ..data.normalize cimport normalize_mean
from ..data.rows cimport Rows
from ..search.nearest cimport Search
from .center_update cimport CenterUpdate
from .partial_sums cimport Cluster, PartialSum, measure_move, round_mean
from .sparsity_pattern cimport count_slots, opened_center, pattern_for


# A cost or weight that falls to this share of its peak has lost three digits, and is recounted. A
# larger share is more accurate, but recounts more often.
cdef double MIN_SHARE_OF_PEAK = 2.0 ** -10


cdef inline Py_ssize_t used_columns(ClusterMeans means, Py_ssize_t cluster) noexcept nogil:
    return count_slots(means.pattern, means.search, cluster)


cdef Py_ssize_t count_parts(Rows rows, Py_ssize_t k) noexcept:
    cdef Py_ssize_t n_parts = 1, affordable = rows.n // (k * (rows.d + 32))
    affordable = max(min(affordable, <Py_ssize_t>FEW_SUM_PARTS), affordable // SPARE_ROWS_PER_SUM)
    while 2 * n_parts <= min(affordable, <Py_ssize_t>MAX_SUM_PARTS):
        n_parts *= 2
    return n_parts


cdef class ClusterMeans(CenterUpdate):
    """Holds the partial sums, and moves the search's centres. A subclass adds the rows to them.

    It takes them from the search, or from `copy`, which has the same rows in another order.
    """

    def __init__(self, Search search not None, Rows copy=None):
        self.search, self.k = search, search.capacity
        self.rows = search.rows if copy is None else copy
        self.width = round_up(self.rows.d, HALF)
        self.partial_bytes = sizeof(PartialSum) + 2 * self.width * sizeof(double)
        self.pattern = pattern_for(search)
        self.n_parts = count_parts(self.rows, self.k) if self.pattern is None else 1
        self.task_clusters = 1 + TASK_CYCLES // (4 * self.n_parts * (60 + self.width))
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

    def move_centers(self):
        cdef Py_ssize_t c
        cdef double shift = 0
        for c in range(self.k):
            shift += max(self.clusters[c].shift, 0.0)
        with nogil:
            self.rows.team.run_ranges(
                <RangeTask>self.move_task, <void*>self, self.k, self.move_task_clusters,
                self.k * (3 + self.rows.row_bytes / 12.0),
            )
        if self.pattern is not None:
            self.pattern.search.is_up_to_date = True
        return shift

    def costs(self):
        return [self.clusters[c].cost for c in range(self.k)]

    def weights(self):
        return [self.clusters[c].weight for c in range(self.k)]

    def sizes(self, out):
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
            self.n_empty += self.clusters[c].count == 0 and c >= self.n_fixed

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

    cdef void clear_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(first, end):
            self.clear(c)

    cdef void move_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Py_ssize_t c, size = self.rows.row_bytes
        cdef Cluster* cluster
        for c in range(first, end):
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

    cdef double* sum_of(self, Py_ssize_t cluster, int thread, double* weight) noexcept nogil:
        """Add up a cluster's parts in the thread's scratch: `width` high halves, then the low ones.

        The two halves of the cluster's weight are written to `weight`.
        """
        cdef Py_ssize_t part, j, n_vectors = self.width // HALF
        cdef vd* out = <vd*>scratch_of(self, thread)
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
        cdef double* out = scratch_of(self, self.rows.team.size + 1)
        self.pattern.spread(cluster, halves, out)
        self.pattern.spread(cluster, halves + self.width, out + self.width)
        return out

    cdef void plan_move(self, Py_ssize_t cluster, int thread) noexcept nogil:
        """Round a cluster's mean into its next centre, which is normalised if the rows are."""
        cdef const double* mean = self.mean_of(cluster, thread)
        cdef char* rounded = self.means + cluster * self.rows.row_bytes
        cdef const char* center = opened_center(self.pattern, self.search, cluster)
        cdef Py_ssize_t d = used_columns(self, cluster)
        if cluster < self.n_fixed:
            return
        # The constant argument lets each call compile to a specialised loop.
        if self.rows.is_float64:
            round_mean(mean, self.width, d, rounded, True)
        else:
            round_mean(mean, self.width, d, rounded, False)
        if self.search.rows.on_sphere:
            normalize_mean(rounded, center, d, self.rows.is_float64)
        if self.rows.is_float64:
            measure_move(self.clusters + cluster, mean, self.width, d, center, rounded, True)
        else:
            measure_move(self.clusters + cluster, mean, self.width, d, center, rounded, False)

    cdef int merge(self) except -1 nogil:
        """Bring the clusters up to date with their partial sums, and plan their centres' moves."""
        return self.rows.team.run_ranges(
            <RangeTask>self.merge_task, <void*>self, self.k, self.task_clusters,
            self.k * self.n_parts * (30 + 2 * self.width),
        )

    cdef void merge_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Py_ssize_t c, part, changes
        cdef Cluster* cluster
        cdef PartialSum* partial
        cdef double gained, lost, weight_lost
        for c in range(first, end):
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
            cluster.needs_recount = not (self.recounting or self.is_adopted) and (
                cluster.cost - cluster.saving < MIN_SHARE_OF_PEAK * cluster.peak_cost
                or cluster.weight < MIN_SHARE_OF_PEAK * cluster.peak_weight
            )
