"""Moving one row at a time, with both centres following at once: Hartigan's and MacQueen's rules.

A row moves where `joining` costs less than `leaving` saves. For MacQueen both are its squared
distance; for Hartigan they are the true changes in cost. Rows take their turns in order, on one
thread. Before that, tiles bound a stretch of rows' distances in parallel, so that most turns take
no arithmetic on columns. The bounds only rule moves out, and so do not show in the result.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.distances cimport center_at, precise_distance, value_at
from ..core.memory cimport address
from ..core.simd cimport LANES, ceil_div, round_up
from ..core.team cimport Task
from ..data.rows cimport BLOCK, Block, Rows
from ..search.nearest cimport Found, Search
from ..search.tiled cimport Table, TiledSearch
from ..tiles.error_bounds cimport upper_from_square
from .sums cimport Sums

cdef enum:
    # Longer stretches share the loading of the centres, but those drift farther meanwhile.
    MIN_STRETCH = 64 * BLOCK
    MAX_GROUPS = 64
    MAX_ROUNDS = 50  # of quick transfers after one sweep
    TURNS = 4 * BLOCK  # between looks for Ctrl-C

cdef double MIN_GAIN = 1e-11  # a move must save this share, or rounding could undo it


cdef struct Call:
    # A row whose best move was close, and where to.
    Py_ssize_t index, checked
    int32_t rival


@cython.final
cdef class RowMoves:
    """Changes `labels`, which `sums` have followed. The search's centres end as they began."""

    cdef Sums sums
    cdef Search search
    cdef Rows rows
    cdef object label_array
    cdef int32_t* labels
    cdef bint hartigan, tiled
    cdef double closeness  # a call is close if joining costs under this times what leaving saves
    cdef Py_ssize_t k, d, n_moves

    cdef double* means  # [cluster][column]; for unit rows, scaled to unit length
    cdef double* masses  # the weight; for unit rows, the length of the sum
    cdef Py_ssize_t* counts
    cdef Py_ssize_t* changed  # the number of moves when each cluster last changed
    cdef double* row  # as doubles
    cdef char* original  # the centres before the sweep
    cdef char* loaded  # and at the start of the stretch

    cdef Py_ssize_t first, end, stretch, turn, group_size, n_groups
    cdef Found* found  # [block]
    cdef float* lower  # [block][group][row]
    cdef float* drift  # by cluster, since the start of the stretch
    cdef float* group_drift
    cdef double* group_mass  # at most each mass in the group
    cdef float most_drift
    cdef double least_mass
    cdef Call* calls
    cdef Py_ssize_t n_calls, most_calls

    def __cinit__(self, Sums sums not None, labels, bint hartigan):
        self.sums, self.search, self.rows = sums, sums.search, sums.rows
        self.label_array, self.hartigan = labels, hartigan
        self.labels = <int32_t*>address(labels, "il", self.rows.n)
        cdef Py_ssize_t k = self.search.capacity, d = self.rows.d
        self.k, self.d = k, d
        self.search.hides_copies = False  # equal centres may have unequal masses
        # Distances crowd together as columns are added.
        self.closeness = 1 + min(0.15, 0.6 / d + 0.002) * hartigan
        self.tiled = isinstance(self.search, TiledSearch)
        self.group_size = LANES * ceil_div(k, LANES * MAX_GROUPS) if self.tiled else k
        self.n_groups = ceil_div(k, self.group_size)
        self.stretch = round_up(min(max(<Py_ssize_t>MIN_STRETCH, 2 * k), self.rows.n), BLOCK)
        self.most_calls = self.rows.n // 2 + 1 if hartigan else 0
        arena = self.rows.arena
        self.means = <double*>arena.take((k + 1) * d * sizeof(double))
        self.row = self.means + k * d
        self.masses = <double*>arena.take(k * sizeof(double))
        self.counts = <Py_ssize_t*>arena.take(k * sizeof(Py_ssize_t))
        self.changed = <Py_ssize_t*>arena.take(k * sizeof(Py_ssize_t))
        self.original = <char*>arena.take(k * self.rows.row_bytes)
        self.loaded = <char*>arena.take(k * self.rows.row_bytes)
        self.found = <Found*>arena.take(self.stretch // BLOCK * sizeof(Found))
        self.lower = <float*>arena.take(self.stretch * self.n_groups * sizeof(float))
        self.drift = <float*>arena.take(k * sizeof(float))
        self.group_drift = <float*>arena.take(self.n_groups * sizeof(float))
        self.group_mass = <double*>arena.take(self.n_groups * sizeof(double))
        self.calls = <Call*>arena.take(self.most_calls * sizeof(Call))

    def sweep(self):
        """Give each row a turn. Returns the number of moves.

        With Hartigan's rule, the close calls then get more turns, each against its one rival: the
        quick-transfer stage of Hartigan and Wong (1979).
        """
        cdef Py_ssize_t _round, before, size = self.k * self.rows.row_bytes
        with nogil:
            memcpy(self.original, self.search.centers.data, size)
            self.take_means()
            self.n_moves = self.n_calls = self.end = 0
            while self.end < self.rows.n:
                self.bound_stretch()
                self.take_turns(<Task>self.sweep_task, self.first, self.end)
            for _round in range(MAX_ROUNDS if self.n_moves else 0):
                before = self.n_moves
                self.take_turns(<Task>self.quick_task, 0, self.n_calls)
                if self.n_moves == before:
                    break
            memcpy(<char*>self.search.centers.data, self.original, size)
            self.search.load_all()
        return self.n_moves

    cdef int take_turns(self, Task task, Py_ssize_t first, Py_ssize_t end) except -1 nogil:
        """In order, but open to Ctrl-C."""
        cdef Py_ssize_t turn
        for turn from first <= turn < end by TURNS:
            self.turn = turn
            self.rows.team.run(task, <void*>self, 1, TURNS * self.search.row_cycles(self.k))
        return 0

    cdef void take_means(self) noexcept nogil:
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
        """For unit rows, move a mean's length into its mass."""
        cdef double* mean = self.means + cluster * self.d
        cdef double length = 0
        cdef Py_ssize_t j
        if self.rows.normalize:
            for j in range(self.d):
                length += mean[j] * mean[j]
            length = sqrt(length)
            self.masses[cluster] *= length
            for j in range(self.d if length else 0):
                mean[j] /= length

    cdef int bound_stretch(self) except -1 nogil:
        cdef Py_ssize_t c, g
        self.first, self.end = self.end, min(self.end + self.stretch, self.rows.n)
        memcpy(self.loaded, self.search.centers.data, self.k * self.rows.row_bytes)
        self.search.load_all()
        self.most_drift, self.least_mass = 0, INFINITY
        for g in range(self.n_groups):
            self.group_drift[g], self.group_mass[g] = 0, INFINITY
        for c in range(self.k):
            self.drift[c] = 0
            self.loosen(c)
        return self.rows.team.run(
            <Task>self.bound_task, <void*>self, ceil_div(self.end - self.first, BLOCK),
            (self.end - self.first) * self.search.row_cycles(self.k),
        )

    cdef void bound_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        cdef Found* found = self.found + task
        cdef Table table = Table(
            self.lower + task * self.n_groups * BLOCK, BLOCK, self.group_size // LANES
        )
        self.rows.read(&block, self.first + task * BLOCK, self.end, thread)
        if self.tiled:
            (<TiledSearch>self.search).find_with(&block, 0, True, found, &table, thread)
        else:
            self.search.find(&block, 0, True, found, thread)
            memcpy(table.lower, found.lower, sizeof(found.lower))

    cdef void loosen(self, Py_ssize_t cluster) noexcept nogil:
        cdef Py_ssize_t g = cluster // self.group_size
        self.group_drift[g] = max(self.group_drift[g], self.drift[cluster])
        self.group_mass[g] = min(self.group_mass[g], self.masses[cluster])
        self.most_drift = max(self.most_drift, self.drift[cluster])
        self.least_mass = min(self.least_mass, self.masses[cluster])

    cdef inline double joining(self, double mass, double weight, double square) noexcept nogil:
        """What a row would cost in a cluster, for each unit of its weight. Grows with both."""
        cdef double share = mass / (mass + weight)
        if not self.hartigan:
            return square if mass else 0
        if self.rows.normalize:  # the cost is 2 (weight - mass), and mass^2 follows the law of cosines
            return 2 * share * square / (1 + sqrt(max(1 - share * (1 - share) * square, 0.0)))
        return share * square

    cdef inline double leaving(self, double mass, double weight, double square) noexcept nogil:
        """What a cluster would save without one of its rows, for each unit of the row's weight."""
        cdef double rest = mass - weight, new_mass
        if not self.hartigan:
            return square
        if self.rows.normalize:
            new_mass = sqrt((rest / mass) ** 2 + weight / mass * square) if mass else 0
            if rest > 0:
                return 2 * square / (new_mass + rest / mass)
            return 2 * (new_mass * mass - rest) / weight if mass else 4
        return square * mass / rest if rest > 1e-9 * mass else 0

    cdef inline bint is_beyond(
        self, float lower, float drift, double mass, double weight, double limit
    ) noexcept nogil:
        """Whether joining costs more than the limit, in the centres that a lower bound covers."""
        cdef double gap = max(<double>lower - drift, 0.0) / self.search.scale
        return self.joining(mass, weight, gap * gap) > limit * (1 + 1e-9)

    cdef void sweep_task(self, Py_ssize_t _task, int _thread) noexcept nogil:
        cdef Py_ssize_t i, own, r
        cdef const Found* found
        cdef double weight, reach
        for i in range(self.turn, min(self.turn + TURNS, self.end)):
            weight, own = self.rows.weights[i] if self.rows.weights else 1, self.labels[i]
            if weight == 0 or self.counts[own] == 1:
                continue
            found, r = self.found + <size_t>(i - self.first) // BLOCK, <size_t>i % BLOCK
            reach = (<double>found.upper[r] + self.drift[own]) / self.search.scale
            if found.label[r] != own or not self.is_beyond(
                found.lower[r], self.most_drift, self.least_mass, weight,
                self.closeness * self.leaving(self.masses[own], weight, reach * reach),
            ):
                self.contest(i, weight, found.label[r])

    cdef inline double distance(
        self, Py_ssize_t index, const char* values, Py_ssize_t cluster
    ) noexcept nogil:
        if not self.rows.dense:
            return self.search.distance(index, cluster, 0)
        return precise_distance(
            values, center_at(&self.search.centers, cluster), self.d, self.rows.is_float64
        )

    cdef void contest(self, Py_ssize_t index, double weight, Py_ssize_t nearest) noexcept nogil:
        """Find the cluster that is cheapest to join. No bound covers the one that was `nearest`."""
        cdef const char* values = self.rows.row(index, 0) if self.rows.dense else NULL
        cdef Py_ssize_t c, g, rival = -1, own = self.labels[index], place = index - self.first
        cdef const float* lower = (
            self.lower + place // BLOCK * self.n_groups * BLOCK + place % BLOCK
        )
        cdef double cost, limit = self.closeness * self.leaving(
            self.masses[own], weight, self.distance(index, values, own)
        )
        for g in range(self.n_groups if limit else 0):
            if (nearest == own or g != nearest // self.group_size) and self.is_beyond(
                lower[g * BLOCK], self.group_drift[g], self.group_mass[g], weight, limit
            ):
                continue
            for c in range(g * self.group_size, min((g + 1) * self.group_size, self.k)):
                cost = self.joining(self.masses[c], weight, self.distance(index, values, c))
                if cost < limit and c != own:
                    limit, rival = cost, c
        if rival >= 0:
            rival = self.try_move(index, weight, rival)
            if self.n_calls < self.most_calls:
                self.calls[self.n_calls] = Call(index, self.n_moves, rival)
                self.n_calls += 1

    cdef void quick_task(self, Py_ssize_t _task, int _thread) noexcept nogil:
        cdef Call* call
        cdef Py_ssize_t i, own
        for i in range(self.turn, min(self.turn + TURNS, self.n_calls)):
            call = self.calls + i
            own = self.labels[call.index]
            if self.counts[own] > 1 and call.checked < max(
                self.changed[own], self.changed[call.rival]
            ):
                call.rival = self.try_move(
                    call.index, self.rows.weights[call.index] if self.rows.weights else 1,
                    call.rival,
                )
                call.checked = self.n_moves

    cdef inline double mean_distance(self, Py_ssize_t cluster) noexcept nogil:
        return precise_distance(
            <const char*>self.row, <const char*>(self.means + cluster * self.d), self.d, True
        )

    cdef Py_ssize_t try_move(
        self, Py_ssize_t index, double weight, Py_ssize_t rival
    ) noexcept nogil:
        """Decide by the means, which are not rounded. Returns the cluster left without the row."""
        cdef const char* values = self.rows.row(index, 0)
        cdef Py_ssize_t j, own = self.labels[index]
        cdef double* row = self.row
        cdef bint is_float64 = self.rows.is_float64
        for j in range(self.d):
            row[j] = value_at(values, j, is_float64)
        if not self.joining(self.masses[rival], weight, self.mean_distance(rival)) < (
            self.leaving(self.masses[own], weight, self.mean_distance(own)) * (1 - MIN_GAIN)
        ):
            return rival
        self.n_moves += 1
        self.labels[index] = rival
        self.add_row(own, -weight)
        self.add_row(rival, weight)
        return own

    cdef void add_row(self, Py_ssize_t cluster, double weight) noexcept nogil:
        cdef double* mean = self.means + cluster * self.d
        cdef const double* row = self.row
        cdef char* center = <char*>center_at(&self.search.centers, cluster)
        cdef double old = self.masses[cluster], mass = old + weight
        cdef Py_ssize_t j, d = self.d
        if self.rows.normalize:  # whose mass may be less than one row's weight
            mass = max(old, weight, -weight)
            for j in range(d):
                mean[j] = mean[j] * (old / mass) + row[j] * (weight / mass)
        elif old == 0:
            memcpy(mean, row, d * sizeof(double))
        elif mass > 1e-9 * old:
            for j in range(d):
                mean[j] += (row[j] - mean[j]) * (weight / mass)
        else:  # rounding has lost the others, until the next sweep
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
        self.loosen(cluster)
