from typing import final

from .all_pairs import AllPairs

@final
class StreamedPairs(AllPairs):
    def run(self) -> None: ...
