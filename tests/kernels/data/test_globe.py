"""Great-circle distances, against the haversine formula."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import kmeanspp_fast as kf
from kmeanspp_fast import reference


@given(st.integers(0, 2**32), st.sampled_from([1e-4, 1, 1000]))
def test_labels_and_distances(seed, spread):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(1, 500), rng.integers(1, 40)
    places = rng.uniform([-90, -180], [90, 360]) + spread * rng.standard_normal((n + k, 2))
    places = np.stack([(places[:, 0] + 90) % 180 - 90, places[:, 1] % 540 - 180], axis=1)
    labels, squares = kf.assign(places[:n], places[n:], metric="haversine", return_distances=True)
    table = reference.great_circle(places[:n], places[n:])
    np.testing.assert_array_equal(labels, table.argmin(axis=1))
    np.testing.assert_allclose(np.sqrt(squares), table.min(axis=1), rtol=1e-10, atol=1e-10)


def test_one_place_has_many_names():
    places, centers = (
        [[90, 0], [90, 77], [12, 180], [12, -180], [5, 350]],
        [[90, -9], [12, 180], [5, -10]],
    )
    labels, squares = kf.assign(places, centers, metric="haversine", return_distances=True)
    assert (labels.tolist(), squares.tolist()) == ([0, 0, 1, 1, 2], [0] * 5)


def test_antipodes():
    squares = kf.assign([[0, 0]], [[0, 180]], metric="haversine", return_distances=True)[1]
    np.testing.assert_allclose(np.sqrt(squares), np.pi * 6371.0088, rtol=1e-12)
