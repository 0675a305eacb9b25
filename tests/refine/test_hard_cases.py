"""Data on which rounding makes other implementations wrong."""

import numpy as np
import pytest
from support import same_partition

import kmeanspp_fast as kf
from kmeanspp_fast import reference


def line(count, gap, d):
    return np.arange(count)[:, None] * np.full(d, gap / np.sqrt(d))


def two_groups(offset, d):
    return np.vstack([line(6, 1, d) - offset, line(6, 1, d) + offset])


def stops():
    grid = 0.0027 * np.array([(i, j) for i in range(4) for j in range(4)])  # 300 m in degrees
    return np.vstack([grid + np.array([51.5, -0.12]), grid + np.array([-33.87, 151.2])])


# The planted centres, the noise around them, and the dtype.
CASES = {
    "shifted by 1e6": (line(5, 14, 2) + 1e6, 0.5, np.float32),
    "two groups at 1e4": (two_groups(1e4, 3), 0.01, np.float32),
    "two groups at 1e4, wide": (two_groups(1e4, 40), 0.003, np.float32),
    "two groups at 1e9": (two_groups(1e9, 3), 0.01, np.float64),
    "stops in two cities": (stops(), 1e-4, np.float32),
    "near 1e20": (line(5, 1e20, 4) + 1e20, 1e18, np.float32),
    "near 1e-25": (line(5, 1e-25, 4) + 1e-25, 1e-27, np.float32),
}


def plant(middles, noise, dtype, n):
    rng = np.random.default_rng(0)
    truth = rng.permutation(n) % len(middles)
    return (middles[truth] + noise * rng.standard_normal((n, middles.shape[1]))).astype(
        dtype
    ), truth


def assert_finds(X, truth):
    for seed in range(5):
        result = kf.kmeans(X, truth.max() + 1, random_state=seed)
        assert same_partition(result.labels, truth)
        np.testing.assert_array_equal(result.labels, kf.assign(X, result.centers))
    labels, distances = reference.nearest(X, result.centers)
    np.testing.assert_array_equal(result.labels, labels)
    assert result.inertia == pytest.approx(distances.sum(), 1e-11, 0)


@pytest.mark.parametrize("n", [480, 20_000])
@pytest.mark.parametrize("case", CASES)
def test_planted_clusters_are_found(case, n):
    assert_finds(*plant(*CASES[case], n))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("row", [0, 2500, 4999])
def test_one_row_of_1e9(dtype, row):
    X, truth = plant(line(4, 20, 3), 1.0, dtype, 5000)
    X[row], truth[row] = 1e9, 4
    assert_finds(X, truth)


def test_the_mean_of_two_million_floats():
    X = np.random.default_rng(0).normal(200.3, 0.1, (2_000_000, 1)).astype(np.float32)
    assert kf.kmeans(X, 1, random_state=0).centers[0, 0] == np.float32(X.mean(dtype=np.float64))


def test_one_far_row_does_not_end_the_run_early():
    X = np.random.default_rng(0).random((3000, 2))
    alone = kf.kmeans(X, 8, init=X[:8], tol=0)
    with_far_row = np.vstack([X, [1e9, 1e9]])
    result = kf.kmeans(with_far_row, 9, init=with_far_row[[*range(8), -1]])
    assert result.n_iter > 5
    assert result.inertia < 1.01 * alone.inertia


def test_the_wide_rectangle():
    corners = np.array([[0, 0], [0, 1], [100, 0], [100, 1.0]])
    assert kf.kmeans(corners, 2, init=[[50, 0], [50, 1]]).inertia == 4 * 50**2
    assert {kf.kmeans(corners, 2, random_state=seed).inertia for seed in range(200)} == {1.0}
