"""The examples and the docs' code run."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import kmeanspp_fast as kf
import kmeanspp_fast.estimators

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_code_blocks(page, tmp_path):
    if "import h5py" in PAGES[page]:
        pytest.importorskip("h5py")
    script = f"import kmeanspp_fast, os; os.chdir({str(tmp_path)!r})\n{PAGES[page]}\nprint('ran')"
    assert run_python(script, MPLBACKEND="agg", MLFLOW_DISABLE_TELEMETRY="true").endswith("ran")


def test_palette():
    printed = run_example("palette.py")
    assert "273,280 x 3 into 16 clusters" in printed
    assert len(set(re.findall(r"^#[0-9a-f]{6}", printed, re.MULTILINE))) == 16


def run_example(name, *arguments):
    path = str(ROOT / "examples" / name)
    script = f"import runpy, sys; sys.argv = {[path, *arguments]!r}\n"
    script += f"runpy.run_path({path!r}, {{}}, '__main__')"
    return run_python(script, MPLBACKEND="agg")


def test_segments(tmp_path):
    printed = run_example("segments.py", str(tmp_path / "segments.png"))
    assert re.search(r"^ 3 .* <- best by separation", printed, re.MULTILINE)
    proline = sorted(map(float, printed.splitlines()[-1].split()[1:]))
    assert proline == pytest.approx([510, 619, 1100], abs=1)
    assert (tmp_path / "segments.png").stat().st_size > 10_000


def test_codebooks():
    assert float(run_example("codebooks.py").split()[-1]) > 0.8


def test_the_papers_script(tmp_path):
    np.savetxt(tmp_path / "cloud.csv", np.random.default_rng(0).random((200, 3)), delimiter=",")
    printed = run_example("../asv_bench/papers.py", str(tmp_path))
    assert "spam is left out" in printed
    assert printed.count("| Cloud |") == 3
    cells = re.search(r"\| Norm-25 \| 25 \|(.*)\|", printed)[1].split("|")
    costs = [float(cell.split()[0]) for cell in cells]
    assert costs[0] > 1000  # a random start merges clusters
    assert costs[1:] == pytest.approx([15] * 3, rel=0.02)


def test_every_public_name_has_a_reference_entry():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = [*kf.__all__, *kf.estimators.__all__, *(f"plot.{name}" for name in kf.plot.__all__)]
    assert [name for name in names if not re.search(rf"^\| [^|]*`{name}\b", page, re.M)] == []
