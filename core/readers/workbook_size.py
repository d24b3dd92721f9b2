"""What an Excel workbook really holds, measured before the library reads it. What a sheet claims is not trusted."""

import re
import zipfile
from pathlib import Path
from xml.parsers import expat

from pairsmith.core._utils import limits

ADVICE = "Save it as parquet."
REFERENCE = re.compile(r"([A-Z]*)(\d*)")


class _Measure:
    """Follows one XML file of a workbook, and refuses it as soon as its cells pass a limit."""

    def __init__(self, what: str, shared_lengths: list[int]) -> None:
        self.what, self.shared_lengths = what, shared_lengths
        self.row = self.column = self.height = self.width = self.characters = 0
        self.text, self.length, self.is_shared = "", 0, False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "row":
            self.row, self.column = int(attributes.get("r") or self.row + 1), 0
        elif tag == "c":
            letters, digits = REFERENCE.findall(attributes.get("r", "").upper())[0]
            number = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
            self.row, self.column = int(digits or self.row), number or self.column + 1
        if tag in ("c", "si"):
            self.text, self.length, self.is_shared = "", 0, attributes.get("t") == "s"

    def content(self, text: str) -> None:
        self.text, self.length = text.strip() or self.text, self.length + len(text)

    def end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "si":
            self.shared_lengths.append(self.length)
        elif tag == "c" and self.text:
            # Many cells can point to one long text, and the library copies it for each.
            self.characters += self.shared_lengths[int(self.text)] if self.is_shared else self.length
            limits.require_within(self.characters, limits.TEXT_TABLE_BYTES, "characters or more", self.what, ADVICE)
            # One stray cell far down makes the library hold every empty one before it.
            self.height, self.width = max(self.height, self.row), max(self.width, self.column)
            if (cells := self.height * self.width) > limits.SHEET_CELLS:
                advice = f"Delete any stray cells up to row {self.height:,} and column {self.width:,}. {ADVICE}"
                limits.require_within(cells, limits.SHEET_CELLS, "cells", self.what, advice)


def require_small(path: Path) -> None:
    """Refuse a workbook that passes a limit. A damaged one raises what `zipfile` or `expat` raises."""
    with zipfile.ZipFile(path) as book:
        size = sum(member.file_size for member in book.infolist())
        limits.require_within(size, limits.TEXT_TABLE_BYTES, "bytes", f"'{path}', unpacked,", ADVICE)
        # A member that is longer than it claims fails its checksum.
        if book.testzip():
            raise zipfile.BadZipFile
        shared_lengths: list[int] = []
        for member in sorted(book.namelist(), key=lambda name: "sharedstrings" not in name.lower()):
            if member.lower().endswith(".xml"):
                measure, parser = _Measure(f"A sheet of '{path}'", shared_lengths), expat.ParserCreate()
                parser.buffer_text = True
                parser.StartElementHandler, parser.EndElementHandler = measure.start, measure.end
                parser.CharacterDataHandler = measure.content
                parser.ParseFile(book.open(member))
