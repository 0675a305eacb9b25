"""Counting the groups of clusters that valleys in the density keep apart.

Neighbouring clusters are those joined by the minimum spanning tree of the centres. The rows of two
neighbours are placed along the line between their centres. If the two are cut from one cloud, of
any convex shape and any log-concave density, the rows are no thinner between the centres than at
both of them. So a valley there is evidence of two clusters, and data without clusters has none.
"""

import copy
from collections.abc import Iterator

import numpy as np

from .._data.input.dtypes import FLOAT64
from .._data.memory import Data, rows_like
from .._ops.passes import all_distances, nearest
from .._util.options import fixed_generator
from .._util.types import Array
from .resolution import Resolution

# What a valley adds to the score, by its depth in standard errors.
DEPTHS, WORTHS = (1.0, 2.6, 3.4), (-0.3, 0.0, 1.0)
# Many windows are tried, in fits for many k, so one such valley may still be chance. Valleys count
# in full only as the deepest of them goes from the first of these depths to the second.
CONVINCING_DEPTHS = (3.1, 4.5)
CLEAR_DEPTH = 3.5
MAX_MISSES = 12  # pairs in a row without a clear valley, after which a quick count ends
# Windows for the valley, as shares of the way between two clusters' means; and for the peaks, as
# half-widths in a cluster's standard deviations.
VALLEYS = np.array([(a, b) for a in range(1, 8) for b in range(a + 2, 10)]) / 10
PEAKS = np.array([0.6, 1.2, 2.0])
THIRD_CENTERS = 16  # the nearest to a pair, which bound the face between their cells
# A fit draws each centre towards its own rows, which with many columns opens a valley in any data.
# Leaving a row out of its centre would add 2 / (size - 1) of its squared distance. The other rows
# have followed that centre, so the correction is larger.
OWN_PULL = 3


def separation(sample: Data, centers: Array, sizes: Array, resolution: Resolution) -> float:
    """About the number of separate groups, less a little for each cut that parts none.

    `sizes` count the rows that the centres were fitted to.
    """
    depths = np.fromiter(_valley_depths(sample, centers, sizes, resolution), float)
    worths = np.interp(depths, DEPTHS, WORTHS)
    belief = np.interp(depths.max(initial=0), CONVINCING_DEPTHS, (0, 1))
    return 1 + float(np.minimum(worths, belief * worths).sum())


def count_clear_groups(sample: Data, centers: Array, sizes: Array, resolution: Resolution) -> int:
    """A quick count of the groups that clear valleys keep apart."""
    n_groups, n_misses = 1, 0
    for depth in _valley_depths(sample, centers, sizes, resolution):
        n_groups, n_misses = (n_groups + 1, 0) if depth > CLEAR_DEPTH else (n_groups, n_misses + 1)
        if n_misses == MAX_MISSES:
            break
    return n_groups


def _valley_depths(
    sample: Data, centers: Array, sizes: Array, resolution: Resolution
) -> Iterator[float]:
    """For each pair of neighbours, starting with those that are furthest apart for their radii."""
    rows, centers, k = _smoothed(sample, resolution), centers.astype(FLOAT64), len(centers)
    labels, squares = nearest(rows, centers)
    counts = np.bincount(labels, minlength=k)
    members = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    radii = np.sqrt(np.bincount(labels, squares, k) / np.maximum(counts - 1, 1))
    # Copies of a row are no new evidence, except where rounding has made them.
    copies = 1 if resolution.levels else resolution.copies
    pull = OWN_PULL / np.maximum(sizes / copies - 1, 1)
    if (
        rows.metric.normalize
    ):  # a centre is a mean over its length, which magnifies a row's pull as much
        pull /= np.maximum(1 - radii**2 / 2, 1 / np.sqrt(np.maximum(sizes, 1)))
    pairs, lengths = _spanning_tree(centers)
    for edge in np.argsort(radii[pairs].sum(axis=1) / (lengths + 1e-300)):
        pair = pairs[edge].tolist()
        if lengths[edge] <= resolution.least_distance:
            yield 0.0
            continue
        with np.errstate(all="ignore"):
            sides = _along_line(rows, centers, pair, [members[cluster] for cluster in pair], pull)
            depth = _depth(sides, copies)
        yield depth


def _smoothed(sample: Data, resolution: Resolution) -> Data:
    """Rounded values have a valley between any two levels, so each is spread over its interval."""
    if not resolution.levels:
        rows = copy.copy(sample)
        rows.dtype = FLOAT64
        return rows
    values = sample.take().astype(FLOAT64)
    for column, kind, levels, lows, highs in resolution.levels:
        nearest_level = np.searchsorted(levels[:-1] + np.diff(levels) / 2, values[:, column])
        shares = fixed_generator(kind).random(sample.n)
        values[:, column] += (lows - levels)[nearest_level] + shares * (highs - lows)[nearest_level]
    return rows_like(sample, values, sample.weights)


