"""Lloyd (1982), *Least squares quantization in PCM*: label the rows, move the centres, repeat."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._kernels.lloyd.strategy import Strategy
from .._kernels.update.center_update import CenterUpdate
from .._kernels.update.counting import Count
from .._kernels.update.sums import Sums
from .._kernels.update.totals import mean_variance
from .._ops.dispatch import choose_strategy, make_sums, restart
from .._util.result import Solution
from .._util.types import Array
from .empty_clusters import relocate_empty

# A later result must win by more than rounding, which may differ between forms of the same input.
BETTER = 1 - 1e-10
CATCH_UP_STEPS = 10  # gains shrink, so all later steps seldom gain this many times the last

type Log = Callable[[str], None] | None
# Takes the number of steps so far, from 0, and the inertia. Returns whether to end the run.
type Watch = Callable[[int, float], bool] | None


class Refiner[Update: CenterUpdate]:
    """The loop and its stop rules. A subclass says how rows get labels, and how centres move.

    It runs from any number of starts, which share whatever depends on X alone. Each run writes
    over the arrays in the result of the one before.
    """

    source: Source
    sums: Update
    centers: Array
    variance: float | None = None

    def run(
        self,
        start: Array,
        max_iter: int,
        tol: float,
        *,
        least_fall: float = 0.0,
        log: Log = None,
        watch: Watch = None,
    ) -> Solution:
        """Also ends after a step that lowers the inertia by less than `least_fall` of itself."""
        self.begin(start)
        n_iter, converged = self.descend(max_iter, tol, least_fall, log, watch)
        inertia = self.sums.inertia * self.source.weight_unit
        labels, sizes = self._finish(inertia)
        return Solution(self.centers, labels, inertia, sizes, n_iter, converged)

    def begin(self, start: Array) -> None:
        """Replace the centres, and forget all that is known of the last ones."""
        self.centers[...] = start
        self._begin(start)

    def descend(
        self, max_iter: int, tol: float, least_fall: float, log: Log = None, watch: Watch = None
    ) -> tuple[int, bool]:
        """Take steps from the current labels. Returns their number, and whether they converged."""
        sums, unit = self.sums, self.source.weight_unit  # reports are in the user's weights
        changed, settled, n_iter = True, False, 0
        stopped = watch and watch(0, sums.inertia * unit)
        while n_iter < max_iter and not (settled or stopped):
            n_iter += 1
            before = sums.inertia
            shift = self._relocate_empty() if sums.n_empty and before else 0.0
            if not (changed or shift):
                if watch:
                    watch(n_iter, before * unit)
                break
            shift += sums.move_centers()
            changed = self._relabel()
            fall = before - sums.inertia
            settled = self._is_settled(before, fall, shift, tol)
            stopped = watch and watch(n_iter, sums.inertia * unit)
            if least_fall and max(fall, 0) < least_fall * before and not sums.n_empty:
                stopped = True
            if log:
                log(f"Iteration {n_iter - 1}, inertia {sums.inertia * unit}.")
        if log and settled:
            log(f"Converged: center shift {shift} and fall in inertia within tolerance {tol}.")
        elif log and not changed:
            log("Converged: no label changed (strict convergence).")
        return n_iter, settled or not changed

    def _is_settled(self, before: float, fall: float, shift: float, tol: float) -> bool:
        """Whether a step has both lowered the inertia and moved the centres by at most `tol`.

        The shift is measured against the columns' mean variance, as in scikit-learn.
        """
        if fall > tol * before:
            return False
        if self.variance is None and tol:
            self.variance = self._mean_variance()
        return shift <= tol * (self.variance or 0.0)

    def _mean_variance(self) -> float:
        raise NotImplementedError

    def _begin(self, start: Array) -> None:
        """Label the rows for new centres, and add them up."""
        raise NotImplementedError

    def _relabel(self) -> bool:
        """Label the rows again after a move. Returns whether a row with weight has changed."""
        raise NotImplementedError

    def _relocate_empty(self) -> float:
        raise NotImplementedError

    def _finish(self, inertia: float) -> tuple[Any, Array]:
        """The labels and the sizes."""
        raise NotImplementedError


class Lloyd(Refiner[Sums]):
    """For rows in memory, where a strategy skips work and the sums follow the rows that move."""

    source: Data
    used = False

    def __init__(self, data: Data, k: int, strategy: Strategy | None = None) -> None:
        self.source, self.check = data, data.check
        self.strategy = strategy or choose_strategy(data, k)
        self.search = self.strategy.search
        self.centers = self.search.center_array
        self.sums = self._make_update()

    def _make_update(self) -> Any:
        return make_sums(self.search, self.strategy.labelled_rows)

    def jump(self, centers: Array) -> None:
        """Replace the centres but keep the bounds, which pays if most centres hardly move."""
        self.centers[...] = centers
        if not self.used:
            self._begin(centers)
            return
        self.sums.restart()
        self._label()

    def race(self, rival: float, max_iter: int, least_fall: float) -> int:
        """Take steps while they may yet bring the inertia under `rival`. Returns their number."""
        last = self.sums.inertia

        def is_hopeless(step: int, _: float) -> bool:
            nonlocal last
            fall, last = last - self.sums.inertia, self.sums.inertia
            return step > 1 and last - rival > CATCH_UP_STEPS * fall

        return self.descend(max_iter, 0.0, least_fall, watch=is_hopeless)[0]

    def _begin(self, start: Array) -> None:
        if self.used:
            self.sums.restart()
        self.used = True
        restart(self.strategy)
        self._label(start)

    def _mean_variance(self) -> float:
        return mean_variance(self.sums)

    def _relabel(self) -> bool:
        return self._label()

    def _label(self, suspects: Array | None = None) -> bool:
        strategy, sums = self.strategy, self.sums
        strategy.relabel()
        changed = sums.follow(strategy.label_array, strategy.changed)
        self.check(self.search, sums.inertia, suspects)
        return changed

    def _relocate_empty(self) -> float:
        return relocate_empty(self.source, self.strategy, self.sums)

    def _finish(self, inertia: float) -> tuple[Array, Array]:
        self.check(self.search, inertia)
        return self._labels_and_sizes()

    def _labels_and_sizes(self) -> tuple[Array, Array]:
        labels, sizes = self.strategy.row_labels(), np.empty(len(self.centers), np.intp)
        if self.source.weights is None:
            self.sums.sizes(sizes)
        else:
            Count(self.search.rows, labels, sizes)
        return labels, sizes
