"""Greedy k-means++ (Arthur and Vassilvitskii 2007): keep the best of several draws at each step.

D^2 is a row's squared distance to its nearest centre so far. Candidates are drawn exactly in
proportion to weight x D^2, and the one that lowers the cost most wins. That gain is estimated on a
sample of rows. Only these estimates use low precision without a check.

Once a step changes only a small share of the cost, the candidates of many steps are drawn and
scored together, in a round. When its step comes, a candidate must pass the sampler's rejection test
against the round's earlier winners, so the winner is still the best of some exact draws.
"""

from libc.math cimport log

from ..core.distances cimport center_at
from ..core.team cimport RangeTask
from ..core.tuning cimport (
    CENTERS_PER_ROUND_STEP, MIN_BATCH_CENTERS, RESAMPLE_COST_SHARE, ROUND_BYTES, ROUND_COST_SHARE,
)
from ..data.rows cimport BLOCK
from .greedy_sample cimport ScoringSample
from .rejection cimport Proposal, Sampler

cdef object empty
from numpy import empty

cdef double GAIN_TOLERANCE = 1e-4  # closer gains are a tie, so that rounding never picks the winner


def default_trials(Py_ssize_t k):
    """The default number of candidates a step, which is about twice scikit-learn's.

    That makes up for scoring them on a sample. Two more make up for scoring on only part of it.
    """
    return 2 * (2 + <int>log(k)) - 1 + 2 * (k > 512)


cdef class Greedy:
    """Plays the rounds. A subclass scores their entrants, for one kind of storage."""

    cdef int prepare(self, Sampler sampler, trials, int rows_per_center) except -1:
        self.sampler, self.rows = sampler, sampler.rows
        self.sample = ScoringSample(sampler, rows_per_center)
        self.sample_trials = trials or default_trials(sampler.k)
        self.full_trials = trials or (self.sample_trials + 3) // 2 | 1
        # It goes by the columns that X was given with, so that each form of X gets the same seeds.
        cdef Py_ssize_t room = max(ROUND_BYTES // (8 * self.rows.given_d), sampler.k // 4)
        self.max_steps = max(
            min(room // (self.sample_trials + 1), sampler.k // CENTERS_PER_ROUND_STEP), 1
        )
        self.max_entrants = self.max_steps * (self.sample_trials + 1)
        self.entrants = <Py_ssize_t*>self.rows.arena.take(self.max_entrants * sizeof(Py_ssize_t))
        self.drawn = <Proposal*>self.rows.arena.take(self.max_entrants * sizeof(Proposal))
        self.gains = <double*>self.rows.arena.take(self.max_entrants * sizeof(double))
        self.last_gain = 1
        return 0

    cdef object entrant_array(self):
        """A new array for the centres of `entrant_search`."""
        return empty((self.max_entrants, self.rows.d), self.sampler.search.center_array.dtype)

    def draw_until(self, Py_ssize_t count):
        """Choose centres until there are `count` or more, or rows run out. Returns how many."""
        with nogil:
            self.sampler.start()
            while self.sampler.chosen < min(count, self.sampler.k) and self.play_round():
                pass
        return self.sampler.chosen

    cdef int adopt_sample(self) except -1 nogil:
        """Prepare to score on a new sample. Clears `sees_all_rows` if it will skip some rows."""
        return 0

    cdef int measure_gains(self) except -1 nogil:
        """Lower the sample's costs for the winners, and then write the candidates' `gains`."""
        with gil:
            raise NotImplementedError

    cdef int copy_entrants(self) except -1 nogil:
        return self.rows.team.run_ranges(
            <RangeTask>self.copy_task, <void*>self, self.n_entrants, BLOCK // 4,
            self.n_entrants * (50 + 2 * self.rows.read_cycles),
        )

    cdef void copy_task(self, Py_ssize_t first, Py_ssize_t end, int thread) noexcept nogil:
        self.rows.convert(
            self.entrants + first, end - first,
            <char*>center_at(&self.entrant_search.centers, first),
        )

    cdef int play_round(self) except -1 nogil:
        """Choose at least one centre. Returns 0 once every D^2 is zero."""
        cdef Py_ssize_t i, step, winner, since = self.sampler.chosen
        if self.cost_left < RESAMPLE_COST_SHARE or (
            since >= self.sample.valid_until and not self.sees_all_rows
        ):
            if not self.sample.renew():
                return 0
            self.cost_left, self.n_winners, self.sees_all_rows = 1, 0, self.sample.has_all_rows
            self.adopt_sample()
            self.trials = self.full_trials if self.sees_all_rows else self.sample_trials

        cdef Py_ssize_t n_steps = min(
            self.max_steps, since // CENTERS_PER_ROUND_STEP, self.sampler.k - since
        )
        if n_steps * self.last_gain > ROUND_COST_SHARE:
            n_steps = <Py_ssize_t>(ROUND_COST_SHARE / self.last_gain)
        cdef Py_ssize_t first = self.n_winners, end = first + max(n_steps, 1) * self.trials
        for i in range(first, end):
            if not self.sampler.draw(self.trials, end - i, self.drawn + i):
                end = i - (i - first) % self.trials
                break
            self.entrants[i] = self.drawn[i].index
        if end == first:
            return 0
        self.n_entrants = end
        self.measure_gains()

        cdef double gained = 0
        self.n_winners = 0
        for step in range((end - first) // self.trials):
            winner = self.find_winner(first + step * self.trials, since)
            if winner >= 0:
                self.sampler.choose(self.drawn[winner].index)
                self.entrants[self.n_winners] = self.drawn[winner].index
                self.n_winners += 1
                gained += self.gains[winner]
            if gained > 2 * ROUND_COST_SHARE * self.cost_left:  # the other gains are too stale
                break
        self.last_gain = gained / self.n_winners / self.cost_left
        self.cost_left -= gained
        if self.n_winners > MIN_BATCH_CENTERS:  # new proposals are quicker than testing the old
            self.sampler.n_proposals = 0
        return 1

    cdef Py_ssize_t find_winner(self, Py_ssize_t first, Py_ssize_t since) except -2 nogil:
        """The best of a step's candidates that the centres from `since` on do not reject, or -1.

        A candidate's gain is taken to have fallen as much as its own D^2. Gains only fall, so just
        the leader need be tested each time (Minoux 1978).
        """
        cdef Py_ssize_t c, best
        cdef Proposal* leader
        cdef double distance
        while True:
            best = first
            for c in range(first + 1, first + self.trials):
                if self.gains[c] > self.gains[best] * (1 + GAIN_TOLERANCE) and self.gains[c] >= 0:
                    best = c
            if self.gains[best] < 0:
                return -1
            leader = self.drawn + best
            distance = self.sampler.search.least_distance(
                leader.index, since, self.sampler.chosen, leader.threshold
            )
            if not distance < leader.distance:
                return best
            self.gains[best] *= distance / leader.distance
            leader.distance = distance
            if distance <= leader.threshold:
                self.gains[best] = -1
