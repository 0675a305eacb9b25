"""How k-means++ draws its centres."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from .._api.seeding import kmeans_plusplus
from .._data.memory import Data
from .._data.metrics import metric_named
from .._ops.passes import nearest
from .._util.float_mode import in_default_float_mode
from .._util.options import check_count
from .._util.result import counted
from .._util.types import MatrixLike, RandomState
from ._projection import Plane, shown_rows
from ._style import OUTLINE, axes_or_new, crosses, dot_area, dots, mark_centers, name_axes

FRAMES, PANEL_HEIGHT = 4, 0.22  # the draws that get a panel of their own, and its share of the axes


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

    Small panels along the top show the same after each of the first draws.

    Parameters
    ----------
    X, n_clusters, sample_weight, random_state, metric
        As in `kmeans_plusplus`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    n_local_trials : int or None, default 1
        As in `kmeans_plusplus`, but the default here is the published algorithm.
    """
    data = Data(X, sample_weight, metric=metric_named(metric)).without_unusable_rows()
    centers, _ = kmeans_plusplus(
        X, check_count(n_clusters, "n_clusters"), n_local_trials=n_local_trials,
        sample_weight=sample_weight, random_state=random_state, metric=metric,
    )  # fmt: skip
    rows = shown_rows(data, None)
    shown, plane, ax = (
        data.subset(rows, np.ones(len(rows))),
        Plane(data, rows),
        axes_or_new(ax, 6.4, 6.4),
    )
    marks = plane.project(centers)

    def draw(panel: Axes, count: int, area: float) -> Any:
        masses = nearest(shown, centers[:count])[1] * data.weights_of(rows)
        order, masses = masses.argsort(), masses / (masses.max() or 1)
        scale = PowerNorm(0.5, 0, 1)
        return dots(panel, plane.points[order], area, c=masses[order], cmap="plasma_r", norm=scale)

    coloured = draw(ax, len(centers), dot_area(len(rows)))
    mark_centers(ax, marks, list(map(str, range(len(marks)))))
    name_axes(ax, plane.names)
    ax.figure.colorbar(coloured, ax=ax, label="weight x D², as a share of the greatest")
    if len(centers) > 1:  # the panels lie within the axes, above the rows
        bottom, top = ax.get_ylim()
        ax.set_yticks([tick for tick in ax.get_yticks() if bottom <= tick <= top])
        ax.set_ylim(bottom, bottom + (top - bottom) / (1 - PANEL_HEIGHT))
    for count in range(1, min(len(centers) - 1, FRAMES) + 1):
        panel = ax.inset_axes(((count - 1) / FRAMES, 1 - PANEL_HEIGHT, 1 / FRAMES, PANEL_HEIGHT))
        draw(panel, count, dot_area(len(rows)) / 4)
        crosses(panel, marks[:count], 35)
        panel.set(xticks=[], yticks=[])
        caption = counted(count, "centre")
        panel.text(0.04, 0.04, caption, transform=panel.transAxes, path_effects=OUTLINE)
    return ax
