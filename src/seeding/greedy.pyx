"""Greedy k-means++: of several exact draws, keep the one that lowers the cost most.

The lowering is estimated on a sample of rows, drawn in proportion to D^2 and reweighted. Only
these estimates use low precision unchecked; the candidates themselves are exact draws.
"""

from libc.math cimport INFINITY, log
from libc.string cimport memcpy

from ..core.distances cimport center_at
from ..core.simd cimport (
    LANES, at_most, bits_of, ceil_div, choose, less, load, lowest_bit, maximum, minimum, mul_add,
    mul_sub, splat, store, sum_lanes, vf, vm,
)
from ..core.team cimport TASK_CYCLES, Task
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Search
from ..tiles.microkernels cimport TILE_PANELS
from .rejection cimport Proposal, Sampler

cdef enum:
    MIN_SAMPLE = 1024

cdef double RENEWAL = 0.35  # a sample is replaced once its cost has fallen to this share
cdef double GROWTH = 1.5  # a sample is sized for this many times the centres that there are
cdef double TIE = 1e-4  # gains this close are equal, so that rounding does not pick the winner


def most_trials(Py_ssize_t k):
    """Twice scikit-learn's count, which more than makes up for scoring on a sample."""
    return 2 * (2 + <int>log(k)) - 1


