"""The columns' weighted means and standard deviations, in one pass over any source."""

from typing import NamedTuple

import numpy as np

from .._data.input.sparse import Csr
from .._data.input.values import BLOCK_VALUES
from .._data.memory import Data
from .._data.source import Source
from .._kernels.update.moments import ColumnSums
from .._util.types import Array
from .passes import check_values

MIN_PLAIN_GAP, MAX_PLAIN_GAP = 1e-100, 1e100  # beyond them, squares are taken in another unit
MIN_SCALE = 1e-300  # whose inverse float64 holds


class Moments(NamedTuple):
    weight: Array  # of the values that are present
    means: Array
    deviations: Array

    def merge(self, later: Moments) -> Moments:
        """Chan, Golub and LeVeque (1979), with no squares that could leave float64's range."""
        weight = self.weight + later.weight
        own, other = _share(self.weight, weight), _share(later.weight, weight)
        gaps = later.means - self.means
        within = np.hypot(own**0.5 * self.deviations, other**0.5 * later.deviations)
        means = np.where(own > 0, self.means + other * gaps, later.means)
        return Moments(weight, means, np.hypot(within, (own * other) ** 0.5 * gaps))


def _share(part: Array, whole: Array) -> Array:
    share: Array = part / np.where(whole > 0, whole, 1)
    return share


def column_moments(source: Source) -> Moments:
    """A column that is constant has a deviation of exactly 0."""
    with np.errstate(all="ignore"):
        moments = source.scan(_chunk_moments, Moments.merge)
    if not np.isfinite(moments.deviations).all():
        check_values(source)
        raise ValueError("the range of a column of X overflows float64: scale the data down")
    return moments


def column_scales(source: Source) -> tuple[Array, Array]:
    """The means and scales that standardise the columns. Constants and codes get the scale 1."""
    _, means, deviations = column_moments(source)
    means[source.n_numeric :], deviations[source.n_numeric :] = 0, 1
    return means, np.where(deviations > MIN_SCALE, deviations, 1.0)


@np.errstate(all="ignore")
def _chunk_moments(chunk: Data) -> Moments:
    # Measuring from a row keeps the sums from cancelling. A light row might be an outlier.
    heaviest = 0 if chunk.weights is None else chunk.weights.argmax()
    origins = chunk.take(np.array([heaviest]))[0].astype(np.float64)
    factors = np.ones(chunk.d)
    if chunk.metric.skips_gaps:
        _fill_from_other_rows(chunk, origins)
    sums, squares, widest, weight = _column_sums(chunk, origins, factors)
    if widest.max() > MAX_PLAIN_GAP or widest.min(where=widest > 0, initial=1) < MIN_PLAIN_GAP:
        factors = 1 / np.where(widest > MIN_SCALE, widest, 1.0)
        sums, squares, *_ = _column_sums(chunk, origins, factors)
    shifts = _share(sums, weight)
    variances = np.maximum(_share(squares, weight) - shifts**2, 0)
    return Moments(weight, origins + shifts / factors, np.sqrt(variances) / factors)


def _fill_from_other_rows(chunk: Data, row: Array) -> None:
    """Replace each NaN by the first value in its column that has weight, or else by 0."""
    first, size = 0, 16
    while first < chunk.n and np.isnan(row).any():
        indices = np.arange(first, min(first + size, chunk.n))
        values = chunk.take(indices)
        values[chunk.weights_of(indices) == 0] = np.nan
        firsts = values[np.isnan(values).argmin(axis=0), np.arange(chunk.d)]
        np.copyto(row, firsts, where=np.isnan(row))
        first, size = first + size, min(2 * size, max(BLOCK_VALUES // chunk.d, 16))
    row[np.isnan(row)] = 0


def _column_sums(chunk: Data, origins: Array, factors: Array) -> Array:
    """As `ColumnSums` writes them."""
    out, skips_gaps = np.zeros((4, chunk.d)), chunk.metric.skips_gaps
    out[3] = chunk.total_weight
    if not chunk.is_sparse:
        ColumnSums(chunk.rows(), np.array([origins, factors]), out[: 3 + skips_gaps], skips_gaps)
        return out
    matrix = chunk.matrix
    assert isinstance(matrix, Csr)
    if chunk.selection is not None:
        matrix = matrix.take(chunk.selection)
    columns, values, weights = matrix.columns, matrix.values, None
    n_present, total = chunk.n, chunk.total_weight
    if chunk.weights is not None:
        weights = chunk.weights.repeat(np.diff(matrix.starts))
        columns, values, weights = (part[weights > 0] for part in (columns, values, weights))
        n_present = int(np.count_nonzero(chunk.weights))
    gaps = values - origins[columns]
    np.maximum.at(out[2], columns, np.abs(gaps))
    gaps *= factors[columns]
    weighted = gaps if weights is None else gaps * weights
    has_zeros = np.bincount(columns, minlength=chunk.d) < n_present
    zeros = np.maximum(total - np.bincount(columns, weights, chunk.d), 0) * has_zeros
    out[0] = np.bincount(columns, weighted, chunk.d) - zeros * origins * factors
    out[1] = np.bincount(columns, weighted * gaps, chunk.d) + zeros * (origins * factors) ** 2
    to_zeros: Array = np.abs(origins) * has_zeros
    np.maximum(out[2], to_zeros, out=out[2])
    return out
