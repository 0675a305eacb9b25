"""A `Clustering` remembers its columns, its metric and its scaling, and can describe itself."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from support import blobs, problems

import kmeanspp_fast as kf
from kmeanspp_fast import reference

TABLE = pd.DataFrame(blobs(d=3) * [1, 10, 100], columns=["a", "b", "c"])
TABLES = [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas]


@pytest.mark.parametrize("fitted_as", TABLES)
@pytest.mark.parametrize("given_as", TABLES)
@pytest.mark.parametrize("n_rows", [1, 600])
def test_tables_are_matched_by_name(fitted_as, given_as, n_rows):
    result = kf.kmeans(fitted_as(TABLE), 6, random_state=0)
    assert result.columns == ["a", "b", "c"]
    shuffled = given_as(TABLE.assign(note="text")[["c", "note", "a", "b"]][:n_rows])
    np.testing.assert_array_equal(result.predict(shuffled), result.labels[:n_rows])
    np.testing.assert_array_equal(kf.assign(shuffled, result), result.labels[:n_rows])
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        result.predict(given_as(TABLE[["a", "c"]]))


def test_an_array_goes_by_position():
    result = kf.kmeans(TABLE, 6, random_state=0)
    np.testing.assert_array_equal(result.predict(TABLE.to_numpy()), result.labels)
    with pytest.raises(ValueError, match="X has 2 columns, but the centers have 3"):
        result.predict(TABLE.to_numpy()[:1, :2])


@pytest.mark.parametrize("call", [kf.kmeans, kf.kmeans_plusplus, kf.choose_k, kf.xmeans])
def test_weights_with_another_index_are_refused(call):
    weights = pd.Series(np.arange(1.0, 601))
    with pytest.raises(ValueError, match="row 0 is 0 in X, and 599 in sample_weight"):
        call(TABLE, 6, sample_weight=weights[::-1])


@pytest.mark.parametrize("n_rows", [3, 600])
def test_the_metric_is_remembered(n_rows):
    X = blobs() * np.random.default_rng(0).uniform(0.1, 10, (600, 1))
    result = kf.kmeans(X, 6, metric="cosine", random_state=0)
    expected = kf.assign(X[:n_rows], result.centers, metric="cosine", return_distances=True)
    for labels, distances in (
        result.predict(X[:n_rows], return_distances=True),
        kf.assign(X[:n_rows], result, return_distances=True),
    ):
        np.testing.assert_array_equal(labels, expected[0])
        np.testing.assert_allclose(distances, expected[1], rtol=1e-12)
    assert result.predict(np.zeros((1, 5))) == [-1]
    with pytest.raises(ValueError, match="not the Clustering's own, 'cosine'"):
        kf.assign(X, result, metric="euclidean")


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": True}])
def test_a_fit_goes_on_from_a_model(options):
    first = kf.kmeans(TABLE, 6, tol=0, random_state=0, **options)
    again = kf.kmeans(TABLE[["c", "a", "b"]], 6, init=first)
    np.testing.assert_array_equal(again.labels, first.labels)
    assert again.inertia == pytest.approx(first.inertia)
    assert (again.metric, again.columns) == (first.metric, first.columns)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": True}])
def test_a_model_without_labels_is_small_and_complete(options):
    table = pd.concat([TABLE] * 50)
    result = kf.kmeans(table, 6, random_state=0, **options)
    model = kf.Clustering.from_centers(result)
    model.predict(table[:1])
    stored = pickle.dumps(model)
    assert len(stored) < 1000
    assert model.labels is None
    np.testing.assert_array_equal(pickle.loads(stored).predict(table.iloc[:, ::-1]), result.labels)
    assert "without labels" in repr(model)
    assert model.to_frame().columns.tolist() == ["a", "b", "c"]


def test_from_centers_copies_and_checks():
    centers = np.eye(3)
    model = kf.Clustering.from_centers(centers)
    centers[0] = np.nan
    np.testing.assert_array_equal(model.predict(np.eye(3)), [0, 1, 2])
    with pytest.raises(ValueError, match=r"centers has .* row 0"):
        kf.Clustering.from_centers(centers)


@given(problems())
def test_rows_that_come_a_few_at_a_time_get_exact_labels(problem):
    X, centers, rng = problem
    model, ends = kf.Clustering.from_centers(centers), rng.choice([1, 2, 5, 50], 8).cumsum()
    pieces = [piece for piece in np.split(X[: ends[-1]], ends) if len(piece)]
    labels = np.concatenate([model.predict(piece) for piece in pieces])
    np.testing.assert_array_equal(labels, reference.assign(X[: ends[-1]], centers))


@pytest.fixture(params=["result", "estimator"])
def served(request):
    """Rows, a model of them, and the name of its centres."""
    X = blobs(2000, 40, 200, np.float32)
    if request.param == "result":
        return X, kf.kmeans(X, 200, random_state=0), "centers"
    return X, kf.KMeans(200, random_state=0).fit(X), "cluster_centers_"


def test_centers_that_are_changed_in_place_are_seen(served):
    X, model, name = served
    for row, held in enumerate([False, False, True, True]):
        centers = getattr(model, name) if held else None
        model.predict(X[row : row + 1])
        (centers if held else getattr(model, name))[row] = X[row]
        assert model.predict(X[row : row + 1]) == [row]


def test_threads_share_a_model(served):
    X, model, name = served
    expected = reference.assign(X, getattr(model, name))
    with ThreadPoolExecutor(4) as pool:
        labels = list(pool.map(model.predict, np.split(X, 1000)))
    np.testing.assert_array_equal(np.concatenate(labels), expected)


def test_a_bad_row_does_not_spoil_the_next_call(served):
    X, model, _ = served
    expected = model.predict(X[:2])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X[:2] * np.float32("nan"))
    np.testing.assert_array_equal(model.predict(X[:2]), expected)


@pytest.mark.parametrize("effort", ["fast", "standard", "best"])
def test_to_frame(effort):
    table = pd.concat([TABLE] * 40, ignore_index=True).rename(columns={"b": "size"})
    weights = 1e3 * (np.arange(len(table)) % 3)
    result = kf.kmeans(table, 6, effort=effort, sample_weight=weights, random_state=0)
    frame = result.to_frame()
    assert frame.columns.tolist() == ["cluster_size", "weight", "inertia", "a", "size", "c"]
    labels, distances = reference.nearest(table.to_numpy(), result.centers)
    np.testing.assert_array_equal(frame["cluster_size"], np.bincount(labels))
    np.testing.assert_allclose(frame["weight"], np.bincount(labels, weights))
    np.testing.assert_allclose(frame["inertia"], np.bincount(labels, weights * distances))
    np.testing.assert_array_equal(frame.iloc[:, 3:], result.centers)


def test_html_keeps_the_users_text_as_text():
    table = TABLE.rename(columns={"c": "<script>&"})
    for shown in (kf.kmeans(table, 3), kf.choose_k(table, random_state=0)):
        html = shown._repr_html_()
        assert "&lt;script&gt;&amp;" in html
        assert "<script>" not in html
        assert html.count("<tr") > 3


@pytest.mark.parametrize("n_copies", [1, 400])
def test_the_summary_names_a_column_with_nearly_all_the_variance(n_copies):
    table = pd.concat([TABLE] * n_copies)
    share = table["c"].var() / table.var().sum()
    name, found = kf.kmeans(table, 3)._dominant
    assert (name, found) == ("c", pytest.approx(share, abs=0.002))
    assert "column 'c' holds" in repr(kf.kmeans(table, 3))
    assert "holds" not in repr(kf.kmeans(table, 3, scale=True))
    assert "holds" not in repr(kf.kmeans(table / table.std(), 3))


@pytest.mark.parametrize("n_copies", [1, 200])
@pytest.mark.parametrize("options", [{}, {"scale": True}, {"metric": "cosine"}])
@pytest.mark.filterwarnings("ignore::kmeanspp_fast.RangeEdgeWarning")
def test_a_sweep_gives_the_fits_of_its_table(n_copies, options):
    X = np.tile(TABLE, (n_copies, 1))
    sweep = kf.choose_k(X, 8, effort="standard", silhouette_rows=500, random_state=0, **options)
    assert list(sweep) == list(range(1, 9))
    for k, inertia in zip(sweep, sweep.table["inertia"], strict=True):
        labels, distances = sweep[k].predict(X, return_distances=True)
        np.testing.assert_array_equal(sweep[k].labels, labels, strict=True)
        assert sweep[k].inertia == inertia == pytest.approx(distances.sum())
    assert sweep.picks["silhouette"] == 1 + np.nanargmax(sweep.table["silhouette"])
    assert len(pickle.dumps(sweep)) < 4 * len(X) + 30_000
    with pytest.raises(KeyError, match="k=9 was not tried"):
        sweep[9]


def test_sparse_rows_are_predicted():
    X = scipy.sparse.random_array((300, 80), density=0.05, format="csr", rng=0)
    result = kf.kmeans(X, 5, random_state=0)
    np.testing.assert_array_equal(result.predict(X[:2]), result.labels[:2])
