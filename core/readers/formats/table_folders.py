"""A folder of tables, and the shards of one split."""

from pathlib import Path

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.source import LAYOUT_OPTIONS, Source
from pairsmith.core.readers.causalverse_images import shards_of
from pairsmith.core.readers.registry import Format, known_suffixes
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import folder_ranks, read_files, table_files


def _holder(folder: Path) -> Path:
    """Return `folder` if it has tables, else the one folder below it that has any."""
    if table_files(folder):
        return folder
    below = [each for pattern in ("[!.]*/", "[!.]*/[!.]*/") for each in sorted(folder.glob(pattern)) if each.is_dir()]
    holders = [each for each in below if table_files(each)]
    if not holders and table_files(folder, asides=True):
        return folder
    holders = holders or [each for each in below if table_files(each, asides=True)]
    if len(holders) > 1:
        raise InputError(f"'{folder}' holds several data sets: {listing(holders, 4)}. Name one of them.")
    if not holders:
        raise InputError(
            f"The folder '{folder}' holds no tables or arrays that are read together. Name another folder, or a file "
            f"({known_suffixes()}). Images need a table beside them, with a column of their paths."
        )
    return holders[0]


class TableFolder(Format):
    """`FOLDER/slope` also stands for `FOLDER/slope-00000-of-00012.parquet` and the rest."""

    rank = 2
    takes = LAYOUT_OPTIONS

    def recognises(self, path: Path) -> bool:
        return path.is_dir() or (not path.exists() and bool(shards_of(path)))

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        if not path.is_dir():
            return read_files(shards_of(path), source, notes)
        folder = _holder(path)
        files = table_files(folder, asides=True)
        if copies := sorted(file.name for file in folder_ranks(folder).keys() - files):
            notes.append(f"The {files[0].suffix} files are read, and not {listing(copies, 3)}.")
        return read_files(files, source, notes)
