"""Every example and every code block of the manual runs.

A page's blocks run in order, in one empty folder: `python` blocks in one namespace, and the
`ketnet` lines of `bash` blocks. A block with `title="name"` is saved under that name first.
"""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from ketnet.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_page(path):
    text, namespace = path.read_text(), {"__name__": "page"}
    blocks = BLOCK.findall(text)
    assert 2 * len(blocks) == text.count("```"), "a block has a form that would not be run"
    for language, title, code in blocks:
        if title:
            Path(title).write_text(code)
        if language == "python" and not code.startswith("--8<--"):  # that is an example, included
            exec(compile(code, path.name, "exec"), namespace)
        for line in code.replace("\\\n", " ").splitlines() if language == "bash" else ():
            if line.startswith("ketnet "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, line
