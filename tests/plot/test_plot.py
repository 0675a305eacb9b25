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
        ax.figure.canvas.draw()
        assert panel.get_window_extent().y1 <= ax.get_window_extent().y1 + 1e-6
    assert [text.get_text() for text in ax.texts] == list("012345")


def test_new_figures_and_wrong_arguments(ax):
    X = blobs()
    result = kf.kmeans(X, 1)
    assert kf.plot.clusters(X, result).figure is not ax.figure
    with pytest.raises(ValueError, match="at least two clusters"):
        kf.plot.silhouette(X, result)
    with pytest.raises(ValueError, match="one value for each row"):
        kf.plot.clusters(X[:9], result.labels)
    with pytest.raises(TypeError, match="a Clustering, a fitted estimator or a label"):
        kf.plot.clusters(X, 3)
    with pytest.raises(ValueError, match="y=7 is not a column of X, whose columns are 0 to 4"):
        kf.plot.clusters(X, result, x=0, y=7)
    with pytest.raises(TypeError, match="from choose_k"):
        kf.plot.sweep(result)


def test_a_pipeline_is_refused_with_what_to_pass():
    from sklearn.pipeline import make_pipeline

    rows = np.eye(4)
    with pytest.raises(TypeError, match=r"pipeline\[-1\]"):
        kf.plot.clusters(rows, make_pipeline(kf.KMeans(2)).fit(rows))


def test_a_scaled_model_is_drawn_in_the_units_of_x_and_to_its_own_scale(ax):
    table = pd.DataFrame(blobs(d=2) * [1, 1000], columns=["a", "b"])
    result = kf.kmeans(table, 6, scale=True, random_state=0)
    kf.plot.clusters(table.assign(note="text"), result, ax, x="b", y="a")
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), result.centers[:, ::-1])
    assert ax.get_aspect() == pytest.approx(table["b"].std() / table["a"].std())
    (left, right, bottom, top), image = ax.images[0].get_extent(), ax.images[0].get_array()
    x, y = ((result.centers[:, ::-1] - (left, bottom)) / (right - left, top - bottom) * 700).T
    behind = image[y.astype(int), x.astype(int), :3]
    np.testing.assert_array_equal(behind, ax.collections[1].get_facecolors()[:, :3])


def test_an_axis_may_be_a_column_that_was_not_clustered(ax):
    table = pd.DataFrame(blobs(d=3), columns=list("abc"))
    result = kf.kmeans(table[["a", "b"]], 4, random_state=0)
    kf.plot.clusters(table, result, ax, x="a", y=2)
    means = table.groupby(result.labels).mean()[["a", "c"]]
    np.testing.assert_allclose(ax.collections[1].get_offsets(), means)
    assert not ax.images


def test_plain_labels(ax):
    table = pd.DataFrame({"a": [0.0, 2, 9, 5], "b": [1.0, 1, 3, 5], "kind": ["$", "$", "_x", "_x"]})
    kf.plot.clusters(table, table["kind"], ax, x="a", y="b")
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), [[1, 1], [7, 4]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$ (2)", "_x (2)"]
    dots = kf.plot.clusters(table[["a", "b"]], [90210, 90210, -1, 7]).collections[0]
    is_grey = np.ptp(dots.get_facecolors()[:, :3], axis=1) == 0
    np.testing.assert_array_equal(dots.get_offsets()[is_grey], [[9, 3]])


def test_neighbours_never_share_a_colour(ax):
    X = np.random.default_rng(0).random((5000, 2))
    result = kf.kmeans(X, 150, random_state=0)
    colours = kf.plot.clusters(X, result, ax).collections[1].get_facecolors()
    first, second = reference.squared_distances(X, result.centers).argsort(axis=1)[:, :2].T
    assert (colours[first] != colours[second]).any(axis=1).all()


def test_cosine_is_remembered_and_its_marks_lie_among_their_points(ax):
    X = blobs(d=30, spread=12) * np.random.default_rng(0).uniform(0.1, 10, (600, 1))
    result = kf.kmeans(X, 3, metric="cosine", random_state=0)
    dots, marks = kf.plot.clusters(X, result, ax).collections
    for mark, colour in zip(marks.get_offsets(), marks.get_facecolors(), strict=True):
        own = dots.get_offsets()[(dots.get_facecolors() == colour).all(axis=1)]
        np.testing.assert_allclose(mark, own.mean(axis=0))
    mean = kf.plot.silhouette(X, result).lines[0].get_xdata()[0]
    assert mean == pytest.approx(kf.silhouette_score(X, result.labels, metric="cosine"))


def test_a_silhouette_is_in_scaled_units(ax):
    X = blobs() * [1, 10, 100, 1e3, 1e4]
    result = kf.kmeans(X, 6, scale=True, random_state=0)
    mean = kf.plot.silhouette(X, result, ax).lines[0].get_xdata()[0]
    assert mean == pytest.approx(silhouette_samples(X / X.std(axis=0), result.labels).mean())


def test_a_sweep_shows_a_flat_score_as_flat_and_the_elbow_on_its_own_axes(ax):
    sweep = kf.choose_k(blobs(), range(3, 12), criterion="elbow", random_state=0)
    kf.plot.sweep(sweep, ax)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    assert ax.lines[0].get_xydata()[0] == pytest.approx([1, 600 * blobs().var(axis=0).sum()])
    X = np.random.default_rng(0).random((500, 2))
    low, high = kf.plot.sweep(kf.choose_k(X, criterion="silhouette", random_state=0)).get_ylim()
    assert low <= 0 < 1 <= high


def test_profile_is_in_standard_deviations(ax):
    table = pd.DataFrame(blobs(d=3) * [1, 100, 0], columns=["$\\frac{$", "b", "constant"])
    result = kf.kmeans(table, 4, scale=True, random_state=0)
    assert kf.plot.profile(table, result, ax) is ax
    expected = (table.groupby(result.labels).mean() - table.mean()) / table.std(ddof=0)
    np.testing.assert_allclose(ax.images[0].get_array(), expected.fillna(0))
    assert [text.get_text() for text in ax.get_xticklabels()] == list(table)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_profile_of_text_is_its_topics_words(ax, form):
    rng, topics = np.random.default_rng(0), np.arange(300) % 3
    counts = (rng.random((300, 500)) < 0.01) * 1.0
    counts[np.arange(300), 100 + topics] = 3
    counts[:, 0] = 5  # a word that every document has
    kf.plot.profile(form(counts), topics, ax, names=[f"w{j}" for j in range(500)])
    words = np.reshape([text.get_text() for text in ax.texts], (3, -1))
    assert words[:, 0].tolist() == ["w100", "w101", "w102"]
    assert "w0" not in words
