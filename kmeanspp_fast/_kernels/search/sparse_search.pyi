from typing import final

from ..._util.types import Array
from .nearest import Search

@final
class SparseSearch(Search):
    def transform(self, out: Array, /) -> None: ...
