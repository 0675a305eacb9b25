"""Passes over the data with fixed centres."""

import numpy as np

from ._data import Data
from ._kernels.nearest import Search
from ._kernels.sparse_search import SparseSearch
from ._kernels.transform import Transform
from ._refine.strategies import boxes_for_one_pass, make_sums
from ._types import Array

INT32 = np.dtype(np.int32)


def label(data: Data, centers: Array) -> tuple[Array, Search]:
    """Each row's nearest centre, and the search, which can then measure the distances."""
    search, labels = data.search(centers), np.empty(data.n, INT32)
    boxes = boxes_for_one_pass(data, search, labels)
    if boxes:
        boxes.relabel()
        boxes.row_labels()
    else:
        search.assign(labels)
    data.check(search, 0.0, centers)
    return labels, search


def check_values(data: Data) -> None:
    """For calls that would otherwise not pass over all of X."""
    label(data, data.take(np.zeros(1, np.intp)))


def label_and_cost(data: Data, centers: Array) -> tuple[Array, float]:
    labels, search = label(data, centers)
    inertia = search.inertia(labels) * data.weight_unit
    data.check(search, inertia, centers)
    return labels, inertia


def all_distances(data: Data, centers: Array) -> Array:
    """The distances, not squared, from every row to every centre."""
    out = np.empty((data.n, len(centers)), data.dtype)
    if data.is_sparse:
        search = data.search(centers)
        assert isinstance(search, SparseSearch)
        search.transform(out)
    else:
        search = Search(data.rows(), centers)
        Transform(search, out)
    data.check(search, 0.0, centers)
    return out


def mean_variance(data: Data) -> float:
    """The columns' mean weighted variance."""
    labels, search = label(data, data.take(data.present_rows()[:1]))
    sums = make_sums(search)
    sums.follow(labels, None)
    data.check(search, sums.inertia)
    return sums.mean_variance()
