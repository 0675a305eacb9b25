"""In how many directions the rows vary, and how finely their values are recorded.

Scores that compare the inertia with that of a smooth cloud need both. A constant column spreads
nothing, and rounded values can be fitted exactly by clusters that mean nothing.
"""

from typing import NamedTuple

import numpy as np

from .._data.input.sparse import Csr
from .._data.memory import Data
from .._ops.passes import nearest
from .._util.options import fixed_generator
from .._util.types import Array

MAX_PROBED_ROWS, MAX_PROBED_VALUES, MIN_PROBED_ROWS = 4096, 1 << 20, 64
MAX_RANKED_COLUMNS = 256  # with more, only exact repeats of a column are found
# A direction does not vary if its spread is this small beside the widest one's, in units of the
# dtype's rounding error.
ROUNDING_UNITS = 100
# X is taken for exact copies of a few rows, and not for a rounded cloud, if it has so few distinct
# rows, and the rarest has this share of the commonest one's copies.
MAX_COPIED_ROWS, MIN_COPY_SHARE = 16, 0.125
# A column is rounded if its rows share few values. Among many columns, fine steps do not show.
MIN_ROWS_PER_LEVEL, FEW_COLUMNS, MAX_LEVELS = 3, 8, 32
MAX_LEVEL_SHARE = 0.8  # a column that is nearly all one value, as a word count is, stays as it is
MAX_CATEGORIES, GROUP_GAP = 8, 1.5  # levels; and their gap, in the other columns' deviations


class Levels(NamedTuple):
    """The few values of a column, and the interval that each one stands for."""

    column: int
    kind: int  # which repeats of the column share
    values: Array
    lows: Array
    highs: Array


class Resolution(NamedTuple):
    n_directions: int
    copies: float = 1.0  # of a typical distinct row
    is_copies: bool = False  # whether X is a few rows, each repeated
    least_distance: float = 0.0  # rows that are nearer differ only by the arithmetic's rounding
    levels: tuple[Levels, ...] = ()  # of the rounded columns
    step_variance: float = 0.0  # of a normal law half a step wide, summed over columns

    @property
    def least_variance(self) -> float:
        """In each direction. A narrower normal law would fit the rounding, and not the data."""
        return (self.step_variance + self.least_distance**2) / self.n_directions


def find_resolution(data: Data) -> Resolution:
    present, rng = data.present_rows(), fixed_generator()
    most = MAX_PROBED_ROWS if data.is_sparse else MAX_PROBED_VALUES // data.d
    size = min(len(present), MAX_PROBED_ROWS, max(most, MIN_PROBED_ROWS))
    probe = data.subset(np.sort(rng.choice(present, size, replace=False)))
    tolerance = ROUNDING_UNITS * float(np.finfo(data.dtype).eps)
    least_distance = tolerance if data.metric.normalize else 0.0  # scaling to unit length rounds
    # Equal rows, or equal columns, are found by a random sum or distance that only they share.
    if data.is_sparse and isinstance(data.matrix, Csr) and size * data.d > MAX_PROBED_VALUES:
        point = rng.random((1, data.d)) * np.abs(data.matrix.values).max(initial=0) / data.d
        copies = _copies(probe, nearest(probe, point.astype(data.dtype))[1])
        return Resolution(max(len(np.unique(data.matrix.columns)), 1), *copies, least_distance)

    values = probe.take().astype(np.float64)
    scaled = values - values[0]  # a constant column becomes zeros
    peaks = np.abs(scaled).max(axis=0)
    scaled /= np.where(peaks, peaks, 1)
    typical_copies, is_copies = _copies(probe, np.einsum("ij,j->i", scaled, rng.random(data.d)))
    kinds = np.unique(np.einsum("ij,i->j", scaled, rng.random(size)), return_inverse=True)[1]
    rank = len(np.unique(kinds[peaks > 0]))
    if 1 < rank <= min(MAX_RANKED_COLUMNS, size // 2):  # few rows would limit it by themselves
        rank = int(np.linalg.matrix_rank(scaled[:, np.unique(kinds, True)[1]], rtol=tolerance))
    deviations = scaled.std(axis=0) * peaks
    levels = () if is_copies else _rounded_columns(values, deviations, kinds, typical_copies)
    step_variance = sum((_even_step(column.values) / 2) ** 2 for column in levels)
    return Resolution(
        max(rank, 1), typical_copies, is_copies, least_distance, levels, step_variance
    )


def _copies(probe: Data, marks: Array) -> tuple[float, bool]:
    """`Resolution.copies` and `is_copies`, from a mark that equal rows share."""
    distinct = np.unique(marks, return_inverse=True)[1]
    weights = np.bincount(distinct, probe.weights) * probe.weight_unit
    none_is_rare = weights.min() >= max(2, MIN_COPY_SHARE * weights.max())
    is_copies = len(weights) <= MAX_COPIED_ROWS and bool(none_is_rare)
    return float(np.median(np.bincount(distinct))), is_copies


def _rounded_columns(
    values: Array, deviations: Array, kinds: Array, copies: float
) -> tuple[Levels, ...]:
    n, d = values.shape
    n_levels = 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)
    most = n // MIN_ROWS_PER_LEVEL if d <= FEW_COLUMNS else min(n // MIN_ROWS_PER_LEVEL, MAX_LEVELS)
    rounded, categories = [], {}
    for column in np.flatnonzero((n_levels > 1) & (n_levels <= most)).tolist():
        levels, counts = np.unique(values[:, column], return_counts=True)
        # Repeating whole rows also makes them share values, but at no regular steps.
        is_repeated = np.median(counts) <= copies and not _even_step(levels)
        if is_repeated or counts.max() > MAX_LEVEL_SHARE * n:
            continue
        # A level reaches half way to the next, unless that gap is much the larger of its two.
        gaps = np.diff(levels)
        below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
        down: Array = np.minimum(below / 2, above)
        up: Array = np.minimum(above / 2, below)
        lows, highs = levels - down, levels + up
        rounded.append(Levels(column, int(kinds[column]), levels, lows, highs))
        if len(levels) <= MAX_CATEGORIES and counts.min() >= MIN_COPY_SHARE * counts.max():
            categories[column] = gaps.min()
    # A few common levels that lie far apart beside the other columns' spread are real groups.
    widest = np.delete(deviations, list(categories)).max(initial=0) or np.inf
    return tuple(own for own in rounded if categories.get(own.column, 0) <= GROUP_GAP * widest)


def _even_step(levels: Array) -> float:
    """The least gap between the levels, if most gaps and at least two are that size; or else 0."""
    gaps = np.diff(levels)
    n_least = np.count_nonzero(gaps < 1.001 * gaps.min())
    return float(gaps.min()) if n_least >= max(2, len(gaps) / 2) else 0.0