def _spanning_tree(centers: Array) -> tuple[Array, Array]:
    """The pairs that Prim's method joins, and their distances."""
    rows, k = Data(centers), len(centers)
    reach, parents, is_outside = np.full(k, np.inf), np.zeros(k, np.intp), np.ones(k, bool)
    newest = 0
    for _ in range(k - 1):
        is_outside[newest] = False
        distances = all_distances(rows, centers[newest, None])[:, 0]
        is_nearer = is_outside & (distances < reach)
        parents[is_nearer], reach[is_nearer] = newest, distances[is_nearer]
        newest = int(np.where(is_outside, reach, np.inf).argmin())
    return np.column_stack([parents, np.arange(k)])[1:], reach[1:]


def _along_line(
    rows: Data, centers: Array, pair: list[int], sides: list[Array], pull: Array
) -> list[tuple[Array, Array]]:
    """For each side, its rows' places from 0 at one centre to 1 at the other, and their weights.

    Only rows in line with the face between the two cells are kept. Cells narrow towards a face, so
    with all their rows, even uniform data would show a valley.
    """
    gaps = all_distances(Data(centers), centers[pair]) ** 2
    both, length = np.concatenate(sides), gaps[pair[1], 0]
    if not (all(map(len, sides)) and length):
        return []
    thirds = gaps.sum(axis=1).argsort()[: THIRD_CENTERS + 2]
    thirds = thirds[(thirds != pair[0]) & (thirds != pair[1])]
    squares = all_distances(rows.subset(both, np.ones(len(both))), centers[[*pair, *thirds]]) ** 2
    places = 0.5 + (squares[:, 0] - squares[:, 1]) / (2 * length)
    # How much nearer to the pair than to each third centre a row is, once moved onto the face.
    slopes = gaps[thirds, 1] - gaps[thirds, 0] - length
    in_line = (squares[:, 2:] - squares[:, :1] + (0.5 - places)[:, None] * slopes >= 0).all(axis=1)
    is_first = np.arange(len(both)) < len(sides[0])
    shifts = squares[:, :2] * pull[pair] / (2 * length)
    if (
        rows.metric.normalize
    ):  # only the part of a row that is at right angles to its centre turns that centre
        shifts *= 1 - squares[:, :2] / 4
    places += np.where(is_first, shifts[:, 0], -shifts[:, 1])
    weights = rows.weights_of(both)
    return [(places[kept], weights[kept]) for kept in (in_line & is_first, in_line & ~is_first)]


def _depth(sides: list[tuple[Array, Array]], copies: float) -> float:
    """How surely some window between two clusters is thinner than a window on each of them."""
    if not (sides and all(len(places) for places, _ in sides)):
        return 0.0
    places, weights = map(np.concatenate, zip(*sides, strict=True))
    order = places.argsort()
    places, below = places[order], np.append(0, weights[order].cumsum())

    def weight_within(starts: Array, ends: Array) -> Array:
        through = below[places.searchsorted(ends, "right")]
        return np.asarray(through - below[places.searchsorted(starts)])

    means = [(own * w).sum() / w.sum() for own, w in sides]
    if not (length := means[1] - means[0]) > 0:
        return 0.0
    starts, ends = means[0] + length * VALLEYS.T
    valley_weights, depths = weight_within(starts, ends), np.full(len(VALLEYS), np.inf)
    for mean, (own, w), limits in zip(
        means, sides, [(-np.inf, starts), (ends, np.inf)], strict=True
    ):
        spread = np.sqrt((np.square(own - mean) * w).sum() / w.sum())
        reach = PEAKS[:, None] * max(spread, 1e-9 * length)
        low, high = np.maximum(mean - reach, limits[0]), np.minimum(mean + reach, limits[1])
        # Unequal weights count as fewer rows (Kish 1965), and one row has gone to place the peak.
        unit = copies * (w * w).sum() / w.sum()
        peaks = weight_within(low, high) / unit - 1
        excess = _excess(peaks, high - low, valley_weights / unit, ends - starts)
        depths = np.minimum(depths, excess.max(axis=0))
    return float(depths.max())


def _excess(count: Array, width: Array, other_count: Array, other_width: Array) -> Array:
    """By how many standard errors one window is denser than another, from the likelihood ratio."""
    count, other_count = np.maximum(count, 1e-9), np.maximum(other_count, 1e-9)
    density, other_density = count / width, other_count / other_width
    pooled = (count + other_count) / (width + other_width)
    ratio = count * np.log(density / pooled) + other_count * np.log(other_density / pooled)
    return np.asarray(np.sign(density - other_density) * np.sqrt(2 * np.abs(ratio)))
