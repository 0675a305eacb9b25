"""Tables with categories. Kernels read their numeric columns first, and then the categories' codes.

A category's code is its place among the column's values in sorted order, so it does not depend on
the container. A missing one is -1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.options import WrongTypeError
from .._util.result import counted
from .._util.types import Array, MatrixLike
from .input.dtypes import is_missing
from .input.kinds import (
    CATEGORY,
    NUMBER,
    as_quantities,
    from_seconds,
    kind_of,
    split_columns,
)
from .input.levels import factorize, level_key, level_order
from .input.tables import column_names
from .input.values import check_finite
from .metrics import Metric

# Text is an identifier if this share of its values are distinct, among at least so many.
IDENTIFIER_SHARE, MIN_IDENTIFIER_ROWS = 0.9, 10
FIRST_ROWS = 1000  # which mostly show all of a column's values, and so spare a pass


@dataclass(frozen=True)
class Categories:
    """A model stores these fields, so they hold plain values only."""

    kinds: list[str]  # of the columns, in the order of X
    levels: list[list[Any]]  # of each categorical one
    dtype: str  # of the centres

    @property
    def order(self) -> list[int]:
        """The columns of X, as kernels read them."""
        return sorted(range(len(self.kinds)), key=lambda j: self.kinds[j] == CATEGORY)

    def metric(self, gamma: float | None) -> Metric:
        """Without a `gamma`, that of k-modes."""
        return Metric(
            "hamming" if gamma is None else "mixed", skips_gaps=True, coding=self,
            n_levels=tuple(map(len, self.levels)), gamma=1.0 if gamma is None else gamma,
        )  # fmt: skip

    def read_rows(self, X: MatrixLike, n_threads: int | None) -> tuple[Array, ...]:
        return self._read(X, "X", 0)

    def read_centers(self, centers: MatrixLike, name: str) -> Array:
        """A centre's unknown category matches no row's, not even an unknown one."""
        values = np.hstack(self._read(centers, name, 1), dtype=np.float64)
        codes = values[:, len(self.kinds) - len(self.levels) :]
        codes[codes < 0] = np.nan
        check_finite((values[:, np.argsort(self.order)],), name)
        return values

    def _read(self, X: MatrixLike, name: str, unknown: int) -> tuple[Array, ...]:
        columns = _labelled_columns(X, name)
        if len(columns) != len(self.kinds):
            raise ValueError(
                f"{name} has {counted(len(columns), 'column')}, but must have {len(self.kinds)}"
                + "; pass one row as a table, as iloc[[row]] gives it" * (len(columns) == 1)
            )
        coded = []
        for (label, column), levels in zip(
            _categorical(columns, self.kinds), self.levels, strict=True
        ):
            codes, values = factorize(column, subject := f"column {label} of {name}")
            is_text, was_text = (
                {isinstance(v, str) for v in some if not is_missing(v)} for some in (values, levels)
            )
            if is_text and is_text.isdisjoint(was_text):
                raise WrongTypeError(
                    f"{subject} {'holds' if True in is_text else 'does not hold'} text, but the "
                    f"fit's values were like {levels[0]!r}, and so none could match"
                )
            coded.append(_recode(codes, values, levels, unknown))
        return *_quantities(columns, self.kinds, name), *coded

    def write_centers(self, centers: Array) -> Array:
        written, levels = np.empty(centers.shape, object), iter(self.levels)
        for values, j in zip(centers.T, self.order, strict=True):
            if self.kinds[j] == CATEGORY:
                own = next(levels)
                # An empty cluster may have kept a starting centre's unknown category.
                cells = [own[int(code)] if code < len(own) else own[0] for code in values]
            elif self.kinds[j] == NUMBER:
                cells = values.tolist()
            else:
                cells = from_seconds(values, self.kinds[j])
            written[:, j] = np.fromiter(cells, object)
        return written.astype(self.dtype)


def read_categories(
    X: MatrixLike, categorical: Any, has_numbers: bool
) -> tuple[Categories, tuple[Array, ...]]:
    """Learn a table's columns, and read its rows. Without `has_numbers`, all are categories."""
    columns = _labelled_columns(X, "X")
    named = _named_columns(categorical, column_names(X), len(columns))
    kinds = [
        kind_of(column) if has_numbers and j not in named else CATEGORY
        for j, (_, column) in enumerate(columns)
    ]
    all_levels, coded = [], []
    for j, (label, column) in _categorical(enumerate(columns), kinds):
        codes, values = factorize(column, f"column {label} of X")
        is_used = np.zeros(len(values) + 1, bool)
        is_used[codes[:FIRST_ROWS]] = True
        if not is_used[:-1].all():
            is_used[codes] = True
        present = [v for v, is_in in zip(values, is_used, strict=False) if is_in]
        used = {level_key(v): v for v in present if not is_missing(v)}.values()
        if not used:
            raise ValueError(f"column {label} of X has no values: leave it out")
        all_levels.append(levels := sorted(used, key=level_order))
        coded.append(_recode(codes, values, levels, 0))
        if has_numbers and j not in named:
            _refuse_identifier(label, levels, coded[-1])
    dtype = X.dtype if isinstance(X, np.ndarray) and X.dtype.kind not in "TV" else np.dtype(object)
    if set(kinds) == {NUMBER} or (NUMBER in kinds and dtype.kind in "iuf"):
        dtype = np.dtype(np.float64)
    return Categories(kinds, all_levels, dtype.str), (*_quantities(columns, kinds, "X"), *coded)


