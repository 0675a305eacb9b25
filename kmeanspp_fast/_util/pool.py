"""Running calls side by side, each on one thread. Their kernels release the GIL."""

from collections.abc import Callable, Sequence

from .float_mode import in_default_float_mode


def map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """The first error in the items' order is raised. That, or Ctrl-C, drops the waiting calls."""
    if min(n_threads, len(items)) < 2:
        return list(map(function, items))
    from concurrent.futures import ThreadPoolExecutor  # which is slow to import

    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(in_default_float_mode(function), items))
