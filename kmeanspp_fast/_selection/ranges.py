"""The values of k that `choose_k` tries: the user's, or a range that grows to suit the data."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .._data.memory import Data
from .._refine.lloyd import Lloyd
from .._seeding.kmeans_plusplus import plusplus
from .._util.options import WrongTypeError, check_count, check_n_clusters, later_seed
from .resolution import Resolution
from .separation import count_clear_groups

FIRST_MOST = 15  # every k up to this is tried
# Many clusters that fill a region evenly show no sign of themselves at a small k. So quick fits to
# a sample look ahead, at values of k that grow by this factor, while clusters have so many rows.
SCOUT_GROWTH, SCOUT_ROWS_PER_CLUSTER, MAX_SCOUTED = 1.5, 8, 600
SCOUT_STEPS, SCOUT_FALL, SPARSE_CENTER_VALUES = 30, 1e-3, 1 << 22
REACH, REACH_SHARE = 3, 0.04  # the search ends once the best k has been compared this far each way


def listed_ks(n_clusters: int | Iterable[int] | None, criterion: str, n_rows: int) -> list[int]:
    """A single number is the largest k. The range stops at one less than the rows."""
    if n_clusters is None:
        n_clusters = range(2, max(min(FIRST_MOST + 1, n_rows), 3))
    if isinstance(n_clusters, int | np.integer):
        least = 1 if criterion in ("bic", "separation") else 2
        most = check_count(n_clusters, "n_clusters", least)
        n_clusters = range(least, max(min(most, n_rows - 1), least) + 1)
    if not isinstance(n_clusters, Iterable):
        raise WrongTypeError(
            "n_clusters must be the largest k to try, or list the values, such as range(2, 16), "
            f"but is {n_clusters!r}"
        )
    if isinstance(n_clusters, range) and n_clusters:
        check_n_clusters(max(n_clusters[0], n_clusters[-1], 1), n_rows)
    # Checked one by one, so that an endless iterator stops at the first value that is too large.
    ks = sorted(
        {check_n_clusters(check_count(k, "each of n_clusters"), n_rows) for k in n_clusters}
    )
    if len(ks) < (least := 3 if criterion == "elbow" else 1):
        raise ValueError(
            f"criterion={criterion!r} needs at least {least} values of k, but got {len(ks)}"
        )
    if ks == [1] and criterion not in ("bic", "separation"):
        raise ValueError(f"criterion={criterion!r} is not defined for one cluster")
    return ks


def growing_range(
    sample: Data, resolution: Resolution, n_rows: int, seed: int, best_k: Callable[[], int]
) -> Iterator[int]:
    """`best_k` gives the best of the values so far, each of which is scored before the next."""
    most = max(n_rows - 1, 1)
    tried = set(range(1, min(FIRST_MOST, most) + 1))
    yield from sorted(tried)
    wanted = _around(_count_groups(sample, resolution, seed), most)
    while untried := sorted((wanted | _around(best_k(), most)) - tried):
        yield from untried
        tried.update(untried)


def _around(k: int, most: int) -> set[int]:
    reach = max(REACH, math.ceil(REACH_SHARE * k))
    return set(range(max(k - reach, 1), min(k + reach, most) + 1))


def _count_groups(sample: Data, resolution: Resolution, seed: int) -> int:
    """The most groups that any of the quick fits finds clear valleys between."""
    n_rows = len(sample.present_rows())
    if sample.is_sparse:  # the dense centres should not outgrow the sample by much
        n_rows = min(n_rows, SCOUT_ROWS_PER_CLUSTER * SPARSE_CENTER_VALUES // sample.d)
    most, found = min(n_rows // SCOUT_ROWS_PER_CLUSTER, MAX_SCOUTED), 1
    k = FIRST_MOST
    # Past that limit, they go on while most of the clusters are real.
    while k < most or (2 * found > k and 2 * k < n_rows):
        k = math.ceil(SCOUT_GROWTH * k)
        start = plusplus(sample, k, later_seed(seed, -k))[0]
        result = Lloyd(sample, k).run(start, SCOUT_STEPS, 0.0, least_fall=SCOUT_FALL)
        found = max(found, count_clear_groups(sample, result.centers, result.sizes, resolution))
    return found
