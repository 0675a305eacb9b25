"""`n_nearest` against the definition."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from support import DTYPES, blobs, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.search.box_lists import BoxLists
from kmeanspp_fast._kernels.search.nearest_lists import NearestLists
from kmeanspp_fast._kernels.search.tiled import TiledSearch


@given(problems(60, 400))
def test_every_precision_gives_the_exact_lists(problem):
    X, centers, rng = problem
    X, length = X[:200], int(rng.integers(1, min(rng.choice([4, 400]), len(centers)) + 1))
    expected, squares = reference.nearest_lists(X, centers, length)
    for bits in (8, 16, 32):
        labels, distances = np.empty_like(expected), np.empty_like(squares)
        NearestLists(TiledSearch(Data(X).rows(), centers, bits)).write(labels, distances)
        np.testing.assert_array_equal(labels, expected)
        np.testing.assert_allclose(distances, squares, rtol=1e-13)
    model = kf.Clustering.from_centers(centers)
    for count in (1, 3, 30):
        for labels in (model.predict(X[:count], n_nearest=length) for _ in range(2)):
            np.testing.assert_array_equal(labels, expected[:count], strict=True)
    np.testing.assert_array_equal(kf.assign(X[:3], centers, n_nearest=length), expected[:3])


@given(problems(4, 400))
def test_boxes_give_the_exact_lists(problem):
    X, centers, rng = problem
    length = int(rng.integers(1, min(rng.choice([4, 128]), len(centers)) + 1))
    expected, squares = reference.nearest_lists(X, centers, length)
    labels, distances = np.empty_like(expected), np.empty_like(squares)
    lists = NearestLists(TiledSearch(Data(X).rows(), centers, 32))
    BoxLists(lists, 500).write(labels, distances)
    np.testing.assert_array_equal(labels, expected)
    np.testing.assert_allclose(distances, squares, rtol=1e-13)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("k", "length"), [(3, 3), (70, 5), (500, 150)])
def test_sparse_rows(dtype, k, length):
    X = scipy.sparse.random_array((100, 200), density=0.03, format="csr", dtype=dtype, rng=0)
    centers = np.random.default_rng(0).random((k, 200)).astype(dtype)
    centers[k // 2] = centers[0]
    labels, distances = kf.assign(X, centers, n_nearest=length, return_distances=True)
    expected, squares = reference.nearest_lists(X.toarray(), centers, length)
    np.testing.assert_array_equal(labels, expected)
    np.testing.assert_allclose(distances, squares, rtol=1e-11)


@pytest.mark.parametrize(("n_rows", "d"), [(2, 20), (3000, 20), (6000, 4)])
@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_bad_values_are_found(n_rows, d, fault):
    X, centers = blobs(n_rows, d), blobs(100, d, seed=1)
    good = X.copy()
    X[-1, 3] = fault
    for label in (
        kf.Clustering.from_centers(centers).predict,
        lambda X, **o: kf.assign(X, centers, **o),
    ):
        with pytest.raises(ValueError, match=f"X has .* row {n_rows - 1}, column 3"):
            label(X, n_nearest=4)
    centers[77, 1] = fault
    with pytest.raises(ValueError, match=r"centers has .* row 77, column 1"):
        kf.assign(good, centers, n_nearest=4)
