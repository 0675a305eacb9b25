"""The checks that keep the build and its layers sound."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_a_cimport_from_a_later_layer_is_found(tmp_path):
    faults = runpy.run_path(str(ROOT / "tools/check_layers.py"))["faults"]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.pyx").write_text("from ..core.simd cimport vf\nfrom ..search.b cimport c\n")
    assert faults(tmp_path) == [f"{tmp_path / 'data/a.pyx'} must not cimport from search"]


@pytest.mark.skipif(
    not any(Path(entry, "kmeanspp_fast/_kernels/sources.sha256").exists() for entry in sys.path),
    reason="an editable install rebuilds itself",
)
@pytest.mark.parametrize("edited", [False, True])
def test_a_checkout_uses_only_binaries_of_its_own_sources(edited, tmp_path):
    built = shutil.ignore_patterns("*.so", "*.sha256")
    for folder in ("src", "kmeanspp_fast"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=built)
    if edited:
        with (tmp_path / "src/core/team.pyx").open("a") as file:
            file.write("# another version\n")
    child = subprocess.run(
        [sys.executable, "-c", "import kmeanspp_fast"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ("has not been built from these sources" in child.stderr) == edited
    assert child.returncode == edited
