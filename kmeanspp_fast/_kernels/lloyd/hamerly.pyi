from typing_extensions import disjoint_base

from .strategy import RowBounds

@disjoint_base
class Hamerly(RowBounds): ...
