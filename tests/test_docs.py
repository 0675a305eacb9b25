"""The examples and the docs' code run."""

import re
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support import run_python

import kmeanspp_fast as kf
import kmeanspp_fast.estimators

ROOT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
CODE = {
    name: blocks
    for name, text in PAGES.items()
    if (blocks := re.findall(r"```python\n(.*?)```", text, re.DOTALL))
}


@pytest.mark.parametrize("page", CODE)
def test_code_blocks(page, tmp_path):
    blocks = [block for block in CODE[page] if "import h5py" not in block or find_spec("h5py")]
    start = f"import kmeanspp_fast, os; os.chdir({str(tmp_path)!r})"
    script = "\n".join([start, *blocks, "print('ran')"])
    assert run_python(script, MPLBACKEND="agg", MLFLOW_DISABLE_TELEMETRY="true").endswith("ran")
    if blocks != CODE[page]:
        pytest.skip("h5py is not installed, so only the other blocks ran")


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
    assert re.search(r"^ +3 .* <- best by separation", printed, re.MULTILINE)
    proline = sorted(map(float, printed.splitlines()[-1].split()[1:]))
    assert proline == pytest.approx([510, 619, 1100], abs=1)
    assert (tmp_path / "segments.png").stat().st_size > 10_000


def test_depots(tmp_path):
    lines = run_example("depots.py", str(tmp_path / "depots.png")).splitlines()
    assert lines[2].split()[:3] == ["0", "59.910", "10.750"]
    assert 0.99 < max(float(line.split()[-1]) for line in lines[2:10]) <= 1
    assert (tmp_path / "depots.png").stat().st_size > 10_000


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
    text = "\n".join(text for name, text in PAGES.items() if name.startswith("docs/reference/"))
    entries = re.findall(r"^::: kmeanspp_fast\.(\S+)$", text, re.MULTILINE)
    names = [*kf.__all__, *kf.estimators.__all__, *(f"plot.{name}" for name in kf.plot.__all__)]
    assert sorted(entries) == sorted(names)


def test_every_page_is_in_the_navigation_and_the_index():
    with open(ROOT / "zensical.toml", "rb") as file:
        _home, *parts = tomllib.load(file)["project"]["nav"]
    listed = [page for part in parts for pages in part.values() for page in pages]
    assert {f"docs/{page}" for page in listed} == {name for name in PAGES if name.count("/") > 1}
    assert [page for page in listed if f"]({page})" not in PAGES["docs/README.md"]] == []


@pytest.mark.parametrize("page", ["README.md", "CONTRIBUTING.md"])
def test_links_outside_the_site(page):
    """The site's strict build checks the links of the other pages."""
    targets = re.findall(r"\]\(([^):#]+)[)#]", PAGES[page])
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
