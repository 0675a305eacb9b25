"""Where a fit starts: a method by name, the user's function, or the user's centres."""

from collections.abc import Callable
from typing import Any

from .._data import Data
from .._options import check_choice
from .._types import Array
from .forgy import forgy
from .given import called_centers, given_centers
from .plusplus import plusplus

# Takes the data, k and a seed, and returns k centres in the data's dtype.
Method = Callable[[Data, int, int], Array]

METHODS: dict[str, Method] = {
    "k-means++": lambda data, k, seed: plusplus(data, k, seed)[0],
    "random": forgy,
}


def is_random(init: Any) -> bool:
    """Whether another start could differ."""
    return isinstance(init, str) or callable(init)


def seeding_method(init: Any, name: str = "init") -> Method:
    if isinstance(init, str):
        check_choice(init, name, ("auto", *METHODS))
        return METHODS["k-means++" if init == "auto" else init]
    if callable(init):
        return lambda data, k, seed: called_centers(init, data, k, seed)
    return lambda data, k, seed: given_centers(init, data, k)
