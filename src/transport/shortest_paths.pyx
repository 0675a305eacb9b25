"""The cheapest assignment of rows to clusters whose sizes are limited: a transport problem.

It is solved by successive shortest paths (Ahuja, Magnanti and Orlin 1993, *Network Flows*, 9.7), on
a graph of the clusters alone. Each cluster has a price, and each row stays where its distance plus
the price is least. Dijkstra's algorithm finds the cheapest chains of moves from the clusters that
have too much to those that have too little, and raises prices until those moves cost nothing.

Each cluster also has a quota within its limits, and one more node, the pool, gives and takes quota
for nothing. A price above the pool's means a quota at the upper limit, and a price below it one at
the lower. The assignment is the cheapest once every cluster holds exactly its quota.
"""

cimport cython
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport INT32_MAX, int32_t

from ..core.memory cimport address
from ..core.simd cimport HALF, if_less_d, load_d, minimum_d, splat_d, store_d, vd
from ..search.tables cimport DistanceTable
from .exchanges cimport Exchanges
from .holdings cimport amount_held


cdef double NEGLIGIBLE = 1e-13  # of the total weight


cdef struct Node:
    double excess  # the weight that it holds, beyond its quota
    double quota
    double price
    # From the last search, if that reached the node:
    double distance
    Py_ssize_t parent  # -1 where the path starts
    double cost  # of the edge from the parent, which is free to use while it costs no more
    Py_ssize_t row  # the one to move along that edge


