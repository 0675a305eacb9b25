from typing import final

from ..._util.types import Array
from .nearest import Search

@final
class Queries:
    def __init__(self, search: Search, lists: bool) -> None: ...
    def label(self, X: Array, distances: Array | None, length: int) -> Array | None: ...
