from .all_pairs import AllPairs

class StreamedPairs(AllPairs):
    def run(self) -> None: ...
