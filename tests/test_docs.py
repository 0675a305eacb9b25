"""The examples and the docs' code run."""

import re
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_code_blocks(page):
    assert run_python(PAGES[page] + "\nprint('ran')").endswith("ran")


def test_palette():
    printed = run_python((ROOT / "examples/palette.py").read_text())
    assert "273,280 x 3 into 16 clusters" in printed
    assert len(set(re.findall(r"^#[0-9a-f]{6}", printed, re.MULTILINE))) == 16
