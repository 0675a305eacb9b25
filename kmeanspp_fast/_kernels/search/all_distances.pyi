from typing import Self, final

from ..._util.types import Array
from .nearest import Search

@final
class AllDistances:
    def __new__(cls, search: Search, out: Array) -> Self: ...
