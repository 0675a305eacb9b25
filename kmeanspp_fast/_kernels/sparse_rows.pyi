from .._types import Array
from .rows import Rows

class SparseRows(Rows):
    def __init__(
        self,
        starts: Array,
        columns: Array,
        values: Array,
        d: int,
        dense: bool,
        wide: bool,
        weights: Array | None,
        selection: Array | None,
        n_threads: int,
    ) -> None: ...

def has_repeats(starts: Array, columns: Array, d: int) -> bool: ...
