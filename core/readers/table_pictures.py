"""The images that a table's column names or holds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.matching import Names
from pairsmith.core.readers.columns import Table
from pairsmith.core.vision import pictures
from pairsmith.core.vision.pictures import Picture, Pictures


def image_column(table: Table, taken: set[str]) -> str | None:
    """Return the one column without a role that holds images or their paths, if there is one."""
    texts = [name for name in table.names if name not in taken and not table.is_numeric(name)]
    found = [*table.images] or [name for name in texts if table.cells(name, 1)[0].lower().endswith(pictures.SUFFIXES)]
    if len(found) > 1:
        raise InputError(f"{table.origin} has several columns of images: {listing(found)}. Choose one with --images.")
    return found[0] if found else None


def _paths(table: Table, name: str) -> list[Path]:
    """Paths count from the table's folder, the one above it, or its folder `images`."""
    home = table.folder.absolute()
    bases, paths = [home, home.parent, home / "images"], []
    for row, cell in enumerate(table.cells(name)):
        if not cell:
            raise table.missing(row, name)
        found = [base for base in bases if (base / cell.replace("\\", "/")).is_file()]
        if not found:
            raise InputError(
                f"{table.at(row, name)}: there is no file '{cell}' in '{bases[0]}'. Mend the path, or remove the row."
            )
        # The first row settles the folder, so that a missing file is never replaced by a namesake.
        bases = found[:1]
        paths.append(bases[0] / cell.replace("\\", "/"))
    return paths


def _of_table(table: Table, name: str) -> Pictures:
    found = Names(table.images).find(name)
    if not found:
        paths = _paths(table, name)
        return lambda rows: (pictures.from_file(paths[row], f"{table.at(row, name)}: '{paths[row]}'") for row in rows)

    def held(rows: np.ndarray) -> Iterator[Picture]:
        for row, content in zip(rows, [*table.images.values()][found[0]](rows), strict=True):
            if not content:
                raise InputError(f"{table.at(row, name)}: the cell holds no image. Fill it in or remove the row.")
            yield pictures.from_bytes(content, f"{table.at(row, name)}: the image")

    return held


def table_pictures(tables: Sequence[Table], name: str) -> Pictures:
    """Return the images of all `tables`, numbered by row from the first table on."""
    each, starts = [_of_table(table, name) for table in tables], np.cumsum([0, *map(len, tables)])

    def chained(wanted: np.ndarray) -> Iterator[Picture]:
        for own, start, end in zip(each, starts, starts[1:], strict=False):
            if len(rows := wanted[(wanted >= start) & (wanted < end)] - start):
                yield from own(rows)

    return chained
