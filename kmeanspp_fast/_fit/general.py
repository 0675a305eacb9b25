"""A fit under conditions, or under a cost other than k-means' own.

Each start converges on a sample first, if there are many rows. The best effort goes on to try more
starts, and then to move the least useful centres into the costliest clusters, much as in Fränti
(2018), *Efficiency of random swap clustering*.
"""

from functools import partial
from typing import Any

import numpy as np

from .._data.memory import Data, rows_like
from .._data.source import Source
from .._ops.completing import take_completed
from .._ops.passes import nearest_lists
from .._refine.lloyd import Refiner
from .._seeding import Method, is_plusplus, is_random
from .._util.options import later_seed
from .._util.types import Array
from .coreset import importance_sample
from .fast import MIN_FALL, hurried
from .general_starts import first_centers, rough_centers
from .plan import Fit, Plan, best_start, finisher, make_refiner, refine

MAX_SMALL_GENERAL_JOB = 300_000  # rows x columns x centres, up to which the search is the default
STARTS, MAX_RESTARTED_CLUSTERS = 8, 32
TRIAL_STEPS, TRIAL_FALL = 50, 5e-4  # limits on the steps that follow a new start or a swap
SWAP_SHARE = 0.1  # of the centres move in the first round; half as many after each idle one
PATIENCE, MAX_ROUNDS, MIN_GAIN, JITTER = 8, 200, 2e-4, 0.3


def fit_general(source: Source, k: int, plan: Plan, seed: int) -> Fit:
    if plan.effort == "fast":
        plan = hurried(plan, MIN_FALL / 2)
    is_ours = is_plusplus(plan.init) and source.in_memory
    method: Method = partial(rough_centers if is_ours else first_centers, plan=plan)
    best = best_start(method, source, source, k, plan, seed, "lloyd")
    n_free = k - (plan.conditions.n_fixed if plan.conditions else 0)
    if plan.effort != "best" or not n_free or not best.result.inertia or plan.stopped:
        return best
    rows = source.in_memory or importance_sample(source, k, seed)
    search = _SwapSearch(rows, best.result.centers, plan, seed)
    if k <= MAX_RESTARTED_CLUSTERS:
        search.restart(plan if is_random(plan.init) else plan._replace(init="auto"))
    if k > 1:
        search.swap(n_free)
    centers, n_steps = search.best.result.centers, search.n_steps
    del search
    other = refine(finisher(source, k, plan), centers, plan, plan.watch("lloyd"))
    if not other.beats(best):
        return best
    return other.with_fields(n_iter=best.result.n_iter + n_steps + other.result.n_iter)


class _SwapSearch:
    def __init__(self, data: Data, centers: Array, plan: Plan, seed: int) -> None:
        self.data, self.plan, self.seed, self.n_steps = data, plan, seed, 0
        self.refiner: Refiner[Any] = make_refiner(data, len(centers), "lloyd", plan.conditions)
        self.best = self._run(centers, 0)

    def _run(self, start: Array, max_iter: int = TRIAL_STEPS) -> Fit:
        done = refine(self.refiner, start, hurried(self.plan, TRIAL_FALL, max_iter), None)
        self.n_steps += done.result.n_iter
        return done.with_fields(
            centers=done.result.centers.copy(), labels=done.result.labels.copy()
        )

    def _try(self, start: Array, stage: str, number: int) -> bool:
        """Returns whether it gained much."""
        before, other = self.best.result.inertia, self._run(start)
        if other.beats(self.best):
            self.best = other
        if watch := self.plan.watch(stage):
            watch(number, self.best.result.inertia)
        return self.best.result.inertia < before * (1 - MIN_GAIN)

    def restart(self, plan: Plan) -> None:
        k = len(self.refiner.centers)
        for number in range(1, STARTS + 1):
            if not plan.stopped:
                start = first_centers(self.data, k, later_seed(self.seed, -10 - number), plan)
                self._try(start, "restarts", number)

    def swap(self, n_free: int) -> None:
        rng, idle = np.random.default_rng(later_seed(self.seed, -9)), 0
        count = max(int(SWAP_SHARE * n_free), 1)
        for number in range(1, MAX_ROUNDS + 1):
            if idle == PATIENCE or self.plan.stopped or not self.best.result.inertia:
                return
            if self._try(self._swapped(n_free, count, JITTER * (1 + idle), rng), "swaps", number):
                idle = 0
            else:
                idle, count = idle + (count == 1), max(count // 2, 1)

    def _swapped(self, n_free: int, count: int, jitter: float, rng: np.random.Generator) -> Array:
        """A centre's use is guessed as its weight times its cost at the next centre."""
        data, best = self.data, self.best
        centers, labels = best.result.centers.copy(), best.result.labels
        k, noise = len(centers), np.exp(jitter * rng.standard_normal((2, len(centers))))
        gaps = nearest_lists(rows_like(data, centers), centers, 2, True)[1][:, 1]
        uses: Array = noise[0] * gaps * best.weights
        moved = k - n_free + uses[k - n_free :].argsort(kind="stable")[:count]
        crowded = np.argsort(-noise[1] * best.costs, kind="stable")[:count]
        for old, cluster in zip(moved, crowded, strict=True):
            members = np.flatnonzero(labels == cluster)
            if (weights := data.weights_of(members)).any():
                row = rng.choice(members, 1, p=weights / weights.sum())
                centers[old] = take_completed(data, row, best.result.centers[cluster])[0]
        return centers
