from typing import final

from ..._util.types import Array
from ..data.rows import Rows

@final
class SoftMeans:
    def __init__(self, rows: Rows, centers: Array, labels: Array, distances: Array) -> None: ...
    def move(self, softness: float, stride: float) -> None: ...
