from typing import final

from ..._util.types import Array
from .rows import Rows

MAX_DUPLICATE_RUN_ROWS: int

@final
class Duplicates:
    n_distinct: int
    def __init__(self, rows: Rows, run_rows: int) -> None: ...
    def describe(self, firsts: Array, counts: Array) -> None: ...
    def spread(self, distinct_labels: Array, labels: Array) -> None: ...
