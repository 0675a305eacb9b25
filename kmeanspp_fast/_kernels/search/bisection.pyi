from typing import final

from ..._util.types import Array
from ..data.rows import Rows
from .nearest import Search

@final
class BisectionSearch(Search):
    def __init__(self, rows: Rows, centers: Array) -> None: ...
