"""The manual's tables of parts and flags, from the code.

MkDocs calls this as it builds. Run it to bring the tables that stand in the pages themselves up to date.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from typer.main import get_group

from pairsmith.cli import app
from pairsmith.spaces.listing import everything

#: Pages that people also read in the repository.
STORED = ("parts.md",)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", r"\|").replace("<", "&lt;") for cell in cells) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def _parts(section: str) -> str:
    entries = sorted(everything()[section], key=lambda entry: entry["name"])
    traits = [key for key in ("needs", "gives") if any(entry.get(key) for entry in entries)]
    rows = ([f"`{each['name']}`", each["about"], *(", ".join(each[key]) for key in traits)] for each in entries)
    return _table(["Name", "What it is", *map(str.capitalize, traits)], rows)


def _parameters() -> str:
    params = {
        key: each for entries in everything().values() for e in entries for key, each in e.get("params", {}).items()
    }
    rows = ([f"`{key}`", each["default"], each["range"] or "", each["about"]] for key, each in sorted(params.items()))
    return _table(["Parameter", "Default", "Searched over", "Meaning"], rows)


def _command(name: str, command: Any) -> str:
    rows = ([f"`{each.opts[0]}`", getattr(each, "help", None) or ""] for each in command.params)
    return f"### pairsmith {name}\n\n{command.help}\n\n{_table(['Argument', 'Meaning'], rows)}"


def _named(name: str) -> str:
    if name == "commands":
        return "\n\n".join(_command(*each) for each in get_group(app).commands.items())
    return _parameters() if name == "parameters" else _parts(name)


def on_page_markdown(markdown: str, **_: object) -> str:
    marked = r"(<!-- table: (\w+) -->).*?(<!-- end -->)"
    return re.sub(marked, lambda found: f"{found[1]}\n\n{_named(found[2])}\n\n{found[3]}", markdown, flags=re.DOTALL)


if __name__ == "__main__":
    for page in (Path(__file__).with_name(name) for name in STORED):
        page.write_text(on_page_markdown(page.read_text()))
