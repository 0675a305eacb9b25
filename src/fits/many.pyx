"""Many small problems at once, each on one thread."""

cimport cython
from libc.math cimport INFINITY, NAN, frexp, isfinite, ldexp
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ..core.distances cimport set_value, value_at
from ..core.memory cimport Arena, address
from ..core.rng cimport next_bits
from ..core.team cimport RangeTask, Team
from ..core.tuning cimport TASK_CYCLES
from ..data.rows cimport BLOCK
from ..data.storage cimport StridedMatrix, copy_rows, describe_stored
from .line cimport Line, allocate_line, best_centers
from .small_fit cimport (
    SmallFit, allocate_fit, descend, label_rows, round_centers, seed_centers, transpose_rows,
)
from .sorting cimport Values


cdef struct Space:
    # One thread's scratch.
    SmallFit fit
    Line line
    char padding[64]


@cython.final
cdef class SmallProblems:
    """Works on the problems whose numbers are `chosen`. All the arrays cover all the problems.

    `problems` is a 3-D array or a list of matrices. Problem p has the rows from starts[p] up to
    starts[p + 1] of `labels`. A problem that has a fault gets NaN for its `inertia`.
    """

    cdef Arena arena
    cdef Team team
    cdef object owners
    cdef StridedMatrix* matrices  # of the chosen problems
    cdef const Py_ssize_t* chosen
    cdef const Py_ssize_t* starts
    cdef Py_ssize_t n_chosen, n_problems, n_rows, longest, k, d
    cdef bint is_float64
    cdef Space* spaces
    cdef char* centers
    cdef int32_t* labels
    cdef double* inertia
    # The arguments of the call that is running, for its tasks.
    cdef double* distances
    cdef const double* weights
    cdef Py_ssize_t* sizes
    cdef double* totals
    cdef Py_ssize_t* n_iter
    cdef uint8_t* converged
    cdef uint64_t seed
    cdef Py_ssize_t n_init, max_iter
    cdef int trials
    cdef double tol

    def __init__(self, problems, chosen, starts, centers, labels, inertia, int n_threads):
        self.arena = Arena()
        self.team = Team(n_threads, self.arena)
        self.owners = problems, chosen, starts, centers, labels, inertia
        self.n_problems, self.k, self.d = centers.shape
        self.n_chosen, self.n_rows = len(chosen), len(labels)
        self.is_float64 = centers.itemsize == 8
        self.chosen = <const Py_ssize_t*>address(chosen, "lq", self.n_chosen)
        self.starts = <const Py_ssize_t*>address(starts, "lq", self.n_problems + 1)
        self.centers = <char*>address(centers, "fd", centers.size)
        self.labels = <int32_t*>address(labels, "il", self.n_rows)
        self.inertia = <double*>address(inertia, "d", self.n_problems)
        self.matrices = <StridedMatrix*>self.arena.take(self.n_chosen * sizeof(StridedMatrix))
        cdef bint is_list = isinstance(problems, list)
        cdef Py_ssize_t i, stride = 0 if is_list else problems.strides[0]
        for i in range(self.n_chosen):
            if i and not is_list:
                self.matrices[i] = self.matrices[0]
                self.matrices[i].data += (self.chosen[i] - self.chosen[0]) * stride
            else:
                describe_stored(problems[self.chosen[i]], True, self.matrices + i)
            self.longest = max(self.longest, self.matrices[i].n)
        self.spaces = <Space*>self.arena.take(self.team.size * sizeof(Space))
        for i in range(self.team.size):
            allocate_fit(&self.spaces[i].fit, self.arena, self.longest, self.d, self.k)
            self.spaces[i].fit.is_float64 = self.is_float64

    def assign(self, distances):
        """Write the labels for the given centres, and the squared `distances` unless None."""
        self.distances = <double*>address(distances, "d", self.n_rows)
        self.run(<RangeTask>self.assign_task, 1)

    def fit(
        self, weights, sizes, totals, n_iter, converged, uint64_t seed, int trials,
        Py_ssize_t n_init, Py_ssize_t max_iter, double tol,
    ):
        """Write the centres too. `totals` gets each cluster's weight, and then its cost."""
        cdef int thread
        self.weights = <const double*>address(weights, "d", self.n_rows)
        self.sizes = <Py_ssize_t*>address(sizes, "lq", self.n_problems * self.k)
        self.totals = <double*>address(totals, "d", 2 * self.n_problems * self.k)
        self.n_iter = <Py_ssize_t*>address(n_iter, "lq", self.n_problems)
        self.converged = <uint8_t*>address(converged, "?", self.n_problems)
        self.seed, self.trials, self.n_init = next_bits(&seed), trials, n_init
        self.max_iter, self.tol = max_iter, tol
        for thread in range(self.team.size if self.d == 1 else 0):
            allocate_line(&self.spaces[thread].line, self.arena, self.team, thread, self.longest)
        self.run(<RangeTask>self.fit_task, 20 * n_init)

    cdef int run(self, RangeTask task, double n_passes) except -1:
        cdef double cycles = n_passes * self.longest * (self.k + 2.0) * (self.d + 2) / 4
        with nogil:
            return self.team.run_ranges(
                task, <void*>self, self.n_chosen, <Py_ssize_t>(TASK_CYCLES / cycles) + 1,
                self.n_chosen * cycles,
            )

    cdef double load(self, SmallFit* fit, Py_ssize_t i) noexcept nogil:
        """Read a problem. Returns the unit of its weights, or 0 if it has a fault."""
        cdef Py_ssize_t index[BLOCK]
        cdef Py_ssize_t r, first
        cdef const double* weights = self.weights
        cdef double heaviest = 0, least = 1e-280
        cdef bint is_finite = True
        cdef int exponent
        fit.n = self.matrices[i].n
        for first from 0 <= first < fit.n by BLOCK:
            for r in range(BLOCK):
                index[r] = first + r
            copy_rows(
                self.matrices + i, index, min(fit.n - first, <Py_ssize_t>BLOCK), True,
                <char*>(fit.rows + first * fit.d), fit.d,
            )
        for r in range(fit.n * fit.d):
            is_finite &= fit.rows[r] - fit.rows[r] == 0
        transpose_rows(fit)
        if not weights:
            for r in range(fit.n):
                fit.weights[r] = 1
            return is_finite
        weights += self.starts[self.chosen[i]]
        for r in range(fit.n):
            heaviest = max(heaviest, weights[r])
            is_finite &= 0 <= weights[r] < INFINITY
        frexp(heaviest, &exponent)
        cdef double unit = ldexp(1, max(exponent - 1, -1022))
        for r in range(fit.n):
            fit.weights[r] = max(weights[r] * (1 / unit), least) if weights[r] else 0
        return unit if is_finite and heaviest else 0

    cdef void assign_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef SmallFit* fit = &self.spaces[thread].fit
        cdef Py_ssize_t i, j, p, size = self.k * self.d
        for i in range(first, end):
            p = self.chosen[i]
            self.inertia[p] = NAN
            if self.load(fit, i):
                for j in range(size):
                    fit.centers[j] = value_at(self.centers, p * size + j, self.is_float64)
                label_rows(fit)
                self.inertia[p] = fit.inertia
                memcpy(self.labels + self.starts[p], fit.labels, 4 * fit.n)
                if self.distances:
                    memcpy(self.distances + self.starts[p], fit.distances, 8 * fit.n)

    cdef void fit_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        cdef Space* space = self.spaces + thread
        cdef Py_ssize_t i, p, start
        cdef double unit, least
        cdef uint64_t state
        for i in range(first, end):
            p, unit, least = self.chosen[i], self.load(&space.fit, i), INFINITY
            self.inertia[p], state = NAN, self.seed + p
            state = next_bits(&state)
            if unit and self.d == 1 and solve_exactly(space):
                self.report(&space.fit, p, unit)
            for start in range(self.n_init if unit and self.d > 1 else 0):
                if start and self.team.must_stop(thread):
                    return
                seed_centers(&space.fit, self.trials, &state)
                descend(&space.fit, self.max_iter, self.tol)
                if not isfinite(space.fit.inertia):
                    self.inertia[p] = NAN
                    break
                if space.fit.inertia < least:
                    least = space.fit.inertia
                    self.report(&space.fit, p, unit)

    cdef void report(self, const SmallFit* fit, Py_ssize_t p, double unit) noexcept nogil:
        cdef Py_ssize_t i, c, k = self.k
        cdef Py_ssize_t* sizes = self.sizes + p * k
        cdef double* totals = self.totals + 2 * p * k
        for i in range(k * fit.d):
            set_value(self.centers, p * k * fit.d + i, fit.centers[i], self.is_float64)
        memcpy(self.labels + self.starts[p], fit.labels, 4 * fit.n)
        for c in range(k):
            sizes[c] = 0
            totals[c] = totals[k + c] = 0
        for i in range(fit.n):
            c = fit.labels[i]
            sizes[c] += 1
            totals[c] += fit.weights[i] * unit
            totals[k + c] += fit.weights[i] * fit.distances[i] * unit
        self.inertia[p] = fit.inertia * unit
        self.n_iter[p], self.converged[p] = fit.n_iter, fit.converged


cdef bint solve_exactly(Space* space) noexcept nogil:
    """For one column. The rows with weight are sorted in the fit's scratch."""
    cdef SmallFit* fit = &space.fit
    cdef Values values = Values(0, fit.distances, fit.masses)
    cdef Py_ssize_t i
    for i in range(fit.n):
        values.values[values.n], values.weights[values.n] = fit.rows[i], fit.weights[i]
        values.n += fit.weights[i] > 0
    if not best_centers(&space.line, values, fit.k, fit.centers):
        return False
    round_centers(fit)
    label_rows(fit)
    fit.n_iter, fit.converged = 1, True
    return True
