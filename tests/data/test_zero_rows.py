"""Under the cosine metric, a row of zeros gets the label -1, and has no other effect."""

import dask.array as da
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from support import Sliced, blobs, small_slabs

import kmeanspp_fast as kf
from kmeanspp_fast._seeding import METHODS

rng = np.random.default_rng(0)
DIRECTED = blobs(3000, 4, spread=0.5)
SCATTERED = rng.random((3000, 60)) * (rng.random((3000, 60)) < 0.04)
SCATTERED[np.arange(3000), rng.integers(6, size=3000)] += 2
# The first row, a run longer than any chunk, and scattered ones.
KEPT = np.ones(4200, bool)
KEPT[[0, *range(500, 1500), *range(2000, 3990, 10)]] = False
WEIGHTS = np.arange(4200) % 3
COSINE = {"metric": "cosine", "random_state": 0}


def padded(rows):
    X = np.zeros((len(KEPT), rows.shape[1]), rows.dtype)
    X[KEPT] = rows
    return X


FORMS = {
    "array": (np.asarray, DIRECTED),
    "float32": (np.asfortranarray, np.float32(DIRECTED)),
    "frame": (pd.DataFrame, DIRECTED),
    "sparse": (scipy.sparse.csr_array, SCATTERED),
    "sparse, well filled": (scipy.sparse.csr_array, DIRECTED),
}


@pytest.fixture(params=FORMS)
def pair(request):
    """X, and the same without its rows of zeros."""
    form, rows = FORMS[request.param]
    return form(padded(rows)), form(rows)


@pytest.fixture(params=["slabs", "Dask"])
def in_chunks(request, monkeypatch):
    small_slabs(monkeypatch, 400 * 32)
    return Sliced if request.param == "slabs" else lambda X: da.from_array(X, chunks=(400, -1))


def assert_labels(labels, expected):
    np.testing.assert_array_equal(np.asarray(labels)[KEPT], expected)
    assert set(np.asarray(labels)[~KEPT]) == {-1}


