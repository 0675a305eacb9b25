"""Keeping a model's centres packed between calls, for rows that come a few at a time.

The centres are a public array, which their user may change in place, and comparing them with a copy
takes as long as a search does. So reading the attribute marks the packed ones as suspect. They are
trusted again once they match, and nothing but the model refers to the array.
"""

import copy
import sys
from collections import defaultdict
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._data.centers import centers_for
from .._data.input.dtypes import FLOAT32, FLOAT64
from .._data.input.sparse import Csr
from .._data.metrics import COSINE, EUCLIDEAN, Metric
from .._data.scaling import Scaling
from .._data.source import Source
from .._kernels.search.queries import Queries
from .._kernels.search.small import assign_if_small
from .._ops.dispatch import make_queries
from .._util.float_mode import in_default_float_mode
from .._util.types import Array
from .predicting import Standardisation

MAX_QUERY_ROWS = 96  # with more, packing the centres again costs less than threads would gain


class PackedCenters:
    """A copy of some centres, and a search of them for each thread that has needed one at once."""

    is_suspect = True

    def __init__(self, centers: Array, metric: Metric, scaling: Scaling | None) -> None:
        self.centers, self.metric, self.scaling = np.array(centers, order="C"), metric, scaling
        self.reads_plainly = not (metric.normalize or scaling)
        with np.errstate(all="ignore"):
            self.needs_float64 = bool((self.centers.astype(FLOAT32) != self.centers).any())
        self.idle: defaultdict[tuple[np.dtype[Any], bool], list[Queries]] = defaultdict(list)

    def label(self, rows: Array, distances: Array | None, length: int | None) -> Array | None:
        """Labels for rows that are as the metric reads them, or None if they are faulty."""
        if self.reads_plainly and distances is None and length is None:
            labels = assign_if_small(rows, self.centers)
            if labels is not None:
                return labels
        kind = FLOAT64 if self.needs_float64 else rows.dtype, length is not None
        idle = self.idle[kind]
        try:
            queries = idle.pop()
        except IndexError:
            queries = self._pack(*kind)
        labels = queries.label(rows, distances, length or 1)
        idle.append(queries)
        return labels

    @in_default_float_mode
    def _pack(self, dtype: np.dtype[Any], lists: bool) -> Queries:
        centers = self.centers.astype(dtype, copy=False)
        centers = self.scaling.apply(centers) if self.scaling else centers
        return make_queries(centers_for(self.metric, centers, "centers"), lists)


_packed: WeakKeyDictionary[Any, PackedCenters] = WeakKeyDictionary()


class WatchedArray:
    """An attribute that lives in its object's `__dict__`, and notes each use from outside."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Array:
        if model is None or self.name not in vars(model):
            raise AttributeError(
                f"{(owner or type(model)).__name__} has no attribute {self.name!r}"
            )
        array: Array = vars(model)[self.name]
        distrust(model)
        return array

    def __set__(self, model: Any, array: Array) -> None:
        vars(model)[self.name] = array
        distrust(model)

    def __delete__(self, model: Any) -> None:
        del vars(model)[self.name]
        distrust(model)


def distrust(model: Any) -> None:
    """For any other way in which a model's centres are handed out or replaced."""
    if packed := _packed.get(model):
        packed.is_suspect = True


def own_array(state: dict[str, Any], name: str) -> dict[str, Any]:
    """An unpickled array may lie in a buffer of the pickle's, and would then stay suspect."""
    array = state.get(name)
    if type(array) is np.ndarray and array.base is not None:
        return state | {name: array.copy()}
    return state


def label_plain_rows(model: Any, X: Any, length: int | None = None) -> Array | None:
    """The quick way for a few rows of floats, once the centres are packed. Otherwise None."""
    if type(X) is not np.ndarray or (X.dtype is not FLOAT32 and X.dtype is not FLOAT64):
        return None
    packed = _packed.get(model)
    if packed is None or packed.is_suspect or not packed.reads_plainly:
        return None
    if X.ndim != 2 or len(X) > MAX_QUERY_ROWS or packed.metric.name != model.metric:
        return None
    return packed.label(X, None, length)


def label_few_rows(
    model: Any,
    name: str,
    source: Source,
    standardisation: Standardisation,
    return_distances: bool,
    length: int | None = None,
) -> Any:
    """What `predict` returns, by the centres in the attribute `name`.

    None leaves many rows, sparse rows and every fault to the general path.
    """
    data = source.in_memory
    if not data or data.n > MAX_QUERY_ROWS or isinstance(data.matrix, Csr):
        return None
    if data.metric is not EUCLIDEAN and data.metric is not COSINE:
        return None
    packed = _checked_centers(model, name, data.metric, standardisation)
    if packed is None or packed.centers.shape[1] != data.d:
        return None
    data = copy.copy(data)
    if packed.needs_float64:
        data.dtype = FLOAT64
    if packed.scaling:
        data.read_through(packed.scaling)
    distances = np.empty((data.n, length) if length else data.n) if return_distances else None
    labels = packed.label(data.take(), distances, length)
    if labels is None or distances is None:
        return labels
    return (labels, distances) if np.isfinite(distances).all() else None


def _checked_centers(
    model: Any, name: str, metric: Metric, standardisation: Standardisation
) -> PackedCenters | None:
    """None unless the centres are a matrix of finite floats."""
    packed = _packed.get(model)
    if packed and not packed.is_suspect and packed.metric is metric:
        return packed
    state = vars(model)
    if not (packed and packed.metric is metric and _is_same(packed.centers, state[name])):
        if not _can_be_packed(state[name]):
            return None
        scaling = standardisation and Scaling.of(*standardisation, is_sparse=False)
        packed = _packed[model] = PackedCenters(state[name], metric, scaling)
    # A reader on another thread marks it after taking its reference, and so is never missed.
    packed.is_suspect = False
    if _references(state, name) > _UNSHARED or state[name].base is not None:
        packed.is_suspect = True
    return packed


def _can_be_packed(centers: Any) -> bool:
    is_floats = type(centers) is np.ndarray and centers.dtype in (FLOAT32, FLOAT64)
    return bool(is_floats and centers.ndim == 2 and centers.size and np.isfinite(centers).all())


def _is_same(known: Array, centers: Any) -> bool:
    is_alike = type(centers) is np.ndarray and centers.dtype == known.dtype
    return is_alike and centers.shape == known.shape and bool((centers == known).all())


def _references(state: dict[str, Any], name: str) -> int:
    return sys.getrefcount(state[name])


_UNSHARED = _references({"": np.empty(0)}, "")
