"""What `choose_k` returns."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._model.clustering import Clustering
from .._model.display import advice, table_html
from .._util.options import check_count
from .._util.pickling import PickledByPublicName
from .._util.types import Array

if TYPE_CHECKING:
    import pandas as pd

# Each score, and its sign where higher is to be better.
SCORES = {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1, "bic": -1, "separation": 1}

type Relabel = Callable[[Array], Any] | None  # takes centres, and returns the labels of X


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(PickledByPublicName):
    """The result of `choose_k`. It prints as a table, and ``sweep[k]`` is the fit for that k.

    Above 100,000 rows, it keeps a reference to X in place of each fit's labels, so X must not
    change. A pickle leaves X out, and its fits other than `best` then have no labels.

    Attributes
    ----------
    best_k : int
        The number of clusters that was chosen.
    best : Clustering
        The fit for `best_k`.
    criterion : str
        The name of the score that made the choice.
    table : dict of ndarray
        The columns "k", "inertia", "silhouette", "calinski_harabasz", "davies_bouldin", "bic" and
        "separation". Lower is better for "davies_bouldin" and "bic", and higher for the other
        scores. NaN marks a score that is not defined, as for k = 1.
    silhouette_sample : int or None
        The size of the sample that the silhouettes used, or None if they used all rows.
    """

    best_k: int
    best: Clustering
    criterion: str
    table: dict[str, Array]
    silhouette_sample: int | None
    # Each default also serves the sweeps that were pickled without that field.
    _: dataclasses.KW_ONLY
    _fits: dict[int, Clustering] | None = None  # whose labels are in a small dtype, or None
    _relabel: Relabel = None
    _elbow: int | None = None
    _total_inertia: float | None = None  # that of one cluster

    @property
    def picks(self) -> dict[str, int]:
        """The k that each criterion prefers, among those that it can judge."""
        picks = {} if self._elbow is None else {"elbow": self._elbow}
        for name in SCORES:
            if name in self.table and not np.isnan(self.table[name]).all():
                picks[name] = int(self.table["k"][best_place(self.table, name)])
        return picks | {self.criterion: self.best_k}

    def __getitem__(self, k: int) -> Clustering:
        """The very fit that the table's line for k describes."""
        if check_count(k, "k") == self.best_k:
            return self.best
        if k not in self.table["k"]:
            raise KeyError(f"k={k} was not tried; the sweep has {self.table['k'].tolist()}")
        if self._fits is None:
            raise KeyError(f"a sweep from before version 0.3 holds only k={self.best_k}")
        return with_labels(self._fits[k], self._relabel)

    def __iter__(self) -> Iterator[int]:
        """The values of k, as for a dict."""
        return map(int, self.table["k"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_relabel": None}

    def to_frame(self) -> "pd.DataFrame":  # noqa: UP037  (so that help() needs no pandas)
        """The table as a pandas DataFrame, with one row for each k."""
        import pandas as pd

        return pd.DataFrame(self.table)

    def _cells(self) -> list[list[str]]:
        """The header, a line for each k, and a last line with each criterion's pick."""
        picks = self.picks | {"k": "pick", "inertia": self.picks.get("elbow", "")}
        columns = [
            [
                name,
                *(format(v, _FORMATS.get(name, ".6g")) for v in values),
                str(picks.get(name, "")),
            ]
            for name, values in self.table.items()
        ]
        return [list(line) for line in zip(*columns, strict=True)]

    def _notes(self) -> list[str]:
        notes = ["The pick under the inertia is its elbow."] * ("elbow" in self.picks)
        if self.silhouette_sample:
            notes.append(f"Silhouettes are from a sample of {self.silhouette_sample:,} rows.")
        if dominant := advice(self.best._dominant):
            notes.append(f"Note that {dominant}.")
        return notes

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths, strict=True)) for line in cells]
        lines[1 + list(self).index(self.best_k)] += f"  <- best by {self.criterion}"
        return "\n".join(lines + self._notes())

    def _repr_html_(self) -> str:
        header, *lines = self._cells()
        title = f"Best by {self.criterion}: k = {self.best_k}"
        note = " ".join(self._notes())
        return table_html(title, header, lines, note, list(self).index(self.best_k))


def best_place(table: dict[str, Array], score: str) -> int:
    values = SCORES[score] * table[score]
    return int(np.where(np.isnan(values), -np.inf, values).argmax())


def with_labels(fit: Clustering, relabel: Relabel) -> Clustering:
    """A sweep's fit as the user gets it."""
    labels = fit.labels
    if labels is not None:
        labels = labels.astype(np.int32)
    elif relabel:
        labels = relabel(fit.centers)
        if isinstance(labels, np.ndarray):
            sizes = np.bincount(labels + 1, minlength=len(fit.sizes) + 1)[1:]
            if (sizes != fit.sizes).any():
                raise ValueError("X has changed since choose_k ran, so its labels cannot be found")
    return dataclasses.replace(fit, centers=fit.centers.copy(), labels=labels)


_FORMATS = {"k": "d", "silhouette": ".4f", "davies_bouldin": ".4f", "separation": ".2f"}
