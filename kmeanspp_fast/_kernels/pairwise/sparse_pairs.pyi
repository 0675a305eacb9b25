from .all_pairs import AllPairs

class SparsePairs(AllPairs):
    def run(self) -> None: ...
