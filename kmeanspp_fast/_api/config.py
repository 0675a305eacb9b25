"""Reporting how the package was built and what it runs on."""

from .. import _kernels
from .._kernels.core.team import openmp_threads
from .._util.forks import has_inherited_pool
from .._util.threads import thread_count


def show_config() -> None:
    """Print the instruction set in use, whether OpenMP is built in, and the default threads."""
    from importlib.metadata import version  # which takes longer to import than this package

    print(f"kmeanspp_fast {version('kmeanspp_fast')}")
    available = ", ".join(_kernels.available_variants())
    print(f"instruction set: {_kernels.VARIANT} (available: {available})")
    print(f"OpenMP: {'yes' if openmp_threads() else 'no (built without it)'}")
    print(
        f"threads: {thread_count(None)}{' (forked after OpenMP was loaded)' * has_inherited_pool()}"
    )
