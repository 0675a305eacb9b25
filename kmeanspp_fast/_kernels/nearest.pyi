from .._types import Array
from .rows import Rows

class Search:
    rows: Rows
    center_array: Array
    finite: bool
    def __init__(self, rows: Rows, centers: Array) -> None: ...
    def assign(self, labels: Array, /) -> None: ...
    def inertia(self, labels: Array, distances: Array | None = None) -> float: ...
