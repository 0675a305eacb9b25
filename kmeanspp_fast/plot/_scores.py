"""The scores by which a clustering is judged."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from .._selection.result import Sweep
from .._selection.silhouette import SAMPLE_ROWS, silhouettes
from .._selection.stratified import sample_by_labels
from .._util.float_mode import in_default_float_mode
from .._util.types import MatrixLike
from ._reading import read_labelled
from ._style import AS_TEXT, MAX_NUMBERED, PALETTE, axes_or_new

TITLES = {
    "silhouette": "silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "bic": "BIC (lower is better)",
    "separation": "separate groups (higher is better)",
}
# What each axis shows at least, so that a score that hardly changes looks flat.
RANGES = {
    "silhouette": (0, 1),
    "calinski_harabasz": (0, 0),
    "davies_bouldin": (0, 0),
    "separation": (0, 2),
}


def sweep(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """The score that chose k, with its choice marked, and the inertia behind it.

    The elbow is drawn as it was found: on logarithmic axes, from k = 1.

    Parameters
    ----------
    sweep : Sweep
        What `choose_k` returned.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    """
    if not isinstance(sweep, Sweep):
        raise TypeError(f"sweep must come from choose_k, but is a {type(sweep).__name__}")
    ax, ks, inertias = axes_or_new(ax), sweep.table["k"], sweep.table["inertia"]
    if sweep.criterion == "elbow":
        if ks[0] > 1 and sweep._total_inertia is not None:
            ks, inertias = np.append(1, ks), np.append(sweep._total_inertia, inertias)
        ax.plot(ks, inertias, "o-")
        ax.set(ylabel="inertia", xscale="log", yscale="log" if inertias.any() else "linear")
        ticks = np.unique(np.geomspace(ks[0], ks[-1], 10).round().astype(int))
        ax.set_xticks(ticks, map(str, ticks))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.plot(ks, sweep.table[sweep.criterion], "o-")
        ax.set_ylabel(TITLES[sweep.criterion], color="C0")
        ax.update_datalim([(ks[0], value) for value in RANGES.get(sweep.criterion, ())])
        ax.autoscale_view()
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        behind = ax.twinx()
        behind.plot(ks, inertias, ".:", color="0.5")
        behind.set_ylim(bottom=0)
        behind.set_ylabel("inertia", color="0.4")
    ax.axvline(sweep.best_k, color="C3", lw=1, zorder=0)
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
    seen = read_labelled(X, result, metric)
    data, labels = seen.clustered, seen.labels
    if labels.min() < 0:
        data, labels = data.subset(seen.members), labels[seen.members]
    sample = sample_by_labels(data, labels, SAMPLE_ROWS, 0)
    order, values = silhouettes(*sample)
    if np.isnan(values).any():
        raise ValueError("a silhouette needs at least two clusters")
    present, counts = np.unique(sample.labels[order], return_counts=True)
    sizes = np.bincount(labels)[present]
    mean = np.average(values, weights=sample.rows.weights_of(order))
    ax, gap = axes_or_new(ax), data.n / len(present) / 12
    tops = np.cumsum(sizes + gap)
    blades, colours = np.split(values, counts.cumsum()[:-1]), PALETTE[present % len(PALETTE)]
    for own, top, size, colour in zip(blades, tops, sizes, colours, strict=True):
        heights = top - np.linspace(0, size, len(own) + 1)
        ax.fill_betweenx(heights, np.sort(own)[[0, *range(len(own))]], color=colour, lw=0)
    ax.axvline(mean, color="black", ls="--", lw=1)
    numbered = slice(None, None, -(-len(present) // MAX_NUMBERED))
    ax.set_yticks(
        (tops - sizes / 2)[numbered], [seen.names[c] for c in present[numbered]], **AS_TEXT
    )
    shown = f", on {len(order):,} of {data.n:,} rows" if len(order) < data.n else ""
    ax.set(xlabel="silhouette", ylabel="cluster", title=f"mean {mean:.3f}{shown}")
    ax.set(xlim=(min(values.min(), 0) - 0.02, 1), ylim=(tops[-1] + gap, 0))
    return ax
