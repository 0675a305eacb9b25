"""Keeping results independent of the caller's floating-point mode.

Loading a library built with -ffast-math, or calling `torch.set_flush_denormal`, makes a thread
treat subnormal numbers as zero. NumPy's arithmetic is affected as much as the kernels' is.
"""

from collections.abc import Callable
from functools import wraps

from .._kernels.core.float_mode import call_in_default_mode


def in_default_float_mode[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """For every way into the package, and for the user's callbacks, which may change the mode."""

    @wraps(function)
    def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return call_in_default_mode(function, args, kwargs)

    return wrapper
