"""Greedy k-means++ (Arthur and Vassilvitskii 2007): keep the best of several draws at each step.

D^2 is a row's squared distance to its nearest centre so far. Candidates are drawn exactly in
proportion to weight x D^2, and the one that lowers the cost most wins. That gain is estimated on a
sample of rows, which is drawn in the same way and reweighted. Only these estimates use low
precision without a check.
"""

from libc.math cimport INFINITY, log
from libc.string cimport memcpy

from ..core.distances cimport center_at
from ..core.simd cimport (
    LANES, at_most, bits_of, ceil_div, choose, less, load, lowest_bit, maximum, minimum, mul_add,
    mul_sub, splat, store, sum_lanes, vf, vm,
)
from ..core.team cimport Task
from ..core.tuning cimport MIN_GREEDY_SAMPLE, RESAMPLE_COST_SHARE, SAMPLE_GROWTH, TASK_CYCLES
from ..data.rows cimport BLOCK, Block
from ..search.nearest cimport Search
from ..tiles.microkernels cimport TILE_PANELS
from .rejection cimport Proposal, Sampler


cdef double GAIN_TOLERANCE = 1e-4  # closer gains are a tie, so that rounding never picks the winner


def default_trials(Py_ssize_t k):
    """The default number of candidates a step, which is about twice scikit-learn's.

    That more than makes up for scoring them on a sample.
    """
    return 2 * (2 + <int>log(k)) - 1


