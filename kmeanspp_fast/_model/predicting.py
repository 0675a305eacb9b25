"""Reading new rows as a model's own were read."""

from typing import Any

import numpy as np

from .._data.centers import adopt_centers
from .._data.input.values import check_finite
from .._data.memory import Data
from .._data.source import Source
from .._ops.passes import least_of_each
from .._util.types import Array, MatrixLike

type Standardisation = tuple[Array, Array] | None  # the columns' means and scales


def ready_to_label(
    source: Source, centers: MatrixLike, standardisation: Standardisation, n_threads: int | None
) -> Array:
    """Set the source's dtype, scaling and threads. Returns the centres as it reads its rows."""
    adopted = adopt_centers(source, centers)
    source.use_threads(n_threads, len(adopted))
    if standardisation is None:
        return adopted
    source.standardise(*standardisation)
    assert source.scaling
    return source.scaling.apply(adopted)


def medoid_columns(X: MatrixLike, indices: Array, n_fitted: int) -> Array:
    """From the distances of some rows to all those of a fit, the ones to its medoids."""
    data = Data(X)
    check_finite(data.matrix, "the matrix")
    if data.d != n_fitted:
        raise ValueError(
            f"with metric='precomputed', X needs a column for each of the {n_fitted:,} rows of the "
            f"fit, but has {data.d:,}"
        )
    columns = data.as_floats()[:, indices]
    return np.asarray(columns.toarray() if hasattr(columns, "nnz") else columns, np.float64)


def label_by_matrix(
    X: MatrixLike, indices: Array, n_fitted: int, length: int | None, with_distances: bool
) -> Any:
    labels, distances = least_of_each(medoid_columns(X, indices, n_fitted), length or 1)
    if length is None:
        labels, distances = labels[:, 0], distances[:, 0]
    return (labels, distances) if with_distances else labels
