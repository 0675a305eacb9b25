"""The silhouette, against its definition and against scikit-learn."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics
from support import DTYPES, blobs, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference


def by_definition(X, labels):
    distances = np.sqrt(reference.squared_distances(X, X))
    return metrics.silhouette_score(distances, labels, metric="precomputed")


@given(problems(most_centers=30), st.booleans(), st.booleans())
def test_any_problem(problem, by_nearest, sparse):
    X, centers, rng = problem
    labels = reference.assign(X, centers) if by_nearest else rng.integers(4, size=len(X))
    assume(1 < len(set(labels)) < len(X))
    score = kf.silhouette_score(scipy.sparse.csr_array(X) if sparse else X, labels)
    assert score == pytest.approx(by_definition(X, labels), abs=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("n", "d", "k"), [(3000, 2, 3), (1500, 300, 2), (900, 30, 400)])
def test_agrees_with_scikit_learn_on_any_number_of_threads(n, d, k, form, dtype, metric):
    X = np.maximum(blobs(n, d, spread=3) - 9, 0).astype(dtype)
    X[:, 0] += 1
    labels = kf.kmeans(X, k, random_state=0).labels
    score = kf.silhouette_score(form(X), labels, metric=metric, n_threads=1)
    expected = metrics.silhouette_score(X.astype(np.float64), labels, metric=metric)
    assert score == pytest.approx(expected, abs=1e-6)
    assert score == kf.silhouette_score(form(X), labels, metric=metric, n_threads=3)


def test_tight_clusters_beside_a_far_row():
    X = np.append(blobs(300, 3, 4) * 1e-20, [[1e40] * 3], axis=0)
    labels = np.append(reference.assign(X[:-1], X[:4]), np.int32(4))
    assert kf.silhouette_score(X, labels) == pytest.approx(by_definition(X, labels), abs=1e-6)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("copies", [2, 12])
@pytest.mark.parametrize("d", [256, 784, 9000])
def test_wide_rows_whose_terms_all_round_alike(d, copies, dtype):
    X = (np.repeat([2, 0.4, 2.4, 0.8], copies)[:, None] * np.ones(d)).astype(dtype)
    labels = np.arange(len(X)) // (2 * copies)
    assert kf.silhouette_score(X, labels) == pytest.approx(by_definition(X, labels), abs=1e-6)


@pytest.mark.parametrize("copies", [1, 20])
@pytest.mark.parametrize(("gap", "dtype"), [(1e-24, "f4"), (1e-44, "f4"), (1e-90, "f8")])
def test_equal_rows_a_tiny_gap_from_the_next_cluster(gap, dtype, copies):
    X = np.array([0, 0, gap, gap, 1, 2], dtype).repeat(copies)[:, None]
    labels = np.arange(len(X)) // (2 * copies)
    assert kf.silhouette_score(X, labels) == pytest.approx(by_definition(X, labels), abs=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("dtype", DTYPES)
def test_clusters_of_a_few_rows(dtype, scale):
    X = (blobs(301, 5) * scale).astype(dtype)
    labels = reference.assign(X, X[:140])
    assert kf.silhouette_score(X, labels) == pytest.approx(by_definition(X, labels), abs=1e-6)


@pytest.mark.parametrize("weights", [np.arange(200) % 4, np.full(200, 3)])
def test_whole_weights_count_as_copies(weights):
    X, labels = blobs(200), np.arange(200) // 70
    expected = by_definition(X.repeat(weights, axis=0), labels.repeat(weights))
    assert kf.silhouette_score(X, labels, sample_weight=weights) == pytest.approx(
        expected, abs=1e-6
    )


def test_labels_of_any_kind_and_a_sample():
    X = blobs(2000, k=3)
    labels = kf.kmeans(X, 3, random_state=0).labels
    score, names = kf.silhouette_score(X, labels), np.array(["a", "b", "c"])[labels]
    for other in (names, pd.Series(names), pd.Categorical(names), list(labels - 1), labels / 2):
        assert kf.silhouette_score(X, other) == score
    assert 0 < abs(kf.silhouette_score(X, labels, sample_size=500, random_state=0) - score) < 0.02


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 0, 0, 0], "4 rows have 1"),
        ([0, 1, 2, 3], "4 rows have 4"),
        ([0, 1, 1], r"labels has shape \(3,\)"),
        ([0, 1, np.nan, 1], "missing value at row 2"),
        (["a", None, "b", "b"], "missing value at row 1"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        kf.silhouette_score(blobs(4), labels)


def test_memory_follows_the_rows():
    X, labels = blobs(12_000, 2), np.arange(12_000) % 300
    tracemalloc.start()
    kf.silhouette_score(X, labels, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * len(X) + (2 << 20)


def test_underflow_is_refused():
    with pytest.raises(ValueError, match="underflow"):
        kf.silhouette_score(blobs() * 1e-200, np.arange(600) % 2)
