from typing import final

from .sums import Sums

@final
class SparseSums(Sums): ...
