"""Summaries of results, as text and as HTML. Whatever came from the user is escaped."""

from collections.abc import Iterable
from html import escape
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.result import counted
from .._util.types import Array

if TYPE_CHECKING:
    from .clustering import Clustering

MAX_SHOWN_CLUSTERS, MAX_SHOWN_COLUMNS = 40, 20


def headline(result: Clustering) -> str:
    n_clusters, n_columns = result.centers.shape
    kind = ", scaled" if result.column_scales is not None else ""
    if result.metric not in (None, "euclidean"):
        kind += f", {getattr(result.metric, '__name__', result.metric)}"
    kind += ", medoids" * (result.indices is not None)
    if result.sizes is None:
        clusters, columns = counted(n_clusters, "cluster"), counted(n_columns, "column")
        return f"Clustering of {columns} into {clusters}{kind}, without labels"
    n_rows = result.sizes.sum() if result.labels is None else result.labels.shape[0]
    if n_outside := int(n_rows - result.sizes.sum()):
        kind += f", with {counted(n_outside, 'row')} in none"
    ending = "converged in" if result.converged else "stopped after"
    return (
        f"Clustering of {n_rows:,} x {n_columns:,} into {counted(n_clusters, 'cluster')} of "
        f"{result.sizes.min():,} to {result.sizes.max():,} rows{kind}: inertia "
        f"{result.inertia:.6g}, {ending} {counted(result.n_iter, 'step')}"
    )


def advice(dominant: tuple[Any, float] | None) -> str:
    if dominant is None:
        return ""
    name, share = dominant
    shown = f"{share:.0%}" if share < 0.99 else f"{share:.2%}"
    return (
        f"column {name!r} holds {shown} of the variance, and so decides most of the clusters: "
        "pass scale=True, or leave it out if it is an identifier"
    )


def clustering_html(
    title: str, summary: dict[str, Array], names: list[Any], centers: Array, note: str
) -> str:
    more = ["…"] * (len(names) > MAX_SHOWN_COLUMNS)
    header = ["cluster", *summary, *names[:MAX_SHOWN_COLUMNS], *more]
    rows = [
        [
            label,
            *(format_number(v[label]) for v in summary.values()),
            *map(format_number, center),
            *more,
        ]
        for label, center in enumerate(centers[:MAX_SHOWN_CLUSTERS, :MAX_SHOWN_COLUMNS])
    ]
    if len(centers) > MAX_SHOWN_CLUSTERS:
        rows.append(["…"] * len(header))
    return table_html(title, header, rows, note and f"{note[0].upper()}{note[1:]}.")


def table_html(
    title: str, header: list[Any], rows: Iterable[list[Any]], note: str, bold_row: int = -1
) -> str:
    def line(tag: str, cells: list[Any], is_bold: bool = False) -> str:
        style = ' style="font-weight: bold"' if is_bold else ""
        return f"<tr{style}>{''.join(f'<{tag}>{escape(str(c))}</{tag}>' for c in cells)}</tr>"

    body = "".join(line("td", cells, number == bold_row) for number, cells in enumerate(rows))
    # The classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p><table>'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
        f"{f'<p>{escape(note)}</p>' if note else ''}</div>"
    )


def format_number(value: Any) -> str:
    """A category or a date is shown as it is."""
    if not isinstance(value, Real) or isinstance(value, bool | np.timedelta64):
        return str(value)
    value = float(value)
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
