"""k-medoids, k-medians, k-modes and k-prototypes, as users call them."""

import datetime
import pickle
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score
from support import assert_same_result, blobs, same_partition

import kmeanspp_fast as kf
from kmeanspp_fast import reference


def customers(n=300, seed=0):
    """Three groups, with numbers, a date, text, a flag and gaps."""
    rng, truth = np.random.default_rng(seed), np.arange(n) % 3
    noisy = np.where(rng.random(n) < 0.9, truth, rng.integers(3, size=n))
    table = pd.DataFrame(
        {
            "plan": np.array(["pro", "free", "<team>"])[noisy],
            "spend": 1000.0 * truth + rng.normal(0, 90, n),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(400 * truth + noisy, unit="D"),
            "region": np.array(["north", "south", "east"])[truth],
            "is_active": truth == 1,
        }
    )
    table.loc[::11, "plan"], table.loc[::13, "spend"], table.loc[::17, "joined"] = None, None, None
    return table, truth


def answers(n=400, d=8, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(n) % 3
    codes = (truth[:, None] + np.arange(d)) % 4
    return np.where(rng.random((n, d)) < 0.85, codes, rng.integers(4, size=(n, d))), truth


def three_blobs():
    truth = np.arange(300) % 3
    return 9 * np.eye(3)[truth] + np.random.default_rng(0).standard_normal((300, 3)), truth


METHODS = {
    "kmedoids": (kf.kmedoids, three_blobs),
    "kmedians": (kf.kmedians, three_blobs),
    "kmodes": (kf.kmodes, answers),
    "kprototypes": (kf.kprototypes, customers),
}


@pytest.mark.parametrize(("method", "make"), METHODS.values(), ids=METHODS)
class TestEach:
    def test_the_model(self, method, make):
        X, truth = make()
        result = method(X, 3, random_state=0)
        assert pd.crosstab(result.labels, truth).max(axis=1).sum() >= 0.99 * len(X)
        for model in pickle.loads(pickle.dumps(result)), kf.Clustering.from_centers(result):
            labels, costs = model.predict(X, return_distances=True)
            np.testing.assert_array_equal(labels, result.labels)
            assert costs.sum() == pytest.approx(result.inertia)
            np.testing.assert_array_equal(model.predict(X, n_nearest=2)[:, 0], labels)
        np.testing.assert_array_equal(kf.assign(X, result), result.labels)
        assert result.to_frame()["inertia"].sum() == pytest.approx(result.inertia)
        assert "3 clusters" in repr(result)
        assert "<team>" not in result._repr_html_()
        assert method(X, 3, init=result).inertia <= result.inertia * (1 + 1e-12)

    def test_options(self, method, make):
        X, events = make()[0], []
        one = method(X, 7, init="random", effort="standard", random_state=0)
        many = method(X, 7, init="random", effort="standard", n_init=6, random_state=0)
        assert many.inertia <= one.inertia
        stopped = method(X, 7, init="random", progress=lambda e: events.append(e) or e.step)
        assert [(e.stage == "seeding", e.step) for e in events] == [(True, 0), (False, 1)]
        assert stopped.n_iter == method(X, 7, init="random", max_iter=1, effort="fast").n_iter == 1

    def test_whole_weights_are_copies(self, method, make):
        X = make()[0]
        weights, start = np.arange(len(X)) % 4, method(X, 3, random_state=0)
        rows = np.arange(len(X)).repeat(weights)
        weighted = method(X, 3, init=start, sample_weight=weights)
        repeated = method(X.iloc[rows] if hasattr(X, "iloc") else X[rows], 3, init=start)
        np.testing.assert_array_equal(weighted.labels[rows], repeated.labels)
        assert weighted.inertia == pytest.approx(repeated.inertia)

    def test_any_threads(self, method, make):
        X = make()[0]
        X = pd.concat([X] * 40) if hasattr(X, "iloc") else np.tile(X, (40, 1))
        results = [method(X, 9, random_state=1, n_threads=n) for n in (1, 2, 7)]
        assert_same_result(results[0], results[1])
        assert_same_result(results[0], results[2])

    @pytest.mark.parametrize("criterion", ["silhouette", "elbow"])
    def test_choosing_k(self, method, make, criterion):
        X = make()[0]
        sweep = kf.choose_k(X, 6, method=method, criterion=criterion, random_state=0)
        assert sweep.best_k == 3
        assert f"<- best by {criterion}" in repr(sweep)
        assert sweep.table["silhouette"][1] == pytest.approx(kf.silhouette_score(X, sweep[3]))
        plt.close(kf.plot.sweep(sweep).figure)

    def test_plots(self, method, make):
        X = make()[0]
        result = method(X, 3, random_state=0)
        assert kf.plot.clusters(X, result).get_title() == "3 clusters"
        assert len(kf.plot.profile(X, result).get_yticklabels()) == 3
        assert (
            kf.plot.silhouette(X, result).get_title()
            == f"mean {kf.silhouette_score(X, result):.3f}"
        )
        plt.close("all")

    def test_few_distinct_rows(self, method, make):
        X = make()[0]
        X = X.iloc[[1, 2] * 5] if hasattr(X, "iloc") else X[[1, 2] * 5]
        with pytest.warns(kf.FewDistinctRowsWarning, match="only 2 distinct"):
            assert method(X, 4, random_state=0).inertia == 0


class TestMedoids:
    @pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
    @pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "function"])
    def test_every_form_of_a_metric(self, metric, form):
        rng = np.random.default_rng(0)
        X = rng.random((90, 60)) * (rng.random((90, 60)) < 0.06)
        X[:, 0] += 0.01
        name = metric.replace("manhattan", "cityblock")
        table = cdist(X, X, name)
        given, option = {
            "dense": (X, metric),
            "sparse": (sparse.csr_array(X), metric),
            "precomputed": (table, "precomputed"),
            "function": (X, lambda a, b: cdist([a], [b], name)[0, 0]),
        }[form]
        result = kf.kmedoids(given, 4, metric=option, effort="best", random_state=0)
        assert result.inertia == pytest.approx(table[:, result.indices].min(axis=1).sum())
        assert set(reference.pam(table, result.indices)) == set(result.indices)
        np.testing.assert_array_equal(result.labels, table[:, result.indices].argmin(axis=1))
        np.testing.assert_array_equal(result.predict(given, n_nearest=2)[:, 0], result.labels)
        expected = silhouette_score(table, result.labels, metric="precomputed")
        assert kf.silhouette_score(given, result) == pytest.approx(expected, abs=1e-6)
        assert kf.silhouette_score(given, result.labels, metric=option) == pytest.approx(
            expected, abs=1e-6
        )

    @pytest.mark.parametrize(("d", "k"), [(2, 30), (40, 10)])
    def test_the_standard_effort_is_near_the_best(self, d, k):
        X = blobs(6000, d, 15, spread=3)
        costs = {
            effort: np.mean(
                [kf.kmedoids(X, k, effort=effort, random_state=s).inertia for s in range(3)]
            )
            for effort in ("standard", "best")
        }
        assert costs["standard"] <= 1.01 * costs["best"]  # three seeds leave about 0.3% of noise

    @pytest.mark.parametrize("init", ["auto", "k-means++"])
    def test_a_sample_does_not_lose_a_tiny_far_cluster(self, init, monkeypatch):
        monkeypatch.setattr("kmeanspp_fast._fit.medoids.MAX_SWEEP_WORK", 0)
        monkeypatch.setattr("kmeanspp_fast._fit.medoids.MIN_SAMPLED_ROWS", 0)
        X, events = np.vstack([np.tile(three_blobs()[0], (20, 1)), np.full((2, 3), 1e7)]), []
        for seed in range(3):
            result = kf.kmedoids(X, 4, init=init, random_state=seed, progress=events.append)
            assert result.sizes.min() == 2
            assert events[-1].inertia == pytest.approx(result.inertia, rel=0.1)
        assert events[-1].stage == "sample"

    def test_a_start_without_weight_is_no_medoid(self):
        X = [[-1, 0], [1, 0], [0, 1.7], [0, 0.6]]
        assert kf.kmedoids(X, 1, sample_weight=[1, 1, 1, 0], init=[3]).indices.tolist() == [2]

    def test_rows_of_zeros_under_cosine(self):
        X = three_blobs()[0]
        X[:20] = 0
        result = kf.kmedoids(X, 3, metric="cosine", random_state=0)
        assert (result.labels[:20] == -1).all()
        np.testing.assert_array_equal(result.centers, X[result.indices])
        assert result.labels[result.indices].tolist() == [0, 1, 2]

    def test_fixed_and_starting_rows_of_a_matrix(self):
        X = three_blobs()[0]
        result = kf.kmedoids(cdist(X, X), 3, metric="precomputed", fixed=[7], init=[0, 3])
        same = kf.kmedoids(X, 3, fixed=X[7], init=X[[0, 3]])
        assert (result.indices[0], same.indices[0]) == (7, -1)
        np.testing.assert_array_equal(result.indices[1:], same.indices[1:])

    def test_faults(self):
        X = three_blobs()[0]
        with pytest.raises(ValueError, match="square matrix of distances, but is 300 x 3"):
            kf.kmedoids(X, 3, metric="precomputed")
        with pytest.raises(ValueError, match="distance -1 at row 0, column 0"):
            kf.kmedoids(-np.eye(3), 2, metric="precomputed")
        with pytest.raises(ZeroDivisionError):
            kf.kmedoids(X, 3, metric=lambda a, b: 1 / 0)
        with pytest.raises(ValueError, match="init has 300, which is no usable row"):
            kf.kmedoids(X, 2, init=[0, 300])


