from typing import Any, final

from ..._util.types import Array
from .nearest import Search

@final
class SmallSearch(Search): ...

def vector_operations(n: int, k: int, d: int) -> float: ...
def assign_if_small(X: Any, centers: Any, /) -> Array | None: ...
