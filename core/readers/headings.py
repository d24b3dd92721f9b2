"""Where the header of a text table or a sheet is, and what it calls each column."""

from typing import NamedTuple

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.spelling import NUMBER

#: A line's number, and its cells.
Line = tuple[int, list[str]]
#: The first cells of the header rows, for one animal and for several.
DEEPLABCUT = (["scorer", "bodyparts", "coords"], ["scorer", "individuals", "bodyparts", "coords"])


class Heading(NamedTuple):
    names: list[str]
    #: How many of the given lines come before the data.
    length: int
    notes: list[str]


def _titles(lines: list[Line]) -> int:
    """Return how many lines stand above the table. They fill few cells, or are comments."""
    filled = [sum(map(bool, cells)) for _, cells in lines]
    usual = sorted(filled)[len(filled) // 2]
    for index, count in enumerate(filled):
        is_comment = lines[index][1][0].startswith("# ") and count < usual
        if count > usual / 2 and not is_comment:
            return index
    return 0


def _joined(rows: list[list[str]]) -> list[str]:
    """Return one name for each column, from several rows of names."""
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    return ["_".join(filter(None, cells)) for cells in zip(*padded, strict=True)]


def _lacks_row_names(names: list[str], below: list[Line]) -> bool:
    """Return whether the header has no cell for the first column, as R's write.table leaves it."""
    if not below or any(len(cells) != len(names) + 1 for _, cells in below) or not any(c[-1] for _, c in below):
        return False
    firsts = {cells[0] for _, cells in below}
    return len(firsts) == len(below) and all(cell.isdigit() or not NUMBER.fullmatch(cell) for cell in firsts)


def _could_be_data(names: list[str]) -> bool:
    given = [name for name in names if name]
    return bool(names[0]) and all(map(NUMBER.fullmatch, given)) and given != [str(n) for n in range(len(given))]


def heading(lines: list[Line], rows: int | None, origin: str) -> Heading:
    """Return the header among a table's first lines that are not blank. It has `rows` rows, if the user says so."""
    if len(lines) < (1 if rows == 0 else 2):
        raise InputError(f"{origin} has no data. It needs a header line and rows below it.")
    top = _titles(lines)
    line, names = lines[top]
    notes = []
    if top:
        notes.append(f"the table starts on line {line}; lines above it were skipped.")
    corner = [cells[0] for _, cells in lines[top:]]
    tracked = next((len(each) for each in DEEPLABCUT if corner[: len(each)] == each), None)
    count = (tracked or 1) if rows is None else rows
    if not lines[top + count :]:
        raise InputError(f"{origin} has a header but no rows.")
    if count == 0:
        names = [str(index) for index in range(max(len(cells) for _, cells in lines[top:]))]
    elif count == tracked:
        # The first row names the network, and the first column numbers the frames.
        names = ["", *_joined([cells[1:] for _, cells in lines[top + 1 : top + count]])]
    elif count > 1:
        names = _joined([cells for _, cells in lines[top : top + count]])
    elif _lacks_row_names(names, lines[top + 1 :]):
        names = ["", *names]
        notes.append("the header is one cell short, so the first column is taken as row names, as R writes them.")
    elif rows is None and _could_be_data(names):
        raise InputError(
            f"{origin}, line {line}: numbers where the header should be. If they name the columns, give --header 1. "
            "If they are data, give --header 0, and the columns are called 0, 1, 2 and so on."
        )
    return Heading(names, top + count, notes)
