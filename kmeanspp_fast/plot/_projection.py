"""Choosing rows to draw, and placing them in a plane."""

import numpy as np

from .._data.input.tables import feature_names
from .._data.memory import Data
from .._util.options import fixed_generator
from .._util.types import Array, MatrixLike

MAX_POINTS, MAX_VALUES, MIN_POINTS = 30_000, 1 << 23, 100
MIN_PER_CLUSTER = 20
SPARE_DIRECTIONS, POWER_STEPS = 10, 6  # of the search for principal components


def shown_rows(data: Data, labels: Array | None) -> Array:
    """All rows, or a random share of them with more from small clusters; in random order."""
    rng = fixed_generator()
    most = MAX_POINTS if data.is_sparse else min(MAX_POINTS, MAX_VALUES // data.d + MIN_POINTS)
    chances = np.array(most / data.n)
    if labels is not None:
        sizes = np.maximum(np.bincount(labels), 1)
        least = min(MIN_PER_CLUSTER, most / len(sizes))
        chances = np.maximum(chances, least / sizes)[labels]
    return rng.permutation(np.flatnonzero(rng.random(data.n) < chances))


class Plane:
    """Two columns as they are; one, against jitter; or the first two principal components."""

    def __init__(self, data: Data, rows: Array) -> None:
        if data.is_sparse and data.d > 2:
            shown = data.subset(rows, np.ones(len(rows)))
            values = shown.as_floats().astype(np.float64)
            if data.scales is not None:
                values.data *= data.scales[shown.selection].repeat(np.diff(values.indptr))
        else:
            values = data.take(rows).astype(np.float64, copy=False)
        columns = data.d <= 2 and feature_names(data.given)
        columns = columns or [f"column {j}" for j in range(min(data.d, 2))]
        self.origin, self.directions = np.zeros(data.d), np.eye(data.d, 2)
        self.names = [str(name) for name in columns[:2]] + [""] * (data.d == 1)
        if data.d > 2:
            self.origin = np.asarray(values.mean(axis=0)).ravel()
            self.directions, shares = _principal_directions(values, self.origin)
            self.names = [
                f"principal component {number} ({share:.0%} of the variance)"
                for number, share in enumerate(shares, 1)
            ]
        self.points = self.project(values)
        if data.d == 1:
            self.points[:, 1] = fixed_generator().uniform(-1, 1, len(rows))

    def project(self, rows: MatrixLike) -> Array:
        return np.asarray(rows @ self.directions - self.origin @ self.directions)


def _principal_directions(values: MatrixLike, mean: Array) -> tuple[Array, Array]:
    """By subspace iteration (Halko, Martinsson and Tropp 2011), which wide and sparse rows suit."""
    if isinstance(values, np.ndarray):
        values, mean = values - mean, np.zeros_like(mean)
    stored = values if isinstance(values, np.ndarray) else values.data
    scale = max(stored.max(initial=0), -stored.min(initial=0)) or 1
    basis = fixed_generator().standard_normal((len(mean), 2 + SPARE_DIRECTIONS))
    for _ in range(POWER_STEPS):  # centred scores add up to zero, so one side needs no centring
        basis = np.linalg.qr(values.T @ ((values @ basis - mean @ basis) / scale))[0]
    reduced = (values @ basis - mean @ basis) / scale
    variances, turns = np.linalg.eigh(reduced.T @ reduced)
    directions = basis @ turns[:, :-3:-1]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    total = (np.vdot(stored, stored) - values.shape[0] * (mean @ mean)) / scale / scale
    return directions, np.abs(variances[:-3:-1]) / (total or 1)
