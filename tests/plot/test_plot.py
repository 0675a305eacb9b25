"""The plots show the right things, and render."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples
from support import blobs

import kmeanspp_fast as kf
from kmeanspp_fast import reference

matplotlib.use("agg")


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close("all")


def test_clusters_shows_rows_centers_and_cells(ax):
    names = ["cost in $ \\frac{ $", "<b>"]  # the first is not valid as mathematics
    X = pd.DataFrame(blobs(d=2), columns=names)
    result = kf.kmeans(X, 6, random_state=0)
    assert kf.plot.clusters(X, result, ax) is ax
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    dots, crosses = ax.collections
    np.testing.assert_array_equal(crosses.get_offsets(), result.centers)
    np.testing.assert_array_equal(np.sort(dots.get_offsets(), axis=0), np.sort(X, axis=0))
    (left, right, bottom, top), image = ax.images[0].get_extent(), ax.images[0].get_array()
    pixels = ((dots.get_offsets() - (left, bottom)) / (right - left, top - bottom) * 700).astype(
        int
    )
    behind = image[pixels[:, 1], pixels[:, 0], :3]
    assert (behind == dots.get_facecolors()[:, :3]).all(axis=1).mean() > 0.97


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_more_columns_are_shown_as_principal_components(ax, form):
    X = np.maximum(blobs(d=40) - 7, 0)
    model = kf.KMeans(6, random_state=0).fit(X)
    kf.plot.clusters(form(X), model, ax)
    pca = PCA(2).fit(X)
    expected = np.abs(pca.transform(model.cluster_centers_))
    np.testing.assert_allclose(np.abs(ax.collections[1].get_offsets()), expected, atol=1e-4)
    assert f"({pca.explained_variance_ratio_[0]:.0%} of" in ax.get_xlabel()
    assert not ax.images


def test_a_million_rows_are_thinned_but_keep_small_clusters(ax):
    X = np.random.default_rng(0).random((1_000_000, 1), np.float32)
    X[:3] = 1e4
    kf.plot.clusters(X, kf.kmeans(X, 3, random_state=0), ax)
    shown = ax.collections[0].get_offsets()[:, 0]
    assert len(shown) < 32_000
    assert (shown == 1e4).sum() == 3
    assert "of 1,000,000 rows shown" in ax.get_title()


@pytest.mark.parametrize(("criterion", "column"), [("bic", "bic"), ("elbow", "inertia")])
def test_sweep(ax, criterion, column):
    sweep = kf.choose_k(blobs(), range(1, 10), criterion=criterion, random_state=0)
    assert kf.plot.sweep(sweep, ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), sweep.table[column])
    assert ax.lines[1].get_xdata()[0] == sweep.best_k


def test_silhouette(ax):
    X = blobs(spread=3)
    result = kf.kmeans(X, 5, random_state=0)
    assert kf.plot.silhouette(X, result, ax) is ax
    values = silhouette_samples(X, result.labels)
    assert ax.lines[0].get_xdata()[0] == pytest.approx(values.mean())
    widest = [blade.get_paths()[0].vertices[:, 0].max() for blade in ax.collections]
    assert widest == pytest.approx([values[result.labels == c].max() for c in range(5)], abs=1e-6)


def test_seeding_colours_rows_by_their_chance(ax):
    X = blobs(d=2)
    assert kf.plot.seeding(X, 6, ax, random_state=0) is ax
    centers, _ = kf.kmeans_plusplus(X, 6, n_local_trials=1, random_state=0)
    for count, panel in zip((6, 1, 2, 3, 4), (ax, *ax.child_axes), strict=True):
        dots = panel.collections[0]
        masses = reference.nearest(np.asarray(dots.get_offsets()), centers[:count])[1]
        np.testing.assert_allclose(dots.get_array(), masses / masses.max())


def test_new_figures_and_wrong_arguments(ax):
    X = blobs()
    result = kf.kmeans(X, 1)
    assert kf.plot.clusters(X, result).figure is not ax.figure
    with pytest.raises(ValueError, match="at least two clusters"):
        kf.plot.silhouette(X, result)
    with pytest.raises(ValueError, match="one value for each row"):
        kf.plot.clusters(X[:9], result)
    with pytest.raises(TypeError, match="a Clustering or a fitted estimator"):
        kf.plot.clusters(X, result.labels)
    with pytest.raises(TypeError, match="from choose_k"):
        kf.plot.sweep(result)


def test_a_pipeline_is_refused_with_what_to_pass():
    from sklearn.pipeline import make_pipeline

    rows = np.eye(4)
    with pytest.raises(TypeError, match=r"pipeline\[-1\]"):
        kf.plot.clusters(rows, make_pipeline(kf.KMeans(2)).fit(rows))
