"""Rodriguez and Laio (2014), *Clustering by fast search and find of density peaks*."""

import numpy as np

from .._data.memory import Data
from .._ops.all_pairs import share_within
from .._ops.draws import draw_by_weight
from .._ops.passes import all_distances, nearest
from .._util.types import Array
from .furthest_first import extend

# The method compares all pairs, so larger data is sampled.
MIN_SAMPLE, ROWS_PER_CENTER = 8192, 8
NEIGHBOURS = 0.02  # the share of pairs within the cut-off, as the paper advises, or 1 / 2k
PROBED_ROWS = 48
# An outlier is so far from any denser row that it outscores the true peaks. What tells them apart
# is a peak's basin, the rows that climb to it: that has this share of a mean cluster's weight.
MIN_BASIN = 0.05
# Rows whose nearest denser rows are found together. They are held dense, as the probes are.
BAND, BAND_BYTES = 384, 8 << 20


def density_peaks(data: Data, k: int, seed: int) -> Array:
    """The rows with the greatest product of density and distance from any denser row.

    Rows with hardly any others below them come last.
    """
    size = max(MIN_SAMPLE, ROWS_PER_CENTER * k)
    present = data.n if data.weights is None else np.count_nonzero(data.weights)
    if present > size:
        picked, places, _ = draw_by_weight(data, size, seed)
        sample = picked.as_data(data, np.bincount(places).astype(np.float64))
    else:
        sample = data.subset(data.present_rows())
    shares = share_within(sample, _cutoff(sample, min(NEIGHBOURS, 0.5 / k)))
    # Rounding must not order rows with equal counts.
    densities = np.maximum(np.rint(shares * (4 * size if present > size else 4 * present)), 1)
    order = np.argsort(-densities, kind="stable")
    separations, parents = _nearest_earlier(sample.subset(order))
    scores = densities[order] * separations
    weights = sample.weights_of(order)
    basins = _basin_weights(parents, weights)
    is_minor = (basins < MIN_BASIN * weights.sum() / k) | (basins <= weights.min())
    candidates = np.flatnonzero(scores)
    peaks = candidates[np.lexsort((-scores[candidates], is_minor[candidates]))[:k]]
    return extend(data, sample.take(order[peaks]), k)


def _band(data: Data) -> int:
    return min(max(BAND_BYTES // (8 * data.d), 4), BAND)


def _cutoff(data: Data, share: float) -> float:
    """Midway between two distances, so that no pair lies on it."""
    probes = data.take(
        np.linspace(0, data.n - 1, min(PROBED_ROWS, _band(data), data.n)).astype(np.intp)
    )
    distances = all_distances(data, probes).ravel()
    distances = distances[distances > 0]
    if not len(distances):
        return 1.0
    place = int(share * len(distances))
    inside = float(np.partition(distances, place)[place])
    outside = distances.min(where=distances > inside * (1 + 1e-4), initial=2 * inside)
    return (inside + float(outside)) / 2


def _nearest_earlier(data: Data) -> tuple[Array, Array]:
    """Each row's distance from the nearest earlier one, and that row. The first gets infinity."""
    separations, parents = np.full(data.n, np.inf), np.zeros(data.n, np.intp)

    def offer(first: int, distances: Array, rows: Array) -> None:
        span = slice(first, first + len(rows))
        np.copyto(parents[span], rows, where=distances < separations[span])
        np.minimum(separations[span], distances, out=separations[span])

    for first in range(0, data.n, _band(data)):
        end = min(first + _band(data), data.n)
        band = data.subset(np.arange(first, end))
        rows = band.take()
        within = all_distances(band, rows)
        within[~np.tri(len(rows), k=-1, dtype=bool)] = np.inf
        closest = within.argmin(axis=1)
        offer(first, within[np.arange(len(rows)), closest], first + closest)
        if end < data.n:
            labels, squares = nearest(data.subset(np.arange(end, data.n)), rows)
            offer(end, np.sqrt(squares), first + labels)
    return separations, parents


def _basin_weights(parents: Array, weights: Array) -> Array:
    """The weight of each row and of all its descendants. Parents come before their children."""
    basins = weights.tolist()
    for row, parent in zip(range(len(basins) - 1, 0, -1), parents[:0:-1].tolist(), strict=True):
        basins[parent] += basins[row]
    return np.array(basins)
