"""Greedy seeding of many centres, which is played in rounds and scored on cells."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from support import blobs

import kmeanspp_fast as kf


def cost(X, centers):
    return kf.assign(X, centers, return_distances=True)[1].sum()


@pytest.mark.parametrize(
    "X",
    [
        blobs(20_000, 2, 30),
        blobs(12_000, 24, 40, np.float32),
        np.eye(900, dtype="f4")[np.random.default_rng(0).integers(900, size=9000)],
    ],
    ids=["narrow", "wide", "one-hot"],
)
def test_seeds_cost_no_more_than_scikit_learns(X):
    theirs = sklearn.cluster.kmeans_plusplus(
        scipy.sparse.csr_array(X) if X.shape[1] > 100 else X, 600, random_state=0
    )[0]
    ours = np.mean([cost(X, kf.kmeans_plusplus(X, 600, random_state=s)[0]) for s in range(3)])
    assert ours < 1.01 * cost(X, theirs)


def test_every_separate_cluster_gets_a_seed():
    X = blobs(40_000, 8, 700, spread=0.001)
    assert cost(X, kf.kmeans_plusplus(X, 700, random_state=0)[0]) < 1


@pytest.mark.parametrize("far", [1.0, 1e30])
def test_cells_give_the_same_distinct_seeds_on_any_threads(far):
    X = blobs(15_000, 9, 20, np.float32).repeat(2, axis=0)
    X[::1000] *= far
    seeds = [kf.kmeans_plusplus(X, 900, random_state=0, n_threads=n)[0] for n in (1, 2, 7)]
    np.testing.assert_array_equal(seeds[1:], [seeds[0]] * 2)
    assert len(np.unique(seeds[0], axis=0)) == 900


@pytest.mark.parametrize("trials", [1, 4])
def test_a_fit_takes_the_number_of_trials(trials):
    X = blobs(3000, 4, 30)
    seeds, _ = kf.kmeans_plusplus(X, 30, n_local_trials=trials, random_state=0)
    options = {"n_local_trials": trials, "random_state": 0, "max_iter": 1}
    expected = kf.kmeans(X, 30, init=seeds, max_iter=1).centers
    np.testing.assert_array_equal(kf.kmeans(X, 30, **options).centers, expected)
    np.testing.assert_array_equal(kf.KMeans(30, **options).fit(X).cluster_centers_, expected)
    np.testing.assert_array_equal(kf.kmeans(X, 30, effort="fast", **options).centers, expected)


def test_trials_are_refused_for_other_seedings():
    with pytest.raises(ValueError, match=r"n_local_trials is for .* but init is 'random'"):
        kf.kmeans(blobs(), 3, init="random", n_local_trials=2)
    with pytest.raises(ValueError, match="n_local_trials must be at least 1"):
        kf.kmeans(blobs(), 3, n_local_trials=0)
