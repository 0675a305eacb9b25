"""Manhattan distance, gaps and categories: searches, bounds and updates against the reference."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KINDS, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._data.memory import Data
from kmeanspp_fast._kernels.lloyd.hamerly import Hamerly
from kmeanspp_fast._kernels.search.separable import SeparableSearch
from kmeanspp_fast._kernels.update.medians import Medians
from kmeanspp_fast._kernels.update.prototypes import Prototypes

COSTS = st.sampled_from(["magnitudes", "present squares", "mixed", "categories"])


def with_cost(X, centers, rng, cost):
    """Rows as kernels read them, the reference's table of costs, and a search."""
    X, centers, n_categorical, gamma = X.copy(), centers.copy(), 0, 1.0
    if cost == "magnitudes":
        return X, centers, reference.manhattan, SeparableSearch(Data(X).rows(), centers, cost)
    if cost != "present squares":
        n_categorical = X.shape[1] if cost == "categories" else rng.integers(1, X.shape[1] + 1)
        gamma = rng.choice([1, 0.3, 0]) if cost == "mixed" else 1.0
        for values in X, centers:
            values[:, -n_categorical:] = rng.integers(3, size=(len(values), n_categorical))
    X[rng.random(X.shape) < rng.choice([0, 0.1, 0.7])] = np.nan
    stored, n_numeric = X.copy(), X.shape[1] - n_categorical
    stored[:, n_numeric:] = np.nan_to_num(X[:, n_numeric:], nan=-1)
    search = SeparableSearch(Data(stored).rows(), centers, "present squares", n_categorical, gamma)
    table = partial(reference.mixed_costs, n_categorical=n_categorical, gamma=gamma)
    return X, centers, table, search


@given(problems(), COSTS)
def test_labels_costs_and_lists(problem, cost):
    X, centers, costs, search = with_cost(*problem, cost)
    table, labels, found = costs(X, centers), np.empty(len(X), np.int32), np.empty(len(X))
    search.assign_and_measure(labels, found)
    np.testing.assert_array_equal(labels, table.argmin(axis=1))
    np.testing.assert_allclose(found, table.min(axis=1), rtol=1e-12)
    length = min(len(centers), 5)
    lists, found = np.empty((len(X), length), np.int32), np.empty((len(X), length))
    search.write_lists(length, lists, found)
    np.testing.assert_array_equal(lists, table.argsort(axis=1, kind="stable")[:, :length])
    np.testing.assert_array_equal(found, np.sort(table, axis=1)[:, :length])
    assert search.finite


@given(st.integers(0, 2**32), st.sampled_from(sorted(KINDS)))
def test_manhattan_on_wide_floats(seed, kind):
    """These are screened as bytes. Rows lie near centres, so that the screen rules most out."""
    rng = np.random.default_rng(seed)
    n, k, d = rng.integers([1, 32, 48], [300, 100, 200])
    others, centers = np.split(KINDS[kind](rng, n + k, d).astype(np.float32), [n])
    X = np.where(rng.random((n, d)) < rng.random(), others, centers[rng.integers(k, size=n)])
    expected = reference.manhattan(X, centers).argmin(axis=1)
    np.testing.assert_array_equal(kf.assign(X, centers, metric="manhattan"), expected)


@given(problems(most_columns=40, most_centers=40), COSTS)
def test_steps_with_bounds(problem, cost):
    X, centers, costs, search = with_cost(*problem, cost)
    n_categorical, labels = X.shape[1] - search.n_numeric, np.empty(len(X), np.int32)
    strategy, weights = Hamerly(search, labels), np.ones(len(X))
    if cost == "magnitudes":
        update, expected_center = Medians(search), reference.medians
    else:
        update = Prototypes(search, np.full(n_categorical, 3, np.intp))
        expected_center = partial(reference.prototypes, n_categorical=n_categorical)
    for _ in range(4):
        strategy.relabel()
        update.follow(labels)
        table = costs(X, centers)
        np.testing.assert_array_equal(labels, table.argmin(axis=1))
        assert update.inertia == pytest.approx(table.min(axis=1).sum(), rel=1e-11, abs=0)
        expected, old = centers.copy(), centers.copy()
        for c in np.unique(labels):
            expected[c] = expected_center(X[labels == c], weights[labels == c], centers[c])
        update.move_centers()
        # Means are measured from the old centre, and so round by its size.
        size = np.fmax(np.fmax.reduce(np.abs(X), axis=0), np.abs(old)).astype(np.float64)
        error = 0 if cost == "magnitudes" else size * 30 * np.finfo(X.dtype).eps + 2e-45
        assert (np.abs(centers.astype(np.float64) - expected) <= error).all()


@pytest.mark.parametrize("d", [1, 7, 3000])
@pytest.mark.parametrize("kind", ["smooth", "sorted", "two values", "many ties"])
@pytest.mark.parametrize("weighting", ["none", "whole", "wild"])
def test_medians_of_clusters_that_outgrow_the_lists(d, kind, weighting):
    rng = np.random.default_rng(d)
    n = 300 if d > 100 else 30_000
    X = {
        "smooth": lambda: rng.standard_cauchy((n, d)),
        "sorted": lambda: np.sort(rng.random((n, d)), axis=0),
        "two values": lambda: np.arange(n)[:, None].repeat(d, axis=1) % 2 * 1.0,
        "many ties": lambda: rng.poisson(2, (n, d)) * 1.0,
    }[kind]()
    weights = {
        "none": np.ones(n),
        "whole": rng.integers(1, 4, n) * 1.0,
        "wild": 2.0 ** rng.integers(-20, 20, n),
    }[weighting]
    for start in X[:1], X[:1] + 1e6:
        result = kf.kmedians(X, 1, init=start, sample_weight=weights)
        np.testing.assert_array_equal(result.centers[0], reference.medians(X, weights, X[0]))
    if weighting == "none":
        np.testing.assert_allclose(result.centers[0], np.median(X, axis=0), rtol=1e-15)
