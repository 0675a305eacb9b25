from typing_extensions import disjoint_base

from ..data.rows import Rows
from ..search.nearest import Search
from .center_update import CenterUpdate

@disjoint_base
class ClusterMeans(CenterUpdate):
    search: Search
    def __init__(self, search: Search, copy: Rows | None = None) -> None: ...
