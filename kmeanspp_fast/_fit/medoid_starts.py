"""The rows from which k-medoids starts."""

from typing import NamedTuple

import numpy as np

from .._data.memory import Data
from .._kernels.search.tables import MatrixTable
from .._ops.dispatch import make_table
from .._ops.passes import check_table
from .._seeding.forgy import forgy_indices
from .._util.types import Array
from .efforts import fit
from .medoid_swaps import as_euclidean, central_rows, fewest_candidates, has_coordinates
from .plan import Conditions, Plan


class Start(NamedTuple):
    rows: Array  # distinct, for the medoids that are not fixed
    central: Array  # further rows that may make good medoids
    labels: Array | None  # of all the rows, if k-means was run


def choose_start(data: Data, k: int, plan: Plan, fixed: Array | None, seed: int) -> Start:
    count, likely, labels = k - (0 if fixed is None else len(fixed)), np.empty(0, np.intp), None
    if not count:
        rows = np.empty(0, np.intp)
    elif not isinstance(plan.init, str):
        rows = plan.init[data.weights_of(plan.init) > 0]
    elif plan.init == "random":
        rows = forgy_indices(data, count, seed)
    elif plan.init == "auto" and has_coordinates(data):
        conditions = None if fixed is None else Conditions(fixed)
        means = Plan("auto", 1, 300, 1e-4, "fast", conditions=conditions)
        plain = as_euclidean(data)
        plain.scaling = None  # so that the centres stay as the rows are read
        result = fit(plain, k, means, seed).result
        labels = result.labels
        likely = central_rows(plain, result.centers, labels, fewest_candidates(k) // k)
        clusters, firsts = np.unique(labels[likely], return_index=True)
        rows = likely[firsts[clusters >= k - count]]
    else:
        rows = _plusplus(data, count, fixed, seed)
    rows = np.concatenate([rows, data.present_rows()[:k], np.arange(k)])  # in case too few differ
    firsts = np.sort(np.unique(rows, return_index=True)[1])
    return Start(rows[firsts[:count]], likely, labels)


def _plusplus(data: Data, count: int, fixed: Array | None, seed: int) -> Array:
    """Each row is drawn in proportion to its weight times its distance, not squared."""
    rng, point = np.random.default_rng(seed), np.zeros((1, data.d), data.dtype)
    table, column, least = make_table(data, point), np.empty(data.n), np.full(data.n, np.inf)
    weights = data.weights_of(np.arange(data.n))
    rows: list[int] = []

    def approach() -> None:
        table.write(column)
        check_table(data, table, float(column.max()))
        np.minimum(least, column, out=least)

    for center in () if fixed is None else fixed:
        if isinstance(table, MatrixTable):
            table.place(center[None])
        else:
            point[0] = center
        approach()
    while len(rows) < count and least.any(where=weights > 0):
        totals = (weights * least if np.isfinite(least[0]) else weights).cumsum()
        rows.append(min(int(totals.searchsorted(rng.random() * totals[-1], "right")), data.n - 1))
        table.place(np.array(rows[-1:]))
        approach()
    return np.array(rows, np.intp)
