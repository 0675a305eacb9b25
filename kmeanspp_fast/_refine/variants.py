"""Lloyd's loop under other costs, with the farthest rows left out, or with limits on the sizes."""

import math
from typing import Any

import numpy as np

from .._data.memory import Data
from .._kernels.lloyd.strategy import Strategy
from .._kernels.update.borderline import SPARE_ROWS, Borderline
from .._ops.completing import take_completed
from .._ops.dispatch import make_search, make_update
from .._ops.moments import column_moments
from .._ops.passes import count_labels
from .._ops.transport import LimitedSearch, NotPackedError
from .._ops.trimming import cutoff_for, weight_to_trim
from .._util.types import Array
from .empty_clusters import replace_centers
from .lloyd import BETTER, Lloyd


class GeneralLloyd(Lloyd):
    """The data's metric chooses the search, and whether centres are means, medians or modes."""

    labels: Array  # as the update has them
    relocates = True

    def _make_update(self) -> Any:
        return make_update(self.source, self.search)

    def _label(self, suspects: Array | None = None) -> bool:
        self.labels = self._members()
        changed = self.sums.follow(self.labels)
        self.check(self.search, self.sums.inertia, suspects)
        return changed

    def _members(self) -> Array:
        """Each row's cluster under the present centres, or -1."""
        self.strategy.relabel()
        return self.strategy.row_labels()

    def _mean_variance(self) -> float:
        """Of the rows in a cluster, since one outlier could make any shift look small."""
        data = self.source
        if self.labels.min() < 0:
            data = data.subset(np.flatnonzero(self.labels >= 0))
        deviations = column_moments(data).deviations[: data.n_numeric]
        with np.errstate(over="ignore"):
            return float(np.square(deviations).sum() / data.d)

    def _relocate_empty(self) -> float:
        """Move each empty cluster's centre to one of the rows that cost most."""
        if not self.relocates:
            return 0.0
        data = self.source
        counts, costs = np.empty(len(self.centers), np.intp), np.empty(data.n)
        self.sums.sizes(counts)
        empty = np.flatnonzero(counts[self.sums.n_fixed :] == 0) + self.sums.n_fixed
        self.search.inertia(self.labels.clip(0), costs)
        costs[(self.labels < 0) | (data.weights_of(np.arange(data.n)) == 0)] = 0
        # Rows with the same cost may be copies, which could fill only one cluster.
        values, rows = np.unique(costs, return_index=True)
        rows = rows[values > 0][::-1][: len(empty)]
        places = take_completed(data, rows, self.centers[self.labels[rows]])
        shift = replace_centers(self.centers, empty[: len(rows)], places)
        if shift:
            self.jump(self.centers)
        return shift

    def _labels_and_sizes(self) -> tuple[Array, Array]:
        return self.labels, count_labels(self.source, self.labels + 1, len(self.centers) + 1)[0][1:]


class TrimmedLloyd(GeneralLloyd):
    """Cuesta-Albertos, Gordaliza and Matran (1997), *Trimmed k-means*, by concentration steps."""

    def __init__(self, data: Data, k: int, share: float) -> None:
        super().__init__(data, k)
        self.allowed, size = weight_to_trim(data, share), data.n + SPARE_ROWS
        self.members, self.listed = np.zeros((2, size), np.int32)
        self.costs, self.cutoff = np.empty(size), math.inf
        self.borderline = Borderline(self.search, self.members, self.listed, self.costs)

    def _members(self) -> Array:
        labels, weights = super()._members(), self.source.weights
        count, beyond = self.borderline.sort_out(labels, self.cutoff)
        listed, costs = self.listed[:count], self.costs[:count]
        self.check(self.search, float(costs.max()))
        own = None if weights is None else weights[listed]
        self.cutoff = cutoff_for(costs, own, self.allowed - beyond)
        self.members[listed[costs > self.cutoff]] = -1
        return self.members[: self.source.n]


class LimitedLloyd(GeneralLloyd):
    """Bradley, Bennett and Demiriz (2000), *Constrained K-Means Clustering*."""

    has_labels = False

    def __init__(self, data: Data, k: int, limits: Array) -> None:
        search = make_search(data, np.zeros((k, data.d), data.dtype))
        super().__init__(data, k, Strategy(search, np.empty(data.n, np.int32)))
        self.limited = LimitedSearch(data, limits)

    def _members(self) -> Array:
        """With weights the search is not exact, so the last labels stay unless it beats them."""
        labels = self.limited.label(self.centers)
        self.search.reload()
        if self.has_labels and self.source.weights is not None:
            known = self.search.inertia(self.labels)
            if labels is None or not self.search.inertia(labels) < known * BETTER:
                return self.labels
        if labels is None:
            raise NotPackedError
        self.has_labels = True
        return labels
