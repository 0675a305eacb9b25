"""Pelleg and Moore (2000), *X-means: Extending K-means with Efficient Estimation of the Number of
Clusters*."""

import contextlib
from typing import Any

import numpy as np

from .._data.input.tables import check_weights_index
from .._data.memory import Data
from .._data.metrics import metric_named
from .._fit.describing import Describer, standardise
from .._fit.finishing import in_given_units
from .._fit.plan import Fit
from .._fit.setup import warn_if_few
from .._kernels.update.ward import WardMerger
from .._model.clustering import Clustering
from .._ops.distinct import count_distinct_after
from .._ops.passes import check_values
from .._refine.lloyd import Lloyd
from .._seeding.kmeans_plusplus import plusplus
from .._util.float_mode import in_default_float_mode
from .._util.options import check_count, check_n_clusters, later_seed, seed_from, warn
from .._util.progress import ProgressOption, open_progress
from .._util.result import RangeEdgeWarning
from .._util.types import Array, MatrixLike, RandomState
from .indices import count_as_rows
from .resolution import Resolution, find_resolution

MAX_ITER, TOL = 300, 1e-4
MIN_FALL = 1e-3  # ends the steps of a fit that is only on the way
FORCED_SHARE = 0.5  # of the clusters, split in a round where none gains by it
# Many pieces of the true clusters may describe them better than fewer pieces do, though worse than
# the clusters themselves. So merging goes on until the BIC has risen this much a row, which is more
# than cutting every cluster in two adds (2 ln 2). On such a rise, it takes this share of k a step.
MAX_RISE, STRIDE = 1.5, 1 / 16


@in_default_float_mode
def xmeans(
    X: MatrixLike,
    max_clusters: int,
    *,
    min_clusters: int = 1,
    scale: bool = False,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Clustering:
    """Cluster X, and find the number of clusters too, by the Bayesian information criterion.

    Each round splits the clusters that two centres describe better than one. If there are none,
    the costliest are split anyway, since structure may show only further down. The best model met
    is then merged, a pair at a time, and the best along that way is returned.

    The criterion assumes round clusters of about one size.

    Parameters
    ----------
    X : array, table or sparse matrix of shape (n_rows, n_columns)
        The rows, which are loaded into memory unless they are a memory map.
    max_clusters : int
        The most clusters that the result may have.
    min_clusters : int, default 1
        The fewest clusters that the result may have.
    scale, progress, sample_weight, random_state, metric, n_threads
        As in `kmeans`.

    Returns
    -------
    Clustering

    Warns
    -----
    RangeEdgeWarning
        If the result has `max_clusters` clusters.
    """
    least = check_count(min_clusters, "min_clusters")
    most = check_count(max_clusters, "max_clusters", least)
    check_weights_index(X, sample_weight)
    data, seed = Data(X, sample_weight, metric=metric_named(metric)), seed_from(random_state)
    data = data.without_unusable_rows()
    check_n_clusters(least, data.n)
    present = data.present_rows()
    n_rows = max(len(present), float(data.weights_of(present).sum()) * data.weight_unit)
    most = max(int(min(most, len(present), n_rows / 2)), least)  # a row alone shows no variance
    data.use_threads(n_threads, 4 * most)

    standardisation = standardise(data, scale)
    check_values(data)
    resolution = find_resolution(data)

    with open_progress(progress) or contextlib.nullcontext() as reporter:
        model = best = _Model(data, plusplus(data, least, seed)[0], resolution)
        number, stopped = 0, False
        while not stopped:
            number += 1
            stopped = bool(reporter and reporter.report("split", number, model.result.inertia))
            start = (
                None if stopped else _split(model, present, most, later_seed(seed, number << 32))
            )
            if start is None:
                break
            model = _Model(data, start, resolution)
            best = model if model.bic < best.bic else best
    model = best
    while model.k > least and not stopped and model.bic <= best.bic + MAX_RISE * model.n_rows:
        stride = 1 if model is best else max(int(STRIDE * model.k), 1)
        model = model.merged(max(model.k - stride, least))
        best = model if model.bic <= best.bic else best
    del model
    result = best.lloyd.run(best.result.centers.copy(), 0 if stopped else MAX_ITER, TOL)
    done = Fit(result, best.lloyd.sums.costs(), best.lloyd.sums.weights())
    warn_if_few(count_distinct_after(data, result, done.n_filled), best.k)
    if least < best.k == max_clusters and result.inertia:
        warn(f"xmeans reached max_clusters={best.k}, so there may be more", RangeEdgeWarning)
    done = in_given_units(data, done) if scale else done
    n_iter = best.result.n_iter + result.n_iter
    done = done.with_fields(labels=data.spread(done.result.labels), n_iter=n_iter)
    return Describer(data, standardisation)(done)


class _Model:
    """A rough fit from some centres, and its score."""

    def __init__(
        self, data: Data, start: Array, resolution: Resolution, unit: float | None = None
    ) -> None:
        """`unit` is the number of rows that the data's unit of weight counts as."""
        self.data, self.k, self.lloyd = data, len(start), Lloyd(data, len(start))
        self.result = self.lloyd.run(start, MAX_ITER, TOL, least_fall=MIN_FALL)
        self.weights = np.array(self.lloyd.sums.weights())
        n_rows = data.n if data.weights is None else int(np.count_nonzero(data.weights))
        self.unit = unit or max(data.weight_unit, n_rows / self.weights.sum())
        self.resolution, self.n_rows = resolution, self.unit * self.weights.sum()
        self.bic = count_as_rows(
            self.weights, self.lloyd.sums.inertia, 0, self.unit, resolution
        ).bic()

    def merged(self, k: int) -> _Model:
        fewer = np.empty((k, self.data.d), self.data.dtype)
        WardMerger(self.lloyd.sums).merge(fewer)
        return _Model(self.data, fewer, self.resolution)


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
            pair = _Model(
                part, plusplus(part, 2, later_seed(seed, parent))[0], model.resolution, unit
            )
            whole = count_as_rows(model.weights[[parent]], cost, 0, model.unit, model.resolution)
            offers.append((whole.bic() - pair.bic, cost, parent, pair.result.centers))
    chosen = sorted((offer for offer in offers if offer[0] > 0), key=lambda offer: -offer[0])
    forced = sorted(offers, key=lambda offer: -offer[1])[: int(FORCED_SHARE * model.k) + 1]
    chosen = (chosen or forced)[: most - model.k]
    if not chosen:
        return None
    start = model.result.centers.copy()
    start[[offer[2] for offer in chosen]] = [offer[3][0] for offer in chosen]
    return np.concatenate([start, [offer[3][1] for offer in chosen]])
