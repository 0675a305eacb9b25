from typing_extensions import disjoint_base

from ..search.separable import SeparableSearch
from .center_update import CenterUpdate

@disjoint_base
class MemberUpdate(CenterUpdate):
    search: SeparableSearch
    def __init__(self, search: SeparableSearch) -> None: ...