@pytest.mark.parametrize(
    "options", [{}, {"effort": "fast"}, {"effort": "best"}, {"algorithm": "hartigan"}]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fit_is_that_of_the_other_rows(pair, options, weighted):
    weights = (WEIGHTS, WEIGHTS[KEPT]) if weighted else (None, None)
    result, expected = (
        kf.kmeans(X, 5, sample_weight=w, **options, **COSINE)
        for X, w in zip(pair, weights, strict=True)
    )
    assert_labels(result.labels, expected.labels)
    np.testing.assert_array_equal(result.centers, expected.centers)
    np.testing.assert_array_equal(result.sizes, expected.sizes)
    assert result.inertia == pytest.approx(expected.inertia, 1e-12)
    labels, distances = kf.assign(pair[0], result.centers, metric="cosine", return_distances=True)
    assert_labels(labels, expected.labels)
    assert not distances[~KEPT].any()


def test_seeds_are_those_of_the_other_rows(pair):
    rows, expected = (kf.kmeans_plusplus(X, 9, **COSINE)[1] for X in pair)
    np.testing.assert_array_equal(rows, np.flatnonzero(KEPT)[expected])
    for method in METHODS:
        np.testing.assert_array_equal(*(kf.init_centers(X, 5, method, **COSINE) for X in pair))


@pytest.mark.parametrize("estimator", [kf.KMeans, kf.MiniBatchKMeans, kf.BisectingKMeans])
def test_estimators(pair, estimator):
    model, expected = (estimator(5, **COSINE).fit(X) for X in pair)
    assert_labels(model.labels_, expected.labels_)
    assert_labels(model.predict(pair[0]), expected.labels_)
    assert model.score(pair[0]) == pytest.approx(expected.score(pair[1]))
    distances = model.transform(pair[0])
    np.testing.assert_array_equal(distances[KEPT], expected.transform(pair[1]))
    np.testing.assert_allclose(distances[~KEPT], np.sqrt(2))
    assert (model.predict(pair[0][:1]).tolist(), model.score(pair[0][:1])) == ([-1], 0)


def test_a_stream_passes_over_a_batch_of_zeros():
    model = kf.MiniBatchKMeans(3, **COSINE).partial_fit(DIRECTED)
    before = model.cluster_centers_
    assert model.partial_fit(np.zeros((2, 4))).labels_.tolist() == [-1, -1]
    np.testing.assert_array_equal(model.cluster_centers_, before)
    assert_labels(model.partial_fit(padded(DIRECTED)).labels_, model.predict(DIRECTED))


@pytest.mark.filterwarnings("ignore::kmeanspp_fast.RangeEdgeWarning")
def test_scores_and_choices_of_k(pair):
    sweep, expected = (kf.choose_k(X, [3, 6], effort="standard", **COSINE) for X in pair)
    pd.testing.assert_frame_equal(sweep.to_frame(), expected.to_frame())
    assert_labels(sweep.best.labels, expected.best.labels)
    assert kf.silhouette_score(pair[0], sweep.best.labels, **COSINE) == pytest.approx(
        kf.silhouette_score(pair[1], expected.best.labels, **COSINE)
    )
    assert_labels(*(kf.xmeans(X, 8, **COSINE).labels for X in pair))


def test_plots_grey_them_or_leave_them_out(pair):
    result = kf.kmeans(pair[0], 4, **COSINE)
    axes = matplotlib.figure.Figure().subplots(3)
    kf.plot.clusters(pair[0], result, axes[0], metric="cosine")
    kf.plot.seeding(pair[0], 3, axes[1], **COSINE)
    coloured, seeded = (ax.collections[0] for ax in axes[:2])
    assert np.count_nonzero(np.ptp(coloured.get_facecolors()[:, :3], axis=1)) == 3000
    assert len(seeded.get_offsets()) == 3000
    assert np.isfinite(np.vstack([coloured.get_offsets(), seeded.get_offsets()])).all()
    kf.plot.silhouette(pair[0], result, axes[2], metric="cosine")
    score = kf.silhouette_score(pair[0], result.labels, **COSINE)
    assert axes[2].get_title() == f"mean {score:.3f}"


def test_sources_in_chunks(in_chunks):
    X = in_chunks(padded(DIRECTED))
    options = {"init": DIRECTED[:6], "max_iter": 5, "metric": "cosine"}
    result, expected = kf.kmeans(X, 6, **options), kf.kmeans(DIRECTED, 6, **options)
    assert_labels(result.labels, expected.labels)
    np.testing.assert_array_equal(result.sizes, expected.sizes)
    assert result.inertia == pytest.approx(expected.inertia)
    for seed in range(6):
        centers, rows = kf.kmeans_plusplus(X, 6, metric="cosine", random_state=seed)
        chosen = padded(DIRECTED)[rows]
        np.testing.assert_allclose(centers * np.linalg.norm(chosen, axis=1)[:, None], chosen)
    for options in ({"effort": "fast"}, {"init": "random"}, {"init": "k-means||"}):
        result = kf.kmeans(X, 6, **options, **COSINE)
        assert_labels(result.labels, kf.assign(DIRECTED, result.centers, metric="cosine"))
    assert kf.choose_k(X, [6], effort="fast", **COSINE).best.sizes.sum() == 3000


def test_nothing_but_zeros_is_refused(in_chunks):
    for X in (np.zeros((900, 4)), scipy.sparse.csr_array((900, 4)), in_chunks(np.zeros((900, 4)))):
        with pytest.raises(ValueError, match="every row of X with weight is zero"):
            kf.kmeans(X, 2, metric="cosine")
    with pytest.raises(ValueError, match="every row of X with weight is zero"):
        kf.kmeans(in_chunks(padded(DIRECTED)), 2, metric="cosine", sample_weight=~KEPT)
    with pytest.raises(ValueError, match="only 2 are not zero"):
        kf.kmeans([[0, 0], [1, 0], [0, 1]], 3, metric="cosine")


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_fault_beside_them_keeps_its_place(form):
    X = padded(SCATTERED)
    X[4100, 7] = np.nan
    for call in (
        lambda X: kf.kmeans(X, 2, **COSINE),
        kf.KMeans(2, **COSINE).fit(form(SCATTERED)).predict,
    ):
        with pytest.raises(ValueError, match="row 4100, column 7"):
            call(form(X))
