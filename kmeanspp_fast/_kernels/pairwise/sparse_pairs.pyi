from typing import final

from .all_pairs import AllPairs

@final
class SparsePairs(AllPairs):
    def run(self) -> None: ...
