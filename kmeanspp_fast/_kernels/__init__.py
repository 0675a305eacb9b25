"""Loads the compiled modules, in the variant that suits this CPU.

Each variant is one library that holds many modules (PEP 489). They import as submodules of this
package, whichever variant they come from. The folders here hold only their stubs.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, spec_from_file_location
from types import ModuleType


def _library(name: str) -> str | None:
    spec = find_spec(f"{__name__}.{name}")
    return spec.origin if spec else None


class _Finder:
    """Finds `<this package>.<layer>.<module>` in the library that holds that layer."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, layer = name.rpartition(".")[0].rpartition(".")
        if package != __name__:
            return None
        return spec_from_file_location(name, _library("common" if layer == "core" else VARIANT))


def available_variants() -> list[str]:
    """Those that were built and that this CPU runs, from the least preferred to the most."""
    from .core.cpu import supported_variants

    runnable = ("portable16", "portable8", "baseline", "neon", *supported_variants())
    return [variant for variant in runnable if _library(variant)]


def _choose_variant() -> str:
    available = available_variants()
    variant = os.environ.get("KMEANSPP_FAST_ISA") or (available or ["baseline"])[-1]
    if variant not in available:
        raise ImportError(
            f"KMEANSPP_FAST_ISA={variant!r} is not available on this machine; "
            f"choose from {', '.join(available)}"
        )
    return variant


def _find_installed_copy() -> str:
    """Started in the repository's root, Python finds the sources, which have no compiled part."""
    from .fingerprint import is_built_from

    sources = os.path.join(os.path.dirname(__file__), "..", "..", "src")
    for entry in sys.path:
        if is_built_from(folder := os.path.join(entry, "kmeanspp_fast", "_kernels"), sources):
            return folder
    raise ImportError(
        "kmeanspp_fast has not been built from these sources: run `pip install .` in the "
        "repository's root"
    )


if sys.platform in ("darwin", "win32"):
    # LLVM's OpenMP ends the process on meeting a second copy of itself, such as PyTorch or faiss
    # brings. Ours never calls another library, so two copies are safe. scikit-learn sets this too.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
if _library("common") is None:
    __path__.append(_find_installed_copy())
sys.meta_path.insert(0, _Finder())
VARIANT = _choose_variant()
