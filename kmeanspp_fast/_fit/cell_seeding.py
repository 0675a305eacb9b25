"""Starting centres for each cell of a hierarchy."""

import numpy as np

from .._data.memory import Data
from .._ops.distinct import count_distinct
from .._seeding.forgy import forgy_indices
from .._seeding.kmeans_plusplus import plusplus
from .._util.options import later_seed
from .._util.pool import map_on_threads
from .._util.types import Array


def seed_cells(
    data: Data, members: list[Array], claims: Array, k: int, seed: int
) -> list[Array] | None:
    """Distinct rows of each cell, k in all, in proportion to the claims as far as the rows allow.

    They are random rows, which give more even clusters than k-means++ does. That serves only where
    some of them are equal. Returns None if there are fewer than k distinct rows.
    """
    if data.weights is not None:
        members = [rows[data.weights[rows] > 0] for rows in members]
    limits = np.array(list(map(len, members)))
    seeds = [np.empty((0, data.d), data.dtype)] * len(members)

    def seed_cell(cell: int) -> None:
        rows, own_seed = data.subset(members[cell].astype(np.intp)), later_seed(seed, cell)
        rows.n_threads, wanted = 1, int(quotas[cell])
        centers = rows.take(forgy_indices(rows, wanted, own_seed))
        if count_distinct(Data(centers), wanted) < wanted:
            centers, _, found = plusplus(rows, wanted, own_seed, 1)
            centers = centers[:found]
        seeds[cell] = centers

    while limits.sum() >= k:
        quotas = _apportion(claims, limits, k)
        stale = [cell for cell, own in enumerate(seeds) if len(own) != quotas[cell]]
        map_on_threads(seed_cell, stale, data.n_threads)
        counts = np.array(list(map(len, seeds)))
        if counts.sum() == k:
            return seeds
        limits = np.where(counts < quotas, counts, limits)
    return None


def _apportion(claims: Array, limits: Array, k: int) -> Array:
    """Whole numbers up to the limits that add up to k. Each that may be is at least 1."""
    quotas = np.minimum(limits, 1)
    while left := k - quotas.sum():
        shares = np.where(quotas < limits, claims / (claims.max() or 1) + 1e-12, 0).cumsum()
        extra = np.diff(np.round(shares / shares[-1] * left), prepend=0).astype(np.intp)
        quotas = np.minimum(quotas + extra, limits)
    return quotas
