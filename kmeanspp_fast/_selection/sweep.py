"""Fitting a range of k, and scoring each."""

import contextlib
import dataclasses
import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._api import ready, warn_if_few
from .._chunked import open_source
from .._data import Data
from .._distinct import count_distinct_after
from .._fit import fit
from .._float_mode import in_default_float_mode
from .._importance import MOST_BYTES, plain_sample
from .._measure import NO_LABELS, check_values, label, labels_of
from .._options import WrongTypeError, check_choice, check_count, is_cosine, later_seed, seed_from
from .._plan import make_plan
from .._progress import ProgressOption, open_progress
from .._result import Clustering
from .._sampling import Picked, draw_by_weight, join, pick
from .._source import Source
from .._types import Array, MatrixLike, RandomState
from .indices import davies_bouldin, describe, elbow
from .silhouette import SAMPLE_ROWS, mean_silhouette

if TYPE_CHECKING:
    import pandas as pd

# Each score, and its sign where higher is to be better.
SCORES = {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1, "bic": -1}

LEAST_JUDGED = 500  # rows that a silhouette gets from a source in passes, however wide


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The result of `choose_k`. It prints as a table.

    Attributes
    ----------
    best_k : int
    best : Clustering
        The fit for `best_k`.
    criterion : str
        What chose it.
    table : dict of ndarray
        The columns "k", "inertia", "silhouette", "calinski_harabasz", "davies_bouldin" and "bic".
        Higher is better for the third and fourth, and lower for the last two. NaN marks a score
        that is not defined, as for k = 1.
    silhouette_sample : int or None
        The size of the one sample that every silhouette used, or None if they used all rows.
    """

    best_k: int
    best: Clustering
    criterion: str
    table: dict[str, Array]
    silhouette_sample: int | None

    def to_frame(self) -> "pd.DataFrame":  # noqa: UP037  (so that help() needs no pandas)
        """The table as a pandas DataFrame, with one row for each k."""
        import pandas as pd

        return pd.DataFrame(self.table)

    def __repr__(self) -> str:
        columns = [
            [name, *(format(value, _FORMATS.get(name, ".6g")) for value in values)]
            for name, values in self.table.items()
        ]
        columns = [[cell.rjust(max(map(len, cells))) for cell in cells] for cells in columns]
        lines = ["  ".join(cells) for cells in zip(*columns, strict=True)]
        lines[1 + self.table["k"].tolist().index(self.best_k)] += f"  <- best by {self.criterion}"
        if self.silhouette_sample:
            lines.append(f"Silhouettes are from one sample of {self.silhouette_sample:,} rows.")
        return "\n".join(lines)


Sweep.__module__ = "kmeanspp_fast"
_FORMATS = {"k": "d", "silhouette": ".4f", "davies_bouldin": ".4f"}


@in_default_float_mode
def choose_k(
    X: MatrixLike,
    n_clusters: Iterable[int] | None = None,
    *,
    criterion: str = "silhouette",
    effort: str = "best",
    silhouette_rows: int = SAMPLE_ROWS,
    progress: ProgressOption = False,
    sample_weight: Any = None,
    random_state: RandomState = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
) -> Sweep:
    """Cluster X for each of several k, score the results, and pick one.

    Parameters
    ----------
    X, sample_weight, random_state, metric, n_threads
        As in `kmeans`.
    n_clusters : iterable of int, optional
        By default 2 to 15, or to one less than the rows.
    criterion : {"silhouette", "calinski_harabasz", "davies_bouldin", "bic", "elbow"}
        The elbow is the inertia's sharpest bend on logarithmic axes; it needs three values of k,
        and is never the first or last. Only "bic" can pick k = 1. The lowest k wins a tie.
    effort : {"best", "standard", "fast"}, default "best"
        With less, a poor local minimum may mislead the choice.
    silhouette_rows : int, default 10,000
        With more rows than this, silhouettes use one sample of about this size.
    progress : bool or callable, default False
        As in `kmeans`, with one event for each k. Ending early chooses among those done.

    Returns
    -------
    Sweep
    """
    check_choice(criterion, "criterion", (*SCORES, "elbow"))
    plan, seed = make_plan("auto", 1, 300, 1e-4, effort, "lloyd"), seed_from(random_state)
    silhouette_rows = check_count(silhouette_rows, "silhouette_rows", 3)
    source = open_source(X, sample_weight, is_cosine(metric))
    default = range(2, max(min(16, source.n), 3))
    ks = _check_ks(default if n_clusters is None else n_clusters, criterion)
    ready(source, ks[-1], n_threads)
    judged, copies = _rows_to_judge(source, silhouette_rows, seed)
    judged.use_threads(n_threads, judged.n)

    fits, lines, total = [], [], None
    with open_progress(progress) or contextlib.nullcontext() as reporter:
        for k in ks:
            result, _, n_filled = fit(source, k, plan, later_seed(seed, k))
            if total is None:
                total = describe(source, result.centers[:1])[0].within
            fits.append((dataclasses.replace(result, labels=NO_LABELS), n_filled))
            lines.append(_scores(source, judged, copies, result, total))
            if reporter:
                reporter.count("sweep", len(fits), len(ks))
                if reporter.report("sweep", k, result.inertia):
                    break
    table = {name: np.array([line[name] for line in lines]) for name in lines[0]}
    place = _choose(table, criterion)
    best, n_filled = fits[place]
    warn_if_few(count_distinct_after(source, best, n_filled), ks[place])
    best = dataclasses.replace(best, labels=labels_of(source, best.centers))
    return Sweep(ks[place], best, criterion, table, None if copies is None else judged.n)


def _check_ks(n_clusters: Iterable[int], criterion: str) -> list[int]:
    if not isinstance(n_clusters, Iterable):
        raise WrongTypeError(
            f"n_clusters must list the values to try, such as range(2, 16), but is {n_clusters!r}"
        )
    ks = sorted({check_count(k, "each of n_clusters") for k in n_clusters})
    if len(ks) < (least := 3 if criterion == "elbow" else 1):
        raise ValueError(
            f"criterion={criterion!r} needs at least {least} values of k, but got {len(ks)}"
        )
    if ks == [1] and criterion != "bic":
        raise ValueError(f"criterion={criterion!r} is not defined for one cluster")
    return ks


def _rows_to_judge(source: Source, most: int, seed: int) -> tuple[Data, Array | None]:
    """The rows for silhouettes; and if they are a sample, the weights that they had."""
    if isinstance(source, Data):
        if len(source.present_rows()) <= most:
            return source, None
        if source.weights is None:
            sample = plain_sample(source, 1, most, seed)[0]
            return sample, np.full(most, source.weight_unit)
    else:
        most = min(most, max(MOST_BYTES // (source.d * source.dtype.itemsize), LEAST_JUDGED))
        if source.n <= most:
            picked = join(source.scan(_all_rows, operator.add))
            whole = picked.as_data(source, picked.weights)
            whole.weight_unit *= source.weight_unit
            return whole, None
    picked, places, _ = draw_by_weight(source, most, seed)
    sample = picked.as_data(source, np.bincount(places).astype(np.float64))
    return sample, picked.weights * source.weight_unit


def _all_rows(chunk: Data) -> list[Picked]:
    check_values(chunk)
    return [pick(chunk, np.arange(chunk.n), True)]


def _scores(
    source: Source, judged: Data, copies: Array | None, result: Clustering, total: float
) -> dict[str, float]:
    clusters, means, weights = describe(source, result.centers)
    labels = result.labels if judged is source else label(judged, result.centers)
    return {
        "k": len(result.centers),
        "inertia": result.inertia,
        "silhouette": mean_silhouette(judged, labels, copies),
        "calinski_harabasz": clusters.calinski_harabasz(total),
        "davies_bouldin": davies_bouldin(source, result.centers, means, weights),
        "bic": clusters.bic(),
    }


def _choose(table: dict[str, Array], criterion: str) -> int:
    if criterion == "elbow":
        n_done = len(table["k"])
        return elbow(table["k"], table["inertia"]) if n_done >= 3 else n_done - 1
    scores = SCORES[criterion] * table[criterion]
    return int(np.where(np.isnan(scores), -math.inf, scores).argmax())
