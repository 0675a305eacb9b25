from typing import final

from ..._util.types import Array
from .rows import Rows

@final
class SparseRows(Rows):
    def __init__(
        self,
        starts: Array,
        columns: Array,
        values: Array,
        d: int,
        dense: bool,
        is_float64: bool,
        weights: Array | None,
        selection: Array | None,
        n_threads: int,
        scales: Array | None = None,
    ) -> None: ...

def find_scales(starts: Array, values: Array, is_float64: bool, scales: Array) -> None: ...
def has_duplicate_columns(starts: Array, columns: Array, d: int) -> bool: ...
def mark_columns(columns: Array, is_used: Array) -> None: ...
