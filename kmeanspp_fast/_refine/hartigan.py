"""Refining one row at a time.

Hartigan and Wong (1979), *Algorithm AS 136: A K-Means Clustering Algorithm*, move a row wherever
that lowers the cost. MacQueen (1967), *Some methods for classification and analysis of multivariate
observations*, moves it to its nearest centre. In both, the two centres follow at once.
"""

import numpy as np

from .._data.memory import Data
from .._kernels.lloyd.strategy import Strategy
from .._kernels.update.hartigan import RowMoves
from .._ops.dispatch import make_search
from .lloyd import Lloyd, Log, Watch

MAX_IDLE_SWEEPS = 5


class RowByRowRefiner(Lloyd):
    """A step is one sweep through the rows."""

    def __init__(self, data: Data, k: int, hartigan: bool) -> None:
        labels = np.empty(data.n, np.int32)
        super().__init__(
            data, k, Strategy(make_search(data, np.empty((k, data.d), data.dtype)), labels)
        )
        self.hartigan = hartigan
        self.transfers = RowMoves(self.sums, labels, hartigan)

    def descend(
        self, max_iter: int, tol: float, least_fall: float, log: Log = None, watch: Watch = None
    ) -> tuple[int, bool]:
        """Hartigan's sweeps ignore `tol`, since their promise is that no move is left."""
        sums, unit = self.sums, self.source.weight_unit
        n_iter, converged = 0, False
        if (watch and watch(0, sums.inertia * unit)) or not max_iter:
            return n_iter, converged
        sums.move_centers()
        costs, gain, idle = np.array(sums.costs()), 0.0, 0
        while n_iter < max_iter and not converged:
            n_iter += 1
            n_moves = self.transfers.sweep()
            sums.follow(self.strategy.label_array)
            shift = sums.move_centers()
            before, costs = costs, np.array(sums.costs())
            fall, inertia = float((before - costs).sum()), float(costs.sum())
            # Where rounding decides, moves can go round in circles.
            gain += fall
            gain, idle = (0.0, 0) if gain > 0 else (gain, idle + 1)
            stuck = idle >= MAX_IDLE_SWEEPS
            converged, within_tol = stuck or not n_moves, False
            if tol and not (converged or self.hartigan):
                converged = within_tol = self._is_settled(inertia + fall, fall, shift, tol)
            if converged:
                # The result gives each row its nearest centre, which moves rows that are tied. It
                # also empties a cluster if equal rows were parted.
                moved = self._relabel() and not within_tol
                if stuck:  # Lloyd's steps cannot go round in circles
                    n_steps, converged = super().descend(max_iter - n_iter, 0.0, least_fall)
                    return n_iter + n_steps, converged
                if (sums.n_empty and sums.inertia and self._relocate_empty()) or moved:
                    sums.move_centers()
                    self._relabel()
                    sums.move_centers()
                    converged = False
            if log:
                log(f"Iteration {n_iter - 1}, inertia {inertia * unit}.")
            if watch and watch(n_iter, inertia * unit):
                break
            if least_fall and fall < least_fall * (inertia + fall):
                break
        if not converged:
            self._relabel()
        return n_iter, converged
