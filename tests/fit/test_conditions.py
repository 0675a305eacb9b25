"""Size limits, fixed centres, the globe, trimming and gaps: alone, and together."""

import itertools
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from support import DTYPES, Sliced, assert_same_result, blobs, same_partition, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast import reference

EFFORTS = ["fast", "standard", "best"]


def with_gaps(X, share=0.2):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X).astype(X.dtype)


def four_blobs(seed=0, d=2):
    rng = np.random.default_rng(seed)
    truth = np.arange(1000) % 4
    corners = np.tile([[0, 0], [0, 12], [12, 0], [12, 12]], d // 2)
    return corners[truth] + rng.standard_normal((1000, d)), truth


class TestSizeLimits:
    @pytest.mark.parametrize("effort", EFFORTS)
    @pytest.mark.parametrize("weighted", [False, True])
    def test_they_hold_and_the_cost_never_rises(self, effort, weighted):
        X, events = blobs(1500, 3, 4), []
        weights = np.random.default_rng(0).uniform(0.5, 1.5, 1500) if weighted else np.ones(1500)
        least, most = [0, 100, 100, 200, 200, 300], [50, 400, 400, 400, 400, 310]
        result = kf.kmeans(
            X, 6, min_size=least, max_size=most, effort=effort, sample_weight=weights,
            progress=events.append, random_state=0,
        )  # fmt: skip
        sizes = np.bincount(result.labels, weights, 6)
        assert ((sizes >= np.array(least) - 1e-9) & (sizes <= np.array(most) + 1e-9)).all()
        costs = weights @ ((X - result.centers[result.labels]) ** 2).sum(axis=1)
        assert result.inertia == pytest.approx(costs)
        first_run = [
            e.inertia for e in itertools.takewhile(lambda e: e.stage != "restarts", events)
        ]
        assert len(first_run) > 1
        assert (np.diff(first_run) <= 1e-9 * costs).all()
        np.testing.assert_array_equal(result.predict(X), reference.assign(X, result.centers))
        assert (result.min_size.tolist(), result.max_size.tolist()) == (least, most)

    def test_a_fit_ends_at_means_and_at_the_cheapest_labels(self):
        X = blobs(600, 2, 3)
        result = kf.kmeans(X, 6, max_size=100, tol=0, random_state=0)
        np.testing.assert_array_equal(kf.assign(X, result, max_size=100), result.labels)
        means = [X[result.labels == c].mean(axis=0) for c in range(6)]
        np.testing.assert_allclose(result.centers, means)

    def test_loose_limits_cost_no_quality(self):
        X, truth = four_blobs()
        X, truth = np.vstack([X, X[:8] / 9 + 90]), np.append(truth, [4] * 8)
        for seed in range(10):
            assert same_partition(kf.kmeans(X, 5, max_size=600, random_state=seed).labels, truth)

    def test_equal_weights_count_as_weights(self):
        result = kf.kmeans(blobs(90), 3, max_size=75.9, sample_weight=2.5, random_state=0)
        assert result.sizes.tolist() == [30] * 3

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"max_size": 30}, "max_size allows only 3 x 30 = 90, but X has 100 rows"),
            ({"min_size": [50, 50, 1]}, r"needs 50 \+ 50 \+ 1 = 101, but X has only 100 rows"),
            ({"max_size": 33.9}, "3 x 33 = 99"),
            ({"min_size": 9, "max_size": [50, 8, 50]}, "9 for cluster 1, above its max_size 8"),
            ({"max_size": [50, 50]}, r"shape \(2,\), but there are 3 clusters"),
            ({"max_size": "50"}, "must be a number"),
            ({"min_size": -1}, "at least 0"),
            ({"max_size": np.nan}, "at least 0"),
            ({"max_size": 90, "sample_weight": [91] + [1] * 99}, "row 0 has the weight 91"),
            ({"max_size": 60, "sample_weight": 2}, "X has a total weight of 200"),
        ],
    )
    def test_impossible_ones(self, options, message):
        X = blobs(100)
        with pytest.raises(ValueError, match=message):
            kf.kmeans(X, 3, **options)
        with pytest.raises(ValueError, match=message):
            kf.assign(X, X[:3], **options)

    @pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
    def test_a_bad_value_is_named(self, value):
        X = blobs(3000)
        X[1234, 2] = value
        with pytest.raises(ValueError, match="row 1234, column 2"):
            kf.assign(X, X[:3], max_size=1000)
        with pytest.raises(ValueError, match="row 1234, column 2"):
            kf.kmeans(X, 3, max_size=1000)


