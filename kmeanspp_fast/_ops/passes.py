"""Passes over the data with fixed centres."""

import copy
import math
import operator
from typing import Any

import numpy as np

from .._data.input.values import check_finite
from .._data.memory import Data
from .._data.source import NO_CLUSTER, Source, ZeroRowError
from .._kernels.data.finite import FiniteCheck
from .._kernels.search.all_distances import AllDistances
from .._kernels.search.nearest import Search
from .._kernels.search.nearest_lists import list_thread_bytes
from .._kernels.search.sparse_search import SparseSearch
from .._kernels.update.counting import Count
from .._kernels.update.moments import LabelSums
from .._kernels.update.sums import Sums
from .._util.types import Array
from .dispatch import (
    arrange,
    make_list_search,
    make_lists,
    make_search,
    make_search_once,
    make_sums,
    try_filtering_once,
)

INT32 = np.dtype(np.int32)
SPARE_LIST_BYTES = 32 << 20  # for the threads' scores of all the centres
NO_DISTANCE = np.zeros(1)  # of a row in no cluster, which adds nothing to the inertia


def label(data: Data, centers: Array) -> Array:
    """Each row's nearest centre."""
    search, labels = make_search_once(data, centers), np.empty(data.n, INT32)
    if not try_filtering_once(data, search, labels):
        search.assign(labels)
    data.check(search, 0.0, centers)
    return labels


def label_and_cost(
    data: Data, centers: Array, distances: Array | None = None
) -> tuple[Array, float]:
    """The labels, and the inertia in the data's unit of weight. Fills in `distances`, if given."""
    return label_and_moments(data, centers, distances)[:2]


def label_and_moments(
    data: Data, centers: Array, distances: Array | None
) -> tuple[Array, float, float]:
    """The same, and the weighted sum of the squared distances' squares, which may overflow."""
    search, labels = make_search_once(data, centers), np.empty(data.n, INT32)
    if try_filtering_once(data, search, labels):
        cost = search.inertia(labels, distances)
    else:
        cost = search.assign_and_measure(labels, distances)
    data.check(search, cost * data.weight_unit, centers)
    return labels, cost, search.second_moment


def nearest(data: Data, centers: Array) -> tuple[Array, Array]:
    """The labels, and the squared distances to those centres."""
    distances = np.empty(data.n)
    return label_and_cost(data, centers, distances)[0], distances


def nearest_lists(
    data: Data, centers: Array, length: int, with_distances: bool
) -> tuple[Array, ...]:
    """Each row's `length` nearest centres in order, and then the squared distances if wanted."""
    check_finite((centers,), "centers")
    reader = copy.copy(data)
    room = data.memory_budget // 2 + 2 * centers.nbytes + SPARE_LIST_BYTES
    reader.n_threads = min(data.n_threads, max(room // list_thread_bytes(len(centers)), 1))
    search, labels = make_list_search(reader, centers), np.empty((data.n, length), INT32)
    distances = np.empty(labels.shape) if with_distances else None
    make_lists(reader, search, length).write(labels, distances)
    data.check(search, 0.0, centers)
    return (labels,) if distances is None else (labels, distances)


def count_labels(data: Data, labels: Array, k: int) -> tuple[Array, int]:
    """The rows with each label, and the number of labels that have weight."""
    sizes = np.empty(k, np.intp)
    return sizes, Count(data.rows(), labels, sizes).n_filled


def weigh_labels(data: Data, labels: Array, k: int) -> Array:
    """The total weight of the rows with each label."""
    if data.weights is None:
        return count_labels(data, labels, k)[0].astype(np.float64)
    return add_by_label(data, labels, None, k)


def add_by_label(data: Data, labels: Array, values: Array | None, k: int) -> Array:
    """Each label's weighted sum of the rows' values."""
    sums = np.empty(k)
    LabelSums(data.rows(), labels, values, sums)
    return sums


def labels_of(source: Source, centers: Array) -> Any:
    """`label` for any source. Those of a Dask array are lazy."""
    arrange(source, len(centers))
    return source.per_row(_labels_alone, (NO_CLUSTER,), centers)[0]


def label_source(source: Source, centers: Array, with_distances: bool, length: int | None) -> Any:
    """What `assign` returns."""
    if length is not None:
        blanks = NO_CLUSTER.repeat(length)[None], NO_DISTANCE.repeat(length)[None]
        found = source.per_row(
            nearest_lists, blanks[: 1 + with_distances], centers, length, with_distances
        )
        return found if with_distances else found[0]
    if with_distances:
        return source.per_row(nearest, (NO_CLUSTER, NO_DISTANCE), centers)
    return labels_of(source, centers)


def _labels_alone(chunk: Data, centers: Array) -> tuple[Array]:
    return (label(chunk, centers),)


def inertia_of(source: Source, centers: Array) -> float:
    try:
        source = source.without_zero_rows()
        return float(source.scan(_cost, operator.add, centers)) * source.weight_unit
    except ZeroRowError:
        return 0.0


def _cost(chunk: Data, centers: Array) -> float:
    return label_and_cost(chunk, centers)[1]


def check_values(source: Source) -> None:
    """Raise for NaN, infinity or overflow. It serves calls that do not read all of X anyway."""
    source.scan(_check_chunk, operator.add)


def _check_chunk(chunk: Data) -> int:
    """Returns the number of rows checked."""
    if not FiniteCheck(chunk.rows()).passed:
        label_and_cost(chunk, chunk.take(np.zeros(1, np.intp)))
    return chunk.n


def all_distances(data: Data, centers: Array) -> Array:
    """The distances, not squared, from every row to every centre."""
    out = np.empty((data.n, len(centers)), data.dtype)
    if data.is_sparse:
        search = make_search(data, centers)
        assert isinstance(search, SparseSearch)
        search.transform(out)
    else:
        search = Search(data.rows(), centers)
        AllDistances(search, out)
    data.check(search, 0.0, centers)
    return out


def distances_of(source: Source, centers: Array) -> Any:
    """`all_distances` for any source. A row with no direction is at right angles to all."""
    right_angles = np.full((1, len(centers)), math.sqrt(2), source.dtype)
    return source.per_row(_distances_alone, (right_angles,), centers)[0]


def _distances_alone(chunk: Data, centers: Array) -> tuple[Array]:
    return (all_distances(chunk, centers),)


def add_up(data: Data, centers: Array, labels: Array) -> Sums:
    """The clusters' sums, which can then move these centres to the means."""
    search = make_search(data, centers)
    search.reload()
    sums = make_sums(search)
    sums.follow(labels)
    data.check(search, sums.inertia)
    return sums


def means_of(data: Data, labels: Array, k: int) -> tuple[Array, Sums]:
    """The means of k clusters, and their sums. An empty cluster's centre is some row."""
    first = 0 if data.weights is None else int((data.weights > 0).argmax())
    centers = data.take(np.array([first])).repeat(k, axis=0)
    sums = add_up(data, centers, labels)
    sums.move_centers()
    return centers, sums


def overall_mean(data: Data) -> tuple[Array, Sums]:
    """The mean of all the rows, as a matrix of one row, and its sums."""
    return means_of(data, np.zeros(data.n, INT32), 1)
