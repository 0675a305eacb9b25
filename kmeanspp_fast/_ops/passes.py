"""Passes over the data with fixed centres."""

import copy
import math
import operator
from typing import Any

import numpy as np

from .._data.input.values import check_finite
from .._data.memory import Data
from .._data.metrics import COSINE, EUCLIDEAN
from .._data.source import NO_CLUSTER, NoUsableRowError, Source
from .._kernels.data.finite import FiniteCheck
from .._kernels.search.all_distances import AllDistances
from .._kernels.search.nearest import Search
from .._kernels.search.nearest_lists import list_thread_bytes
from .._kernels.search.separable import SeparableSearch
from .._kernels.search.sparse_search import SparseSearch
from .._kernels.search.tables import DistanceTable, SearchTable
from .._kernels.update.counting import Count
from .._kernels.update.moments import LabelSums
from .._kernels.update.sums import Sums
from .._util.types import Array
from .dispatch import (
    arrange,
    make_cost_search,
    make_list_search,
    make_lists,
    make_search,
    make_search_once,
    make_sums,
    try_filtering_once,
)

INT32 = np.dtype(np.int32)
SPARE_LIST_BYTES = 32 << 20  # for the threads' scores of all the centres
TABLE_VALUES = 1 << 20  # in a table of distances that is made a part at a time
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


def distances_at(data: Data, centers: Array, labels: Array) -> Array:
    """Each row's cost at the centre that its label names, which need not be the nearest."""
    search, distances = make_search(data, centers), np.empty(data.n)
    search.reload()
    search.inertia(labels, distances)
    return distances


def nearest_lists(
    data: Data, centers: Array, length: int, with_distances: bool
) -> tuple[Array, ...]:
    """Each row's `length` nearest centres in order, and then the squared distances if wanted."""
    check_finite((centers,), "centers")
    if not data.metric.is_euclidean:
        return _lists_by_cost(data, centers, length)[: 1 + with_distances]
    reader = copy.copy(data)
    room = data.memory_budget // 2 + 2 * centers.nbytes + SPARE_LIST_BYTES
    reader.n_threads = min(data.n_threads, max(room // list_thread_bytes(len(centers)), 1))
    search, labels = make_list_search(reader, centers), np.empty((data.n, length), INT32)
    distances = np.empty(labels.shape) if with_distances else None
    make_lists(reader, search, length).write(labels, distances)
    data.check(search, 0.0, centers)
    return (labels,) if distances is None else (labels, distances)


def _lists_by_cost(data: Data, centers: Array, length: int) -> tuple[Array, Array]:
    search = make_search(data, centers)
    labels, costs = np.empty((data.n, length), INT32), np.empty((data.n, length))
    if isinstance(search, SeparableSearch):
        search.write_lists(length, labels, costs)
        data.check(search, 0.0, centers)
        return labels, costs
    for first in range(0, data.n, size := max(TABLE_VALUES // len(centers), 1)):
        rows = np.arange(first, min(first + size, data.n))
        part = data.subset(rows, np.ones(len(rows)))
        labels[rows], costs[rows] = least_of_each(cost_table(part, centers), length)
    return labels, costs


def least_of_each(table: Array, length: int) -> tuple[Array, Array]:
    """The places of each row's least values, the first on a tie, and those values."""
    places = table.argsort(axis=1, kind="stable")[:, :length]
    return places.astype(INT32), np.take_along_axis(table, places, axis=1)


def cost_table(data: Data, centers: Array) -> Array:
    """Every row's cost at every centre, under any metric."""
    search, table = make_cost_search(data, centers), np.empty((data.n, len(centers)))
    SearchTable(search, False, False).write(table)
    data.check(search, float(table.max()), centers)
    return table


def check_table(data: Data, table: DistanceTable, total: float) -> None:
    """As `Data.check`. A matrix of distances was checked when it was opened."""
    if isinstance(table, SearchTable):
        data.check(table.search, total)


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


def label_source(
    source: Source,
    centers: Array,
    with_distances: bool,
    length: int | None,
    cutoff: float | None = None,
) -> Any:
    """What `assign` returns. A centre that is farther than `cutoff` becomes -1."""
    if length is None and cutoff is None and not with_distances:
        return labels_of(source, centers)
    blanks: tuple[Array, Array] = NO_CLUSTER, NO_DISTANCE
    if length is not None:
        blanks = NO_CLUSTER.repeat(length)[None], NO_DISTANCE.repeat(length)[None]
    found = source.per_row(
        _reported, blanks[: 1 + with_distances], centers, length, with_distances, cutoff
    )
    return found if with_distances else found[0]


def _reported(
    chunk: Data, centers: Array, length: int | None, with_distances: bool, cutoff: float | None
) -> tuple[Array, ...]:
    if length is None:
        labels, *costs = nearest(chunk, centers)
    else:
        labels, *costs = nearest_lists(chunk, centers, length, with_distances or cutoff is not None)
    distances = list(map(chunk.metric.report, costs))
    if cutoff is not None:
        labels[distances[0] > cutoff] = -1
    return (labels, *distances) if with_distances else (labels,)


def _labels_alone(chunk: Data, centers: Array) -> tuple[Array]:
    return (label(chunk, centers),)


def inertia_of(source: Source, centers: Array, cutoff: float | None = None) -> float:
    """In the units that the user is given. No row is charged more than `cutoff`."""
    try:
        source = source.without_unusable_rows()
        return float(source.scan(_cost, operator.add, centers, cutoff)) * source.weight_unit
    except NoUsableRowError:
        return 0.0


def _cost(chunk: Data, centers: Array, cutoff: float | None) -> float:
    if cutoff is None and chunk.metric.reports_costs:
        return label_and_cost(chunk, centers)[1]
    distances = chunk.metric.report(nearest(chunk, centers)[1]).clip(max=cutoff)
    return float(add_by_label(chunk, np.zeros(chunk.n, INT32), distances, 1)[0])


def check_values(source: Source) -> None:
    """Raise for NaN, infinity or overflow. It serves calls that do not read all of X anyway."""
    source.scan(_check_chunk, operator.add)


def _check_chunk(chunk: Data) -> int:
    """Returns the number of rows checked."""
    if not FiniteCheck(chunk.rows()).passed:
        reader = chunk.read_by(EUCLIDEAN) if chunk.metric.function else chunk
        first = reader.take(np.zeros(1, np.intp))
        label_and_cost(reader, np.fmax(first, 0) if chunk.metric.skips_gaps else first)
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
    blank = np.full((1, len(centers)), math.sqrt(2) * source.metric.normalize, source.dtype)
    return source.per_row(_distances_alone, (blank,), centers)[0]


def _distances_alone(chunk: Data, centers: Array) -> tuple[Array]:
    metric = chunk.metric
    if metric is EUCLIDEAN or metric is COSINE:
        return (all_distances(chunk, centers),)
    table = metric.report(cost_table(chunk, centers))
    is_squared = not metric.reports_distances and metric.name not in ("manhattan", "hamming")
    return ((np.sqrt(table, out=table) if is_squared else table).astype(chunk.dtype, copy=False),)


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
