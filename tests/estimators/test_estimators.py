"""The estimators, as part of scikit-learn's world."""

import inspect
import io
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
import sklearn.cluster
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import blobs

import kmeanspp_fast as kf
from kmeanspp_fast import reference

NAMES = ["KMeans", "MiniBatchKMeans", "BisectingKMeans"]
ESTIMATORS = [getattr(kf, name) for name in NAMES]
X = blobs(2000, 4, 5)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [estimator() for estimator in ESTIMATORS],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "random draws depend on the rows' order"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [*NAMES, "k_means"])
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = (
        {
            p.name: (p.kind, p.default)
            for p in inspect.signature(getattr(m, name)).parameters.values()
        }
        for m in (kf, sklearn.cluster)
    )
    assert ours.items() >= theirs.items()


@pytest.mark.parametrize("name", NAMES)
def test_public_attributes_are_scikit_learns(name):
    ours, theirs = (
        {a for a in dir(getattr(module, name)(3).fit(FRAME)) if not a.startswith("_")}
        for module in (kf, sklearn.cluster)
    )
    assert ours >= theirs


def test_kmeans_is_the_function():
    model = kf.KMeans(7, random_state=3).fit(X)
    result = kf.kmeans(X, 7, effort="standard", random_state=3)
    np.testing.assert_array_equal(model.cluster_centers_, result.centers)
    assert (model.inertia_, model.n_iter_) == (result.inertia, result.n_iter)


@pytest.mark.parametrize("estimator", ESTIMATORS)
class TestEach:
    @pytest.mark.parametrize("sparse", [False, True])
    def test_methods_agree_with_the_centers(self, estimator, sparse):
        dense = np.pad(X, ((0, 0), (0, 60 * sparse)))
        data = scipy.sparse.csr_array(dense) if sparse else dense
        weights = np.arange(len(X)) % 3
        model = estimator(9, random_state=0).fit(data, sample_weight=weights)
        distances = reference.squared_distances(dense, model.cluster_centers_)
        np.testing.assert_array_equal(model.predict(data), model.labels_)
        np.testing.assert_allclose(model.transform(data), np.sqrt(distances), rtol=1e-12)
        own = distances[np.arange(len(X)), model.labels_]
        assert model.inertia_ == pytest.approx(weights @ own, 1e-12)
        assert model.score(data, sample_weight=weights) == pytest.approx(
            -weights @ distances.min(axis=1), 1e-12
        )

    def test_cost_is_near_scikit_learns(self, estimator):
        data = blobs(5000, 8, 30, spread=2)
        ours, theirs = (
            np.mean([kind(20, random_state=seed).fit(data).inertia_ for seed in range(10)])
            for kind in (estimator, getattr(sklearn.cluster, estimator.__name__))
        )
        assert ours < 1.02 * theirs

    def test_predict_in_another_dtype(self, estimator):
        model = estimator(5, random_state=0).fit(X.astype(np.float32))
        np.testing.assert_array_equal(model.predict(X), model.labels_)
        model.fit(X)
        np.testing.assert_array_equal(model.predict(X.astype(np.float32)), model.labels_)

    def test_pipeline_search_and_routing(self, estimator):
        with sklearn.config_context(enable_metadata_routing=True):
            model = estimator(random_state=0).set_fit_request(sample_weight=True)
            pipeline = make_pipeline(
                StandardScaler().set_fit_request(sample_weight=False),
                model.set_score_request(sample_weight=True),
            )
            grid = {f"{estimator.__name__.lower()}__n_clusters": [2, 5]}
            search = GridSearchCV(pipeline, grid, cv=2).fit(X, sample_weight=np.full(len(X), 3.0))
        best = search.best_estimator_[-1]
        assert best.n_clusters == 5
        unweighted = clone(best).fit(StandardScaler().fit_transform(X))
        assert best.inertia_ == pytest.approx(3 * unweighted.inertia_)

    def test_names_in_and_out(self, estimator):
        model = estimator(2).set_output(transform="pandas")
        prefix = estimator.__name__.lower()
        assert list(model.fit_transform(FRAME).columns) == [f"{prefix}0", f"{prefix}1"]
        assert model.feature_names_in_.tolist() == list("abcd")
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(FRAME[list("dcba")])
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            model.predict(X)
        assert not hasattr(model.fit(X), "feature_names_in_")

    def test_a_failed_fit_changes_nothing(self, estimator):
        model = estimator(3, random_state=0).fit(FRAME)
        before = pickle.dumps(model)
        with pytest.raises(ValueError, match="NaN"):
            model.fit(np.full((10, 2), np.nan))
        assert pickle.dumps(model) == before

    def test_numpy_global_seed_is_followed(self, estimator):
        def fit():
            np.random.seed(0)  # noqa: NPY002
            return estimator(20).fit(X).cluster_centers_

        np.testing.assert_array_equal(fit(), fit())

    def test_pickles_name_only_public_classes(self, estimator):
        named = set()

        class Recorder(pickle.Unpickler):
            def find_class(self, module, name):
                named.add(f"{module}.{name}")
                return super().find_class(module, name)

        stored = pickle.dumps((estimator(4).fit(FRAME), kf.kmeans(X, 4)))
        model, _ = Recorder(io.BytesIO(stored)).load()
        np.testing.assert_array_equal(model.predict(FRAME), model.labels_)
        assert {name for name in named if not name.startswith("numpy")} == {
            "kmeanspp_fast.unpickle"
        }


