from typing import final

from ..._util.types import Array
from .all_pairs import AllPairs

@final
class SymmetricPairs(AllPairs):
    def run(self, origins: Array, scale: float) -> None: ...
