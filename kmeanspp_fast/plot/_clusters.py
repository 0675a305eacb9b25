"""The rows in a plane, with their centres and cells."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._api.functions import assign
from .._data.input.tables import column_names, select_columns
from .._data.memory import Data
from .._model.clustering import Clustering
from .._ops.passes import check_values
from .._util.float_mode import in_default_float_mode
from .._util.result import counted
from .._util.types import Array, MatrixLike
from ._projection import Plane, shown_rows
from ._reading import Labelled, read_labelled
from ._style import AS_TEXT, axes_or_new, colours_apart, dot_area, dots, mark_centers, name_axes

GRID = 700  # pixels on each side of the cells' image
MAX_LISTED = 12  # clusters in a legend
BORDER = (0, 0, 0, 0.7)


@in_default_float_mode
def clusters(
    X: MatrixLike,
    result: Any,
    ax: Axes | None = None,
    *,
    x: Any = None,
    y: Any = None,
    metric: str | None = None,
) -> Axes:
    """The rows, coloured by cluster, and the centres.

    With one or two columns, the centres' cells are drawn too, and distances are to scale. With
    more, the axes are the first two principal components of the rows as they were clustered. Many
    rows are thinned out, but no cluster is left out. Rows in no cluster are grey. A missing
    value is drawn at its centre's, and with "haversine" the plot is a map.

    Parameters
    ----------
    X : array, table or sparse matrix
        The rows that were clustered, or new ones.
    result : Clustering, fitted estimator, or array of shape (n_rows,)
        A model labels X. Plain labels may be numbers or text, and -1 means no cluster. With them,
        and under the cosine metric, each cluster is marked at the mean of its points.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    x, y : name or int, optional
        Two columns of X to use as the axes. They need not have been clustered.
    metric : {"euclidean", "cosine", "haversine", "manhattan"}, optional
        For plain labels. A model knows its own.
    """
    if (x is None) != (y is None):
        raise ValueError("pass both x and y, or neither")
    if not all(isinstance(column, Hashable) for column in (x, y)):
        raise TypeError("x and y must be the names or the numbers of two columns of X")
    in_x = column_names(X) or []
    x, y = (in_x[v] if v not in in_x and v in range(len(in_x)) else v for v in (x, y))
    is_model = isinstance(result, Clustering) or hasattr(result, "fit")
    if not is_model and in_x and x is not None:  # the other columns need not be numbers
        for option, column in zip("xy", (x, y), strict=True):
            if column not in in_x:
                raise _not_a_column(option, column, f"{in_x!r:.200}")
        X = select_columns(X, list(dict.fromkeys([x, y])))
    seen = read_labelled(X, result, metric)
    rows = shown_rows(seen.data, seen.labels + 1)
    if x is None and seen.metric == "haversine":
        points, marks, names, axes = _chosen(X, seen, rows, tuple(seen.features or (0, 1))[::-1])
        names = names if seen.features else ["longitude", "latitude"]
    elif x is None:
        points, marks, names, axes = _projected(seen, rows)
    else:
        points, marks, names, axes = _chosen(X, seen, rows, (x, y))
    labels, k = seen.labels[rows], len(seen.names)
    if marks is None or seen.metric == "cosine":
        with np.errstate(invalid="ignore"):
            totals = [np.bincount(labels + 1, values, k + 1)[1:] for values in (*points.T, None)]
            marks = np.stack(totals[:2], axis=1) / totals[2][:, None]

    ax = axes_or_new(ax)
    drawn = dots(ax, points, dot_area(len(rows)))
    ax.update_datalim(marks[np.isfinite(marks[:, 0])])
    ax.autoscale_view()
    units = np.ones(2)
    if axes is not None and seen.model and seen.model.column_scales is not None:
        units[: len(axes)] = seen.model.column_scales[axes]
    if seen.metric == "haversine" and axes == [1, 0]:  # a degree of longitude is shorter
        units[1] = max(np.cos(np.radians(np.mean(ax.get_ylim()))), 0.2)
    if names[1] and (x is None or axes is not None):
        _make_to_scale(ax, units)
    cells = _cells(ax, seen, marks, axes)
    colours = colours_apart(np.nan_to_num(marks / units), _neighbours(cells))
    drawn.set_facecolor(colours[labels])
    mark_centers(ax, marks, seen.names, colours[:k])
    if axes is not None and seen.model and seen.model.min_size is seen.model.max_size is None:
        _draw_cells(ax, cells, colours)
    name_axes(ax, names)
    if k <= MAX_LISTED:
        _add_legend(ax, seen, colours)
    shown = f", {len(rows):,} of {seen.data.n:,} rows shown" if len(rows) < seen.data.n else ""
    ax.set_title(counted(k, "cluster") + shown)
    return ax


# The points, the centres if they are known, and the axes' names. Last come the model's columns
# along the axes, if the plane is the model's whole space.
type View = tuple[Array, Array | None, list[str], list[int] | None]


def _projected(seen: Labelled, rows: Array) -> View:
    data, model = seen.data, seen.model
    if data.d > 2 or seen.metric == "cosine":
        data = seen.plain
    has_place = seen.data.find_usable()[rows] if data.metric.normalize else slice(None)
    plane = Plane(data, rows[has_place])
    points = np.tile(plane.project(np.zeros((1, data.d))), (len(rows), 1))
    points[has_place] = plane.points
    if model is None:
        return points, None, plane.names, None
    if data.d == 1 and model.columns:
        plane.names[0] = str(model.columns[0])
    centers = model.centers.astype(np.float64)
    marks = plane.project(data.scaling.apply(centers) if data.scaling else centers)
    return points, marks, plane.names, list(range(data.d)) if data.d <= 2 else None


def _chosen(X: MatrixLike, seen: Labelled, rows: Array, pair: tuple[Any, ...]) -> View:
    data, in_x = seen.data, column_names(X) or []
    features = seen.features or []
    values, names, axes = [], [], []
    for option, column in zip("xy", pair, strict=True):
        if column in features or (not in_x and column in range(data.d)):
            axes.append(features.index(column) if features else int(column))
            values.append(_column(data, rows, axes[-1]))
        elif column in in_x:
            check_values(other := Data(select_columns(X, [column])))
            values.append(_column(other, rows, 0))
        else:
            valid = f"{in_x!r:.200}" if in_x else f"0 to {data.d - 1}"
            raise _not_a_column(option, column, valid)
        names.append(str(column) if in_x else f"column {column}")
    points = np.stack(values, axis=1)
    if seen.model is None or len(axes) < 2:
        return points, None, names, None
    return points, seen.model.centers[:, axes], names, axes if data.d == len({*axes}) == 2 else None


def _not_a_column(option: str, column: Any, valid: str) -> ValueError:
    return ValueError(f"{option}={column!r} is not a column of X, whose columns are {valid}")


def _column(data: Data, rows: Array, column: int) -> Array:
    shown = data.subset(rows).as_floats()[:, [column]]
    return np.ravel(shown if isinstance(shown, np.ndarray) else shown.toarray()).astype(np.float64)


def _make_to_scale(ax: Axes, units: Array) -> None:
    """Give these units of x and y one length. Widening a range lets the axes keep their shape."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    box = ax.get_window_extent().size * units
    halves = (np.ptp(limits, axis=1) / box).max() * box / 2
    limits = limits.mean(axis=1)[:, None] + halves[:, None] * (-1, 1)
    ax.set(xlim=limits[0], ylim=limits[1], aspect=units[0] / units[1])


