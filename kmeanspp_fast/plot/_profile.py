"""What sets each cluster apart from the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._data.memory import DENSE_SHARE
from .._model.display import format_number
from .._ops.moments import column_moments
from .._ops.passes import means_of
from .._util.float_mode import in_default_float_mode
from .._util.types import Array, MatrixLike
from ._reading import read_labelled
from ._style import AS_TEXT, axes_or_new

MAX_COLUMNS, MAX_CLUSTERS = 30, 60
TOP_COLUMNS, MAX_NAME_LENGTH = 7, 16  # of wide data
MAX_WRITTEN_COLUMNS = 16  # with more, the cells are too narrow for their numbers


@in_default_float_mode
def profile(
    X: MatrixLike, result: Any, ax: Axes | None = None, *, names: Sequence[Any] | None = None
) -> Axes:
    """A heat map of how far each cluster's mean lies from the overall mean, in each column.

    Colours are in standard deviations, and the numbers are the means in the units of X. With more
    than 30 columns, each cluster has a line of the seven columns in which it differs most. If the
    rows are mostly zeros, those are the columns in which it most exceeds the mean, which for text
    are its topic's words. Of more than 60 clusters, the largest are shown.

    Parameters
    ----------
    X, result, ax
        As in `clusters`.
    names : sequence of length n_columns, optional
        The columns' names, such as a vectoriser's ``get_feature_names_out()``. A table has its own.
    """
    seen = read_labelled(X, result, None)
    data, labels, k = seen.data, seen.labels, len(seen.names)
    if names is not None and len(names) != data.d:
        raise ValueError(f"names has {len(names)} entries, but X has {data.d} columns")
    columns = list(seen.features or range(data.d) if names is None else names)
    if labels.min() < 0:
        data, labels = data.subset(seen.members), labels[seen.members]
    sizes = np.bincount(labels, minlength=k)
    shown = np.sort(np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MAX_CLUSTERS)])
    means, overall = means_of(data, labels, k)[0][shown], column_moments(data)
    gaps, is_wide = means - overall.means, data.d > MAX_COLUMNS
    # In standard deviations, a rare word would outrank the words that a topic is made of.
    is_text = is_wide and data.probe_nonzeros() < 2 * DENSE_SHARE * data.d
    if not is_text:
        gaps = np.divide(
            gaps, overall.deviations, np.zeros_like(gaps), where=overall.deviations > 0
        )

    width = 10 if is_wide else min(3.2 + 0.55 * data.d, 13)
    ax = axes_or_new(ax, width, 1.2 + 1.2 * (not is_wide) + max(0.24 * len(shown), 1.8))
    if is_wide:
        top = np.argsort(-(gaps if is_text else np.abs(gaps)), axis=1, kind="stable")
        top = top[:, :TOP_COLUMNS]
        gaps = np.take_along_axis(gaps, top, axis=1)
        texts = [[_shortened(str(columns[j])) for j in line] for line in top]
        ax.set(xticks=[], xlabel="the columns that differ most, from left to right")
    else:
        texts = [list(map(format_number, line)) for line in means if data.d <= MAX_WRITTEN_COLUMNS]
        ax.set_xticks(range(data.d), map(str, columns), rotation=40, ha="right", **AS_TEXT)
    _draw_map(ax, gaps, texts, not is_text)
    lines = [f"{seen.names[c]} ({sizes[c]:,})" for c in shown]
    ax.set_yticks(range(len(shown)), lines, **AS_TEXT)
    ax.set_ylabel("cluster (rows)")
    if len(shown) < np.count_nonzero(sizes):
        ax.set_title(f"the {len(shown)} largest of {k:,} clusters")
    return ax


def _draw_map(ax: Axes, gaps: Array, texts: list[list[str]], is_standardised: bool) -> None:
    # One tiny, far cluster must not wash out the others, nor must slight differences look large.
    limit = float(np.quantile(np.abs(gaps), 0.97) or np.abs(gaps).max() or 1)
    limit = max(limit, 1) if is_standardised else limit
    image = ax.imshow(gaps, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    unit = "standard deviations" if is_standardised else "difference"
    ax.figure.colorbar(image, ax=ax, extend="both", label=f"{unit}\nfrom the mean")
    for row, line in enumerate(texts):
        for place, text in enumerate(line):
            colour = "white" if abs(gaps[row, place]) > 0.6 * limit else "black"
            ax.text(place, row, text, ha="center", va="center", size=8, color=colour, **AS_TEXT)


def _shortened(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 1]}…"
