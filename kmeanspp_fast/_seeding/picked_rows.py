"""Finding the rows that a method has picked as centres."""

from typing import Any

import numpy as np

from .._data.memory import Data
from .._data.source import Source
from .._ops.passes import nearest
from .._util.types import Array


def rows_of(source: Source, centers: Array) -> Array:
    """For centres that are rows of the source: the first row with weight that equals each."""
    _, indices = source.scan(_closest_rows, _closer_rows, centers)
    return indices[nearest(Data(centers), centers)[0]]  # a repeated centre wins no row


def _closest_rows(chunk: Data, centers: Array) -> tuple[Array, Array]:
    labels, distances = nearest(chunk, centers)
    if chunk.weights is not None:
        distances[chunk.weights == 0] = np.inf
    least, indices = np.full(len(centers), np.inf), np.zeros(len(centers), np.intp)
    np.minimum.at(least, labels, distances)
    rows = np.flatnonzero(distances == least[labels])
    present, firsts = np.unique(labels[rows], return_index=True)
    indices[present] = chunk.first_row + chunk.places_in_x(rows[firsts])
    return least, indices


def _closer_rows(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Any, Any]:
    return np.minimum(left[0], right[0]), np.where(right[0] < left[0], right[1], left[1])
