"""Running Python code in the default floating-point mode."""

from .simd cimport SavedFloatMode, enter_default_float_mode, restore_float_mode


def call_in_default_mode(function, args, kwargs):
    """Call a function, and then put back the mode that this thread had before."""
    cdef SavedFloatMode saved
    enter_default_float_mode(&saved)
    try:
        return function(*args, **kwargs)
    finally:
        restore_float_mode(&saved)
