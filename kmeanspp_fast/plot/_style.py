"""Axes, colours and marks that the plots share."""

from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes

from .._util.types import Array

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # for whatever the user wrote
OUTLINE = [patheffects.withStroke(linewidth=2.5, foreground="white")]
MAX_NUMBERED = 30
# The strong colours and then their pale forms, without the greys.
PALETTE = colormaps["tab20"]([0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13, 17, 19])
GREY = (0.7, 0.7, 0.7, 1.0)  # for rows in no cluster


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.8) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def colours_apart(places: Array, neighbours: Array) -> Array:
    """A colour for each place. Those that repeat lie far apart, and never on a pair of neighbours.

    The last row is for the label -1.
    """
    k, size = len(places), len(PALETTE)
    chosen = np.arange(k)
    if k > size:
        pairs = np.concatenate([neighbours, neighbours[:, ::-1]])
        pairs = pairs[pairs[:, 0].argsort()]
        degrees = np.bincount(pairs[:, 0], minlength=k)
        around = np.split(pairs[:, 1], degrees.cumsum()[:-1])
        gaps: Any = np.full((size, k), np.inf)  # from each place to the nearest of each colour
        for place in np.argsort(-degrees, kind="stable"):
            colour = chosen[place] = gaps[:, place].argmax()
            distances, paired = np.hypot(*(places - places[place]).T), (colour + size // 2) % size
            np.minimum(gaps[colour], distances, out=gaps[colour])
            np.minimum(gaps[paired], 2 * distances, out=gaps[paired])  # the same hue
            gaps[colour, around[place]] = -1
    return np.vstack([PALETTE[chosen], GREY])


def dot_area(n_points: int) -> float:
    return float(np.clip(8000 / n_points, 2, 25))


def dots(ax: Axes, points: Array, area: float, **colouring: Any) -> Any:
    return ax.scatter(points[:, 0], points[:, 1], area, lw=0, rasterized=True, **colouring)


def crosses(ax: Axes, points: Array, area: float, colours: Array | None = None) -> None:
    faces, edges = ("k", "w") if colours is None else (colours, "k")
    ax.scatter(points[:, 0], points[:, 1], area, faces, marker="X", edgecolors=edges, lw=area / 100)


def mark_centers(ax: Axes, points: Array, names: list[str], colours: Array | None = None) -> None:
    crosses(ax, points, float(np.clip(2500 / len(points), 6, 110)), colours)
    for name, point in zip(names, points, strict=True) if len(points) <= MAX_NUMBERED else ():
        if np.isfinite(point).all():
            ax.annotate(
                name, point, (6, 5), textcoords="offset points", path_effects=OUTLINE, **AS_TEXT
            )


def name_axes(ax: Axes, names: list[str]) -> None:
    ax.set_xlabel(names[0], **AS_TEXT)
    ax.set_ylabel(names[1], **AS_TEXT)
    if not names[1]:
        ax.set_yticks([])
