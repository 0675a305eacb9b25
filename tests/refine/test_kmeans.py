"""What `kmeans`, `assign` and `init_centers` promise."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse
import sklearn.cluster
from support import DTYPES, assert_same_result, blobs

import kmeanspp_fast as kf
from kmeanspp_fast import reference
from kmeanspp_fast._kernels.lloyd.elkan import Elkan
from kmeanspp_fast._kernels.lloyd.filtering import Filtering
from kmeanspp_fast._kernels.lloyd.hamerly import Hamerly
from kmeanspp_fast._kernels.lloyd.hamerly_cached import CachedHamerly
from kmeanspp_fast._kernels.lloyd.packed import PackedRows
from kmeanspp_fast._kernels.lloyd.strategy import Strategy
from kmeanspp_fast._kernels.lloyd.yinyang import Yinyang
from kmeanspp_fast._kernels.search.tiled import MAX_QUANTISED_COLUMNS
from kmeanspp_fast._ops.dispatch import choose_strategy

# The strategy that each shape (n, d, k) must get. Only CPUs with integer tiles cache rows.
STRATEGY_FOR = {
    (300, 4, 5): Strategy,
    (6000, 2, 40): Filtering,
    (4000, 10, 12): PackedRows,
    (1500, 200, 4): Elkan,
    (3000, 48, 150): Yinyang,
    (2000, 10, 40): Hamerly,
    (2000, 64, 12): CachedHamerly if MAX_QUANTISED_COLUMNS else Hamerly,
}


@pytest.mark.parametrize(("n", "d", "k"), STRATEGY_FOR)
class TestEveryStrategy:
    @pytest.fixture(autouse=True)
    def check_the_strategy(self, monkeypatch, n, d, k):
        """Fails a test unless it ran Lloyd's loop, and always with its shape's strategy."""
        chosen = set()

        def choose_and_note(*args, **keywords):
            strategy = choose_strategy(*args, **keywords)
            chosen.add(type(strategy))
            return strategy

        monkeypatch.setattr("kmeanspp_fast._refine.lloyd.choose_strategy", choose_and_note)
        self.expected = STRATEGY_FOR[n, d, k]
        yield
        assert chosen == {self.expected}

    @pytest.mark.parametrize("weighted", [False, True])
    def test_equals_scikit_learn(self, n, d, k, weighted):
        X = blobs(n, d, 9, spread=4)
        weights = np.random.default_rng(1).uniform(0.5, 2, n) if weighted else None
        ours = kf.kmeans(X, k, init=X[:k], tol=0, sample_weight=weights)
        theirs = sklearn.cluster.KMeans(k, init=X[:k], tol=0).fit(X, sample_weight=weights)
        np.testing.assert_array_equal(ours.labels, theirs.labels_)
        np.testing.assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-11)
        assert ours.n_iter == theirs.n_iter_
        assert ours.inertia == pytest.approx(theirs.inertia_, 1e-12)

    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("tol", [1e-2, 1e-4])
    def test_stops_where_the_reference_does(self, n, d, k, dtype, tol):
        X = blobs(n, d, 9, dtype, spread=4)
        weights = np.random.default_rng(1).integers(0, 3, n)
        ours = kf.kmeans(X, k, init=X[:k], tol=tol, sample_weight=weights)
        expected = reference.lloyd(X, X[:k], tol=tol, sample_weight=weights)
        assert (ours.n_iter, ours.converged) == (expected.n_iter, True)
        np.testing.assert_array_equal(ours.labels, expected.labels, strict=True)
        np.testing.assert_array_equal(ours.sizes, expected.sizes)
        assert ours.inertia == pytest.approx(expected.inertia, 1e-12)

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_same_bits_on_any_number_of_threads(self, n, d, k, dtype):
        if self.expected is Strategy:
            self.expected = PackedRows  # with enough rows for threads, bounds pay
        X = blobs(10 * n, d, 9, dtype, spread=4)
        weights = np.random.default_rng(1).random(len(X))
        for options in ({}, {"sample_weight": weights}):
            one, *others = (
                kf.kmeans(X, k, max_iter=8, random_state=0, n_threads=count, **options)
                for count in (1, 2, 3, 17)
            )
            for other in others:
                assert_same_result(one, other)

    def test_a_fit_resumes_from_its_centers(self, n, d, k):
        X = blobs(n, d, 9, np.float32, spread=4)
        first = kf.kmeans(X, k, init=X[:k], max_iter=2, tol=0)
        resumed = kf.kmeans(X, k, init=first.centers, max_iter=3, tol=0)
        whole = kf.kmeans(X, k, init=X[:k], max_iter=5, tol=0)
        np.testing.assert_array_equal(resumed.centers, whole.centers)

    def test_weight_zero_means_absent(self, n, d, k):
        X = blobs(n, d, 9, spread=4)
        start = X[:k].copy()
        start[1] = 1e4  # left empty, and must not be refilled with an absent row
        padded, weights = np.vstack([X, 1e3 + X[:50]]), np.arange(n + 50) < n
        with_absent = kf.kmeans(padded, k, init=start, sample_weight=weights)
        without = kf.kmeans(X, k, init=start)
        np.testing.assert_array_equal(with_absent.labels[:n], without.labels)
        np.testing.assert_allclose(with_absent.centers, without.centers, rtol=1e-14)
        assert with_absent.n_iter == without.n_iter
        for method in ("k-means++", "random"):
            assert kf.init_centers(padded, k, method, sample_weight=weights).max() < 100

    def test_restarts_keep_the_best(self, n, d, k):
        X = blobs(n, d, 30)
        results = [
            kf.kmeans(X, k, init="random", n_init=runs, max_iter=2, random_state=5)
            for runs in (1, 3, 40)
        ]
        assert results[0].inertia >= results[1].inertia >= results[2].inertia
        assert results[0].inertia > results[2].inertia
        for result in results:
            labels, distances = kf.assign(X, result.centers, return_distances=True)
            np.testing.assert_array_equal(result.labels, labels)
            assert result.inertia == pytest.approx(distances.sum(), 1e-12)


def test_same_bits_on_any_number_of_threads_when_sparse():
    X = scipy.sparse.random_array((5000, 3000), density=0.005, rng=0)
    one, other = (kf.kmeans(X, 20, random_state=0, n_threads=count) for count in (1, 5))
    assert_same_result(one, other)


def test_sparse_rows_with_bounds_follow_the_dense_run():
    X = scipy.sparse.random_array((5000, 200), density=0.04, rng=0)
    dense = X.toarray()
    ours, expected = (kf.kmeans(form, 7, init=dense[:7], tol=0) for form in (X, dense))
    np.testing.assert_array_equal(ours.labels, expected.labels)
    assert ours.n_iter == expected.n_iter > 5


def test_empty_clusters_take_the_farthest_rows_in_index_order():
    X = np.array([[0.0], [1], [2], [10], [10], [-20]])
    result = kf.kmeans(X, 3, init=[[1e3], [1], [2e3]], max_iter=1)
    assert result.centers.tolist() == [[-20], [1], [10]]


def test_a_cluster_keeps_its_last_distinct_row():
    X = np.array([[0.0], [1], [50], [50]])
    result = kf.kmeans(X, 3, init=[[0.4], [40], [1e3]], max_iter=1)
    assert result.centers.tolist() == [[0], [50], [1]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("init", ["auto", "random", "zeros", "rows"])
@pytest.mark.parametrize(("distinct", "k", "d"), [(1, 4, 3), (5, 6, 2), (20, 300, 50), (30, 90, 2)])
def test_fewer_distinct_rows_than_clusters(distinct, k, d, init, weighted, dtype):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((distinct, d)).astype(dtype)[rng.integers(distinct, size=3000)]
    init = {"zeros": np.zeros((k, d)), "rows": X[:k]}.get(init, init)
    weights = rng.random(3000) if weighted else None
    with pytest.warns(kf.FewDistinctRowsWarning, match=f"only {distinct} distinct") as caught:
        result = kf.kmeans(X, k, init=init, n_init=2, sample_weight=weights, random_state=0)
    assert len(caught) == 1
    assert result.n_iter <= 3
    assert result.converged
    assert result.inertia == 0
    np.testing.assert_array_equal(result.labels, reference.assign(X, result.centers))


def test_as_many_clusters_as_rows():
    X = blobs(3000, 3)
    result = kf.kmeans(X, 3000, random_state=0)
    assert result.inertia == 0
    assert (result.sizes == 1).all()


def test_max_iter_is_reported():
    result = kf.kmeans(blobs(spread=5), 12, max_iter=2, tol=0, random_state=0)
    assert (result.n_iter, result.converged) == (2, False)
    assert "600 x 5 into 12 clusters" in repr(result)
    assert "stopped after 2 steps" in repr(result)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.inertia = 0


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 1e30, 1e290])
def test_the_scale_of_the_weights_changes_only_the_inertia(scale):
    X, weights = blobs(), np.random.default_rng(0).uniform(1, 2, 600)
    plain = kf.kmeans(X, 6, sample_weight=weights, random_state=0)
    scaled = kf.kmeans(X, 6, sample_weight=scale * weights, random_state=0)
    np.testing.assert_array_equal(scaled.labels, plain.labels)
    assert scaled.inertia / scale == pytest.approx(plain.inertia, 1e-12)


@pytest.mark.parametrize("make", [int, np.int64, np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("method", ["k-means++", "random"])
def test_random_state(make, method):
    first, again, other = (
        kf.init_centers(blobs(), 8, method, random_state=make(seed)) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_generators_move_on_and_none_is_fresh():
    for state in (np.random.default_rng(0), np.random.RandomState(0), None):
        first, second = (kf.kmeans_plusplus(blobs(), 8, random_state=state)[1] for _ in range(2))
        assert (first != second).any()


def test_a_callable_init_gets_the_data_read_only():
    X = blobs()

    def init(given, k, random_state):
        assert not given.flags.writeable
        assert isinstance(random_state, np.random.RandomState)
        return given[:k]

    assert_same_result(kf.kmeans(X, 4, init=init), kf.kmeans(X, 4, init=X[:4]))


@pytest.mark.parametrize(("n", "d", "k"), [(1, 3, 7), (5, 300, 40), (8000, 2, 1000), (50, 1, 2000)])
@pytest.mark.parametrize("center_dtype", DTYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_assign_in_any_pair_of_dtypes(n, d, k, dtype, center_dtype):
    X, centers = 1e5 + blobs(n, d, dtype=dtype), 1e5 + blobs(k, d, dtype=center_dtype, seed=1)
    labels, distances = kf.assign(X, centers, return_distances=True)
    expected, expected_distances = reference.nearest(X, centers)
    np.testing.assert_array_equal(labels, expected, strict=True)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-13)


def test_rows_too_wide_for_tiles():
    X = blobs(24, 300_000, 3, np.float32)
    result = kf.kmeans(X, 18, random_state=0)
    nearest = [np.square(result.centers - row, dtype=float).sum(axis=1).argmin() for row in X]
    np.testing.assert_array_equal(result.labels, nearest)


@pytest.mark.parametrize("weight", [1e-200, 1e-310, 5e-324])
def test_a_cluster_of_the_lightest_weights_still_moves(weight):
    X = np.array([[0.0], [1], [100], [101]])
    result = kf.kmeans(X, 2, init=X[[0, 2]], sample_weight=[1, 1, weight, weight])
    assert result.centers.tolist() == [[0.5], [100.5]]
    assert result.inertia == 0.5
