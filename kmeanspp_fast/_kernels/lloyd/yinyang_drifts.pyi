from typing import final

from ..search.tiled import TiledSearch

MAX_EPOCHS: int

def epoch_bytes(search: TiledSearch) -> int: ...

@final
class GroupDrifts: ...