def _labelled_columns(X: MatrixLike, name: str) -> list[tuple[str, Any]]:
    columns = split_columns(X, name)
    return list(zip(map(repr, column_names(X) or range(len(columns))), columns, strict=True))


def _categorical[Item](columns: Iterable[Item], kinds: list[str]) -> list[Item]:
    return [column for column, kind in zip(columns, kinds, strict=True) if kind == CATEGORY]


def _quantities(columns: list[tuple[str, Any]], kinds: list[str], name: str) -> list[Array]:
    parts = []
    for (label, column), kind in zip(columns, kinds, strict=True):
        if kind != CATEGORY:
            parts.append(part := as_quantities(column, kind, name, label))
            if (is_infinite := np.isinf(part)).any():
                raise ValueError(
                    f"{name} has an infinite value at row {is_infinite.argmax()}, column {label}: "
                    "drop or clip it first"
                )
    return parts


def _recode(codes: Array, values: list[Any], levels: list[Any], unknown: int) -> Array:
    """From codes for `values` to a column of codes for `levels`. Others get one past their end."""
    places = {level_key(level): code for code, level in enumerate(levels)}
    table = [
        -1 if is_missing(v) else places.get(level_key(v), len(levels) + unknown) for v in values
    ]
    dtype = np.int8 if len(levels) < 127 else np.float32 if len(levels) < 1 << 23 else np.float64
    if table == list(range(len(values))):
        return codes.astype(dtype, copy=False)[:, None]
    return np.array([*table, -1], dtype)[codes, None]


def _named_columns(categorical: Any, names: list[Any] | None, d: int) -> set[int]:
    """The places of the columns that the option `categorical` names, numbers or masks."""
    if categorical is None:
        return set()
    is_several = isinstance(categorical, Iterable) and not isinstance(categorical, str)
    wanted = list(categorical) if is_several else [categorical]
    if len(wanted) == d and all(isinstance(flag, bool | np.bool_) for flag in wanted):
        return {j for j, flag in enumerate(wanted) if flag}
    places = set()
    for column in wanted:
        if names and column in names:
            places.add(names.index(column))
        elif isinstance(column, int | np.integer) and type(column) is not bool and -d <= column < d:
            places.add(int(column) % d)
        else:
            valid = f"{names!r:.200}" if names else f"0 to {d - 1}"
            raise WrongTypeError(
                f"categorical has {column!r}, which is not a column of X; those are {valid}"
            )
    return places


def _refuse_identifier(label: str, levels: list[Any], codes: Array) -> None:
    if len(levels) < IDENTIFIER_SHARE * MIN_IDENTIFIER_ROWS:
        return
    n_present = np.count_nonzero(codes >= 0)
    if n_present >= MIN_IDENTIFIER_ROWS and len(levels) >= IDENTIFIER_SHARE * n_present:
        raise ValueError(
            f"column {label} of X looks like an identifier, with {len(levels):,} different values "
            f"in {n_present:,} rows: leave it out, or name it in categorical= if it is a category"
        )