cdef class Greedy:
    """The steps and the sample. A subclass scores candidates for one kind of storage."""

    cdef Py_ssize_t sample_size(self, Py_ssize_t n_centers) noexcept nogil:
        return max(self.rows_per_center * n_centers, <Py_ssize_t>MIN_SAMPLE)

    cdef int prepare(
        self, Sampler sampler, Search candidates, trials, int rows_per_center
    ) except -1:
        self.rows_per_center = rows_per_center
        self.sampler, self.rows, self.candidates = sampler, sampler.rows, candidates
        self.sample_trials = self.full_trials = candidates.capacity - 1
        if trials is None:
            self.full_trials = (self.sample_trials + 3) // 2 | 1
        self.capacity = min(2 * self.sample_size(sampler.k), self.rows.n)
        cdef Py_ssize_t n_batches = ceil_div(self.capacity, BLOCK)
        self.batches = <SampleBlock*>self.rows.arena.take(n_batches * sizeof(SampleBlock))
        self.distances = <double*>self.rows.arena.take(n_batches * BLOCK * sizeof(double))
        self.drawn = <Py_ssize_t*>self.rows.arena.take(candidates.capacity * sizeof(Py_ssize_t))
        self.task_batches = 1 + <Py_ssize_t>(
            TASK_CYCLES / (4 * BLOCK * candidates.capacity * (0.05 + sampler.pair_cycles))
        )
        self.gains = <float*>self.rows.arena.take(
            ceil_div(n_batches, self.task_batches) * candidates.capacity * sizeof(float)
        )
        self.gain_lanes = <vf*>self.rows.arena.take(
            self.rows.team.size * (candidates.capacity + 4) * sizeof(vf)
        )
        return 0

    def draw_until(self, Py_ssize_t count):
        """Returns the centres so far: fewer if rows run out."""
        with nogil:
            self.sampler.start()
            while self.sampler.chosen < min(count, self.sampler.k) and self.step():
                pass
        return self.sampler.chosen

    cdef int resample(self) except -1 nogil:
        """Make a new sample. Returns 0 once every D^2 is zero."""
        cdef Py_ssize_t i, n = self.rows.n
        self.valid_until = min(
            max(<Py_ssize_t>(GROWTH * self.sampler.chosen), MIN_SAMPLE // self.rows_per_center),
            self.sampler.k,
        )
        cdef Py_ssize_t wanted = self.sample_size(self.valid_until)
        cdef const double* weights = self.rows.weights
        cdef Proposal* proposal
        cdef double mass, total = 0
        self.size = 0
        if self.sampler.masses.total == 0:
            return 0
        if 3 * wanted >= 2 * n:
            self.trials, self.valid_until = self.full_trials, self.sampler.k
            self.sampler.load_chosen()
            self.rows.team.run(
                <Task>self.all_rows_task, <void*>self, ceil_div(n, BLOCK),
                n * self.sampler.search.row_cycles(self.sampler.chosen),
            )
            for i in range(n):
                mass = self.distances[i] * weights[i] if weights else self.distances[i]
                if mass > 0:
                    self.add_row(i, self.distances[i], mass)
                    total += mass
        else:
            self.trials = self.sample_trials
            while 8 * self.size < 7 * wanted:
                # A small first batch shows how stale the bounds are, before a large one pays.
                if not self.sampler.propose(
                    wanted - self.size if self.size else wanted // 16, wanted - self.size, True
                ):
                    return 0
                for i in range(min(self.sampler.n_proposals, self.capacity - self.size)):
                    proposal = self.sampler.proposals + i
                    self.add_row(proposal.index, proposal.distance, 1)
                self.sampler.n_proposals = 0
            total = self.size
        if self.size == 0:
            return 0

        cdef SampleBlock* batch
        for i in range(ceil_div(self.size, BLOCK) * BLOCK):
            batch = self.batches + <size_t>i // BLOCK
            mass = batch.worth[<size_t>i % BLOCK] / total if i < self.size else 0
            batch.cost[<size_t>i % BLOCK] = mass
            batch.worth[<size_t>i % BLOCK] = mass / self.distances[i] if i < self.size else 0
        self.cost_left = 1
        self.pack()
        return 1

    cdef void all_rows_task(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Block block
        self.rows.read(&block, task * BLOCK, self.rows.n, thread)
        self.sampler.current_distances(
            &block, self.sampler.seen[task], self.sampler.stale + task * BLOCK,
            self.distances + task * BLOCK, thread,
        )

    cdef void add_row(self, Py_ssize_t index, double distance, double mass) noexcept nogil:
        cdef SampleBlock* batch = self.batches + <size_t>self.size // BLOCK
        batch.index[<size_t>self.size % BLOCK] = index
        batch.worth[<size_t>self.size % BLOCK] = mass
        self.distances[self.size] = distance
        self.size += 1

    cdef void read_batch(self, Py_ssize_t number, Block* block, int thread) noexcept nogil:
        block.count = min(self.size - number * BLOCK, <Py_ssize_t>BLOCK)
        memcpy(block.index, self.batches[number].index, block.count * sizeof(Py_ssize_t))
        self.rows.fetch(block, thread)

    cdef int pack(self) except -1 nogil:
        """Get a new sample ready for `score`, and fill in the rest of its batches."""
        with gil:
            raise NotImplementedError

    cdef int load_candidates(self) except -1 nogil:
        return self.candidates.load_range(0, self.trials + 1)

    cdef vf* score(self, Py_ssize_t batch, int tile, int thread) noexcept nogil:
        """Scores as [candidate][panel], for TILE_PANELS panels from row `tile` of a batch on."""
        return NULL

    cdef void gain_task(self, Py_ssize_t task, int thread) noexcept nogil:
        """Charge the last winner to some batches, and add up what each candidate would gain."""
        cdef vf* gains = self.gain_lanes + thread * (self.candidates.capacity + 4)
        cdef Py_ssize_t number, n_batches = ceil_div(self.size, BLOCK)
        cdef SampleBlock* batch
        cdef vf* scores
        cdef vf room[TILE_PANELS]
        cdef vf slope[TILE_PANELS]
        cdef vf cost, gain
        cdef int tile, c, p, r, count = self.trials + 1
        for c in range(count):
            gains[c] = splat(0)
        for number in range(
            task * self.task_batches, min((task + 1) * self.task_batches, n_batches)
        ):
            batch = self.batches + number
            for tile from 0 <= tile < BLOCK by TILE_PANELS * LANES:
                scores = self.score(number, tile, thread)
                for p in range(TILE_PANELS):
                    r = tile + p * LANES
                    if batch.coarse:
                        sharpen(self, batch, r, scores + p, thread)
                    slope[p] = load(&batch.slope[r])
                    cost = maximum(mul_add(scores[p], slope[p], load(&batch.offset[r])), splat(0))
                    cost = minimum(cost, load(&batch.cost[r]))
                    store(&batch.cost[r], cost)
                    room[p] = cost - load(&batch.offset[r])
                for c in range(1, count):
                    gain = gains[c]
                    for p in range(TILE_PANELS):
                        gain += maximum(
                            mul_sub(scores[c * TILE_PANELS + p], slope[p], room[p]), splat(0)
                        )
                    gains[c] = gain
        for c in range(1, count):
            self.gains[task * count + c] = sum_lanes(gains[c])

    cdef int step(self) except -1 nogil:
        """Choose one centre. Returns 0 once every D^2 is zero."""
        if self.cost_left < RENEWAL or self.sampler.chosen >= self.valid_until:
            if not self.resample():
                return 0
        cdef int c, winner = 1, count = self.trials + 1
        memcpy(
            <char*>center_at(&self.candidates.centers, 0),
            center_at(&self.sampler.search.centers, self.sampler.chosen - 1), self.rows.row_bytes,
        )
        for c in range(1, count):
            self.drawn[c] = self.sampler.draw(self.trials)
            if self.drawn[c] < 0:
                return 0
            self.rows.convert(self.drawn + c, 1, <char*>center_at(&self.candidates.centers, c))
        self.load_candidates()

        cdef Py_ssize_t task, n_tasks = ceil_div(ceil_div(self.size, BLOCK), self.task_batches)
        self.rows.team.run(
            <Task>self.gain_task, <void*>self, n_tasks,
            self.size * count * self.candidates.pair_cycles,
        )
        for task in range(1, n_tasks):
            for c in range(1, count):
                self.gains[c] += self.gains[task * count + c]
        for c in range(2, count):
            if self.gains[c] > self.gains[winner] * (1 + TIE):
                winner = c
        self.cost_left -= self.gains[winner]
        self.sampler.choose(self.drawn[winner])
        return 1


cdef void sharpen(
    Greedy greedy, const SampleBlock* batch, int first, vf* scores, int thread
) noexcept nogil:
    """Turn the scores of a panel's coarse rows into costs: their slope is 1, their offset 0."""
    cdef vm coarse = less(splat(-INFINITY), load(&batch.reach[first]))
    cdef vm uncovered = coarse & less(splat(0), load(&batch.cost[first]))
    cdef unsigned near
    cdef vf* score
    cdef int c, lane
    for c in range(greedy.trials + 1):
        score = scores + c * TILE_PANELS
        near = bits_of(uncovered) & ~bits_of(at_most(load(&batch.reach[first]), score[0]))
        score[0] = choose(coarse, splat(INFINITY), score[0])
        while near:
            lane = lowest_bit(near)
            near &= near - 1
            (<float*>score)[lane] = batch.worth[first + lane] * greedy.candidates.distance(
                batch.index[first + lane], c, thread
            )
