from typing import Any

from .._types import Array

def assign_if_small(X: Any, centers: Any, /) -> Array | None: ...
