from typing import final

from ..._util.types import Array
from .nearest import Search

def list_thread_bytes(k: int) -> int: ...

@final
class NearestLists:
    def __init__(self, search: Search) -> None: ...
    def write(self, labels: Array, distances: Array | None) -> None: ...
