"""CPU detection, built without instruction-set flags so that it runs before a variant loads."""

from .simd cimport (
    RUNS_AVX2, RUNS_AVX512, RUNS_AVX512_VNNI, RUNS_AVX_VNNI, RUNS_DOTPROD, cpu_features,
)


def supported_variants():
    """Of those that need a feature, from the least preferred to the most."""
    needs = {
        "neondot": RUNS_DOTPROD, "avx2": RUNS_AVX2, "avxvnni": RUNS_AVX_VNNI, "avx512": RUNS_AVX512,
        "avx512vnni": RUNS_AVX512_VNNI,
    }
    return [variant for variant, feature in needs.items() if cpu_features() & feature]
