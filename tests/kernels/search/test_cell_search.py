"""The approximate search within cells, and the soft means that follow it."""

import numpy as np
import pytest
from support import DTYPES, blobs

from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.search.cell_search import LIST_LENGTH, CellSearch
from kmeanspp_fast._kernels.update.soft_means import SoftMeans


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("stretch", [1, 1000])
def test_lists_are_nearly_those_of_the_cells_offered(dtype, bits, stretch):
    rng = np.random.default_rng(0)
    X, centers = np.split((rng.random((700, 21)) * [stretch, *[1] * 20] + 1e3).astype(dtype), [501])
    firsts = np.array([0, 3, 3, 120, 199])
    labels, distances = (
        np.zeros((501, LIST_LENGTH), "i4"),
        np.full((501, LIST_LENGTH), np.inf, "f4"),
    )
    search = CellSearch(Data(X).rows(), centers[:4], centers, firsts, labels, distances, bits)
    order = rng.permutation(501).astype(np.int32)
    for starts in ([0, 0, 0, 0, 501], [0, 501, 501, 501, 501], [0, 0, 501, 501, 501]):
        search.offer(order, np.array(starts))
    exact = reference.squared_distances(X, centers)
    listed = np.take_along_axis(exact, labels, axis=1)
    exact[:, 3:120] = np.inf
    assert np.isfinite(np.take_along_axis(exact, labels, axis=1)).all()
    assert listed[:, 0].mean() < 1.02 * exact.min(axis=1).mean()
    assert np.median(np.abs(distances / search.scale**2 / listed - 1)) < 0.02
    assert (np.diff(distances) >= 0).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("softness", [0, 0.3])
def test_soft_means(dtype, softness):
    X, weights = blobs(900, 11, dtype=dtype, spread=5), np.arange(900) % 3
    centers = np.vstack([X[:30] + 1, np.full((1, 11), 1e6, dtype)])
    labels, distances = reference.nearest_lists(X, centers, 4)
    with np.errstate(all="ignore"):
        excess = (distances / distances[:, :1] - 1) / softness
    shares = np.maximum(1 - np.nan_to_num(excess, posinf=9) / 4, 0) ** 4
    shares[shares <= 0.1] = 0
    matrix = np.zeros((900, 31))
    np.put_along_axis(matrix, labels, weights[:, None] * shares / shares.sum(1, keepdims=True), 1)
    expected, is_filled = centers.copy(), matrix.any(axis=0)
    expected[is_filled] = (matrix.T @ X)[is_filled] / matrix.sum(axis=0)[is_filled, None]
    SoftMeans(Data(X, weights).rows(), centers, labels, distances.astype("f4")).move(softness, 1)
    np.testing.assert_allclose(centers, expected, atol=1e-4)
