"""Hartigan's method (Hartigan and Wong 1979) and MacQueen's (1967): moving one row at a time.

A row moves if joining another cluster costs less than leaving its own saves, and both centres
follow at once. For MacQueen, cost and saving are the row's squared distances. For Hartigan, they
are the true changes in inertia.

Rows are visited in order, on one thread. Before each window of rows is visited, a parallel search
bounds its distances, so that most rows need no arithmetic on columns. The bounds only rule moves
out, and so do not affect the result.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport center_at, precise_distance, value_at
from ..core.memory cimport address
from ..core.simd cimport LANES, ceil_div, round_up
from ..core.team cimport RangeTask, Task
from ..core.tuning cimport MAX_HARTIGAN_GROUPS, MAX_QUICK_ROUNDS
from ..data.rows cimport BLOCK, Block, Rows
from ..search.collectors cimport GroupBounds
from ..search.nearest cimport Found, Search
from ..search.tiled cimport TiledSearch
from ..tiles.error_bounds cimport upper_from_square
from .sums cimport Sums

cdef enum:
    # Longer windows share the cost of loading the centres, but those drift farther meanwhile.
    MIN_WINDOW_ROWS = 64 * BLOCK
    HARTIGAN_POLL_ROWS = 4 * BLOCK  # trades the delay of Ctrl-C against the cost of checking for it

cdef double MIN_MOVE_GAIN = 1e-11  # a move must save this share, or rounding could undo it


cdef struct NearMove:
    # A row that moved or nearly did, and so is tried again in the quick-transfer stage.
    Py_ssize_t index
    Py_ssize_t checked  # the number of moves when it was last tried
    int32_t target  # the one other cluster to try


@cython.final
cdef class RowMoves:
    """Changes `labels` in place, with which `sums` must be up to date before each sweep.

    The search's centres move during a sweep, and are put back at its end.
    """

    cdef Sums sums
    cdef Search search
    cdef Rows rows
    cdef object label_array
    cdef int32_t* labels
    cdef bint hartigan, tiled
    cdef double closeness  # a move is near if its cost is under this times its gain
    cdef Py_ssize_t k, d, n_moves

    cdef double* means  # [cluster][column]; for normalised rows, scaled to unit length
    cdef double* masses  # the weight; for normalised rows, the length of the sum
    cdef Py_ssize_t* counts
    cdef Py_ssize_t* changed  # the number of moves when each cluster last changed
    cdef double* row  # the row being tried, as doubles
    cdef char* original  # the centres before the sweep
    cdef char* loaded  # the centres at the start of the window

    cdef Py_ssize_t first, end, window, group_size, n_groups
    cdef Found* found  # [block]
    cdef float* lower  # [block][group][row]
    cdef float* drift  # how far each centre has moved since the start of the window
    cdef float* group_drift
    cdef double* group_mass  # a lower bound on the masses in each group
    cdef float max_drift
    cdef double min_mass
    cdef NearMove* near_moves
    cdef Py_ssize_t n_near_moves, max_near_moves

    def __init__(self, Sums sums not None, labels, bint hartigan):
        self.sums, self.search, self.rows = sums, sums.search, sums.rows
        self.label_array, self.hartigan = labels, hartigan
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        cdef Py_ssize_t k = self.search.capacity, d = self.rows.d
        self.k, self.d = k, d
        self.search.hides_copies = False  # equal centres may have unequal masses
        # Distances crowd together as columns are added, so fewer moves should count as near.
        self.closeness = 1 + min(0.15, 0.6 / d + 0.002) * hartigan
        self.tiled = isinstance(self.search, TiledSearch)
        self.group_size = LANES * ceil_div(k, LANES * MAX_HARTIGAN_GROUPS) if self.tiled else k
        self.n_groups = ceil_div(k, self.group_size)
        self.window = round_up(min(max(<Py_ssize_t>MIN_WINDOW_ROWS, 2 * k), self.rows.n), BLOCK)
        self.max_near_moves = self.rows.n // 2 + 1 if hartigan else 0
        arena = self.rows.arena
        self.means = <double*>arena.take((k + 1) * d * sizeof(double))
        self.row = self.means + k * d
        self.masses = <double*>arena.take(k * sizeof(double))
        self.counts = <Py_ssize_t*>arena.take(k * sizeof(Py_ssize_t))
        self.changed = <Py_ssize_t*>arena.take(k * sizeof(Py_ssize_t))
        self.original = <char*>arena.take(k * self.rows.row_bytes)
        self.loaded = <char*>arena.take(k * self.rows.row_bytes)
        self.found = <Found*>arena.take(self.window // BLOCK * sizeof(Found))
        self.lower = <float*>arena.take(self.window * self.n_groups * sizeof(float))
        self.drift = <float*>arena.take(k * sizeof(float))
        self.group_drift = <float*>arena.take(self.n_groups * sizeof(float))
        self.group_mass = <double*>arena.take(self.n_groups * sizeof(double))
        self.near_moves = <NearMove*>arena.take(self.max_near_moves * sizeof(NearMove))

    def sweep(self):
        """Try to move each row once. Returns the number of moves.

        With Hartigan's rule, the near moves are then tried again, each towards its one other
        cluster. This is the quick-transfer stage of Hartigan and Wong (1979).
        """
        cdef Py_ssize_t _round, before, size = self.k * self.rows.row_bytes
        with nogil:
            memcpy(self.original, self.search.centers.data, size)
            self.load_means()
            self.n_moves = self.n_near_moves = self.end = 0
            while self.end < self.rows.n:
                self.bound_window()
                self.visit(<RangeTask>self.sweep_task, self.first, self.end)
            before = 0
            for _round in range(MAX_QUICK_ROUNDS):
                if self.n_moves == before:
                    break
                before = self.n_moves
                self.visit(<RangeTask>self.quick_task, 0, self.n_near_moves)
            memcpy(<char*>self.search.centers.data, self.original, size)
            self.search.load_all()
        return self.n_moves

    cdef int visit(self, RangeTask task, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        return self.rows.team.run_in_order(
            task, <void*>self, first, end, HARTIGAN_POLL_ROWS, self.search.row_cycles(self.k)
        )

    cdef void load_means(self) noexcept nogil:
        cdef Py_ssize_t c, j
        cdef const double* halves
        cdef double* mean
        for c in range(self.k):
            mean = self.means + c * self.d
            self.counts[c], self.masses[c], self.changed[c] = self.sums.clusters[c].count, 0, 0
            if self.counts[c]:
                halves = self.sums.by_column(c, self.sums.mean_of(c, 0))
                for j in range(self.d):
                    mean[j] = halves[j] + halves[self.sums.width + j]
                self.masses[c] = self.sums.clusters[c].weight
                self.rescale(c)
            else:
                for j in range(self.d):
                    mean[j] = value_at(center_at(&self.search.centers, c), j, self.rows.is_float64)

    cdef void rescale(self, Py_ssize_t cluster) noexcept nogil:
        """If the rows are normalised, scale a mean to unit length, and its mass to match."""
        cdef double* mean = self.means + cluster * self.d
        cdef double length = 0
        cdef Py_ssize_t j
        if self.rows.on_sphere:
            for j in range(self.d):
                length += mean[j] * mean[j]
            length = sqrt(length)
            self.masses[cluster] *= length
            if length:
                for j in range(self.d):
                    mean[j] /= length

    cdef int bound_window(self) except -1 nogil:
        """Go on to the next window, and bound its rows' distances to the current centres."""
        cdef Py_ssize_t c, g
        self.first, self.end = self.end, min(self.end + self.window, self.rows.n)
        memcpy(self.loaded, self.search.centers.data, self.k * self.rows.row_bytes)
        self.search.load_all()
        self.max_drift, self.min_mass = 0, INFINITY
        for g in range(self.n_groups):
            self.group_drift[g], self.group_mass[g] = 0, INFINITY
        for c in range(self.k):
            self.drift[c] = 0
            self.widen_bounds(c)
        return self.rows.team.run(
            <Task>self.bound_task, <void*>self, ceil_div(self.end - self.first, BLOCK),
            (self.end - self.first) * self.search.row_cycles(self.k),
        )

    cdef void bound_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Found* found = self.found + task
        cdef GroupBounds table = GroupBounds(
            self.lower + task * self.n_groups * BLOCK, BLOCK, self.group_size // LANES
        )
        self.rows.read(&block, self.first + task * BLOCK, self.end, thread)
        if self.tiled:
            (<TiledSearch>self.search).find_with(&block, 0, True, found, &table, thread)
        else:
            self.search.find(&block, 0, True, found, thread)
            memcpy(table.lower, found.lower, sizeof(found.lower))

    cdef void widen_bounds(self, Py_ssize_t cluster) noexcept nogil:
        """Make the groups' and the overall bounds cover a cluster's new drift and mass."""
        cdef Py_ssize_t g = cluster // self.group_size
        self.group_drift[g] = max(self.group_drift[g], self.drift[cluster])
        self.group_mass[g] = min(self.group_mass[g], self.masses[cluster])
        self.max_drift = max(self.max_drift, self.drift[cluster])
        self.min_mass = min(self.min_mass, self.masses[cluster])

    cdef inline double join_cost(self, double mass, double weight, double square) noexcept nogil:
        """The cost of adding a row to a cluster, per unit of the row's weight.

        It grows with `mass` and with the squared distance `square`, so bounds on those bound it.
        """
        cdef double share = mass / (mass + weight)
        if not self.hartigan:
            return square if mass else 0
        if self.rows.on_sphere:
            # A cluster costs 2 (weight - mass), and its new mass follows from the law of cosines.
            return 2 * share * square / (1 + sqrt(max(1 - share * (1 - share) * square, 0.0)))
        return share * square

    cdef inline double leave_gain(self, double mass, double weight, double square) noexcept nogil:
        """The cost saved by taking a row out of its cluster, per unit of the row's weight."""
        cdef double rest = mass - weight, new_mass
        if not self.hartigan:
            return square
        if self.rows.on_sphere:
            new_mass = sqrt((rest / mass) ** 2 + weight / mass * square) if mass else 0
            if rest > 0:
                return 2 * square / (new_mass + rest / mass)
            return 2 * (new_mass * mass - rest) / weight if mass else 4
        return square * mass / rest if rest > 1e-9 * mass else 0

    cdef inline bint is_beyond(
        self, float lower, float drift, double mass, double weight, double limit
    ) noexcept nogil:
        """Whether every cluster that a lower bound covers costs more than `limit` to join."""
        cdef double gap = max(<double>lower - drift, 0.0) / self.search.scale
        return self.join_cost(mass, weight, gap * gap) > limit * (1 + 1e-9)

    cdef void sweep_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef Py_ssize_t i, own, r
        cdef const Found* found
        cdef double weight, upper
        for i in range(first, end):
            weight, own = self.rows.weights[i] if self.rows.weights else 1, self.labels[i]
            if weight == 0 or self.counts[own] == 1:
                continue
            found, r = self.found + <size_t>(i - self.first) // BLOCK, <size_t>i % BLOCK
            upper = (<double>found.upper[r] + self.drift[own]) / self.search.scale
            if found.label[r] != own or not self.is_beyond(
                found.lower[r], self.max_drift, self.min_mass, weight,
                self.closeness * self.leave_gain(self.masses[own], weight, upper * upper),
            ):
                self.find_best_move(i, weight, found.label[r])

    cdef inline double distance(
        self, Py_ssize_t index, const char* values, Py_ssize_t cluster
    ) noexcept nogil:
        if not self.rows.dense:
            return self.search.distance(index, cluster, 0)
        return precise_distance(
            values, center_at(&self.search.centers, cluster), self.d, self.rows.is_float64
        )

    cdef void find_best_move(
        self, Py_ssize_t index, double weight, Py_ssize_t nearest
    ) noexcept nogil:
        """Find the cluster that is cheapest for a row to join, and try that move.

        The lower bounds leave out the centre that was `nearest` at the start of the window.
        """
        cdef const char* values = self.rows.row(index, 0) if self.rows.dense else NULL
        cdef Py_ssize_t c, g, target = -1, own = self.labels[index], place = index - self.first
        cdef const float* lower = (
            self.lower + place // BLOCK * self.n_groups * BLOCK + place % BLOCK
        )
        cdef double cost, limit = self.closeness * self.leave_gain(
            self.masses[own], weight, self.distance(index, values, own)
        )
        if limit == 0:
            return
        for g in range(self.n_groups):
            if (nearest == own or g != nearest // self.group_size) and self.is_beyond(
                lower[g * BLOCK], self.group_drift[g], self.group_mass[g], weight, limit
            ):
                continue
            for c in range(g * self.group_size, min((g + 1) * self.group_size, self.k)):
                cost = self.join_cost(self.masses[c], weight, self.distance(index, values, c))
                if cost < limit and c != own:
                    limit, target = cost, c
        if target >= 0:
            target = self.try_move(index, weight, target)
            if self.n_near_moves < self.max_near_moves:
                self.near_moves[self.n_near_moves] = NearMove(index, self.n_moves, target)
                self.n_near_moves += 1

    cdef void quick_task(self, Py_ssize_t first, Py_ssize_t end, int _thread) noexcept nogil:
        cdef NearMove* near
        cdef Py_ssize_t i, own
        for i in range(first, end):
            near = self.near_moves + i
            own = self.labels[near.index]
            if self.counts[own] > 1 and near.checked < max(
                self.changed[own], self.changed[near.target]
            ):
                near.target = self.try_move(
                    near.index, self.rows.weights[near.index] if self.rows.weights else 1,
                    near.target,
                )
                near.checked = self.n_moves

    cdef inline double mean_distance(self, Py_ssize_t cluster) noexcept nogil:
        return precise_distance(
            <const char*>self.row, <const char*>(self.means + cluster * self.d), self.d, True
        )

    cdef Py_ssize_t try_move(
        self, Py_ssize_t index, double weight, Py_ssize_t target
    ) noexcept nogil:
        """Move a row to `target` if that pays, judged by the means before rounding.

        Returns whichever of the two clusters is left without the row.
        """
        cdef const char* values = self.rows.row(index, 0)
        cdef Py_ssize_t j, own = self.labels[index]
        cdef double* row = self.row
        cdef bint is_float64 = self.rows.is_float64
        for j in range(self.d):
            row[j] = value_at(values, j, is_float64)
        if not self.join_cost(self.masses[target], weight, self.mean_distance(target)) < (
            self.leave_gain(self.masses[own], weight, self.mean_distance(own)) * (1 - MIN_MOVE_GAIN)
        ):
            return target
        self.n_moves += 1
        self.labels[index] = target
        self.add_row(own, -weight)
        self.add_row(target, weight)
        return own

    cdef void add_row(self, Py_ssize_t cluster, double weight) noexcept nogil:
        """Add `self.row` to a cluster, or take it out if `weight` is negative."""
        cdef double* mean = self.means + cluster * self.d
        cdef const double* row = self.row
        cdef char* center = <char*>center_at(&self.search.centers, cluster)
        cdef double old = self.masses[cluster], mass = old + weight
        cdef Py_ssize_t j, d = self.d
        if self.rows.on_sphere:  # the mass may then be less than one row's weight
            mass = max(old, weight, -weight)
            for j in range(d):
                mean[j] = mean[j] * (old / mass) + row[j] * (weight / mass)
        elif old == 0:
            memcpy(mean, row, d * sizeof(double))
        elif mass > 1e-9 * old:
            for j in range(d):
                mean[j] += (row[j] - mean[j]) * (weight / mass)
        else:  # the other rows are lost to rounding, until the next sweep adds them up again
            mass = 1e-9 * old
        self.masses[cluster], self.changed[cluster] = mass, self.n_moves
        self.counts[cluster] += 1 if weight > 0 else -1
        self.rescale(cluster)
        if self.rows.is_float64:
            memcpy(center, mean, d * sizeof(double))
        else:
            for j in range(d):
                (<float*>center)[j] = mean[j]
        self.search.note_moved(cluster)
        self.drift[cluster] = upper_from_square(
            &self.search.centers,
            precise_distance(
                center, self.loaded + cluster * self.rows.row_bytes, d, self.rows.is_float64
            ),
            self.search.scale,
        )
        self.widen_bounds(cluster)