def _cells(ax: Axes, seen: Labelled, marks: Array, axes: list[int] | None) -> Array:
    """Labels for a grid of pixels: the model's if it has one in this plane, else the marks'."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    steps = (np.arange(GRID) + 0.5) / GRID
    pixels = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    if seen.model is None or axes is None:
        places = np.nan_to_num((marks - limits[:, 0]) / np.ptp(limits, axis=1), nan=1e9)
        return assign(pixels, places).reshape(GRID, GRID)
    pixels = (limits[:, 0] + pixels * np.ptp(limits, axis=1))[:, axes]
    if seen.metric == "haversine":
        pixels = pixels.clip((-90, -360), (90, 360))
    return seen.model.predict(pixels).reshape(GRID, GRID)


def _neighbours(cells: Array) -> Array:
    """The pairs of labels that touch."""
    sides = (cells[1:], cells[:-1]), (cells[:, 1:], cells[:, :-1])
    pairs = np.concatenate([np.stack([a[a != b], b[a != b]], axis=1) for a, b in sides])
    return np.unique(pairs[pairs.min(axis=1) >= 0], axis=0)


def _draw_cells(ax: Axes, cells: Array, colours: Array) -> None:
    image = colours[cells] * (1, 1, 1, 0.12)
    image[1:][cells[1:] != cells[:-1]] = image[:, 1:][cells[:, 1:] != cells[:, :-1]] = BORDER
    extent = (*ax.get_xlim(), *ax.get_ylim())
    ax.imshow(image, origin="lower", extent=extent, aspect=ax.get_aspect(), zorder=0)


def _add_legend(ax: Axes, seen: Labelled, colours: Array) -> None:
    sizes = np.roll(np.bincount(seen.labels + 1, minlength=len(colours)), -1)
    names = seen.names + ["none"] * bool(sizes[-1])
    keys = [Line2D([], [], ls="", marker="o", color=colour) for colour in colours[: len(names)]]
    texts = [f"{name} ({size:,})" for name, size in zip(names, sizes, strict=False)]
    legend = ax.legend(
        keys, texts, title="cluster (rows)", fontsize="small", title_fontsize="small",
        loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0,
    )  # fmt: skip
    for text in legend.get_texts():
        text.set(**AS_TEXT)
