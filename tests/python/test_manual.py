"""Runs the Python examples of the README and the manual, each page as one program."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]


def run_page(page):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    chosen = [block for block in blocks if "import torch" not in block]
    assert chosen
    exec(compile("\n".join(chosen), page, "exec"), {})


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
@pytest.mark.filterwarnings("error")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = re.search(r"^# softmax.te.*?^}", (ROOT / "README.md").read_text(), re.M | re.S)
    Path("softmax.te").write_text(source[0])
    run_page(page)


@pytest.mark.filterwarnings("error")
def test_the_tutorial_draws_its_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("docs/tutorial.md")
    drawn, shown = (np.asarray(Image.open(x / "julia.png"), int) for x in (tmp_path, ROOT / "docs"))
    # Near the set's edge, a last bit decides when an orbit escapes.
    assert drawn.shape == shown.shape and (abs(drawn - shown) > 2).mean() < 0.02
