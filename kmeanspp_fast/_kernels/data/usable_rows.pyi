from typing import final

from ..._util.types import Array
from .rows import Rows

@final
class UsableRows:
    def __init__(self, rows: Rows, out: Array, n_numeric: int = -1) -> None: ...
