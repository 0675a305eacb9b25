from typing import final

from ..._util.types import Array
from ..data.rows import Rows

@final
class Count:
    n_filled: int
    def __init__(self, rows: Rows, labels: Array, sizes: Array) -> None: ...
