"""For each pair of clusters, the row that is cheapest to move from one to the other.

A move costs the row's distance to its new centre, less that to its old one. A survey of all rows
finds the least such cost for each pair, and each row's lead: how much nearer its own centre is than
any other, with the clusters' prices added to the distances. After that, a pair gets a heap of rows
only when it is needed. Rows join it in the order of their leads, and only while they might be the
cheapest, so most rows are never read again.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from ..core.simd cimport HALF, all_above, load_d, minimum_d, splat_d, store_d, vd
from ..core.team cimport RangeTask, Task
from ..core.tuning cimport SPARE_HEAP_NODES
from ..data.rows cimport BLOCK, Block, rows_per_task
from ..search.tables cimport DistanceTable
from .growing cimport add_item
from .holdings cimport Holdings, amount_held

cdef enum:
    # Leads are sorted by their floats' first bits, into two buckets for each power of two.
    N_BUCKETS = 64
    BUCKET_SHIFT = 22
    LOOKAHEAD = 4  # members that are prefetched

cdef float MOVED = -1  # in place of a lead
cdef double ROUNDING = 2e-14  # relative to the distances and prices that are compared


cdef struct Edge:
    int32_t source, target
    int32_t root  # of its heap
    int32_t next_member, last_arrival  # how far the source's rows have been offered to the heap


cdef struct Node:
    # Of a skew heap (Sleator and Tarjan 1986).
    double cost
    int32_t row, left, right


cdef struct Arrival:
    int32_t row, previous


cdef inline int32_t merge(Node* nodes, int32_t one, int32_t other) noexcept nogil:
    cdef int32_t root
    cdef int32_t* link = &root
    cdef Node* node
    while one >= 0 and other >= 0:
        if nodes[other].cost < nodes[one].cost:
            one, other = other, one
        link[0], node = one, nodes + one
        one, node.right = node.right, node.left
        link = &node.left
    link[0] = max(one, other)
    return root


cdef inline double least_sum(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    """`count` is even in whole vectors."""
    cdef vd least = splat_d(INFINITY), other = least
    cdef double lanes[HALF]
    cdef Py_ssize_t i
    for i from 0 <= i < count by 2 * HALF:
        least = minimum_d(least, load_d(a + i) + load_d(b + i))
        other = minimum_d(other, load_d(a + i + HALF) + load_d(b + i + HALF))
    store_d(lanes, minimum_d(least, other))
    for i in range(1, HALF):
        lanes[0] = min(lanes[0], lanes[i])
    return lanes[0]


cdef inline Py_ssize_t place_of_sum(
    const double* a, const double* b, Py_ssize_t count, double least
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + HALF < count and all_above(load_d(a + i) + load_d(b + i), splat_d(least)):
        i += HALF
    while i + 1 < count and a[i] + b[i] > least:
        i += 1
    return i


cdef inline void lower_costs(
    double* costs, const double* distances, double own, Py_ssize_t k
) noexcept nogil:
    """Take account of a row's moves. This writes past k, up to a whole vector."""
    cdef Py_ssize_t c
    for c from 0 <= c < k by HALF:
        store_d(costs + c, minimum_d(load_d(costs + c), load_d(distances + c) - splat_d(own)))


cdef inline int32_t lead_bits(float lead) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &lead, 4)
    return bits >> BUCKET_SHIFT