cdef class Greedy:
    """Keeps the sample and runs the steps. A subclass scores candidates for one kind of storage."""

    cdef Py_ssize_t sample_size(self, Py_ssize_t n_centers) noexcept nogil:
        return max(self.rows_per_center * n_centers, <Py_ssize_t>MIN_GREEDY_SAMPLE)

    cdef int prepare(
        self, Sampler sampler, Search candidates, trials, int rows_per_center
    ) except -1:
        self.rows_per_center = rows_per_center
        self.sampler, self.rows, self.candidates = sampler, sampler.rows, candidates
        self.sample_trials = self.full_trials = candidates.capacity - 1
        if trials is None:
            self.full_trials = (self.sample_trials + 3) // 2 | 1
        self.capacity = min(2 * self.sample_size(sampler.k), self.rows.n)
        cdef Py_ssize_t n_blocks = ceil_div(self.capacity, BLOCK)
        self.sample = <SampleBlock*>self.rows.arena.take(n_blocks * sizeof(SampleBlock))
        self.distances = <double*>self.rows.arena.take(n_blocks * BLOCK * sizeof(double))
        self.drawn = <Py_ssize_t*>self.rows.arena.take(candidates.capacity * sizeof(Py_ssize_t))
        self.task_blocks = 1 + <Py_ssize_t>(
            TASK_CYCLES / (4 * BLOCK * candidates.capacity * (0.05 + sampler.pair_cycles))
        )
        self.gains = <float*>self.rows.arena.take(
            ceil_div(n_blocks, self.task_blocks) * candidates.capacity * sizeof(float)
        )
        self.gain_lanes = <vf*>self.rows.arena.take(
            self.rows.team.size * (candidates.capacity + 4) * sizeof(vf)
        )
        return 0

    def draw_until(self, Py_ssize_t count):
        """Choose centres until there are `count`. Returns how many: fewer if the rows run out."""
        with nogil:
            self.sampler.start()
            while self.sampler.chosen < min(count, self.sampler.k) and self.step():
                pass
        return self.sampler.chosen

    cdef int resample(self) except -1 nogil:
        """Make a new sample. Returns 0 once every D^2 is zero."""
        cdef Py_ssize_t i, n = self.rows.n
        cdef Py_ssize_t min_centers = MIN_GREEDY_SAMPLE // self.rows_per_center
        self.valid_until = min(
            max(<Py_ssize_t>(SAMPLE_GROWTH * self.sampler.chosen), min_centers),
            self.sampler.k,
        )
        cdef Py_ssize_t wanted = self.sample_size(self.valid_until)
        cdef const double* weights = self.rows.weights
        cdef Proposal* proposal
        cdef double mass, total = 0
        self.size = 0
        if self.sampler.masses.total == 0:
            return 0
        if 3 * wanted >= 2 * n:  # a sample would save little, so use all rows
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
                # A small first batch shows how stale the bounds are, before a large one is made.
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

        cdef SampleBlock* sampled
        for i in range(ceil_div(self.size, BLOCK) * BLOCK):
            sampled = self.sample + <size_t>i // BLOCK
            mass = sampled.importance[<size_t>i % BLOCK] / total if i < self.size else 0
            sampled.cost[<size_t>i % BLOCK] = mass
            sampled.importance[<size_t>i % BLOCK] = mass / self.distances[i] if i < self.size else 0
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
        cdef SampleBlock* sampled = self.sample + <size_t>self.size // BLOCK
        sampled.index[<size_t>self.size % BLOCK] = index
        sampled.importance[<size_t>self.size % BLOCK] = mass
        self.distances[self.size] = distance
        self.size += 1

    cdef void read_block(self, Py_ssize_t number, Block* block, int thread) noexcept nogil:
        block.count = min(self.size - number * BLOCK, <Py_ssize_t>BLOCK)
        memcpy(block.index, self.sample[number].index, block.count * sizeof(Py_ssize_t))
        self.rows.fetch(block, thread)

    cdef int pack(self) except -1 nogil:
        """Prepare a new sample for `score`, and fill in the remaining fields of its blocks."""
        with gil:
            raise NotImplementedError

    cdef int load_candidates(self) except -1 nogil:
        return self.candidates.load_range(0, self.trials + 1)

    cdef vf* score(self, Py_ssize_t number, int tile, int thread) noexcept nogil:
        """Scores as [candidate][panel], for TILE_PANELS vectors of rows from row `tile` on."""
        return NULL

    cdef void gain_task(self, Py_ssize_t task, int thread) noexcept nogil:
        """Lower some blocks' costs for the last winner, then add up each candidate's gain."""
        cdef vf* gains = self.gain_lanes + thread * (self.candidates.capacity + 4)
        cdef Py_ssize_t number, n_blocks = ceil_div(self.size, BLOCK)
        cdef SampleBlock* sampled
        cdef vf* scores
        cdef vf excess[TILE_PANELS]
        cdef vf slope[TILE_PANELS]
        cdef vf cost, gain
        cdef int tile, c, p, r, count = self.trials + 1
        for c in range(count):
            gains[c] = splat(0)
        for number in range(
            task * self.task_blocks, min((task + 1) * self.task_blocks, n_blocks)
        ):
            sampled = self.sample + number
            for tile from 0 <= tile < BLOCK by TILE_PANELS * LANES:
                scores = self.score(number, tile, thread)
                for p in range(TILE_PANELS):
                    r = tile + p * LANES
                    if sampled.needs_recheck:
                        recheck_scores(self, sampled, r, scores + p, thread)
                    slope[p] = load(&sampled.slope[r])
                    cost = maximum(mul_add(scores[p], slope[p], load(&sampled.offset[r])), splat(0))
                    cost = minimum(cost, load(&sampled.cost[r]))
                    store(&sampled.cost[r], cost)
                    excess[p] = cost - load(&sampled.offset[r])
                for c in range(1, count):
                    gain = gains[c]
                    for p in range(TILE_PANELS):
                        gain += maximum(
                            mul_sub(scores[c * TILE_PANELS + p], slope[p], excess[p]), splat(0)
                        )
                    gains[c] = gain
        for c in range(1, count):
            self.gains[task * count + c] = sum_lanes(gains[c])

    cdef int step(self) except -1 nogil:
        """Choose one centre. Returns 0 once every D^2 is zero."""
        if self.cost_left < RESAMPLE_COST_SHARE or self.sampler.chosen >= self.valid_until:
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

        cdef Py_ssize_t task, n_tasks = ceil_div(ceil_div(self.size, BLOCK), self.task_blocks)
        self.rows.team.run(
            <Task>self.gain_task, <void*>self, n_tasks,
            self.size * count * self.candidates.pair_cycles,
        )
        for task in range(1, n_tasks):
            for c in range(1, count):
                self.gains[c] += self.gains[task * count + c]
        for c in range(2, count):
            if self.gains[c] > self.gains[winner] * (1 + GAIN_TOLERANCE):
                winner = c
        self.cost_left -= self.gains[winner]
        self.sampler.choose(self.drawn[winner])
        return 1


cdef void recheck_scores(
    Greedy greedy, const SampleBlock* sampled, int first, vf* scores, int thread
) noexcept nogil:
    """For the rows of one vector whose scores are inaccurate, replace those with precise costs.

    Such rows have slope 1 and offset 0, so that their score is their cost.
    """
    cdef vm inaccurate = less(splat(-INFINITY), load(&sampled.cutoff[first]))
    cdef vm uncovered = inaccurate & less(splat(0), load(&sampled.cost[first]))
    cdef unsigned near
    cdef vf* score
    cdef int c, lane
    for c in range(greedy.trials + 1):
        score = scores + c * TILE_PANELS
        near = bits_of(uncovered) & ~bits_of(at_most(load(&sampled.cutoff[first]), score[0]))
        score[0] = choose(inaccurate, splat(INFINITY), score[0])
        while near:
            lane = lowest_bit(near)
            near &= near - 1
            (<float*>score)[lane] = sampled.importance[first + lane] * greedy.candidates.distance(
                sampled.index[first + lane], c, thread
            )
