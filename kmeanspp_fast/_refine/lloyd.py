"""Lloyd (1982), *Least squares quantization in PCM*: label the rows, move the centres, repeat."""

from collections.abc import Callable

import numpy as np

from .._data import Data
from .._kernels.lloyd import Strategy
from .._result import Clustering
from .._types import Array
from .refill import refill
from .strategies import choose_strategy, make_sums, restart

Log = Callable[[str], None] | None


class Lloyd:
    """Runs from any number of starts, which share whatever depends on X alone.

    Each run writes over the arrays in the result of the one before.
    """

    variance: float | None = None
    used = False

    def __init__(self, data: Data, k: int, strategy: Strategy | None = None) -> None:
        self.data = data
        self.strategy = strategy or choose_strategy(data, np.empty((k, data.d), data.dtype))
        self.search = self.strategy.search
        self.sums = make_sums(self.search)

    def run(self, start: Array, max_iter: int, tol: float, log: Log = None) -> Clustering:
        data, strategy, search, sums = self.data, self.strategy, self.search, self.sums
        centers = search.center_array
        centers[...] = start
        if self.used:
            sums.restart()
        self.used = True
        restart(strategy)

        changed, settled, n_iter = self._relabel(start), False, 0
        while n_iter < max_iter and not settled:
            n_iter += 1
            before = sums.inertia
            shift = refill(data, strategy, sums) if sums.n_empty and before else 0.0
            if not (changed or shift):
                break
            shift += sums.move_centers()
            changed = self._relabel(start)
            settled = before - sums.inertia <= tol * before and self._is_small(shift, tol)
            if log:
                log(f"Iteration {n_iter - 1}, inertia {sums.inertia * data.weight_unit}.")
        if log and settled:
            log(f"Converged: center shift {shift} and fall in inertia within tolerance {tol}.")
        elif log and not changed:
            log("Converged: no label changed (strict convergence).")

        labels, sizes = strategy.row_labels(), np.empty(len(centers), np.intp)
        if data.weights is None:
            sums.sizes(sizes)
        else:
            sizes = np.bincount(labels, minlength=len(centers))
        inertia = sums.inertia * data.weight_unit
        data.check(search, inertia)
        return Clustering(centers, labels, inertia, sizes, n_iter, settled or not changed)

    def _relabel(self, start: Array) -> bool:
        strategy, sums = self.strategy, self.sums
        strategy.relabel()
        changed = sums.follow(strategy.label_array, strategy.order)
        self.data.check(self.search, sums.inertia, start)
        return changed

    def _is_small(self, shift: float, tol: float) -> bool:
        if self.variance is None and tol:
            self.variance = self.sums.mean_variance()
        return shift <= tol * (self.variance or 0.0)
