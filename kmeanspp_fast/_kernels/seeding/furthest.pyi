from typing import final

from ..._util.types import Array
from ..search.nearest import Search

@final
class Traversal:
    def __init__(self, search: Search, distances: Array) -> None: ...
    def fill(self, centers: Array, row: int, floor: float) -> int: ...