class TestFixedCenters:
    @pytest.mark.parametrize("effort", EFFORTS)
    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("scale", [False, True])
    def test_they_never_move(self, effort, dtype, scale):
        X = blobs(2000, 3, dtype=dtype) + 100
        fixed = np.array([X[0] + np.float64(0.1), [1e4, 1e4, 1e4]])
        result = kf.kmeans(X, 7, fixed=fixed, effort=effort, scale=scale, random_state=0)
        np.testing.assert_array_equal(result.centers[:2], fixed, strict=True)
        np.testing.assert_array_equal(result.predict(X), result.labels)
        assert (result.sizes > 0).tolist() == [True, False] + [True] * 5

    def test_against_the_reference(self):
        X = blobs(3000, 4)
        centers, labels, inertia = reference.alternate(X, X[:9], n_fixed=3)
        for init in X[:9], X[3:9]:
            result = kf.kmeans(X, 9, fixed=X[:3], init=init, tol=0)
            np.testing.assert_array_equal(result.labels, labels)
            np.testing.assert_allclose(result.centers, centers)
            assert result.inertia == pytest.approx(inertia)

    @pytest.mark.parametrize("init", ["auto", "furthest-first"])
    def test_seeding_continues_from_them(self, init):
        X, truth = four_blobs()
        for seed in range(10):
            result = kf.kmeans(
                X, 4, fixed=[[0, 0], [12, 12]], init=init, effort="standard", random_state=seed
            )
            assert same_partition(result.labels, truth)

    def test_all_or_too_many(self):
        X = blobs(50)
        np.testing.assert_array_equal(kf.kmeans(X, 3, fixed=X[:3]).labels, kf.assign(X, X[:3]))
        with pytest.raises(ValueError, match="fixed has 4 centers, which count among n_clusters=3"):
            kf.kmeans(X, 3, fixed=X[:4])

    def test_a_table_is_matched_by_name(self):
        X = pd.DataFrame(blobs(50, 2), columns=["a", "b"])
        result = kf.kmeans(X, 3, fixed=pd.DataFrame({"b": [1.5], "a": [-2.0], "name": ["Hub"]}))
        assert result.centers[0].tolist() == [-2, 1.5]


class TestGlobe:
    def test_the_date_line_and_the_poles(self):
        rng = np.random.default_rng(0)
        fiji = np.stack([rng.normal(-17, 1, 200), (rng.normal(180, 1, 200) + 180) % 360 - 180], 1)
        pole = np.stack([rng.uniform(88, 90, 200), rng.uniform(-180, 180, 200)], 1)
        X = np.vstack([fiji, pole])
        result = kf.kmeans(X, 2, metric="haversine", random_state=0)
        assert (
            reference.great_circle(result.centers, np.array([[-17, 180], [90, 0]])).min(1).max()
            < 25
        )
        table = reference.great_circle(X, result.centers)
        np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
        assert result.inertia == pytest.approx((table.min(axis=1) ** 2).sum())
        model = kf.Clustering.from_centers(result.centers, metric="haversine")
        np.testing.assert_array_equal(model.predict(X, n_nearest=2), table.argsort(axis=1))

    def test_swapped_columns(self):
        with pytest.raises(ValueError, match=r"latitude 151.2 at row 1.*are the columns swapped"):
            kf.kmeans([[2.3, 48.8], [151.2, -33.9]], 1, metric="haversine")
        with pytest.raises(ValueError, match="are the columns swapped"):
            kf.kmeans(pd.DataFrame({"Longitude": [15], "Latitude": [60]}), 1, metric="haversine")

    def test_choosing_k(self):
        X = (four_blobs()[0] * [1, 3] + [50, 160] + 180) % 360 - 180
        sweep = kf.choose_k(X, 7, metric="haversine", random_state=0)
        assert sweep.best_k == 4
        np.testing.assert_array_equal(sweep[3].predict(X), sweep[3].labels)


