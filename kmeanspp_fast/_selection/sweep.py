"""Fitting a range of k, and scoring each."""

import contextlib
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from .._data.input.tables import check_weights_index
from .._data.metrics import metric_named
from .._data.opening import open_source
from .._data.source import Source
from .._fit.coreset import MAX_BYTES
from .._fit.describing import Describer, standardise
from .._fit.efforts import fit
from .._fit.plan import Fit, make_plan
from .._fit.setup import warn_if_few
from .._ops.distinct import count_distinct, count_distinct_after
from .._ops.draws import one_row
from .._ops.passes import inertia_of, labels_of
from .._util.float_mode import in_default_float_mode
from .._util.options import check_choice, check_count, later_seed, seed_from, warn
from .._util.progress import ProgressOption, open_progress
from .._util.result import RangeEdgeWarning
from .._util.types import Array, MatrixLike, RandomState
from .indices import Description, davies_bouldin, describe, elbow
from .ranges import FIRST_MOST, check_ks, growing_range
from .resolution import Resolution, find_resolution
from .result import SCORES, Sweep, best_place, with_labels
from .separation import separation
from .silhouette import SAMPLE_ROWS, mean_silhouette
from .stratified import Sample, sample_by_centers

MAX_LABELLED_ROWS = 100_000  # with more, a sweep finds the labels for a k when it is asked for them
MIN_JUDGED = 500  # rows that a sample gets from a source in passes, however wide
SEPARATION_ROWS, SEPARATION_VALUES = 50_000, 1 << 21
# Copies of a few rows are that many clusters, unless those rows themselves form separate groups.
SEPARATION_OF_COPIES = 1.5


