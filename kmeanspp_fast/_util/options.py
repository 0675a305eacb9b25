"""Checks on scalar options."""

import math
import os
import warnings
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from .types import RandomState

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
SEEDS = 1 << 64
MAX_CLUSTERS = 1 << 30  # labels are int32


class WrongTypeError(TypeError, ValueError):
    """Also a ValueError, which is what code written for scikit-learn catches."""


def check_count(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    if type(value) is not int and not isinstance(value, np.integer):
        raise WrongTypeError(f"{name} must be an integer, but is {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}, but is {value:,}")
    return int(value)


def check_n_clusters(value: Any, n_rows: int) -> int:
    n_clusters = check_count(value, "n_clusters", most=MAX_CLUSTERS)
    if n_clusters > n_rows:
        raise ValueError(
            f"X has too few rows: n_samples={n_rows} should be >= n_clusters={n_clusters}"
        )
    return n_clusters


def check_n_nearest(value: Any, n_centers: int) -> int | None:
    if value is not None and check_count(value, "n_nearest") > n_centers:
        raise ValueError(f"n_nearest is {value}, but there are only {n_centers} centers")
    return None if value is None else int(value)


def check_tolerance(value: Any, name: str = "tol") -> float:
    if type(value) is not float and not isinstance(value, Real):
        raise WrongTypeError(f"{name} must be a number, but is {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value}")
    return float(value)


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise WrongTypeError(f"{name} must be True or False, but is {value!r}")
    return bool(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}")


def seed_from(random_state: RandomState) -> int:
    """A 64-bit seed for the kernels. A NumPy generator gives it, and so its state advances."""
    if random_state is None:
        return int.from_bytes(os.urandom(8))
    if isinstance(random_state, int | np.integer):
        seed = check_count(random_state, "random_state", 0)
        return seed if seed < SEEDS else hash(seed)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(8))
    raise WrongTypeError(
        "random_state must be None, an integer, or a NumPy Generator or RandomState, "
        f"but is {random_state!r}"
    )


def later_seed(seed: int, number: int) -> int:
    """Another seed, derived from this one. The large step keeps seeds 0, 1, 2 from sharing any."""
    return (seed + number * 0xD1B54A32D192ED03) % SEEDS


def fixed_generator(number: int = 0) -> np.random.Generator:
    """For choices that need no seed. A small seed might be the one that made the user's data."""
    return np.random.default_rng(later_seed(number, -5))


def missing_extra(feature: str, package: str, extra: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"kmeanspp_fast's {feature} need {package}, from the extra [{extra}]: "
        f'run `pip install ".[{extra}]"` in the repository, or `pip install {package}`',
        name=package.replace("scikit-learn", "sklearn"),
    )


def warn(message: str, category: type[Warning]) -> None:
    """A warning that points at the user's own line."""
    warnings.warn(message, category, skip_file_prefixes=(PACKAGE_FOLDER,))