class TestTrimming:
    @pytest.mark.parametrize("effort", EFFORTS)
    @pytest.mark.parametrize("far", [[[900, 0], [0, -800], [1e6, 1e6]], [[500, 500]] * 3])
    def test_the_blobs_are_found_at_every_seed(self, effort, far):
        X, truth = four_blobs()
        X = np.vstack([X, far])
        for seed in range(40):
            result = kf.kmeans(X, 4, trim=0.01, effort=effort, random_state=seed)
            kept = result.labels >= 0
            assert (kept.sum(), result.sizes.sum(), kept[1000:].any()) == (993, 993, False)
            assert same_partition(result.labels[kept], truth[kept[:1000]])

    @pytest.mark.parametrize("weighted", [False, True])
    @pytest.mark.parametrize("d", [2, 30])
    def test_against_the_reference(self, weighted, d):
        X = np.random.default_rng(0).standard_t(3, (3000, d))
        weights = np.random.default_rng(1).integers(4, size=3000) if weighted else None
        centers, labels, inertia = reference.alternate(X, X[:8], trim=0.1, sample_weight=weights)
        result = kf.kmeans(X, 8, init=X[:8], trim=0.1, tol=0, sample_weight=weights)
        np.testing.assert_array_equal(result.labels, labels)
        np.testing.assert_allclose(result.centers, centers)
        assert result.inertia == pytest.approx(inertia)

    def test_the_model_keeps_the_cutoff(self):
        X = four_blobs()[0]
        result = kf.kmeans(X, 4, trim=0.29, random_state=0)
        assert (result.labels < 0).sum() == 290
        for model in pickle.loads(pickle.dumps(result)), kf.Clustering.from_centers(result):
            labels, distances = model.predict(X, return_distances=True)
            np.testing.assert_array_equal(labels, result.labels)
            np.testing.assert_array_equal(labels < 0, distances > result.cutoff)
            assert model.predict([[6, 6], [0, 0]]).clip(max=0).tolist() == [-1, 0]
        assert "290 rows in none" in repr(result)

    @pytest.mark.parametrize("trim", [1, 5, -0.1, np.nan, "1%"])
    def test_a_bad_share(self, trim):
        with pytest.raises(ValueError, match="trim"):
            kf.kmeans(blobs(), 3, trim=trim)


