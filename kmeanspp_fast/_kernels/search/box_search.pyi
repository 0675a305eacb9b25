from typing import final

from ..._util.types import Array
from .nearest import Search

@final
class BoxPass:
    in_range: bool
    def __init__(self, search: Search, labels: Array, run_rows: int) -> None: ...
