from .._types import Array
from .rows import Rows

class Count:
    n_filled: int
    def __init__(self, rows: Rows, labels: Array, sizes: Array) -> None: ...
