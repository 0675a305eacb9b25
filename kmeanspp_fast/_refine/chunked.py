"""Lloyd's steps on a source that is read in passes: each chunk gives back O(k d) sums."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._data.memory import Data, rows_like
from .._data.source import Source
from .._kernels.data.distinct import TopRows
from .._kernels.search.nearest import Search
from .._kernels.update.sums import Sums
from .._kernels.update.totals import adopt_totals, export_totals, mean_variance
from .._ops.passes import add_up, count_labels, label, labels_of, nearest
from .._util.types import Array
from .empty_clusters import choose_relocations, farthest_rows, replace_centers
from .lloyd import Refiner


class Totals(NamedTuple):
    lines: Array  # one for each cluster, as `export_totals` writes them
    sizes: Array

    def merge(self, later: Totals) -> Totals:
        """Adds in double-double arithmetic, so that the means round as they do in memory."""
        width = self.lines.shape[1] // 2 - 1
        with np.errstate(over="ignore", invalid="ignore"):
            lines = self.lines + later.lines
            left, right, high = self.lines[:, :width], later.lines[:, :width], lines[:, :width]
            taken = high - left
            lines[:, width:-2] += (left - (high - taken)) + (right - taken)
        return Totals(lines, self.sizes + later.sizes)


class Farthest(NamedTuple):
    """Distinct rows, by falling distance from their centres."""

    rows: Array
    distances: Array
    labels: Array
    copies: Array


class ChunkedLloyd(Refiner[Sums]):
    def __init__(self, source: Source, k: int) -> None:
        self.source, self.centers = source, np.zeros((k, source.d), source.dtype)
        self.sums = Sums(Search(rows_like(source, self.centers).rows(), self.centers))

    def _mean_variance(self) -> float:
        return mean_variance(self.sums)

    def _begin(self, start: Array) -> None:
        self._add_up(self.centers)

    def _relabel(self) -> bool:
        """The labels stay with their chunks, so unchanged sums are taken for unchanged labels."""
        before = self.totals.lines
        self._next_pass()
        return not np.array_equal(before[:, :-1], self.totals.lines[:, :-1])

    def _next_pass(self) -> None:
        self._add_up(self.centers)

    def _add_up(self, labelling_centers: Array, filled: Array | None = None) -> None:
        self._adopt(
            self.source.scan(_totals, Totals.merge, labelling_centers, self.centers.copy(), filled)
        )

    def _adopt(self, totals: Totals) -> None:
        self.totals = totals
        adopt_totals(self.sums, self.totals.lines)
        self._check(self.sums.inertia)

    def _relocate_empty(self) -> float:
        labelling_centers = self.centers.copy()
        far = self.source.scan(
            _farthest, partial(_merge_far, k=len(labelling_centers)), labelling_centers
        )
        taken, filled = choose_relocations(
            self.sums, len(self.centers), zip(far.labels, far.copies, strict=True)
        )
        if not taken:
            return 0.0
        shift = replace_centers(self.centers, filled, far.rows[taken])
        self._add_up(labelling_centers, filled)
        return shift

    def _finish(self, inertia: float) -> tuple[Any, Array]:
        self._check(inertia)
        labels = self.source.recall("labels")
        self.source.forget()
        if labels is None:
            labels = labels_of(self.source, self.centers.copy())
        return labels, self.totals.sizes

    def _check(self, inertia: float) -> None:
        if not math.isfinite(inertia):
            raise ValueError("the inertia overflows float64: scale the data or the weights down")


def _totals(chunk: Data, labelling_centers: Array, centers: Array, filled: Array | None) -> Totals:
    """A row joins its nearest labelling centre, unless it equals a `filled` centre."""
    labels = label(chunk, labelling_centers)
    if filled is not None:
        places, distances = nearest(chunk, centers[filled])
        labels = np.where(distances == 0, filled[places], labels).astype(np.int32)
    return totals_for(chunk, centers, labels)


def totals_for(chunk: Data, centers: Array, labels: Array) -> Totals:
    if chunk.cache is not None:
        chunk.cache["labels"] = chunk.spread(labels)
    lines = np.empty((len(centers), 2 * chunk.d + 4))
    export_totals(add_up(chunk, centers, labels), lines)
    return Totals(lines, count_labels(chunk, labels, len(centers))[0])


def _farthest(chunk: Data, centers: Array) -> Farthest:
    labels, distances = nearest(chunk, centers)
    found = farthest_rows(chunk, distances, len(centers)).found()
    rows, copies = np.array(found, np.intp).reshape(-1, 2).T
    return Farthest(chunk.take(rows), distances[rows], labels[rows], copies)


def _merge_far(left: Farthest, right: Farthest, k: int) -> Farthest:
    both = Farthest(*map(np.concatenate, zip(left, right, strict=True)))
    if not len(both.rows):
        return both
    top = TopRows(Data(both.rows).rows(), both.distances, k)
    kept = np.array([row for row, _ in top.found()])
    places = np.full(len(both.rows), len(kept), np.int32)
    top.relabel(np.arange(len(kept), dtype=np.int32), places)
    copies = np.bincount(places, both.copies)[: len(kept)].astype(np.intp)
    return Farthest(both.rows[kept], both.distances[kept], both.labels[kept], copies)
