"""Latitudes and longitudes, which are clustered as points on the unit sphere."""

import numpy as np

from .._kernels.data.globe import UnitVectors
from .._kernels.data.rows import Rows
from .._util.result import counted
from .._util.threads import thread_count
from .._util.types import Array, MatrixLike
from .input import as_matrix
from .input.sparse import Csr
from .input.tables import feature_names
from .input.values import check_finite

EARTH_RADIUS = 6371.0088  # the mean radius in kilometres (Moritz 2000)


class Globe:
    def read_rows(self, X: MatrixLike, n_threads: int | None) -> tuple[Array, ...]:
        return (_unit_vectors(X, "X", n_threads),)

    def read_centers(self, centers: MatrixLike, name: str) -> Array:
        return _unit_vectors(centers, name, 1)

    def write_centers(self, centers: Array) -> Array:
        x, y, z = centers.T
        angles: Array = np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1)
        return np.degrees(angles, out=angles)


def _unit_vectors(X: MatrixLike, name: str, n_threads: int | None) -> Array:
    matrix, n, d, _ = as_matrix(X, name)
    if d != 2 or isinstance(matrix, Csr):
        raise ValueError(
            "metric='haversine' takes two dense columns, latitude and longitude in degrees, but "
            f"{name} has {counted(d, 'sparse column' if isinstance(matrix, Csr) else 'column')}"
        )
    first, second = (str(column).lower() for column in feature_names(X) or (0, 1))
    if first.startswith(("lon", "lng")) and second.startswith("lat"):
        raise ValueError(
            f"{name} has the columns {first!r} and {second!r}: are the columns swapped? Latitude "
            "comes first"
        )
    points = np.empty((n, 3))
    rows = Rows(matrix, True, None, None, thread_count(n_threads, 100 * n))
    if UnitVectors(rows, points).in_range:
        return points
    check_finite(matrix, name, feature_names(X))
    degrees = np.hstack(matrix, dtype=np.float64)
    if abs(degrees[row := np.abs(degrees[:, 0]).argmax(), 0]) > 90:
        raise ValueError(
            f"{name} has the latitude {degrees[row, 0]:g} at row {row}, which is past 90 degrees: "
            "are the columns swapped? Latitude comes first"
        )
    row = np.abs(degrees[:, 1]).argmax()
    raise ValueError(
        f"{name} has the longitude {degrees[row, 1]:g} at row {row}, which is past 360 degrees"
    )
