"""Where a fit starts: a method by name, the user's function, or the user's centres."""

from collections.abc import Callable
from typing import Any

from .._data.compact import compact, used_columns, widen
from .._data.source import Source
from .._ops.dispatch import arrange
from .._util.options import check_choice
from .._util.types import Array
from .density_peaks import density_peaks
from .first import first
from .forgy import forgy
from .furthest_first import furthest_first, subset_furthest_first
from .given import called_centers, given_centers
from .intelligent import intelligent
from .kmeans_parallel import parallel
from .kmeans_plusplus import check_trials, plusplus
from .lbg import lbg
from .ostrovsky import ostrovsky
from .pooled_plusplus import plusplus_in_passes
from .random_partition import random_partition

# With fewer rows for each centre, greedy seeding reads them all about as often as a fit does.
ROWS_PER_SEEDING_PASS = 200

# Takes the rows, k and a seed, and returns k centres in the rows' dtype.
type Method = Callable[[Any, int, int], Array]


def any_plusplus(
    source: Source, k: int, seed: int, trials: int | None = None, given: Array | None = None
) -> tuple[Array, Array, int]:
    if data := source.in_memory:
        arrange(data, k, is_fit=trials != 1 and data.n < ROWS_PER_SEEDING_PASS * k)
        if given is not None or (is_used := used_columns(data, k)) is None:
            return plusplus(data, k, seed, trials, given)
        used = is_used.nonzero()[0]
        centers, indices, found = plusplus(compact(data, used), k, seed, trials)
        return widen(centers, used, data.d), indices, found
    return plusplus_in_passes(source, k, seed, trials, given)


METHODS: dict[str, Method] = {
    "k-means++": lambda source, k, seed: any_plusplus(source, k, seed)[0],
    "random": forgy,
    "k-means||": parallel,
    "ostrovsky": ostrovsky,
    "random-partition": random_partition,
    "first": first,
    "furthest-first": furthest_first,
    "subset-furthest-first": subset_furthest_first,
    "density": density_peaks,
    "intelligent": intelligent,
    "lbg": lbg,
}
FOR_ANY_SOURCE = ("auto", "k-means++", "random", "k-means||", "first")  # the rest need `Data`
# These take the centres so far as a fourth argument. So does k-means++, in `any_plusplus`.
CONTINUING = {"furthest-first": furthest_first, "subset-furthest-first": subset_furthest_first}
ROW_PICKERS = ("k-means++", "random", "first", *CONTINUING, "density")
DETERMINISTIC = ("first", "intelligent", "lbg")
PARTIAL_READERS = ("random", "first", "subset-furthest-first", "density")  # may miss a NaN


def is_array(init: Any) -> bool:
    return not (isinstance(init, str) or callable(init))


def is_plusplus(init: Any) -> bool:
    return isinstance(init, str) and init in ("auto", "k-means++")


def is_random(init: Any) -> bool:
    """Whether another start could differ."""
    return init not in DETERMINISTIC if isinstance(init, str) else callable(init)


def needs_memory(init: Any) -> bool:
    return isinstance(init, str) and init not in FOR_ANY_SOURCE


def seeding_method(init: Any, source: Source, trials: int | None = None) -> Method:
    if trials is not None:
        if not is_plusplus(init):
            given = repr(init) if isinstance(init, str) else "centers or a function"
            raise ValueError(f"n_local_trials is for init='k-means++', but init is {given}")
        count = check_trials(trials, source)
        return lambda source, k, seed: any_plusplus(source, k, seed, count)[0]
    if isinstance(init, str):
        if init == "auto":
            return METHODS["k-means||" if source.is_remote else "k-means++"]
        check_choice(init, "init", ("auto", *METHODS))
        return METHODS[init]
    if callable(init):
        return lambda data, k, seed: called_centers(init, data, k, seed)
    return lambda data, k, seed: given_centers(init, data, k)