@cython.final
cdef class Exchanges:
    """Its owner points `holdings` at the labels. The table must be accurate to float64."""

    def __init__(self, DistanceTable table not None):
        self.table, self.rows, self.k = table, table.rows, table.k
        self.stride = table.stride
        self.holdings = Holdings()
        self.holdings.weights = self.rows.weights
        arena, n = self.rows.arena, self.rows.n
        self.costs = <double*>arena.take(self.k * self.stride * sizeof(double))
        self.prices = <double*>arena.take(self.stride * sizeof(double))
        self.clusters = <Members*>arena.take(self.k * sizeof(Members))
        self.unsorted = <int32_t*>arena.take(n * sizeof(int32_t))
        self.members = <int32_t*>arena.take(n * sizeof(int32_t))
        self.leads = <float*>arena.zeros(n * sizeof(float))
        self.edge_numbers = <int32_t*>arena.zeros(self.k * self.k * sizeof(int32_t))

    def __dealloc__(self):
        free(self.edges.items)
        free(self.nodes.items)
        free(self.arrivals.items)

    cdef int survey(self, const double* prices, bint has_labels) except -1 nogil:
        """Give each row the cluster with the least distance plus price. It keeps its own in a tie.

        The tolerance is not finite afterwards if some distance was not.
        """
        cdef Py_ssize_t c, n = self.rows.n, n_moved
        cdef double cycles = 2 * self.rows.read_cycles + self.k * self.table.pair_cycles, cost = 0
        for c in range(self.stride):
            self.prices[c] = prices[c] if c < self.k else INFINITY
        self.drop_heaps()
        self.arrivals.count, self.is_recheck = 0, False
        self.table.load(self.k)
        if not has_labels:
            self.rows.team.run_ranges(
                <RangeTask>self.label_task, <void*>self, n, rows_per_task(n, cycles), n * cycles
            )
        self.group()
        self.rows.team.run(<Task>self.survey_task, <void*>self, self.k, n * cycles)
        n_moved = self.group()
        self.is_recheck = True
        self.rows.team.run(<Task>self.survey_task, <void*>self, self.k, n * 2 + n_moved * cycles)
        self.rows.team.run(<Task>self.sort_task, <void*>self, self.k, n * 12.0)
        for c in range(self.k):
            cost += self.clusters[c].cost
        self.tolerance = ROUNDING * cost / n
        return 0

    cdef void label_task(self, Py_ssize_t start, Py_ssize_t end, int thread) noexcept nogil:
        cdef Block block
        cdef Py_ssize_t first, r, stride = self.table.stride
        cdef const double* line
        for first from start <= first < end by self.table.block_rows:
            self.rows.read(&block, first, min(first + self.table.block_rows, end), thread)
            line = self.table.fill(&block, thread)
            for r in range(block.count):
                self.holdings.labels[first + r] = place_of_sum(
                    line, self.prices, self.k, least_sum(line, self.prices, stride)
                )
                line += stride

    cdef Py_ssize_t group(self) noexcept nogil:
        """List the rows by label in `unsorted`. Returns the number whose lead says they moved."""
        cdef Py_ssize_t i, c, n_moved = 0, end = 0
        cdef const int32_t* labels = self.holdings.labels
        cdef Members* clusters = self.clusters
        for c in range(self.k):
            clusters[c].end = 0
        for i in range(self.rows.n):
            clusters[labels[i]].end += 1
            n_moved += self.leads[i] == MOVED
        for c in range(self.k):
            clusters[c].start, end = end, end + clusters[c].end
            clusters[c].end, clusters[c].last_arrival = clusters[c].start, -1
        for i in range(self.rows.n):
            self.unsorted[clusters[labels[i]].end] = i
            clusters[labels[i]].end += 1
        return n_moved

    cdef void survey_task(self, Py_ssize_t cluster, int thread) noexcept nogil:
        """Rows that belong elsewhere only get their new label. A second round takes those."""
        cdef Members* own = self.clusters + cluster
        cdef double* costs = self.costs + cluster * self.stride
        cdef const int32_t* listed = self.unsorted + own.start
        cdef Py_ssize_t i, r, row, count = own.end - own.start, stride = self.table.stride
        cdef double distance, least, price = self.prices[cluster]
        cdef double* line
        cdef Block block
        if self.is_recheck:
            listed, count = self.members + own.start, 0
            for i in range(own.start, own.end):
                self.members[own.start + count] = self.unsorted[i]
                count += self.leads[self.unsorted[i]] == MOVED
        else:
            own.cost = 0
            for i in range(self.stride):
                costs[i] = INFINITY
        for i from 0 <= i < count by self.table.block_rows:
            if i % (16 * BLOCK) == 0 and self.rows.team.must_stop(thread):
                return
            self.rows.gather(&block, 0, listed, i, min(i + self.table.block_rows, count), thread)
            line = self.table.fill(&block, thread) - stride
            for r in range(block.count):
                if i + r + self.table.block_rows < count:
                    self.rows.prefetch_row(listed[i + r + self.table.block_rows])
                line += stride
                row, distance = block.index[r], line[cluster]
                line[cluster] = INFINITY
                least = least_sum(line, self.prices, stride) - (distance + price)
                if not isfinite(distance):
                    own.cost, self.leads[row] = INFINITY, 0
                elif least < -ROUNDING * (distance + fabs(price)) and not self.is_recheck:
                    self.leads[row] = MOVED
                    self.holdings.labels[row] = place_of_sum(
                        line, self.prices, self.k, least_sum(line, self.prices, stride)
                    )
                else:
                    self.leads[row] = min(least * (1 - 1e-6), 1e38) if least > 1e-37 else 0
                    own.cost += distance
                    lower_costs(costs, line, distance, self.k)

    cdef void sort_task(self, Py_ssize_t cluster, int _thread) noexcept nogil:
        """Sort the members into buckets, and round each lead down to its bucket's least."""
        cdef const Members* own = self.clusters + cluster
        cdef Py_ssize_t places[N_BUCKETS + 1]
        cdef Py_ssize_t i, row
        cdef int32_t bucket, bits, lowest = 0
        for i in range(own.start, own.end):
            lowest = max(lowest, lead_bits(self.leads[self.unsorted[i]]) - (N_BUCKETS - 1))
        memset(places, 0, sizeof(places))
        for i in range(own.start, own.end):
            places[max(lead_bits(self.leads[self.unsorted[i]]) - lowest, 0) + 1] += 1
        places[0] = own.start
        for i in range(N_BUCKETS):
            places[i + 1] += places[i]
        for i in range(own.start, own.end):
            row = self.unsorted[i]
            bucket = max(lead_bits(self.leads[row]) - lowest, 0)
            bits = (bucket + lowest) << BUCKET_SHIFT if bucket else 0
            memcpy(self.leads + row, &bits, 4)
            self.members[places[bucket]] = row
            places[bucket] += 1

    cdef void drop_heaps(self) noexcept nogil:
        cdef const Edge* edges = <Edge*>self.edges.items
        cdef Py_ssize_t i
        for i in range(self.edges.count):
            self.edge_numbers[edges[i].source * self.k + edges[i].target] = 0
        self.edges.count = self.nodes.count = 0

    cdef int push(self, Py_ssize_t number, Py_ssize_t row) except -1 nogil:
        cdef Edge* edge = <Edge*>self.edges.items + number
        if not amount_held(self.holdings, row, edge.source):
            return 0
        cdef Py_ssize_t index = add_item(&self.nodes, sizeof(Node))
        cdef Node* nodes = <Node*>self.nodes.items
        nodes[index] = Node(
            self.table.distance(row, edge.target, 0) - self.table.distance(row, edge.source, 0),
            row, -1, -1,
        )
        edge.root = merge(nodes, edge.root, index)
        return 0

    cdef Py_ssize_t cheapest(self, Py_ssize_t source, Py_ssize_t target) except -2 nogil:
        """The row that is cheapest to move, or -1 for none. Makes the pair's cost exact."""
        cdef Members* own = self.clusters + source
        cdef int32_t* number = self.edge_numbers + source * self.k + target
        cdef double* cost = self.costs + source * self.stride + target
        cdef double gap = self.prices[source] - self.prices[target]
        cdef const Arrival* arrivals = <Arrival*>self.arrivals.items
        cdef Node* top
        cdef Py_ssize_t i, row
        if self.nodes.count > self.rows.n + self.arrivals.count + SPARE_HEAP_NODES:
            self.drop_heaps()
        if not number[0]:
            while own.start < own.end and not amount_held(
                self.holdings, self.members[own.start], source
            ):
                own.start += 1
            number[0] = add_item(&self.edges, sizeof(Edge)) + 1
            (<Edge*>self.edges.items)[number[0] - 1] = Edge(source, target, -1, own.start, -1)
        cdef Edge* edge = <Edge*>self.edges.items + number[0] - 1
        i = own.last_arrival
        while i > edge.last_arrival:
            self.push(number[0] - 1, arrivals[i].row)
            i = arrivals[i].previous
        edge.last_arrival = own.last_arrival
        while True:
            top = <Node*>self.nodes.items + edge.root if edge.root >= 0 else NULL
            if top and not amount_held(self.holdings, top.row, source):
                edge.root = merge(<Node*>self.nodes.items, top.left, top.right)
                continue
            if edge.next_member == own.end:
                break
            row = self.members[edge.next_member]
            if top and top.cost <= max(self.leads[row] + gap, cost[0] + self.tolerance):
                break
            if edge.next_member + LOOKAHEAD < own.end:
                self.rows.prefetch_row(self.members[edge.next_member + LOOKAHEAD])
            self.push(number[0] - 1, row)
            edge.next_member += 1
        cost[0] = top.cost if top else INFINITY
        return top.row if top else -1

    cdef int move(
        self, Py_ssize_t row, Py_ssize_t source, Py_ssize_t target, double amount
    ) except -1 nogil:
        cdef bint is_new = not amount_held(self.holdings, row, target)
        self.holdings.move(row, source, target, amount)
        if not is_new:
            return 0
        cdef Py_ssize_t index = add_item(&self.arrivals, sizeof(Arrival))
        (<Arrival*>self.arrivals.items)[index] = Arrival(row, self.clusters[target].last_arrival)
        self.clusters[target].last_arrival = index
        cdef Block block
        block.count, block.index[0] = 1, row
        self.rows.fetch(&block, 0)
        cdef double* line = self.table.fill(&block, 0)
        cdef double own = line[target]
        line[target] = INFINITY
        lower_costs(self.costs + target * self.stride, line, own, self.k)
        return 0
