"""Pickles that name a class by its public name, so that its module is free to move.

Setting `__module__` would do the same, but would hide the class's source from `inspect`.
"""

import copyreg
import sys
from typing import Any


class PickledByPublicName:
    def __reduce__(self) -> tuple[Any, ...]:
        kind, state = type(self), self.__getstate__()
        if kind.__module__.startswith("kmeanspp_fast."):
            return sys.modules["kmeanspp_fast"].unpickle, (kind.__name__,), state
        return copyreg.__newobj__, (kind,), state  # type: ignore[attr-defined]  # a user's subclass
