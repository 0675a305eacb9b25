from ..._util.types import Array
from .nearest import Search

class SparseSearch(Search):
    def transform(self, out: Array, /) -> None: ...
