from typing import final

from ..._util.types import Array
from .rows import Rows

@final
class UnitVectors:
    in_range: bool
    def __init__(self, rows: Rows, out: Array) -> None: ...

def chords_to_arcs(squares: Array, count: int) -> None: ...
