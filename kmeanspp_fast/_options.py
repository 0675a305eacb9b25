"""Checks on scalar options."""

import math
import operator
import os
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from ._types import RandomState

SEEDS = 1 << 64


def check_count(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, int | np.integer):
            raise TypeError(f"{name} must be an integer, but is {value!r}")
        value = operator.index(value)
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}")
    return value


def check_n_clusters(value: Any, n_rows: int) -> int:
    n_clusters = check_count(value, "n_clusters")
    if n_clusters > n_rows:
        raise ValueError(
            f"X has too few rows: n_samples={n_rows} should be >= n_clusters={n_clusters}"
        )
    return n_clusters


def check_tolerance(value: Any) -> float:
    if type(value) is not float and not isinstance(value, Real):
        raise TypeError(f"tol must be a number, but is {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"tol must be finite and not negative, but is {value}")
    return float(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}")


def seed_from(random_state: RandomState) -> int:
    """64 bits to start the kernels' generator with. A NumPy generator moves on by one draw."""
    if random_state is None:
        return int.from_bytes(os.urandom(8))
    if isinstance(random_state, int | np.integer):
        seed = check_count(random_state, "random_state", 0)
        return seed if seed < SEEDS else hash(seed)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    raise TypeError(
        "random_state must be None, an integer, or a NumPy Generator or RandomState, "
        f"but is {random_state!r}"
    )


def later_seed(seed: int, number: int) -> int:
    """The seed of a restart. The step keeps it away from other small seeds' restarts."""
    return (seed + number * 0xD1B54A32D192ED03) % SEEDS
