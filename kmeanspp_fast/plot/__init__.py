"""Pictures of clusterings, with matplotlib. Each function draws on `ax`, or on a new figure, and
returns the axes."""

from typing import Any

import numpy as np

from .._api.functions import assign, kmeans_plusplus
from .._data.centers import adopt_centers
from .._data.memory import Data
from .._data.metrics import metric_named
from .._ops.passes import check_values, nearest
from .._selection.result import Sweep
from .._selection.silhouette import SAMPLE_ROWS, as_labels, silhouettes
from .._selection.stratified import sample_by_labels
from .._util.float_mode import in_default_float_mode
from .._util.options import check_count, missing_extra
from .._util.result import counted
from .._util.types import Array, MatrixLike, RandomState
from ._projection import Plane, shown_rows

try:
    from matplotlib import colormaps, patheffects
    from matplotlib.axes import Axes
    from matplotlib.colors import PowerNorm
    from matplotlib.ticker import MaxNLocator
except ModuleNotFoundError as error:
    raise missing_extra("plots", "matplotlib", "plot") from error

__all__ = ["clusters", "seeding", "silhouette", "sweep"]

GRID = 700  # pixels on each side of the cells' image
MAX_NUMBERED = 30
FRAMES = 4  # draws that get a panel of their own
OUTLINE = [patheffects.withStroke(linewidth=2.5, foreground="white")]
TITLES = {
    "silhouette": "silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "bic": "BIC (lower is better)",
    "separation": "separate groups (higher is better)",
}


@in_default_float_mode
def clusters(
    X: MatrixLike, result: Any, ax: Axes | None = None, *, metric: str | None = None
) -> Axes:
    """The rows, coloured by cluster, and the centres.

    With one or two columns, the centres' cells are drawn too. With more, the axes are the first two
    principal components. Many rows are thinned out, but no cluster is left out.

    Parameters
    ----------
    X : array, table or sparse matrix
        The rows that were clustered.
    result : Clustering, or fitted estimator
        Their clustering. Rows that are in no cluster are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    metric : {"euclidean", "cosine"}, optional
        That of the fit. An estimator knows its own.
    """
    data, labels, centers = _unpack(X, result, metric)
    rows = shown_rows(data, labels)
    plane, ax = Plane(data, rows), _axes(ax)
    _dots(ax, plane.points, _dot_area(len(rows)), c=_colours(labels[rows]))
    _mark(ax, plane.project(centers), 0)
    if data.d <= 2:
        _draw_cells(ax, centers, data.metric.name)
    _name_axes(ax, plane)
    shown = f", {len(rows):,} of {data.n:,} rows shown" if len(rows) < data.n else ""
    ax.set_title(counted(len(centers), "cluster") + shown)
    return ax


