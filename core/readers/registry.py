"""What a file format declares, and which one reads a path."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Literal

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import existing
from pairsmith.core.data.source import LAYOUT_OPTIONS, Source
from pairsmith.core.readers.rows import Rows

Named = Literal["columns", "keys", "matrices", "files", "nothing"]


class Format:
    """Subclass it in a file of `formats/`, and import its library only to read. A table's is a `TableFormat`."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    #: What the column flags name.
    flags_name: ClassVar[Named] = "columns"
    #: Of the formats that recognise a path, the one of the lowest rank reads it.
    rank: ClassVar[int] = 1
    #: Those of `LAYOUT_OPTIONS` that it reads.
    takes: ClassVar[tuple[str, ...]] = ()

    def recognises(self, path: Path) -> bool:
        return path.name.lower().endswith(self.suffixes) and not path.is_dir()

    def refuse_unused(self, path: Path, source: Source) -> None:
        source.refuse(f"'{path}'", *(name for name in LAYOUT_OPTIONS if name not in self.takes))

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        """Return the rows at `path`. What the user should know about them goes in `notes`."""
        raise NotImplementedError


@cache
def formats() -> list[Format]:
    package = import_module(f"{__package__}.formats")
    modules = [import_module(each.name) for each in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
    kinds = [
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Format) and each.__module__ == module.__name__
    ]
    return [kind() for kind in sorted(kinds, key=lambda kind: kind.rank)]


def known_suffixes() -> str:
    return listing((suffix for each in formats() for suffix in each.suffixes), 30)


def format_of(location: str | Path) -> Format | None:
    """Return the format that reads `location`, if any. A file is known by its name, so it need not exist."""
    return next((each for each in formats() if each.recognises(Path(location).expanduser())), None)


def flags_name(location: str | Path) -> str | None:
    found = format_of(location)
    return found.flags_name if found else None


def read_path(location: str | Path, source: Source, notes: list[str]) -> Rows:
    found, path = format_of(location), Path(location).expanduser()
    if found is None or path.name.lower().endswith(found.suffixes):
        existing(location, "file or folder")
    if found is None:
        raise InputError(f"Cannot read '{path}'. Give a folder, or a file that ends in one of {known_suffixes()}.")
    found.refuse_unused(path, source)
    return found.read(path, source, notes)
