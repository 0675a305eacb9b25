from ..._util.types import Array
from .rows import Rows

class Directions:
    def __init__(self, rows: Rows, out: Array) -> None: ...
