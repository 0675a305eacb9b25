"""Labelling rows at the least cost, within limits on the clusters' sizes.

The solver is quick once the clusters' prices are nearly right. So they are first found on growing
samples of the rows, and then carried over from one set of centres to the next.
"""

import copy
import math

import numpy as np

from .._data.input.dtypes import FLOAT64
from .._data.limits import ROUNDING, tightened
from .._data.memory import Data
from .._kernels.search.tables import SearchTable
from .._kernels.transport.shortest_paths import Transport
from .._util.options import fixed_generator
from .._util.types import Array
from .dispatch import convert_once, make_cost_search
from .draws import even_sample
from .passes import label, label_and_cost, weigh_labels
from .repairing import excess_over, repair

GROWTH, MIN_ROWS_PER_CLUSTER, MIN_ROWS = 4, 3, 100  # of the samples
# Samples leave about sqrt(rows x clusters) rows to move. They pay if this many times more must.
STALE_PRICES = 4
MAX_TIGHTENINGS, MARGIN_GROWTH, MARGIN_DECAY = 8, 1.5, 0.7


class LimitedSearch:
    """`limits` are each cluster's least and most weight. `arcs` measures along the sphere."""

    is_warm = False

    def __init__(self, data: Data, limits: Array, arcs: bool = False) -> None:
        self.data, self.limits, self.arcs = data, limits, arcs
        self.present = None if data.weights is None or data.weights.all() else data.present_rows()
        self.rows = rows = copy.copy(data)
        if self.present is not None:
            assert data.weights is not None
            self.rows = rows = data.subset(self.present)
            rows.weights, rows.weight_unit = data.weights[self.present], data.weight_unit
        rows.dtype, rows.is_filled_in, rows.cache = FLOAT64, True, None
        convert_once(rows)
        k, self.total = limits.shape[1], rows.total_weight
        self.centers, self.prices = np.empty((k, rows.d)), np.zeros(k)
        self.labels, self.working_limits = np.empty(rows.n, np.int32), limits.copy()
        self.margins = np.zeros_like(limits)
        self.search = make_cost_search(rows, self.centers)
        table = SearchTable(self.search, arcs, False)
        self.solver = Transport(table, self.working_limits, self.prices, self.labels)

    def label(self, centers: Array) -> Array | None:
        """None if the rows have weights, and no way was found to fit them within the limits."""
        self.centers[...] = centers
        if self.rows.weights is None:
            self._solve()
        elif not self._solve_for_whole_rows():
            return None
        if self.present is None:
            return self.labels.copy()
        labels = label(self.data, centers)
        labels[self.present] = self.labels
        return labels

    def label_or_raise(self, centers: Array) -> Array:
        if (labels := self.label(centers)) is None:
            raise NotPackedError
        return labels

    def _solve(self) -> None:
        """Exactly, except that rows with weights may be split, and are then made whole."""
        enough = STALE_PRICES * math.sqrt(len(self.prices) / self.rows.n) * self.total
        if not self.is_warm or self._survey() > enough:
            self._estimate_prices()
            self._survey()
        self.solver.balance()

    def _survey(self) -> float:
        beyond = self.solver.survey(self.is_warm)
        self.is_warm = math.isfinite(beyond)
        if not self.is_warm:
            # This raises an error that names the value at fault.
            label_and_cost(self.data, self.centers.astype(self.data.dtype))
            self.data.check(self.search, beyond, self.centers)
        return beyond

    def _estimate_prices(self) -> None:
        size, sizes = self.rows.n, []
        while (size := size // GROWTH) >= max(MIN_ROWS_PER_CLUSTER * len(self.prices), MIN_ROWS):
            sizes.append(size)
        for size in reversed(sizes):
            sample = even_sample(self.rows, size, fixed_generator(size))
            limits = limits_for(sample, self.working_limits, self.total)
            smaller = LimitedSearch(sample, limits, self.arcs)
            smaller.data = self.data  # so that an error names its place in X
            smaller.centers[...], smaller.prices[...] = self.centers, self.prices
            beyond = smaller._survey()
            if size == sizes[-1] and self.prices.any():  # old prices can be worse than none
                smaller.prices[...] = 0
                if smaller._survey() > beyond:
                    smaller.prices[...] = self.prices
                    smaller._survey()
            smaller.solver.balance()
            self.prices[...] = smaller.prices
            del smaller

    def _solve_for_whole_rows(self) -> bool:
        """Where making rows whole breaks a limit, solve again with a margin inside that limit."""
        k, best = len(self.prices), None
        room = np.array([self.total - self.limits[0].sum(), self.limits[1].sum() - self.total])
        self.margins *= MARGIN_DECAY
        for _ in range(MAX_TIGHTENINGS):
            # The margins may take most of the room, in each cluster and in all.
            np.minimum(self.margins, (self.limits[1] - self.limits[0]) / 2, out=self.margins)
            wanted, allowed = self.margins.sum(axis=1), 0.9 * room.clip(0)
            self.margins *= (np.minimum(wanted, allowed) / np.maximum(wanted, 1e-300))[:, None]
            self.working_limits[...] = self.limits + self.margins * [[1], [-1]]
            self._solve()
            excess = excess_over(weigh_labels(self.rows, self.labels, k), self.limits)
            if excess.max() <= ROUNDING * self.total:
                return True
            if best is None or excess.sum() < best[0]:
                best = excess.sum(), self.labels.copy()
            elif (wanted > allowed).any():
                break
            self.margins += MARGIN_GROWTH * excess
        assert best
        self.labels[...] = best[1]
        return repair(self.rows, self.centers, self.labels, self.limits)


def limits_for(sample: Data, limits: Array, total: float) -> Array:
    """In whole rows of an `even_sample` of rows with this total weight."""
    ends = np.rint((limits * (sample.n / total)).cumsum(axis=1))
    least, most = np.diff(ends, axis=1, prepend=0)
    return tightened(np.array([np.minimum(least, most), most]), sample.n)


class NotPackedError(ValueError):
    def __str__(self) -> str:
        return (
            "no way was found to fit these weights within min_size and max_size, though their "
            "totals allow it: a row cannot be split, so leave more room between the limits"
        )
