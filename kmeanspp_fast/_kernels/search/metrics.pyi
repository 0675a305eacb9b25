from collections.abc import Callable

from .._types import Array
from .nearest import Search
from .rows import Rows

class ManhattanSearch(Search): ...

class CalledSearch(Search):
    def __init__(
        self,
        rows: Rows,
        centers: Array,
        function: Callable[[int, Array], float],
        errors: list[BaseException],
    ) -> None: ...
