from typing import final

from ..._util.types import Array
from .sums import Sums

@final
class WardMerger:
    def __init__(self, sums: Sums) -> None: ...
    def merge(self, fewer: Array, /) -> None: ...
