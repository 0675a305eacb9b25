"""Seeding methods, by name. Each returns k centres in the data's dtype."""

from collections.abc import Callable

from .._data import Data
from .._types import Array
from .forgy import forgy
from .plusplus import plusplus

METHODS: dict[str, Callable[[Data, int, int], Array]] = {
    "k-means++": lambda data, k, seed: plusplus(data, k, seed)[0],
    "random": forgy,
}
