"""Starting centres that come from the user."""

from collections.abc import Callable

import numpy as np

from .._data.centers import adopt_centers, centers_for
from .._data.input.tables import select_shared_columns
from .._data.input.values import check_finite, raise_for_size
from .._data.memory import Data
from .._data.source import Source
from .._model.clustering import Clustering
from .._model.starting import centers_to_start_from
from .._util.float_mode import in_default_float_mode
from .._util.types import Array, MatrixLike

LARGEST_VALUE = 1.3e154  # whose square float64 holds


def given_centers(init: MatrixLike, data: Source, k: int) -> Array:
    """`init` is in the units of X. A table's or a model's columns are matched to those of X."""
    if isinstance(init, Clustering):
        init = centers_to_start_from(init, data)
    init = select_shared_columns(init, data.schema, "init")
    if coding := data.metric.coding:
        init = coding.read_centers(init, "init")
    given = Data(init, name="init")
    shape = f"The shape of the initial centers {(given.n, given.d)} does not match"
    if given.n != k:
        raise ValueError(f"{shape} the number of clusters {k}: init must be {(k, data.d)}")
    if given.d != data.d:
        raise ValueError(
            f"{shape} the number of features of the data {data.d}: init must be {(k, data.d)}"
        )
    with np.errstate(over="ignore"):
        centers = given.take().astype(data.dtype, copy=False)
    if data.scaling:
        centers = data.scaling.apply(centers)
    if not float(np.abs(centers).max()) < LARGEST_VALUE:
        check_finite(given.matrix, "init")
        check_finite((centers,), f"init, in the data's dtype {data.dtype},")
        raise_for_size({"init": given.matrix}, None)
    return centers_for(data.metric, centers, "init")


def earlier_centers(given: MatrixLike, source: Source) -> Array | None:
    """The option `given`, as the source reads it, or None if that has no rows."""
    if isinstance(given, Clustering):
        given = centers_to_start_from(given, source, "given")
    if given is None or np.shape(given)[:1] == (0,):
        return None
    given = select_shared_columns(given, source.schema, "given")
    centers = adopt_centers(source, given, "given centers")
    check_finite((centers,), "given")
    if not float(np.abs(centers).max()) < LARGEST_VALUE:
        raise_for_size({"given": (centers,)}, None)
    return centers


def called_centers(init: Callable[..., MatrixLike], data: Source, k: int, seed: int) -> Array:
    """Call init(X, k, random_state), with X as a float array or CSR matrix as scikit-learn does.

    A source that is not in memory is passed as it came. The function works in the units of X.
    """
    random_state = np.random.RandomState(divmod(seed, 1 << 32))
    X = data.given if data.metric.coding else data.as_floats()
    if data.scaling and data.in_memory and not data.metric.coding:
        is_dense = isinstance(X, np.ndarray)
        X = data.scaling.undo(X) if is_dense else X.multiply(1 / data.scaling.factors).tocsr()
    return given_centers(in_default_float_mode(init)(X, k, random_state=random_state), data, k)
