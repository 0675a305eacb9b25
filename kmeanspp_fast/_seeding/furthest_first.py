"""Furthest-first: Gonzalez (1985), *Clustering to minimize the maximum intercluster distance*. On a
subset: Turnbull and Elkan (2005), *Fast recognition of musical genres using RBF networks*."""

import math

import numpy as np

from .._data.memory import Data
from .._kernels.seeding.furthest import Traversal
from .._ops.dispatch import make_search
from .._ops.draws import draw_indices
from .._ops.passes import nearest
from .._util.types import Array
from .forgy import forgy_indices

# A larger pool lasts for more centres between passes, but is measured against each.
POOL_SHARE, MIN_POOL_VALUES, MIN_POOL = 1 / 32, 8192, 64
PROBED_ROWS = 2048  # that are looked at to find the least distance that the pool takes in


def furthest_first(data: Data, k: int, seed: int, given: Array | None = None) -> Array:
    """A row drawn by weight, or the `given` centres, and then each time the furthest row."""
    if given is None:
        return extend(data, data.take(draw_indices(data, 1, seed)), k)
    return _after(data, given, furthest_rows(data, given, len(given) + k), k)


def subset_furthest_first(data: Data, k: int, seed: int, given: Array | None = None) -> Array:
    """The same on 2 k ln k random rows, which are unlikely to hold an outlier."""
    total = k if given is None else len(given) + k
    size = max(math.ceil(2 * total * math.log(total)), k)
    subset = data.subset(forgy_indices(data, min(size, data.n), seed))
    first = subset.take(np.zeros(1, np.intp)) if given is None else given
    centers = furthest_rows(data, furthest_rows(subset, first, total), total)
    return _after(data, first[:0] if given is None else given, centers, k)


def _after(data: Data, given: Array, centers: Array, k: int) -> Array:
    """Exactly k of the centres that follow those given, with repeats if the rows have run out."""
    rows = (
        centers[len(given) :] if len(centers) > len(given) else data.take(data.present_rows()[:k])
    )
    return np.resize(rows, (k, data.d))


def extend(data: Data, centers: Array, k: int) -> Array:
    """Exactly k centres: these, then the furthest rows, and repeats once those run out."""
    return np.resize(furthest_rows(data, centers, k), (k, data.d))


def furthest_rows(data: Data, given: Array, k: int) -> Array:
    """Add rows to the given centres, up to k in all, the lowest index first on a tie.

    Distances only fall, so after a pass only the furthest rows need be followed, for as long as
    one of them stays further than the rest were.
    """
    centers = np.empty((k, data.d), data.dtype)
    centers[: len(given)], found, covered = given, len(given), 0
    distances = np.full(data.n if found < k else 0, np.inf)
    if data.weights is not None and found < k:
        distances[data.weights == 0] = 0
    size = min(max(int(POOL_SHARE * data.n), MIN_POOL_VALUES // data.d, MIN_POOL), data.n)
    while found < k:
        np.minimum(distances, nearest(data, centers[covered:found])[1], out=distances)
        covered, furthest = found, distances.argmax()
        if not distances[furthest]:
            break
        stride, floor = max(size // PROBED_ROWS, 1), 0.0
        if size < data.n:  # a rough floor does as well as any
            floor = np.partition(distances[::stride], -size // stride)[-size // stride]
        is_member = distances > floor
        is_member[furthest] = True
        members = np.flatnonzero(is_member)
        search = make_search(data.subset(members), np.empty((1, data.d), data.dtype))
        traversal = Traversal(search, distances[members])
        found += traversal.fill(centers[found:], int(members.searchsorted(furthest)), floor)
    return centers[:found]
