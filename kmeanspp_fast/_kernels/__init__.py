"""Loads the compiled modules, in the variant that suits this CPU.

Each variant is one library that holds every module (PEP 489). Once loaded, they import as
submodules of this package, whichever variant they came from.
"""

import os
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location

with open(os.path.join(os.path.dirname(__file__), "modules.txt")) as _listing:
    MODULES = _listing.read().split()  # in the order that they depend on each other

# Started in the repository's root, Python finds the sources, which have no compiled part. The
# installed copy supplies it.
__path__ += [os.path.join(entry, "kmeanspp_fast", "_kernels") for entry in sys.path]
if find_spec(f"{__name__}.cpu") is None:
    raise ImportError(
        "kmeanspp_fast has not been built: run `pip install .` in the repository's root"
    )

from .cpu import supported_x86_variants  # noqa: E402


def _library(variant: str) -> str | None:
    spec = find_spec(f"{__name__}.{variant}")
    return spec.origin if spec else None


def available_variants() -> list[str]:
    """Those that were built and that this CPU runs, from the least preferred to the most."""
    runnable = ("portable16", "portable8", "baseline", "neon", *supported_x86_variants())
    return [variant for variant in runnable if _library(variant)]


def _load() -> str:
    available = available_variants()
    variant = os.environ.get("KMEANSPP_FAST_ISA") or (available or ["baseline"])[-1]
    if variant not in available:
        raise ImportError(
            f"KMEANSPP_FAST_ISA={variant!r} is not available on this machine; "
            f"choose from {', '.join(available)}"
        )
    library = _library(variant)
    for name in MODULES:
        spec = spec_from_file_location(f"{__name__}.{name}", library)
        assert spec
        assert spec.loader
        module = sys.modules[spec.name] = globals()[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
    return variant


VARIANT = _load()
