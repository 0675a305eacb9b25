"""Seeding that goes on from given centres, and the numbers of the rows that methods pick."""

import numpy as np
import pytest
import scipy.sparse
from scipy.stats import chisquare
from support import Sliced, blobs, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference

FORMS = [np.asarray, scipy.sparse.csr_array, Sliced]


@pytest.mark.parametrize("form", [np.asarray, Sliced])
def test_the_joint_law_of_two_further_draws(form, monkeypatch):
    small_slabs(monkeypatch, 1 << 10)
    X, weights = np.array([[0.0, 0], [1, 2], [3, 0], [4, 4], [9, 1]]), np.array([1, 2, 1, 3, 0.5])
    given, n_runs = np.array([[0.0, 0], [6, 1]]), 600
    first = weights * reference.nearest(X, given)[1]
    second = np.minimum(first, weights * reference.squared_distances(X, X))
    law = (first / first.sum())[:, None] * second / second.sum(axis=1, keepdims=True)
    counts = np.zeros((5, 5))
    for seed in range(n_runs):
        options = {"n_local_trials": 1, "sample_weight": weights, "random_state": seed}
        counts[*kf.kmeans_plusplus(form(X), 2, given=given, **options)[1]] += 1
    assert not counts[law == 0].any()
    assert chisquare(counts[law > 0], n_runs * law[law > 0]).pvalue > 1e-3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["k-means++", "furthest-first", "subset-furthest-first"])
def test_new_centers_go_where_the_given_are_not(form, method, monkeypatch):
    small_slabs(monkeypatch, 1 << 14)
    groups = np.arange(2000) % 10
    X = (100 * np.eye(10)[groups] + np.random.default_rng(0).random((2000, 10))).astype(np.float32)
    given = 100.1 * np.eye(10)[:7]
    centers, rows = kf.init_centers(
        form(X), 3, method, given=given, return_indices=True, random_state=0
    )
    assert sorted(groups[rows]) == [7, 8, 9]
    np.testing.assert_array_equal(centers, X[rows], strict=True)


def test_furthest_first_goes_on_exactly():
    X, given = blobs(3000), blobs(40, seed=1)
    rows = kf.init_centers(X, 30, "furthest-first", given=given, return_indices=True)[1]
    for count, row in enumerate(rows):
        assert row == reference.nearest(X, np.vstack([given, X[rows[:count]]]))[1].argmax()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["random", "first", "furthest-first", "density"])
def test_indices_name_the_rows_that_were_picked(form, method, monkeypatch):
    small_slabs(monkeypatch, 1 << 14)
    X, weights = blobs(1000).repeat(2, axis=0), np.arange(2000) % 2
    options = {"sample_weight": weights, "random_state": 0}
    centers, rows = kf.init_centers(form(X), 9, method, return_indices=True, **options)
    np.testing.assert_array_equal(centers, X[rows])
    np.testing.assert_array_equal(centers, kf.init_centers(form(X), 9, method, **options))
    assert weights[rows].all()


@pytest.mark.parametrize("form", FORMS)
def test_rows_that_run_out(form, monkeypatch):
    small_slabs(monkeypatch, 1 << 10)
    with pytest.warns(kf.FewDistinctRowsWarning, match="only 1 distinct .* besides those given"):
        centers, rows = kf.kmeans_plusplus(form(np.eye(4)), 2, given=np.eye(4)[:3])
    assert rows[0] == 3
    np.testing.assert_array_equal(centers, np.eye(4)[rows])


def test_none_given_and_misuse():
    X = blobs()
    rows = kf.kmeans_plusplus(X, 5, given=X[:0], random_state=0)[1]
    np.testing.assert_array_equal(rows, kf.kmeans_plusplus(X, 5, random_state=0)[1])
    with pytest.raises(ValueError, match="with given, method must be one of"):
        kf.init_centers(X, 3, "random", given=X[:2])
    with pytest.raises(ValueError, match="with return_indices, method must be one of"):
        kf.init_centers(X, 3, "lbg", return_indices=True)
    with pytest.raises(ValueError, match=r"given has a missing value .* row 0"):
        kf.kmeans_plusplus(X, 3, given=X[:2] * np.nan)
