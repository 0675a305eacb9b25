"""Labelling the rows of many problems, each by its own centres."""

from typing import Any

import numpy as np

from .._data.centers import adopt_centers
from .._data.input.dtypes import FLOAT32, FLOAT64
from .._data.metrics import Metric
from .._data.problems import Problems, stacked_centers
from .._kernels.fits.many import SmallProblems
from .._util.options import check_n_nearest
from .._util.threads import thread_count
from .._util.types import Array
from .passes import label_source

# Rows x (columns + 2) x centres, up to which a search's set-up costs more than it saves.
MAX_SMALL_PASS = 100_000


def label_many(
    problems: Problems,
    given: Any,
    metric: Metric,
    n_nearest: Any,
    with_distances: bool,
    n_threads: int | None,
) -> Any:
    """What `assign` returns for 3-D centres."""
    stacked = stacked_centers(given, problems, "centers")
    centers: Array = np.ascontiguousarray(stacked, FLOAT32 if stacked.dtype == FLOAT32 else FLOAT64)
    count, k, d = centers.shape
    if (count, d) != (len(problems), problems.d):
        raise ValueError(
            f"X has {len(problems)} problems of {problems.d} columns, but the centers have "
            f"{count} of {d}"
        )
    length = check_n_nearest(n_nearest, k)
    labels = np.empty((problems.starts[-1], length) if length else problems.starts[-1], np.int32)
    distances = np.empty(labels.shape) if with_distances else None
    work, inertia = problems.lengths * float((d + 2) * k), np.full(count, np.nan)
    if not (length or metric.normalize):
        is_small = (work <= MAX_SMALL_PASS) & problems.is_dense
        small = np.flatnonzero(is_small & np.isfinite(centers).all(axis=(1, 2)))
        width = thread_count(n_threads, work[small].sum())
        arrays = problems.matrices, small, problems.starts, centers, labels, inertia
        SmallProblems(*arrays, width).assign(distances)

    def label_one(number: int, n_threads: int | None) -> None:
        data, rows = problems.data(number, None, metric), problems.rows_of(number)
        own = adopt_centers(data, centers[number])
        data.use_threads(n_threads, k)
        if distances is None:
            labels[rows] = label_source(data, own, False, length)
        else:
            labels[rows], distances[rows] = label_source(data, own, True, length)

    # A small problem with a fault comes here too, to get its error.
    problems.one_by_one(label_one, np.flatnonzero(~np.isfinite(inertia)), k, n_threads)
    if distances is None:
        return problems.split(labels)
    return problems.split(labels), problems.split(distances)
