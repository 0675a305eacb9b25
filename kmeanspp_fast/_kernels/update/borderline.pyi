from typing import final

from ..._util.types import Array
from ..search.nearest import Search

SPARE_ROWS: int

@final
class Borderline:
    def __init__(self, search: Search, members: Array, listed: Array, costs: Array) -> None: ...
    def sort_out(self, labels: Array, cutoff: float) -> tuple[int, float]: ...
