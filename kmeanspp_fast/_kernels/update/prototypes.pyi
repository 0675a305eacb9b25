from typing import final

from ..._util.types import Array
from ..search.separable import SeparableSearch
from .members import MemberUpdate

@final
class Prototypes(MemberUpdate):
    def __init__(self, search: SeparableSearch, n_levels: Array) -> None: ...
