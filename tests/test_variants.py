"""The kernels' tests, again on every other variant that this machine runs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import run_python

from kmeanspp_fast import _kernels

OTHERS = [variant for variant in _kernels.available_variants() if variant != _kernels.VARIANT]


@pytest.mark.parametrize("variant", OTHERS)
def test_kernels(variant):
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "kernels"],
        cwd=Path(__file__).parent,
        env=os.environ | {"KMEANSPP_FAST_ISA": variant},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout[-5000:] + child.stderr


@pytest.mark.parametrize("variant", _kernels.available_variants())
def test_show_config_reports_a_forced_variant(variant):
    shown = run_python("import kmeanspp_fast as kf; kf.show_config()", KMEANSPP_FAST_ISA=variant)
    assert f"instruction set: {variant} (" in shown
    assert "OpenMP: " in shown


def test_an_unknown_variant_is_refused_with_the_choices():
    with pytest.raises(
        AssertionError, match=r"ImportError.*'avx9000' is not available.*choose from"
    ):
        run_python("import kmeanspp_fast", KMEANSPP_FAST_ISA="avx9000")
