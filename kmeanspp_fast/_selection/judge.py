"""Scoring the k-means fits of a sweep."""

from typing import Any

import numpy as np

from .._data.centers import as_read
from .._data.memory import Data
from .._data.metrics import EUCLIDEAN
from .._data.source import Source
from .._fit.coreset import MAX_BYTES
from .._fit.general import fit_general
from .._fit.plan import Fit, make_plan
from .._ops.completing import impute
from .._ops.distinct import count_distinct
from .._ops.draws import even_sample, one_row
from .._ops.passes import inertia_of
from .._util.options import fixed_generator
from .._util.types import Array
from .indices import Description, davies_bouldin, describe, elbow
from .ranges import FIRST_MOST
from .resolution import Resolution, find_resolution
from .result import best_place
from .separation import separation
from .silhouette import mean_silhouette
from .stratified import Sample, sample_by_centers

MAX_LABELLED_ROWS = 100_000  # with more, a sweep finds the labels for a k when it is asked for them
MIN_JUDGED = 500  # rows that a sample gets from a source in passes, however wide
SEPARATION_ROWS, SEPARATION_VALUES = 50_000, 1 << 21
# Copies of a few rows are that many clusters, unless those rows themselves form separate groups.
SEPARATION_OF_COPIES = 1.5
MAX_COMPLETED_VALUES, ROWS_PER_DONOR_CLUSTER = 1 << 22, 10


def centers_as_read(source: Source, centers: Array) -> Array:
    return as_read(source, centers) if source.scaling or source.metric.coding else centers


def _completed(data: Data, most_k: int, seed: int) -> Data:
    """Rows without gaps, to score fits on."""
    if data.n > (size := max(MAX_COMPLETED_VALUES // data.d, MIN_JUDGED, most_k)):
        data = even_sample(data, size, fixed_generator())
    k = max(min(2 * max(most_k, FIRST_MOST), data.n // ROWS_PER_DONOR_CLUSTER), 1)
    labels = fit_general(
        data, k, make_plan("auto", 1, 300, 1e-4, "standard", "lloyd"), seed
    ).result.labels
    return impute(data, labels).read_by(EUCLIDEAN)


class Judge:
    """Scores fits, and keeps them. Their labels are kept only for a small X."""

    def __init__(
        self, fitted: Source, criterion: str, size: int, seed: int, n_threads: Any, most_k: int
    ) -> None:
        self.fitted = source = fitted
        if fitted.metric.skips_gaps:
            assert fitted.in_memory
            source = _completed(fitted.in_memory, most_k, seed)
        # The separation takes time in proportion to the rows, not to their square, so it gets more.
        self.sizes = size, max(size, min(SEPARATION_ROWS, SEPARATION_VALUES // source.d))
        if not source.in_memory:
            most = max(MAX_BYTES // (source.d * source.dtype.itemsize), MIN_JUDGED)
            self.sizes = min(self.sizes[0], most), min(self.sizes[1], most)
        self.source, self.criterion = source, criterion
        self.sample_size: int | None = None
        self.seed, self.n_threads = seed, n_threads
        self.fits: dict[int, Fit] = {}
        self.keeps_labels = fitted.in_memory is not None and fitted.n <= MAX_LABELLED_ROWS
        self.lines: dict[int, dict[str, float]] = {}
        any_row = one_row(source, seed).rows
        assert any_row is not None
        whole = describe(source, any_row, Resolution(source.d))
        self.total_cost = whole.clusters.within
        self.total_inertia = inertia_of(fitted, whole.means)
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
        centers, inertia = centers_as_read(self.fitted, done.result.centers), done.result.inertia
        k, labels = len(centers), None
        if self.keeps_labels:
            labels = self.fitted.spread(done.result.labels).astype(np.min_scalar_type(-k))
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