class TestMedians:
    @pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_array, pd.DataFrame])
    def test_against_the_reference(self, convert):
        X = (blobs(3000, 11, spread=5) * 8).round()
        centers, labels, inertia = reference.alternate(
            X, X[:9], reference.manhattan, reference.medians
        )
        result = kf.kmedians(convert(X), 9, init=X[:9], tol=0)
        np.testing.assert_array_equal(result.centers, centers)
        np.testing.assert_array_equal(result.labels, labels)
        np.testing.assert_array_equal(kf.assign(convert(X), centers, metric="manhattan"), labels)
        assert result.inertia == inertia

    def test_scaling(self):
        X, truth = three_blobs()
        X = X * [1, 1e3, 1e6]
        result = kf.kmedians(X, 3, scale=True, random_state=0)
        assert same_partition(result.labels, truth)
        np.testing.assert_allclose(result.centers[0], np.median(X[result.labels == 0], axis=0))

    def test_kmeans_points_here(self):
        with pytest.raises(ValueError, match="call kmedians"):
            kf.kmeans(blobs(), 3, metric="manhattan")


class TestCategories:
    @pytest.mark.parametrize(
        "convert",
        [
            lambda t: t.astype("category"),
            lambda t: t.astype(pd.CategoricalDtype(["unused", "d", "c", "b", "a"], ordered=True)),
            lambda t: t.astype(object),
            lambda t: t.astype("string[pyarrow]"),
            lambda t: t.to_numpy(object),
            lambda t: t.to_numpy(object).tolist(),
            lambda t: np.ma.masked_array(t.fillna("a").to_numpy("U1"), t.isna()),
            pl.from_pandas,
            lambda t: pl.from_pandas(t).cast(pl.Categorical),
            lambda t: pl.from_pandas(t).cast(pl.Enum(["d", "c", "b", "a"])),
            pa.table,
            lambda t: pa.concat_tables(
                [pa.table(t[:9].astype("category")), pa.table(t[9:].astype("category"))]
            ),
        ],
    )
    def test_the_container_does_not_matter(self, convert):
        codes = np.random.default_rng(0).integers(5, size=(60, 4))
        table = pd.DataFrame(np.array(["c", "a", "d", "b", None])[codes]).add_prefix("q")
        expected = kf.kmodes(table, 9, random_state=0)
        result = kf.kmodes(convert(table), 9, random_state=0)
        assert result.centers.tolist() == expected.centers.tolist()
        np.testing.assert_array_equal(result.labels, expected.labels)
        np.testing.assert_array_equal(expected.predict(convert(table)), expected.labels)

    def test_against_the_reference(self):
        rng = np.random.default_rng(0)
        whole = np.hstack([blobs(2000, 3, spread=4), rng.integers(4, size=(2000, 5))])
        X = np.where(rng.random(whole.shape) < 0.1, np.nan, whole)
        costs = partial(reference.mixed_costs, n_categorical=5, gamma=9)
        update = partial(reference.prototypes, n_categorical=5)
        centers, labels, inertia = reference.alternate(X, whole[:6], costs, update)
        order = [3, 0, 4, 5, 1, 6, 7, 2]
        result = kf.kprototypes(
            X[:, order], 6, init=whole[:6, order], categorical=[0, 2, 3, 5, 6], gamma=9,
            scale=False, tol=0,
        )  # fmt: skip
        np.testing.assert_array_equal(result.labels, labels)
        np.testing.assert_allclose(result.centers, centers[:, order])
        assert result.inertia == pytest.approx(inertia)

    @pytest.mark.parametrize(
        ("values", "mode"),
        [
            (["b", "a"], "a"),
            ([10, 9], 9),
            ([True, False], False),
            (["a", 10], 10),
            (["a", "B"], "B"),
        ],
    )
    def test_the_rule_for_ties(self, values, mode):
        for column in values * 2, values[::-1] * 2:
            center = kf.kmodes([[v] for v in column], 1).centers[0, 0]
            assert (center, type(center)) == (mode, type(mode))

    def test_centers_keep_an_arrays_dtype(self):
        codes = answers()[0]
        for X in codes.astype(np.int8) * 40, codes > 1, np.array(["a", "bb", "c", "d"])[codes]:
            result = kf.kmodes(X, 3, random_state=0)
            assert result.centers.dtype == X.dtype
            assert result.inertia == (result.centers[result.labels] != X).sum()

    def test_gaps_and_new_categories(self):
        result = kf.kmodes([["a", "x"], ["a", "x"], ["b", "y"]], 2, init=[["a", "x"], ["b", "y"]])
        rows = [["new", "y"], [None, "y"], [None, None], ["new", "new"]]
        labels, costs = result.predict(rows, return_distances=True)
        assert (labels.tolist(), costs.tolist()) == ([1, 1, -1, 0], [1, 0, 0, 2])

    def test_dates_match_in_any_type(self):
        table = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2022-01-01"] * 3)})
        result = kf.kmodes(table, 2)
        for other in table.assign(day=table["day"].dt.date), pl.from_pandas(table), pa.table(table):
            np.testing.assert_array_equal(result.predict(other), result.labels)
        with pytest.raises(ValueError, match="column 'day' of X holds text"):
            result.predict(table.astype(str))

    def test_records_and_a_start_from_another_method(self):
        table, truth = customers()
        assert same_partition(
            kf.kprototypes(table.to_records(index=False), 3, random_state=0).labels, truth
        )
        X, truth = three_blobs()
        for method in kf.kprototypes, kf.kmedians:
            assert same_partition(method(X, 3, init=kf.kmeans(X, 3, random_state=0)).labels, truth)

    def test_very_many_levels(self):
        codes, truth = answers(60_000, 6)
        codes[:, 0] = np.random.default_rng(0).integers(50_000, size=60_000)
        result = kf.kmodes(codes, 3, random_state=0)
        assert pd.crosstab(result.labels, truth).max(axis=1).sum() > 0.97 * 60_000
        assert result.inertia == (result.centers[result.labels] != codes).sum()

    @pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda t: t.astype(object)])
    def test_a_table_as_it_comes(self, convert):
        table, truth = customers()
        expected = kf.kprototypes(table, 3, random_state=0)
        assert same_partition(expected.labels, truth)
        first = expected.to_frame().loc[expected.labels[0]]
        assert first[["plan", "region", "is_active"]].tolist() == ["pro", "north", False]
        assert first["spend"] == pytest.approx(table["spend"][truth == 0].mean())
        assert abs(first["joined"] - table["joined"][truth == 0].mean()) < datetime.timedelta(
            seconds=1
        )
        assert_same_result(kf.kprototypes(convert(table), 3, random_state=0), expected)
        np.testing.assert_array_equal(
            expected.predict(convert(table.iloc[:, ::-1])), expected.labels
        )
        names = [t.get_text() for t in kf.plot.profile(table, expected).get_xticklabels()]
        assert names[:3] == ["spend", "joined", "plan = <team>"]
        plt.close("all")

    def test_time_zones_and_durations(self):
        table = customers()[0][["joined"]]
        table["age"] = pd.Timestamp("2025-01-01") - table["joined"]
        zoned = table.assign(
            joined=table["joined"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        )
        assert_same_result(*(kf.kprototypes(t, 3, random_state=0) for t in (table, zoned)))

    def test_the_default_gamma_follows_the_units(self):
        table = customers()[0][["plan", "spend"]]
        scaled, plain = (kf.kprototypes(table, 5, scale=s, random_state=0) for s in (True, False))
        assert (scaled.gamma, plain.gamma) == (1, pytest.approx(table["spend"].var(ddof=0)))
        assert plain.inertia == pytest.approx(scaled.inertia * plain.gamma)

    def test_faults(self):
        table = customers()[0]
        named = table.assign(email=[f"user{i}" for i in range(300)])
        with pytest.raises(ValueError, match="column 'email' of X looks like an identifier"):
            kf.kprototypes(named, 3)
        assert kf.kprototypes(named, 3, categorical="email").centers.shape == (3, 6)
        with pytest.raises(ValueError, match="categorical has 'zip', which is not a column"):
            kf.kprototypes(table, 3, categorical=["zip"])
        for empty in table.assign(spend=np.nan), table.assign(spend=None):
            with pytest.raises(ValueError, match="column 'spend' of X has no values"):
                kf.kprototypes(empty, 3)
        with pytest.raises(ValueError, match="infinite value at row 0, column 'spend'"):
            kf.kprototypes(table.assign(spend=np.inf), 3)
        with pytest.raises(ValueError, match="column 'tags' of X holds values that cannot be"):
            kf.kprototypes(table.assign(tags=[["a"], []] * 150), 3)
        with pytest.raises(ValueError, match=r"column 'plan'.* kprototypes"):
            kf.kmeans(table, 3)
