from typing import final

from ..._util.types import Array
from .rows import Rows

@final
class Directions:
    def __init__(self, rows: Rows, out: Array) -> None: ...