@in_default_float_mode
def choose_k(
    X: MatrixLike,
    n_clusters: int | Iterable[int] | None = None,
    *,
    criterion: str = "separation",
    effort: str = "best",
    scale: bool = False,
    silhouette_rows: int = SAMPLE_ROWS,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Sweep:
    """Cluster X for each of several k, score the results, and pick one.

    Parameters
    ----------
    X, scale, sample_weight, random_state, metric, n_threads
        As in `kmeans`.
    n_clusters : int or iterable of int, optional
        The values to try, or the largest of them. With "separation", the default is 1 to 15, and
        then whichever larger values the data points to. With another criterion, it is 2 to 15.
        Ranges that are not listed stop at one less than the rows.
    criterion : {"separation", "silhouette", "calinski_harabasz", "davies_bouldin", "bic", "elbow"}
        "separation" counts the clusters that valleys in the density keep apart, and picks 1 where
        there are none. The elbow is the inertia's sharpest bend on logarithmic axes; it needs three
        values of k. The lowest k wins a tie.
    effort : {"best", "standard", "fast"}, default "best"
        With less, a poor local minimum may mislead the choice.
    silhouette_rows : int, default 10,000
        With more rows than this, the silhouette uses a sample of about this size, which holds rows
        of every cluster.
    progress : bool or callable, default False
        As in `kmeans`, with one event for each k. Ending early chooses among those done.

    Returns
    -------
    Sweep

    Warns
    -----
    RangeEdgeWarning
        If the choice is the first or last k that it could be, so that a better one may lie beyond.
    """
    check_choice(criterion, "criterion", (*SCORES, "elbow"))
    plan, seed = make_plan("auto", 1, 300, 1e-4, effort, "lloyd"), seed_from(random_state)
    silhouette_rows = check_count(silhouette_rows, "silhouette_rows", 3)
    check_weights_index(X, sample_weight)
    source = open_source(X, sample_weight, metric_named(metric)).without_zero_rows()
    grows = n_clusters is None and criterion == "separation"
    if n_clusters is None:
        n_clusters = [1] if grows else range(2, max(min(FIRST_MOST + 1, source.n), 3))
    ks = check_ks(n_clusters, criterion, source.n)
    source.use_threads(n_threads, 4 * max(ks[-1], FIRST_MOST))
    standardisation = standardise(source, scale)
    judge = _Judge(source, criterion, silhouette_rows, seed, n_threads)
    tried = (
        growing_range(judge.base, judge.resolution, source.n, seed, judge.best_k) if grows else ks
    )

    stopped = False
    with open_progress(progress) or contextlib.nullcontext() as reporter:
        for k in tried:
            inertia = judge.add(fit(source, k, plan, later_seed(seed, k)))
            if reporter:
                reporter.count("sweep", len(judge.fits), 0 if grows else len(ks))
                if stopped := reporter.report("sweep", k, inertia):
                    break
    k = judge.best_k()
    best = judge.fits[k].result
    warn_if_few(count_distinct_after(source, best, judge.fits[k].n_filled), k)
    if (
        not (grows or stopped)
        and best.inertia
        and (side := _edge(k, ks, criterion, judge.lines[k]))
    ):
        warn(
            f"k={k} is the {side} value that criterion={criterion!r} could choose from the range "
            f"{ks[0]} to {ks[-1]}, so a better one may lie beyond: widen n_clusters",
            RangeEdgeWarning,
        )
    describer = Describer(source, standardisation)
    fits = {size: describer(done) for size, done in judge.fits.items()}
    relabel = partial(_label_again, source)
    chosen = with_labels(fits[k], relabel)
    return Sweep(
        k, chosen, criterion, judge.table(), judge.sample_size, _fits=fits,
        _elbow=judge.elbow_k() if len(fits) > 2 else None, _total_inertia=judge.total_inertia,
        _relabel=None if judge.keeps_labels else relabel,
    )  # fmt: skip


@in_default_float_mode
def _label_again(source: Source, centers: Array) -> Any:
    return source.spread(labels_of(source, _as_read(source, centers)))


def _as_read(source: Source, centers: Array) -> Array:
    return source.scaling.apply(centers) if source.scaling else centers


def _edge(k: int, ks: list[int], criterion: str, scores: dict[str, float]) -> str | None:
    """Which end of the range k is at, if the criterion could have preferred a k beyond it."""
    if len(ks) == 1:
        return None
    if k >= ks[-2 if criterion == "elbow" else -1]:
        return "largest"
    # Of the criteria that can judge one cluster, the separation knows its score there to be 1.
    prefers_one = criterion == "bic" or (criterion == "separation" and scores["separation"] <= 1)
    return "smallest" if k == ks[0] and (k > 2 or (k == 2 and prefers_one)) else None


class _Judge:
    """Scores fits, and keeps them. Their labels are kept only for a small X."""

    def __init__(
        self, source: Source, criterion: str, size: int, seed: int, n_threads: int | None
    ) -> None:
        # The separation takes time in proportion to the rows, not to their square, so it gets more.
        self.sizes = size, max(size, min(SEPARATION_ROWS, SEPARATION_VALUES // source.d))
        if not source.in_memory:
            most = max(MAX_BYTES // (source.d * source.dtype.itemsize), MIN_JUDGED)
            self.sizes = min(self.sizes[0], most), min(self.sizes[1], most)
        self.source, self.criterion = source, criterion
        self.sample_size: int | None = None
        self.seed, self.n_threads = seed, n_threads
        self.fits: dict[int, Fit] = {}
        self.keeps_labels = source.in_memory is not None and source.n <= MAX_LABELLED_ROWS
        self.lines: dict[int, dict[str, float]] = {}
        any_row = one_row(source, seed).rows
        assert any_row is not None
        whole = describe(source, any_row, Resolution(source.d))
        self.total_cost = whole.clusters.within
        self.total_inertia = inertia_of(source, whole.means)
        self.base = self._sample(any_row, whole, self.sizes[1]).rows
        self.resolution = find_resolution(self.base)

    def _sample(self, centers: Array, described: Description, size: int) -> Sample:
        sample = sample_by_centers(
            self.source, centers, described.weights, described.counts, size, self.seed
        )
        sample.rows.use_threads(self.n_threads, sample.rows.n)
        return sample

    def add(self, done: Fit) -> float:
        """Returns the fit's inertia."""
        centers, inertia = _as_read(self.source, done.result.centers), done.result.inertia
        k, labels = len(centers), None
        if self.keeps_labels:
            labels = self.source.spread(done.result.labels).astype(np.min_scalar_type(-k))
        self.fits[k] = done.with_fields(labels=labels)
        described = describe(self.source, centers, self.resolution)
        sample = larger = self._sample(centers, described, self.sizes[0])
        if sample.copies is not None:
            self.sample_size = max(sample.rows.n, self.sample_size or 0)
            if self.sizes[1] > self.sizes[0]:
                larger = self._sample(centers, described, self.sizes[1])
        groups = separation(larger.rows, centers, described.counts, self.resolution)
        if self.resolution.is_copies and k > 1 and not inertia and done.n_filled == k:
            groups = max(groups, SEPARATION_OF_COPIES)
        self.lines[k] = {
            "k": k,
            "inertia": inertia,
            "silhouette": mean_silhouette(*sample),
            "calinski_harabasz": described.clusters.calinski_harabasz(self.total_cost),
            "davies_bouldin": davies_bouldin(
                self.source, centers, described.means, described.weights
            ),
            "bic": described.clusters.bic(),
            "separation": groups,
        }
        return inertia

    def table(self) -> dict[str, Array]:
        lines = [self.lines[k] for k in sorted(self.lines)]
        return {name: np.array([line[name] for line in lines]) for name in lines[0]}

    def best_k(self) -> int:
        if self.criterion == "elbow":
            return self.elbow_k()
        table = self.table()
        return int(table["k"][best_place(table, self.criterion)])

    def elbow_k(self) -> int:
        table = self.table()
        ks, is_copies = table["k"], self.resolution.is_copies
        n_distinct = count_distinct(self.source, 2 * int(ks[-1]))
        return int(ks[elbow(ks, table["inertia"], self.total_inertia, n_distinct, is_copies)])
