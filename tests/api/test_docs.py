"""The manual's examples run, and its tables are those of the code."""

import re
import shlex

import nbclient
import nbformat
import pytest
import tables
from helpers import ROOT
from typer.main import get_group

import pairsmith as ps
from pairsmith.cli import app
from pairsmith.core.datasets.simulators import SIMULATORS
from pairsmith.spaces.search_file import read_search_file

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
TINY = {"trials": 2, "steps": 4, "confirm_seeds": 2, "backend": "local"}


def blocks(text, language):
    return [body for kind, body in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL) if kind == language]


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if blocks(text, "python")))
def test_examples_run(page, tmp_path, monkeypatch):
    names, tune = {"__name__": "__main__"}, ps.tune
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ps, "tune", lambda *given, **options: tune(*given, **options | TINY), raising=False)
    exec("\n".join(blocks(PAGES[page], "python")), names)
    assert names.keys() & {"data", "space", "score"}


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", 4)
    shrink = (
        f"import pairsmith as ps\nps.tune = lambda *given, tune=ps.tune, **options: tune(*given, **options | {TINY})"
    )
    notebook.cells.insert(0, nbformat.v4.new_code_cell(shrink))
    nbclient.execute(notebook, cwd=tmp_path)
    assert ps.load(tmp_path / "best").config.data.factors == ["heat", "light", "damp"]


def test_commands_have_the_flags_that_the_manual_gives_them():
    text = "\n".join(each for page in PAGES.values() for each in blocks(page, "")).replace("\\\n", "")
    lines = re.findall(r"^(?:\.venv/bin/)?pairsmith (.*)", text, re.MULTILINE)
    assert len(lines) > 10
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        get_group(app).commands[name].make_context(name, arguments)


def test_the_options_file_is_valid(tmp_path):
    (tmp_path / "search.toml").write_text(blocks(PAGES["searching.md"], "toml")[0])
    assert read_search_file(str(tmp_path / "search.toml"))["set"]["masked.ratio"] == 0.5


def test_everything_built_in_is_documented():
    for page in tables.STORED:
        assert tables.on_page_markdown(PAGES[page]) == PAGES[page], "run docs/tables.py"
    assert [name for name in SIMULATORS if f"| `{name}` |" not in PAGES["data.md"]] == []
    assert [name for name in ps.__all__ if f"::: pairsmith.{name}\n" not in PAGES["api.md"]] == []
