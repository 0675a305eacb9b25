"""What `choose_k` returns."""

import dataclasses
from typing import TYPE_CHECKING

from .._util.pickling import PickledByPublicName
from .._util.result import Clustering
from .._util.types import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(PickledByPublicName):
    """The result of `choose_k`. It prints as a table.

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
            lines.append(f"Silhouettes are from a sample of {self.silhouette_sample:,} rows.")
        return "\n".join(lines)


_FORMATS = {"k": "d", "silhouette": ".4f", "davies_bouldin": ".4f", "separation": ".2f"}