def test_partial_fit_keeps_running_means():
    model = kf.MiniBatchKMeans(2, init=[[0], [100]])
    model.partial_fit([[1.0], [3], [90]], sample_weight=[2, 2, 2])
    model.partial_fit([[8.0], [120]], sample_weight=[4, 1])
    assert model.cluster_centers_.tolist() == [[5], [100]]
    assert model.n_steps_ == 2


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_bisecting_strategies(strategy):
    many, spread = np.linspace(0, 1, 90), np.linspace(1000, 1100, 10)
    data = np.r_[many, spread][:, None]
    labels = kf.BisectingKMeans(3, bisecting_strategy=strategy, random_state=0).fit_predict(data)
    assert len(set(labels[:90])) == (2 if strategy == "largest_cluster" else 1)


@pytest.mark.parametrize("distinct", [1, 3])
def test_bisecting_with_fewer_distinct_rows_than_clusters(distinct):
    data = X[np.arange(100) % distinct]
    with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({distinct}\)"):
        model = kf.BisectingKMeans(5, bisecting_strategy="largest_cluster").fit(data)
    assert model.cluster_centers_.shape == (5, 4)
    np.testing.assert_array_equal(model.cluster_centers_[model.predict(data)], data)


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_a_weighted_tree_is_the_same_on_any_number_of_threads(strategy):
    X, weights = blobs(12_000, 100), 1 + np.arange(12_000) % 3
    one, three = (
        kf.BisectingKMeans(70, random_state=0, bisecting_strategy=strategy, n_threads=count).fit(
            X, sample_weight=weights
        )
        for count in (1, 3)
    )
    np.testing.assert_array_equal(one.cluster_centers_, three.cluster_centers_)
    np.testing.assert_array_equal(one.labels_, three.predict(X))
    gaps = np.square(X - three.cluster_centers_[three.labels_]).sum(axis=1)
    assert one.inertia_ == three.inertia_ == pytest.approx(weights @ gaps)


@pytest.mark.parametrize("compute_labels", [True, False])
@pytest.mark.parametrize(("n", "k"), [(24, 18), (24, 24), (3000, 900)])
def test_mini_batches_leave_no_cluster_empty(n, k, compute_labels):
    X = np.random.default_rng(0).normal(500, 60, (n, 3))
    for seed in range(20 if n < 100 else 2):
        model = kf.MiniBatchKMeans(k, compute_labels=compute_labels, random_state=seed).fit(X)
        assert len(set(model.predict(X))) == k


def test_mini_batches_warn_of_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
        model = kf.MiniBatchKMeans(5, random_state=0).fit(np.eye(3).repeat(200, axis=0))
    assert model.inertia_ == 0


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize("max_iter", [1, 3])
def test_bisecting_does_not_split_a_lone_row(strategy, max_iter):
    for seed in range(12):
        X = np.random.default_rng(seed).standard_cauchy((100, 2))
        options = {"random_state": seed, "max_iter": max_iter, "bisecting_strategy": strategy}
        assert len(set(kf.BisectingKMeans(10, **options).fit(X).labels_)) == 10


def test_mixed_column_names_are_refused_before_the_fit():
    events = []
    with pytest.raises(TypeError, match="Feature names are only supported"):
        kf.KMeans(2, progress=events.append).fit(pd.DataFrame({"a": [1, 2, 3], 0: [4, 5, 6]}))
    assert not events


def test_estimators_read_text_that_spells_numbers_as_scikit_learn_does():
    model = kf.KMeans(2, init=[[0], [9]]).fit(pd.DataFrame({"zip": ["01", "03", "10"]}))
    assert model.cluster_centers_.tolist() == [[2], [10]]


@pytest.mark.parametrize(
    "name", ["KMeans", "MiniBatchKMeans", "BisectingKMeans", "Clustering", "Sweep", "ProgressEvent"]
)
def test_the_source_of_a_class_can_be_shown(name):
    assert f"class {name}(" in inspect.getsource(getattr(kf, name))


class Subclass(kf.KMeans):
    pass


def test_a_subclass_pickles_as_itself():
    model = pickle.loads(pickle.dumps(Subclass(3).fit(X)))
    assert (type(model), model.cluster_centers_.shape[0]) == (Subclass, 3)


def test_shap_explains_a_model_that_was_fitted_to_a_frame():
    model = kf.KMeans(3, random_state=0).fit(FRAME)
    with warnings.catch_warnings(action="ignore"):  # shap's own
        import shap

        explainer = shap.KernelExplainer(model.predict, FRAME[:20])
        values = explainer.shap_values(FRAME[:4], silent=True)
    np.testing.assert_allclose(
        values.sum(1) + explainer.expected_value, model.labels_[:4], atol=1e-6
    )


RELATIVES = [
    kf.KMedians(3),
    kf.KMedoids(3),
    kf.KMedoids(3, metric="precomputed"),
    kf.KModes(3),
    kf.KPrototypes(3),
]


def expected_failures(estimator):
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": "random draws depend on the rows' order"
        for kind in ("dense", "sparse")
    }
    if isinstance(estimator, kf.KModes):
        failures["check_clustering"] = "its blobs have no two equal values"
    if getattr(estimator, "metric", None) == "precomputed":
        failures["check_clustering"] = "it passes rows, and not their distances"
    return failures


@pytest.mark.filterwarnings("ignore::kmeanspp_fast.FewDistinctRowsWarning")
@parametrize_with_checks(RELATIVES, expected_failed_checks=expected_failures)
def test_scikit_learn_checks_on_the_relatives(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["KMedians", "KMedoids", "KModes", "KPrototypes"])
def test_a_relative_is_its_function(name):
    table = FRAME.round()
    model = getattr(kf, name)(4, random_state=0).fit(table)
    result = getattr(kf, name.lower())(table, 4, random_state=0)
    np.testing.assert_array_equal(model.cluster_centers_, result.centers)
    np.testing.assert_array_equal(model.transform(table).argmin(axis=1), result.labels)
    assert model.score(table) == pytest.approx(-result.inertia)
