"""In how many directions the rows vary, and how finely their values are recorded.

Scores that compare the inertia with that of a smooth cloud need both. A constant column spreads
nothing, and rounded values can be fitted exactly by clusters that mean nothing.
"""

from typing import NamedTuple

import numpy as np

from .._data.input.sparse import Csr
from .._data.memory import Data
from .._ops.passes import nearest
from .._util.types import Array

MAX_PROBED_ROWS, MAX_PROBED_VALUES, MIN_PROBED_ROWS = 4096, 1 << 20, 64
MAX_RANKED_COLUMNS = 256  # with more, only exact repeats of a column are found
# A direction does not vary if its spread is this small beside the widest one's, in units of the
# dtype's rounding error.
ROUNDING_UNITS = 100
# X is taken for exact copies of a few rows, and not for a rounded cloud, if it has so few distinct
# rows, and the rarest has this share of the commonest one's copies.
MAX_COPIED_ROWS, MIN_COPY_SHARE = 16, 0.125


class Resolution(NamedTuple):
    n_directions: int
    copies: float = 1.0  # of a typical distinct row
    is_copies: bool = False  # whether X is a few rows, each repeated
    steps: Array | None = None  # that each column is rounded to, or 0; None if no column is rounded
    column_kinds: Array | None = None  # a number for each column, which its repeats share

    @property
    def least_variance(self) -> float:
        """In each direction. A normal law narrower than half a step cannot fit rounded data."""
        if self.steps is None:
            return 0.0
        return float(np.square(self.steps / 2).sum()) / self.n_directions


def find_resolution(data: Data) -> Resolution:
    present, rng = data.present_rows(), np.random.default_rng(0)
    most = MAX_PROBED_ROWS if data.is_sparse else MAX_PROBED_VALUES // data.d
    size = min(len(present), MAX_PROBED_ROWS, max(most, MIN_PROBED_ROWS))
    probe = data.subset(np.sort(rng.choice(present, size, replace=False)))
    # Equal rows, or equal columns, are found by a random sum or distance that only they share.
    if data.is_sparse and isinstance(data.matrix, Csr) and size * data.d > MAX_PROBED_VALUES:
        point = rng.random((1, data.d)) * np.abs(data.matrix.values).max(initial=0) / data.d
        copies = _copies(probe, nearest(probe, point.astype(data.dtype))[1])
        return Resolution(max(len(np.unique(data.matrix.columns)), 1), *copies)

    values = probe.take().astype(np.float64)
    values -= values[0]  # a constant column becomes zeros
    steps, peaks = _steps(values), np.abs(values).max(axis=0)
    values /= np.where(peaks, peaks, 1)
    copies = _copies(probe, np.einsum("ij,j->i", values, rng.random(data.d)))
    kinds = np.unique(np.einsum("ij,i->j", values, rng.random(size)), return_inverse=True)[1]
    rank = len(np.unique(kinds[peaks > 0]))
    if 1 < rank <= min(MAX_RANKED_COLUMNS, size // 2):  # few rows would limit it by themselves
        rtol = ROUNDING_UNITS * float(np.finfo(data.dtype).eps)
        rank = int(np.linalg.matrix_rank(values[:, np.unique(kinds, True)[1]], rtol=rtol))
    is_rounded = steps.any() and not copies[1]
    return Resolution(max(rank, 1), *copies, steps if is_rounded else None, kinds)


def _copies(probe: Data, marks: Array) -> tuple[float, bool]:
    """`Resolution.copies` and `is_copies`, from a mark that equal rows share."""
    distinct = np.unique(marks, return_inverse=True)[1]
    weights = np.bincount(distinct, probe.weights) * probe.weight_unit
    none_is_rare = weights.min() >= max(2, MIN_COPY_SHARE * weights.max())
    is_copies = len(weights) <= MAX_COPIED_ROWS and bool(none_is_rare)
    return float(np.median(np.bincount(distinct))), is_copies


def _steps(values: Array) -> Array:
    """A column's step is the least gap between its values, if most of its gaps are that size."""
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    least = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    n_least = ((gaps > 0) & (gaps < 1.001 * least)).sum(axis=0)
    is_rounded = (n_least >= 2) & (2 * n_least >= (gaps > 0).sum(axis=0))
    return np.where(is_rounded, least, 0)
