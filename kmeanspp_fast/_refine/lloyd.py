"""Lloyd (1982), *Least squares quantization in PCM*: label the rows, move the centres, repeat."""

import numpy as np

from .._data import Data
from .._kernels.lloyd import Strategy
from .._kernels.sums import Sums
from .._result import Clustering
from .._types import Array
from .refill import refill
from .strategies import choose_strategy, restart


class Lloyd:
    """Runs from any number of starts, which share whatever depends on X alone."""

    def __init__(self, data: Data, k: int, strategy: Strategy | None = None) -> None:
        self.data = data
        self.strategy = strategy or choose_strategy(data, np.empty((k, data.d), data.dtype))
        self.search = self.strategy.search
        self.sums = Sums(self.search)
        self.variance: float | None = None
        self.used = False

    def run(self, start: Array, max_iter: int, tol: float) -> Clustering:
        data, search, sums = self.data, self.search, self.sums
        centers, labels = search.center_array, self.strategy.label_array
        centers[...] = start
        if self.used:
            sums.restart()
        self.used = True
        restart(self.strategy)

        changed = self._relabel()
        converged = False
        n_iter = 0
        while n_iter < max_iter and not converged:
            n_iter += 1
            before = sums.inertia
            shift = refill(data, search, sums, labels) if sums.n_empty and before else 0.0
            if not (changed or shift):
                break
            shift += sums.move_centers()
            changed = self._relabel()
            converged = before - sums.inertia <= tol * before and self._is_small(shift, tol)

        sizes = np.empty(len(centers), np.intp)
        if data.weights is None:
            sums.sizes(sizes)
        else:
            sizes = np.bincount(labels, minlength=len(centers))
        inertia = sums.inertia * data.weight_unit
        data.check(search, inertia)
        return Clustering(centers, labels, inertia, sizes, n_iter, converged or not changed)

    def _relabel(self) -> bool:
        self.strategy.relabel()
        changed = self.sums.follow(self.strategy.label_array)
        self.data.check(self.search, self.sums.inertia)
        return changed

    def _is_small(self, shift: float, tol: float) -> bool:
        if self.variance is None and tol:
            self.variance = self.sums.mean_variance()
        return shift <= tol * (self.variance or 0.0)