def sweep(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """The score that chose k, with its choice marked, and the inertia behind it.

    Parameters
    ----------
    sweep : Sweep
        What `choose_k` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    """
    if not isinstance(sweep, Sweep):
        raise TypeError(f"sweep must come from choose_k, but is a {type(sweep).__name__}")
    ax, ks, inertias = _axes(ax), sweep.table["k"], sweep.table["inertia"]
    if sweep.criterion == "elbow":
        ax.plot(ks, inertias, "o-")
        ax.set(ylabel="inertia", yscale="log" if inertias.all() else "linear")
    else:
        ax.plot(ks, sweep.table[sweep.criterion], "o-")
        ax.set_ylabel(TITLES[sweep.criterion], color="C0")
        behind = ax.twinx()
        behind.plot(ks, inertias, ".:", color="0.5")
        behind.set_ylabel("inertia", color="0.4")
    ax.axvline(sweep.best_k, color="C3", lw=1, zorder=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="number of clusters", title=f"best k = {sweep.best_k}")
    return ax


@in_default_float_mode
def silhouette(
    X: MatrixLike, result: Any, ax: Axes | None = None, *, metric: str | None = None
) -> Axes:
    """Each row's silhouette, sorted within its cluster. Above 10,000 rows, those of a sample.

    Parameters
    ----------
    X, result, ax, metric
        As in `clusters`.
    """
    data, labels, _ = _unpack(X, result, metric)
    sample = sample_by_labels(data, labels, SAMPLE_ROWS, 0)
    order, values = silhouettes(*sample)
    if np.isnan(values).any():
        raise ValueError("a silhouette needs at least two clusters")
    present, counts = np.unique(sample.labels[order], return_counts=True)
    sizes, mean = (
        np.bincount(labels)[present],
        np.average(values, weights=sample.rows.weights_of(order)),
    )
    ax, gap = _axes(ax), data.n / len(present) / 12
    tops = np.cumsum(sizes + gap)
    for own, top, size, colour in zip(
        np.split(values, counts.cumsum()[:-1]), tops, sizes, _colours(present), strict=True
    ):
        heights = top - np.linspace(0, size, len(own) + 1)
        ax.fill_betweenx(heights, np.sort(own)[[0, *range(len(own))]], color=colour, lw=0)
    ax.axvline(mean, color="black", ls="--", lw=1)
    numbered = slice(None, None, -(-len(present) // MAX_NUMBERED))
    ax.set_yticks((tops - sizes / 2)[numbered], map(str, present[numbered]))
    shown = f", on {len(order):,} of {data.n:,} rows" if len(order) < data.n else ""
    ax.set(xlabel="silhouette", ylabel="cluster", title=f"mean {mean:.3f}{shown}")
    ax.set(xlim=(min(values.min(), 0) - 0.02, 1), ylim=(tops[-1] + gap, 0))
    return ax


@in_default_float_mode
def seeding(
    X: MatrixLike,
    n_clusters: int,
    ax: Axes | None = None,
    *,
    n_local_trials: int | None = 1,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
) -> Axes:
    """Each row's chance of being drawn next by k-means++, once `n_clusters` centres are chosen.

    Small panels above show the same after each of the first draws.

    Parameters
    ----------
    X, n_clusters, sample_weight, random_state, metric
        As in `kmeans_plusplus`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    n_local_trials : int or None, default 1
        As in `kmeans_plusplus`, but the default here is the published algorithm.
    """
    data = Data(X, sample_weight, metric=metric_named(metric)).without_zero_rows()
    centers, _ = kmeans_plusplus(
        X, check_count(n_clusters, "n_clusters"), n_local_trials=n_local_trials,
        sample_weight=sample_weight, random_state=random_state, metric=metric,
    )  # fmt: skip
    rows = shown_rows(data, None)
    shown, plane, ax = data.subset(rows, np.ones(len(rows))), Plane(data, rows), _axes(ax, 6.4)
    marks = plane.project(centers)

    def draw(panel: Axes, count: int, area: float) -> Any:
        masses = nearest(shown, centers[:count])[1] * data.weights_of(rows)
        order, masses = masses.argsort(), masses / (masses.max() or 1)
        scale = PowerNorm(0.5, 0, 1)
        return _dots(panel, plane.points[order], area, c=masses[order], cmap="plasma_r", norm=scale)

    dots = draw(ax, len(centers), _dot_area(len(rows)))
    _mark(ax, marks, 1)
    _name_axes(ax, plane)
    ax.figure.colorbar(dots, ax=ax, label="weight x D², as a share of the greatest")
    for count in range(1, min(len(centers) - 1, FRAMES) + 1):
        panel = ax.inset_axes(((count - 1) / FRAMES + 0.005, 1.05, 1 / FRAMES - 0.01, 0.26))
        draw(panel, count, _dot_area(len(rows)) / 4)
        _crosses(panel, marks[:count], 35)
        panel.set(xticks=[], yticks=[])
        panel.text(0.04, 0.04, f"after {count}", transform=panel.transAxes, path_effects=OUTLINE)
    return ax


def _unpack(X: MatrixLike, result: Any, metric: str | None) -> tuple[Data, Array, Array]:
    if hasattr(result, "predict"):
        labels, centers = result.predict(X), getattr(result, "cluster_centers_", None)
        if centers is None:
            raise TypeError(
                f"a {type(result).__name__} has no cluster_centers_; for a pipeline, pass "
                "pipeline[:-1].transform(X) and pipeline[-1]"
            )
    elif hasattr(result, "centers"):
        labels, centers = result.labels, result.centers
    else:
        raise TypeError(
            f"result must be a Clustering or a fitted estimator, but is a {type(result).__name__}"
        )
    data = Data(X, metric=metric_named(metric or getattr(result, "metric", "euclidean")))
    centers = adopt_centers(data, centers)
    data.use_threads(None, data.n)
    labels = as_labels(labels, data.n)
    is_shown = (labels >= 0) & data.find_directions() if data.metric.normalize else labels >= 0
    if not is_shown.any():
        raise ValueError("no row of X is in a cluster")
    if not is_shown.all():
        data, labels = data.subset(np.flatnonzero(is_shown)), labels[is_shown]
    check_values(data)
    return data, labels, centers


def _axes(ax: Axes | None, height: float = 4.8) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6.4, height), layout="constrained")[1]


def _colours(labels: Array) -> Array:
    palette = colormaps["tab20"](np.r_[0:20:2, 1:20:2])  # the strong ones first
    return np.asarray(palette[labels % len(palette)])


def _dot_area(n_points: int) -> float:
    return float(np.clip(8000 / n_points, 2, 25))


def _dots(ax: Axes, points: Array, area: float, **colouring: Any) -> Any:
    return ax.scatter(points[:, 0], points[:, 1], area, lw=0, rasterized=True, **colouring)


def _crosses(ax: Axes, points: Array, area: float) -> None:
    ax.scatter(points[:, 0], points[:, 1], area, "k", marker="X", edgecolors="w", lw=area / 90)


def _mark(ax: Axes, points: Array, first_number: int) -> None:
    _crosses(ax, points, float(np.clip(1500 / len(points), 6, 70)))
    for number, point in enumerate(points if len(points) <= MAX_NUMBERED else (), first_number):
        ax.annotate(str(number), point, (5, 4), textcoords="offset points", path_effects=OUTLINE)


def _name_axes(ax: Axes, plane: Plane) -> None:
    as_text: dict[str, Any] = {"parse_math": False, "usetex": False}
    ax.set_xlabel(plane.names[0], **as_text)
    ax.set_ylabel(plane.names[1], **as_text)
    if not plane.names[1]:
        ax.set_yticks([])


def _draw_cells(ax: Axes, centers: Array, metric: str) -> None:
    """Label a grid of pixels, which takes as long for any number of cells."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    steps = (np.arange(GRID) + 0.5) / GRID
    grid = np.stack(np.meshgrid(left + steps * (right - left), bottom + steps * (top - bottom)), -1)
    pixels = grid[..., : centers.shape[1]].reshape(GRID * GRID, -1)
    pixels[~pixels.any(axis=1)] = 1e-300  # the origin has no direction
    cells = assign(pixels, centers, metric=metric).reshape(GRID, GRID)
    image = _colours(cells) * (1, 1, 1, 0.12)
    image[1:][cells[1:] != cells[:-1]] = image[:, 1:][cells[:, 1:] != cells[:, :-1]] = (
        0,
        0,
        0,
        0.7,
    )
    ax.imshow(image, origin="lower", extent=(left, right, bottom, top), aspect="auto", zorder=0)
