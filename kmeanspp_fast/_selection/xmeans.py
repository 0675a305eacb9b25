"""Pelleg and Moore (2000), *X-means: Extending K-means with Efficient Estimation of the Number of
Clusters*."""

import contextlib
import dataclasses
from typing import Any

import numpy as np

from .._api import warn_if_few
from .._data import Data
from .._distinct import count_distinct_after
from .._float_mode import in_default_float_mode
from .._kernels.ward import Merger
from .._options import check_count, check_n_clusters, is_cosine, later_seed, seed_from
from .._progress import ProgressOption, open_progress
from .._refine.lloyd import Lloyd
from .._result import Clustering
from .._seeding.plusplus import plusplus
from .._types import Array, MatrixLike, RandomState
from .indices import count_as_rows

MAX_ITER, TOL = 300, 1e-4
LEAST_FALL = 1e-3  # ends the steps of a fit that is only on the way
FORCED_SHARE = 0.5  # of the clusters, split in a round where none gains by it


@in_default_float_mode
def xmeans(
    X: MatrixLike,
    max_clusters: int,
    *,
    min_clusters: int = 1,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Clustering:
    """Cluster X, and find the number of clusters too, by the Bayesian information criterion.

    Each round splits the clusters that two centres describe better than one. If there are none,
    the costliest are split anyway, since structure may show only further down. The best model met
    is then merged, a pair at a time, for as long as that improves it.

    The criterion assumes round clusters of about one size.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
    max_clusters : int
    min_clusters : int, default 1
    progress, sample_weight, random_state, metric, n_threads
        As in `kmeans`.

    Returns
    -------
    Clustering
    """
    least = check_count(min_clusters, "min_clusters")
    most = check_count(max_clusters, "max_clusters", least)
    data, seed = Data(X, sample_weight, unit=is_cosine(metric)), seed_from(random_state)
    check_n_clusters(least, data.n)
    present = data.present_rows()
    n_rows = max(len(present), float(data.weights_of(present).sum()) * data.weight_unit)
    most = max(int(min(most, len(present), n_rows / 2)), least)  # a row alone shows no variance
    data.use_threads(n_threads, 4 * most)

    with open_progress(progress) or contextlib.nullcontext() as reporter:
        model = best = _Model(data, plusplus(data, least, seed)[0])
        number, stopped = 0, False
        while not stopped:
            number += 1
            stopped = bool(reporter and reporter.report("split", number, model.result.inertia))
            start = (
                None if stopped else _split(model, present, most, later_seed(seed, number << 32))
            )
            if start is None:
                break
            model = _Model(data, start)
            best = model if model.bic < best.bic else best
    del model
    while best.k > least and not stopped and (merged := best.merged()).bic <= best.bic:
        best = merged
    result = best.lloyd.run(best.result.centers.copy(), 0 if stopped else MAX_ITER, TOL)
    warn_if_few(count_distinct_after(data, result, best.k - best.lloyd.sums.n_empty), best.k)
    return dataclasses.replace(result, n_iter=best.result.n_iter + result.n_iter)


class _Model:
    """A rough fit from some centres, and its score."""

    def __init__(self, data: Data, start: Array, unit: float | None = None) -> None:
        """`unit` is the number of rows that the data's unit of weight counts as."""
        self.data, self.k, self.lloyd = data, len(start), Lloyd(data, len(start))
        self.result = self.lloyd.run(start, MAX_ITER, TOL, least_fall=LEAST_FALL)
        self.weights = np.array(self.lloyd.sums.weights())
        n_rows = data.n if data.weights is None else int(np.count_nonzero(data.weights))
        self.unit = unit or max(data.weight_unit, n_rows / self.weights.sum())
        self.bic = count_as_rows(self.weights, self.lloyd.sums.inertia, 0, self.unit, data.d).bic()

    def merged(self) -> _Model:
        fewer = np.empty((self.k - 1, self.data.d), self.data.dtype)
        Merger(self.lloyd.sums).merge(fewer)
        return _Model(self.data, fewer)


def _split(model: _Model, present: Array, most: int, seed: int) -> Array | None:
    """The centres for the next round, or None if there is no room or nothing to split."""
    if model.k >= most:
        return None
    data, labels = model.data, model.result.labels[present]
    ends = np.bincount(labels, minlength=model.k).cumsum()
    members = np.split(present[np.argsort(labels, kind="stable")], ends[:-1])
    offers = []
    for parent, (rows, cost) in enumerate(zip(members, model.lloyd.sums.costs(), strict=True)):
        if cost > 0 and len(rows) > 1 and model.weights[parent] * model.unit > 2:
            part = data.subset(rows)
            unit = model.unit * (part.weight_unit / data.weight_unit)
            pair = _Model(part, plusplus(part, 2, later_seed(seed, parent))[0], unit)
            whole = count_as_rows(model.weights[[parent]], cost, 0, model.unit, data.d)
            offers.append((whole.bic() - pair.bic, cost, parent, pair.result.centers))
    chosen = sorted((offer for offer in offers if offer[0] > 0), key=lambda offer: -offer[0])
    forced = sorted(offers, key=lambda offer: -offer[1])[: int(FORCED_SHARE * model.k) + 1]
    chosen = (chosen or forced)[: most - model.k]
    if not chosen:
        return None
    start = model.result.centers.copy()
    start[[offer[2] for offer in chosen]] = [offer[3][0] for offer in chosen]
    return np.concatenate([start, [offer[3][1] for offer in chosen]])
