from typing import final

from ..._util.types import Array
from .nearest_lists import NearestLists

MAX_BOXED_LENGTH: int

@final
class BoxLists:
    def __init__(self, lists: NearestLists, run_rows: int) -> None: ...
    def write(self, labels: Array, distances: Array | None) -> None: ...
