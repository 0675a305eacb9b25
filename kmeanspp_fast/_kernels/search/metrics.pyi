from collections.abc import Callable

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

class ManhattanSearch(Search): ...

class CalledSearch(Search):
    def __init__(
        self,
        rows: Rows,
        centers: Array,
        function: Callable[[int, Array], float],
        errors: list[BaseException],
    ) -> None: ...
