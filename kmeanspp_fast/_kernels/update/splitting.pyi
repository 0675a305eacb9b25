from typing import final

from ..._util.types import Array
from .sums import Sums

@final
class Splitter:
    def __init__(self, sums: Sums, seed: int) -> None: ...
    def split(self, more: Array, jitter: float) -> None: ...
