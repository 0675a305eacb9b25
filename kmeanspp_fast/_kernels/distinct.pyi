from .._types import Array
from .rows import Rows

def number_distinct(rows: Rows, indices: Array, limit: int, numbers: Array) -> int: ...
