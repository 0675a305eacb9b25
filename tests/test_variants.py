"""The kernels' tests, again on every other variant that this machine runs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import run_python

from kmeanspp_fast import _kernels

OTHERS = [variant for variant in _kernels.available_variants() if variant != _kernels.VARIANT]
OPTIONS = ["-qx", "-p", "no:cacheprovider", "--hypothesis-profile=brief"]
if os.environ.get("CI"):  # which has no time for more than the property tests
    OPTIONS += ["-m", "hypothesis"]


def run_kernel_tests(variant):
    return subprocess.run(
        [sys.executable, "-m", "pytest", *OPTIONS, "kernels"],
        cwd=Path(__file__).parent,
        # Threads that spin would take the cores from the other runs.
        env=os.environ | {"KMEANSPP_FAST_ISA": variant, "OMP_WAIT_POLICY": "passive"},
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(not OTHERS, reason="only one variant runs here")
def test_kernels():
    with ThreadPoolExecutor() as pool:
        for variant, child in zip(OTHERS, pool.map(run_kernel_tests, OTHERS), strict=True):
            assert child.returncode == 0, f"{variant}: {child.stdout[-5000:]}{child.stderr}"


@pytest.mark.parametrize("variant", _kernels.available_variants())
def test_show_config_reports_a_forced_variant(variant):
    shown = run_python("import kmeanspp_fast as kf; kf.show_config()", KMEANSPP_FAST_ISA=variant)
    assert f"instruction set: {variant} (" in shown


@pytest.mark.skipif(not os.environ.get("CI"), reason="a local build may do without OpenMP")
def test_openmp_is_built_in():
    assert "OpenMP: yes" in run_python("import kmeanspp_fast as kf; kf.show_config()")


def test_an_unknown_variant_is_refused_with_the_choices():
    with pytest.raises(
        AssertionError, match=r"ImportError.*'avx9000' is not available.*choose from"
    ):
        run_python("import kmeanspp_fast", KMEANSPP_FAST_ISA="avx9000")