class TestMissingValues:
    @pytest.mark.parametrize("dtype", DTYPES)
    def test_against_the_reference(self, dtype):
        whole = blobs(3000, 9, dtype=dtype, spread=4)
        X, weights = with_gaps(whole), np.arange(3000) % 3
        centers, labels, inertia = reference.alternate(X, whole[:7], sample_weight=weights)
        result = kf.kmeans(X, 7, init=whole[:7], missing="ignore", tol=0, sample_weight=weights)
        np.testing.assert_array_equal(result.labels, labels)
        np.testing.assert_allclose(result.centers, centers, rtol=1e-5)
        assert result.inertia == pytest.approx(inertia)
        np.testing.assert_array_equal(result.predict(X), labels)
        np.testing.assert_array_equal(kf.assign(X, result.centers, missing="ignore"), labels)

    @pytest.mark.parametrize(
        "convert",
        [
            lambda X: pd.DataFrame(X).astype("Float64"),
            lambda X: pd.DataFrame(X).astype("Int64"),
            lambda X: pd.DataFrame(X).astype("Int64").astype(object),
            lambda X: pd.DataFrame(X).astype("Sparse[float]"),
            lambda X: pd.DataFrame(X).astype("double[pyarrow]"),
            lambda X: pl.DataFrame(X).fill_nan(None).cast(pl.Int32),
            lambda X: pa.table({str(j): pa.array(c, from_pandas=True) for j, c in enumerate(X.T)}),
            lambda X: np.ma.masked_array(np.nan_to_num(X, nan=7).astype(int), np.isnan(X)),
            lambda X: [[None if np.isnan(v) else v for v in row] for row in X],
            sparse.csr_array,
        ],
    )
    def test_every_form(self, convert):
        X = with_gaps(blobs(300, 4).round())
        X[5] = np.nan
        expected = kf.kmeans(X, 4, missing="ignore", random_state=0)
        assert (expected.labels[5], expected.sizes.sum()) == (-1, (~np.isnan(X)).any(axis=1).sum())
        assert_same_result(kf.kmeans(convert(X), 4, missing="ignore", random_state=0), expected)
        np.testing.assert_array_equal(expected.predict(convert(X)), expected.labels)
        with pytest.raises(ValueError, match="missing='ignore'"):
            kf.kmeans(convert(X), 4)

    def test_without_gaps_it_changes_nothing_but_predict(self):
        X = blobs()
        result = kf.kmeans(X, 5, missing="ignore", random_state=0)
        assert_same_result(result, kf.kmeans(X, 5, random_state=0))
        assert result.predict(np.full((1, 5), np.nan)).tolist() == [-1]

    def test_scaling(self):
        X = with_gaps(blobs() * [1, 10, 100, 1e3, 1e4] + 1e6)
        result = kf.kmeans(X, 6, missing="ignore", scale=True, random_state=0)
        np.testing.assert_allclose(result.column_means, np.nanmean(X, axis=0))
        np.testing.assert_allclose(result.column_scales, np.nanstd(X, axis=0))
        gaps = (X - result.centers[result.labels]) / result.column_scales
        assert result.inertia == pytest.approx(np.nansum(gaps**2))

    @pytest.mark.parametrize("effort", ["standard", "best"])
    def test_blobs_are_found(self, effort):
        X = with_gaps(four_blobs(d=6)[0], 0.3)
        for seed in range(10):
            result = kf.kmeans(X, 4, missing="ignore", effort=effort, random_state=seed)
            assert result.inertia < 1.1 * np.isfinite(X).sum()

    def test_choosing_k(self):
        X = with_gaps(four_blobs(d=6)[0])
        assert kf.choose_k(X, 7, missing="ignore", scale=True, random_state=0).best_k == 4
        noise = with_gaps(np.random.default_rng(0).standard_normal((1000, 3)), 0.4)
        assert kf.choose_k(noise, 7, missing="ignore", random_state=0).best_k == 1

    def test_faults(self):
        X = pd.DataFrame(with_gaps(blobs(100, 3)), columns=["a", "b", "c"])
        with pytest.raises(ValueError, match="column 'b' of X has no values"):
            kf.kmeans(X.assign(b=np.nan), 2, missing="ignore")
        with pytest.raises(ValueError, match="all its values missing"):
            kf.kmeans(X * np.nan, 2, missing="ignore")
        with pytest.raises(ValueError, match="init has a missing value"):
            kf.kmeans(X, 30, init=X[:30], missing="ignore")
        X.loc[50, "c"] = np.inf
        with pytest.raises(ValueError, match=r"infinite value .* at row 50, column 'c'"):
            kf.kmeans(X, 2, missing="ignore")


@pytest.mark.parametrize("options", [{"missing": "ignore"}, {"max_size": 30_000}])
def test_a_tiny_far_cluster_is_not_lost_with_a_sample(options):
    X = np.vstack([np.tile(four_blobs(d=4)[0], (100, 1)), np.full((3, 4), 5e3)])
    X[:50, 0] = np.nan if "missing" in options else 0
    for seed in range(5):
        assert kf.kmeans(X, 5, **options, random_state=seed).sizes.min() == 3


