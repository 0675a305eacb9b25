"""CPU detection, built without instruction-set flags so that it runs before a variant loads."""

from .simd cimport x86_level


def supported_x86_variants():
    return ("avx2", "avx512", "avx512vnni")[:x86_level()]
