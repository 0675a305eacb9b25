from ..._util.types import Array
from .nearest import Search

class Transform:
    def __init__(self, search: Search, out: Array) -> None: ...