def documented_pairs():
    """From the guide's table of what combines with what."""
    text = (Path(__file__).parents[2] / "docs/guide/conditions.md").read_text(encoding="utf-8")
    lines = re.findall(r"^\| (.*) \|$", text[text.index("## What combines") :], re.MULTILINE)
    (_, *columns), *rows = (line.replace("`", "").split(" | ") for line in lines)
    for name, *cells in rows:
        for other, cell in zip(columns, cells, strict=True):
            if cell != "-":
                yield name, other, cell == "yes"


def options_for(names, X):
    options = {
        "Size limits": {"max_size": 130},
        "fixed": {"fixed": X[:1] + 0.1},
        "haversine": {"metric": "haversine"},
        "trim": {"trim": 0.05},
        "missing": {"missing": "ignore"},
        "sample_weight": {"sample_weight": np.arange(len(X)) % 3 / 1.5},
        "scale": {"scale": True},
        "cosine": {"metric": "cosine"},
        "hartigan": {"algorithm": "hartigan"},
    }
    return {key: value for name in names for key, value in options.get(name, {}).items()}


@pytest.mark.parametrize(("one", "other", "combines"), list(documented_pairs()))
def test_the_table_of_combinations(one, other, combines, monkeypatch):
    X, names = blobs(400, 2, 3), {one, other}
    options = options_for(names, X)
    X = with_gaps(X, 0.1) if "missing" in names else X
    small_slabs(monkeypatch, 1000)
    given = sparse.csr_array(X) if "Sparse X" in names else X
    given = Sliced(X) if "HDF5, Zarr or Dask" in names else given
    if not combines:
        with pytest.raises(ValueError, match=r"not combine|needs X in memory|two dense columns"):
            kf.kmeans(given, 4, **options)
        return
    result = kf.kmeans(given, 4, **options, random_state=0)
    weights = options.get("sample_weight", np.ones(400))
    predicted, distances = result.predict(X, return_distances=True)
    has_values = ~np.isnan(X).all(axis=1)
    if "Size limits" in names:
        assert np.bincount(result.labels + 1, weights)[1:].max() <= 130
    else:
        np.testing.assert_array_equal(result.labels, predicted)
        assert result.inertia == pytest.approx(weights @ (distances * (predicted >= 0)))
    if "fixed" in names:
        np.testing.assert_array_equal(result.centers[:1], options["fixed"])
    trimmed = weights[(result.labels < 0) & has_values].sum() / weights[has_values].sum()
    assert trimmed == pytest.approx(options.get("trim", 0), abs=0.005)


@pytest.mark.parametrize(
    "names",
    [
        ["Size limits", "fixed", "haversine", "sample_weight"],
        ["missing", "scale", "trim", "fixed", "sample_weight"],
        ["Size limits", "missing"],
    ],
)
def test_many_at_once_on_any_threads_and_in_the_estimator(names):
    X = blobs(20_000, 2, 9)
    options = options_for(names, X) | ({"max_size": 2100} if "Size limits" in names else {})
    X = with_gaps(X, 0.1) if "missing" in names else X
    options.pop("scale", None)
    results = [kf.kmeans(X, 10, **options, random_state=3, n_threads=n) for n in (1, 2, 5)]
    assert_same_result(results[0], results[1])
    assert_same_result(results[0], results[2])
    weights = options.pop("sample_weight", None)
    model = kf.KMeans(10, **options, random_state=3).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, results[0].labels)
    np.testing.assert_array_equal(model.predict(X[:50]), results[0].predict(X[:50]))
    squares = results[0].predict(X[:50], return_distances=True)[1]
    np.testing.assert_allclose(model.transform(X[:50]).min(axis=1) ** 2, squares)
    assert model.score(X[:50]) == pytest.approx(-squares.clip(max=results[0].cutoff).sum())
