"""After Fritzke (2020), *Breathing K-Means*: add centres where the cost is high, then take as many
away where they are of least use.

Here centres are removed by merging the pairs that add the least cost, which needs no pass over the
rows, and only a few Lloyd steps follow each change. The larger and the smaller set of centres each
keep their own bounds from round to round.
"""

import math

from .._data.memory import Data
from .._kernels.update.splitting import Splitter
from .._kernels.update.ward import WardMerger
from .._ops.dispatch import choose_strategy
from .._util.types import Array
from .duplicates import merge_duplicates
from .lloyd import BETTER, Lloyd, Watch

DEPTH, MIN_DEPTH = 0.2, 3  # a round adds this share of k centres, and at least so many
STEPS, MIN_FALL = 3, 1e-3  # limits on the Lloyd steps after adding or removing centres
# With few centres, a round moves most of them, so its outcome shows only near convergence.
FEW_CENTERS, RACE_STEPS, RACE_FALL = 32, 100, 1e-4
MIN_GAIN, MAX_ROUNDS = 5e-4, 200  # a round that gains less than this share is idle
# Noise on the logarithms of the clusters' costs, so that rounds split different clusters. It grows
# while rounds are idle.
JITTER = 0.25


class LocalSearch:
    """Holds the best centres found so far. They may not have converged."""

    def __init__(self, data: Data, centers: Array, max_iter: int) -> None:
        repeating = merge_duplicates(data)
        self.data = repeating.distinct if repeating else data
        self.few = self._lloyd(len(centers))
        self.few.begin(centers)
        self.centers, self.lowest = centers, self.few.sums.inertia
        self.n_steps, self.race_steps = 0, min(max_iter, RACE_STEPS)

    def _lloyd(self, k: int) -> Lloyd:
        return Lloyd(self.data, k, choose_strategy(self.data, k, shares_budget=True))

    @property
    def inertia(self) -> float:
        return self.lowest * self.data.weight_unit

    def try_start(self, start: Array) -> float:
        """Go on from other centres. Returns where they end, as a share of the lowest before."""
        self.few.begin(start)
        self.n_steps += self.few.race(self.lowest, self.race_steps, RACE_FALL)
        return self._keep_if_better()

    def breathe(self, seed: int, patience: int, watch: Watch) -> None:
        """Play rounds until `patience` in a row are idle."""
        few, k = self.few, len(self.centers)
        many = self._lloyd(k + min(max(math.ceil(DEPTH * k), MIN_DEPTH), k))
        splitter, merger = Splitter(few.sums, seed), WardMerger(many.sums)
        if few.sums.inertia != self.lowest:
            few.begin(self.centers)
        idle = 0
        for number in range(1, MAX_ROUNDS + 1):
            splitter.split(many.centers, JITTER * (1 + idle))
            many.jump(many.centers)
            self.n_steps += many.descend(STEPS, 0.0, MIN_FALL)[0]
            merger.merge(few.centers)
            few.jump(few.centers)
            if k <= FEW_CENTERS:
                self.n_steps += few.race(self.lowest, self.race_steps, RACE_FALL)
            else:
                self.n_steps += few.descend(STEPS, 0.0, MIN_FALL)[0]
            idle = 0 if self._keep_if_better() < 1 - MIN_GAIN else idle + 1
            if (watch and watch(number, self.inertia)) or idle == patience or not self.lowest:
                break

    def _keep_if_better(self) -> float:
        share = self.few.sums.inertia / self.lowest if self.lowest else 1.0
        if share < BETTER:
            self.centers, self.lowest = self.few.centers.copy(), self.few.sums.inertia
        return share
