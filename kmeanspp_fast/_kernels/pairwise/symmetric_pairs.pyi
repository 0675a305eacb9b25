from ..._util.types import Array
from .all_pairs import AllPairs

class SymmetricPairs(AllPairs):
    def run(self, origins: Array, scale: float) -> None: ...