@cython.final
cdef class Transport:
    """Works in place on `labels` and `prices`, and reads `limits` at each survey.

    The limits are a 2 x k array of weights, which must allow all the rows. All rows have weight.
    """

    cdef Exchanges exchanges
    cdef object arrays
    cdef Py_ssize_t k  # also the pool's number
    cdef const double* least
    cdef const double* most
    cdef double* prices
    cdef double negligible
    cdef Node* nodes
    cdef Py_ssize_t* reached  # in the order of their distances
    cdef Py_ssize_t n_reached
    # For vectors, by cluster. The first two are infinite once the search has reached it.
    cdef double* open_prices
    cdef double* tentative
    cdef double* parents
    cdef double* pool_costs
    cdef double pool_distance
    cdef Py_ssize_t pool_parent

    def __init__(self, DistanceTable table not None, limits, prices, labels):
        if table.rows.n > INT32_MAX:
            raise ValueError(f"X has {table.rows.n:,} rows, but size limits take {INT32_MAX:,}")
        self.exchanges, self.arrays, self.k = Exchanges(table), (limits, prices, labels), table.k
        self.exchanges.holdings.labels = <int32_t*>address(labels, "il", table.rows.n)
        self.least = <const double*>address(limits, "d", 2 * self.k)
        self.most = self.least + self.k
        self.prices = <double*>address(prices, "d", self.k)
        arena, size = table.rows.arena, table.stride * sizeof(double)
        self.nodes = <Node*>arena.take((self.k + 1) * sizeof(Node))
        self.reached = <Py_ssize_t*>arena.take((self.k + 1) * sizeof(Py_ssize_t))
        self.open_prices, self.tentative = <double*>arena.take(size), <double*>arena.take(size)
        self.parents, self.pool_costs = <double*>arena.zeros(size), <double*>arena.zeros(size)

    def survey(self, bint has_labels):
        """Label the rows at the present prices, and return the weight that is beyond the limits.

        That is NaN if some distance is not finite. Labels that are nearly right save time.
        """
        cdef Py_ssize_t i, c, k = self.k
        cdef const double* weights = self.exchanges.rows.weights
        cdef const int32_t* labels = self.exchanges.holdings.labels
        cdef double total = 0, beyond = 0
        cdef Node* node
        with nogil:
            self.exchanges.survey(self.prices, has_labels)
            for c in range(k + 1):
                self.nodes[c].excess = self.nodes[c].price = 0
            for i in range(self.exchanges.rows.n):
                self.nodes[labels[i]].excess += weights[i] if weights else 1
            for c in range(k):
                node = self.nodes + c
                total, node.price = total + node.excess, self.prices[c]
                node.quota = node.excess if not node.price else INFINITY * node.price
                node.quota = min(max(node.quota, self.least[c]), self.most[c])
                node.excess -= node.quota
                self.nodes[k].excess -= node.excess
                beyond += fabs(node.excess) / 2
        self.negligible = NEGLIGIBLE * total
        return beyond + 0 * self.exchanges.tolerance

    def balance(self):
        """Go on from a survey to the cheapest assignment, and then make any split rows whole."""
        cdef Py_ssize_t i, c
        cdef bint has_moved = isfinite(self.exchanges.tolerance)
        cdef Node* node
        with nogil:
            while has_moved:
                self.search()
                has_moved = False
                for i in range(self.n_reached):
                    while self.nodes[self.reached[i]].excess < -self.negligible and self.augment(
                        self.reached[i]
                    ):
                        has_moved = True
            self.exchanges.holdings.make_whole(self.exchanges.rows.n)
            for c in range(self.k):
                node = self.nodes + c
                self.prices[c] = node.price - self.nodes[self.k].price
                # Rounding must not leave a price on the wrong side of the pool's.
                if node.quota < self.most[c]:
                    self.prices[c] = min(self.prices[c], 0.0)
                if node.quota > self.least[c]:
                    self.prices[c] = max(self.prices[c], 0.0)

    cdef inline double edge_cost(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        """Before prices. Between two clusters, it may be only a lower bound."""
        if source < self.k and target < self.k:
            return self.exchanges.costs[source * self.exchanges.stride + target]
        return 0 if self.spare_quota(source, target) > 0 else INFINITY

    cdef inline double spare_quota(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        """What can flow between a cluster and the pool."""
        if target == self.k:
            return self.most[source] - self.nodes[source].quota
        return self.nodes[target].quota - self.least[target]

    cdef inline double distance_by(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef const Node* node = self.nodes + source
        cdef double cost = self.edge_cost(source, target) + self.nodes[target].price
        return node.distance - node.price + cost

    cdef int search(self) except -1 nogil:
        """Find the shortest paths from any excess to every lack, and raise prices to match."""
        cdef Py_ssize_t i, c, k = self.k, n_lacking = 0, nearest = -1
        cdef Node* node
        for c in range(self.exchanges.stride):
            self.open_prices[c] = self.nodes[c].price if c < k else INFINITY
            self.tentative[c] = INFINITY
        self.n_reached, self.pool_distance = 0, INFINITY
        self.nodes[k].distance = INFINITY
        for c in range(k + 1):
            n_lacking += self.nodes[c].excess < -self.negligible
            if self.nodes[c].excess > self.negligible:
                self.reach(c, 0, -1)
        if not n_lacking:
            return 0
        for i in range(self.n_reached):
            nearest = self.relax(self.reached[i])
        while n_lacking and nearest >= 0:
            if nearest == k:
                self.reach(k, self.pool_distance, self.pool_parent)
            elif self.confirm(nearest):
                self.reach(nearest, self.tentative[nearest], <Py_ssize_t>self.parents[nearest])
            else:
                nearest = self.relax(self.reached[0])  # which changes nothing
                continue
            n_lacking -= self.nodes[nearest].excess < -self.negligible
            nearest = self.relax(nearest)
        for i in range(self.n_reached):
            node = self.nodes + self.reached[i]
            node.price += self.nodes[self.reached[self.n_reached - 1]].distance - node.distance
        return 0

    cdef void reach(self, Py_ssize_t c, double distance, Py_ssize_t parent) noexcept nogil:
        cdef Node* node = self.nodes + c
        if self.n_reached:  # rounding must not make the distances fall
            distance = max(distance, self.nodes[self.reached[self.n_reached - 1]].distance)
        node.distance, node.parent = distance, parent
        node.cost = self.edge_cost(parent, c) if parent >= 0 else 0
        self.reached[self.n_reached] = c
        self.n_reached += 1
        if c < self.k:
            self.open_prices[c] = self.tentative[c] = INFINITY
        else:
            self.pool_distance = INFINITY

    cdef Py_ssize_t relax(self, Py_ssize_t source) noexcept nogil:
        """Try the edges from a node that has been reached. Returns the next to reach, or -1."""
        cdef Py_ssize_t c, k = self.k, nearest = -1
        cdef const double* costs = self.exchanges.costs + source * self.exchanges.stride
        cdef double lanes[2 * HALF]
        cdef double least = INFINITY
        if source == k:
            costs = self.pool_costs
            for c in range(k):
                self.pool_costs[c] = self.edge_cost(k, c)
        elif self.nodes[k].distance == INFINITY:
            if self.distance_by(source, k) < self.pool_distance:
                self.pool_distance, self.pool_parent = self.distance_by(source, k), source
        cdef vd base = splat_d(self.nodes[source].distance - self.nodes[source].price)
        cdef vd new, old, lowest = splat_d(INFINITY), place = splat_d(0), number = splat_d(0)
        cdef double* tentative = self.tentative
        cdef double* parents = self.parents
        cdef const double* prices = self.open_prices
        for c from 0 <= c < k by HALF:
            new, old = base + (load_d(costs + c) + load_d(prices + c)), load_d(tentative + c)
            store_d(parents + c, if_less_d(new, old, splat_d(source), load_d(parents + c)))
            new = minimum_d(new, old)
            store_d(tentative + c, new)
            place, lowest = if_less_d(new, lowest, number, place), minimum_d(new, lowest)
            number += splat_d(HALF)
        store_d(lanes, lowest)
        store_d(lanes + HALF, place)
        for c in range(HALF):
            if lanes[c] < least:
                least, nearest = lanes[c], <Py_ssize_t>lanes[HALF + c] + c
        return k if self.pool_distance < INFINITY and self.pool_distance <= least else nearest

    cdef bint confirm(self, Py_ssize_t target) except -1 nogil:
        """Whether the edge into a cluster is as cheap as it seemed. If not, find the best."""
        cdef Py_ssize_t i, source = <Py_ssize_t>self.parents[target]
        if source == self.k:
            return True
        cdef double distance, thought = self.edge_cost(source, target)
        self.exchanges.cheapest(source, target)
        self.exchanges.rows.team.spend(200 + self.k)
        if self.edge_cost(source, target) <= thought + self.exchanges.tolerance:
            return True
        self.tentative[target] = INFINITY
        for i in range(self.n_reached):
            distance = self.distance_by(self.reached[i], target)
            if distance < self.tentative[target]:
                self.tentative[target], self.parents[target] = distance, self.reached[i]
        return False

    cdef bint augment(self, Py_ssize_t last) except -1 nogil:
        """Send weight along the path to a cluster, if every move on it is still free."""
        cdef Py_ssize_t c = last, k = self.k
        cdef Node* node = self.nodes + c
        cdef double amount = -node.excess
        while node.parent >= 0:
            if c == k or node.parent == k:
                amount = min(amount, self.spare_quota(node.parent, c))
            elif self.edge_cost(node.parent, c) > node.cost + self.exchanges.tolerance:
                return False
            c = node.parent
            node = self.nodes + c
        if amount <= 0 or node.excess <= self.negligible:
            return False
        cdef Node* first = node
        amount, c = min(amount, first.excess), last
        while self.nodes[c].parent >= 0:
            node = self.nodes + c
            if c < k and node.parent < k:
                node.row = self.exchanges.cheapest(node.parent, c)
                if not self.edge_cost(node.parent, c) <= node.cost + self.exchanges.tolerance:
                    return False
                amount = min(amount, amount_held(self.exchanges.holdings, node.row, node.parent))
            c = node.parent
        first.excess -= amount
        self.nodes[last].excess += amount
        c = last
        while self.nodes[c].parent >= 0:
            node = self.nodes + c
            if c == k:
                self.shift_quota(node.parent, amount, self.most[node.parent])
            elif node.parent == k:
                self.shift_quota(c, -amount, self.least[c])
            else:
                self.exchanges.move(node.row, node.parent, c, amount)
                self.exchanges.cheapest(node.parent, c)
                self.exchanges.rows.team.spend(500 + self.k * self.exchanges.table.pair_cycles)
            c = node.parent
        return True

    cdef inline void shift_quota(self, Py_ssize_t c, double change, double limit) noexcept nogil:
        cdef Node* node = self.nodes + c
        node.quota = limit if fabs(change) >= fabs(limit - node.quota) else node.quota + change
