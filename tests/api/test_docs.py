import re

import pytest
from helpers import ROOT

from pairsmith.core.datasets.simulators import SIMULATORS
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS
from pairsmith.spaces.search_file import read_search_file

PAGES = {path.name: path.read_text() for path in (ROOT / "docs").glob("*.md")}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if blocks(text, "python")))
def test_examples_run(page):
    names = {"__name__": "__main__"}
    exec("\n".join(blocks(PAGES[page], "python")), names)
    assert names.keys() & {"data", "space", "score"}


def test_the_options_file_is_valid(tmp_path):
    (tmp_path / "search.toml").write_text(blocks(PAGES["searching.md"], "toml")[0])
    assert read_search_file(str(tmp_path / "search.toml"))["set"]["masked.ratio"] == 0.5


def test_everything_built_in_is_documented():
    assert [name for name in (*TASKS, *CONSTRAINTS) if f"| `{name}` |" not in PAGES["parts.md"]] == []
    assert [name for name in SIMULATORS if f"| `{name}` |" not in PAGES["data.md"]] == []
