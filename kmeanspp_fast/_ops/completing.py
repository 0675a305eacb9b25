"""Filling the gaps in rows, and spelling out their categories, to get plain numbers."""

import math

import numpy as np

from .._data.memory import Data, rows_like
from .._data.metrics import EUCLIDEAN
from .._util.options import fixed_generator
from .._util.types import Array
from .moments import column_moments
from .passes import nearest_lists

# A column is spelled out by its commonest categories: this many, and fewer among many columns.
MAX_SPELLED_LEVELS, MIN_SPELLED_LEVELS, MAX_SPELLED_COLUMNS = 64, 4, 1024
# A gap is filled from one of the nearest few of some whole rows.
MIN_DONORS, MAX_DONORS, NEAR_DONORS = 40, 4000, 5


def find_gaps(data: Data, rows: Array) -> Array:
    """Which values are missing, in rows that were taken from this data."""
    gaps: Array = np.isnan(rows)
    gaps[:, data.n_numeric :] = rows[:, data.n_numeric :] < 0
    return gaps


def take_completed(data: Data, indices: Array, fills: Array) -> Array:
    """Some rows, with each gap filled from `fills`, which has one row, or one for each."""
    rows = data.take(indices)
    return np.where(find_gaps(data, rows), fills, rows) if data.metric.skips_gaps else rows


def impute(data: Data, labels: Array) -> Data:
    """A copy in which each gap has a value from a similar row, to score a clustering on.

    A cluster's mean would make the cluster look tighter than it is. So does a random row of the
    cluster, though less, and so that serves only if few rows are whole.
    """
    rows, rng = data.take(), fixed_generator()
    gaps, order = find_gaps(data, rows), np.argsort(labels, kind="stable")
    has_gap, is_present = gaps.any(axis=1), data.weights_of(np.arange(data.n)) > 0
    if not has_gap.any():
        return like(data, rows)
    if len(whole := np.flatnonzero(~has_gap & is_present)) >= MIN_DONORS:
        donors, takers = rows[rng.permutation(whole)[:MAX_DONORS]], np.flatnonzero(has_gap)
        near = nearest_lists(rows_like(data, rows[takers]), donors, NEAR_DONORS, False)[0]
        chosen = near[np.arange(len(takers)), rng.integers(NEAR_DONORS, size=len(takers))]
        rows[takers] = np.where(gaps[takers], donors[chosen], rows[takers])
        return like(data, rows)
    for j in np.flatnonzero(gaps.any(axis=0)):
        donors = order[~gaps[order, j] & is_present[order]]
        takers = np.flatnonzero(gaps[:, j])
        first, end = (labels[donors].searchsorted(labels[takers], s) for s in ("left", "right"))
        has_none = first == end
        first[has_none], end[has_none] = 0, len(donors)
        rows[takers, j] = rows[donors[rng.integers(first, end)], j] if len(donors) else 0
    return like(data, rows)


def like(data: Data, rows: Array) -> Data:
    """Rows that stand for the data's own, one for one, under its metric."""
    other = rows_like(data, rows)
    other.is_all_usable = data.is_all_usable
    other.weights, other.weight_unit = data.weights, data.weight_unit
    return other


class Embedding:
    """Plain numbers whose squared distances are about the data's costs.

    A missing number becomes its column's mean. A column of categories becomes one column for each
    of the common ones, with their shares standing for a missing one.
    """

    def __init__(self, data: Data) -> None:
        rows, self.n_numeric = data.take(), data.n_numeric
        numbers = rows[:, : self.n_numeric]
        self.had_gaps = bool((gaps := np.isnan(numbers)).any())
        if self.had_gaps:
            means = column_moments(data).means[: self.n_numeric]
            np.copyto(numbers, means, where=gaps, casting="same_kind")
        self.levels: list[Array] = []  # for each column, the codes that are spelled out
        if self.n_numeric < data.d:
            rows = self._spell_out(data, rows)
        self.data = like(data, rows).read_by(EUCLIDEAN)

    def _spell_out(self, data: Data, rows: Array) -> Array:
        codes = np.ascontiguousarray(rows[:, self.n_numeric :].T, np.intp)
        most = min(max(MAX_SPELLED_COLUMNS // len(codes), MIN_SPELLED_LEVELS), MAX_SPELLED_LEVELS)
        height = math.sqrt(data.metric.gamma / 2)
        widths = np.minimum(data.metric.n_levels, most)
        spelled = np.zeros((len(rows), self.n_numeric + widths.sum()), rows.dtype)
        spelled[:, : self.n_numeric], first = rows[:, : self.n_numeric], self.n_numeric
        starts = np.arange(len(rows)) * spelled.shape[1]
        for column, n_levels in zip(codes, data.metric.n_levels, strict=True):
            weights = np.bincount(column + 1, data.weights, n_levels + 2)[1 : n_levels + 1]
            self.levels.append(common := np.sort(np.argsort(-weights, kind="stable")[:most]))
            places = np.full(n_levels + 2, -1)
            places[common] = first + np.arange(len(common))
            own, first = places[column], first + len(common)
            spelled.ravel()[(starts + own)[own >= 0]] = height
            if column.min() < 0:
                shares = weights[common] / (weights.sum() or 1)
                spelled[column < 0, first - len(common) : first] = height * shares
        return spelled

    def restore(self, points: Array) -> Array:
        """The centres that these points stand for."""
        columns, first = [points[:, : self.n_numeric]], self.n_numeric
        for common in self.levels:
            columns.append(common[points[:, first : first + len(common)].argmax(axis=1), None])
            first += len(common)
        return np.hstack(columns, dtype=points.dtype, casting="unsafe")
