"""Tables as the arrays that `Data` is built from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.readers.columns import MISSING, MISSING_KEYS, Columns, plain
from pairsmith.core.readers.formats.delimited import Table
from pairsmith.core.readers.table_pictures import image_column, table_pictures

SUFFIXES = (".csv", ".tsv", ".parquet")


def table_files(folder: Path) -> list[Path]:
    """A folder's CSV files; its parquet files only where it has none, as they are often copies."""
    files = sorted(f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and not f.name.startswith("."))
    return [file for file in files if file.suffix.lower() != ".parquet"] or files


def open_table(path: Path) -> Columns:
    if path.suffix.lower() != ".parquet":
        return Table(path)
    from pairsmith.core.readers.frames import Parquet  # brings in pandas, which CSV files do without

    return Parquet(path)


def _unnamed_observations(tables: Sequence[Columns], taken: set[str], notes: list[str]) -> tuple[str, ...]:
    rest = {plain(name): name for table in reversed(tables) for name in table.names}
    names = tuple(dict.fromkeys(n for n in (*tables[0].names, *rest.values()) if plain(n) not in taken))
    if not names:
        raise InputError(f"{tables[0].origin} has no column left to observe. Name some with --observations.")
    notes.append(f"No --observations given, so all {len(names)} other columns are observed: {listing(names)}.")
    return names


def _categories(tables: Sequence[Columns], name: str) -> np.ndarray:
    words = np.array([plain(cell) for table in tables for cell in table.cells(name)])
    given = ~np.isin(words, list(MISSING_KEYS))
    numbers = np.full(len(words), np.nan)
    numbers[given] = np.unique(words[given], return_inverse=True)[1]
    return numbers


def _blank_unlabelled(tables: Sequence[Columns], names: tuple[str, ...], columns: list[np.ndarray]) -> None:
    """A row that says NA for every factor has none. Beside other values, NA is a category's name."""
    cells = np.char.lower([[cell for table in tables for cell in table.cells(name)] for name in names])
    blank = np.isin(cells, list(MISSING - {"none"})).all(0)
    for column in columns:
        column[blank] = np.nan


def _factors(tables: Sequence[Columns], names: tuple[str, ...]) -> dict[str, Any]:
    worded = [[table.is_categorical(name) for table in tables] for name in names]
    columns = []
    for name, flags in zip(names, worded, strict=True):
        numeric = [t.numbers(name, allow_missing=True) for t, flag in zip(tables, flags, strict=True) if not flag]
        if any(flags) and all(np.isnan(each).all() for each in numeric):
            columns.append(_categories(tables, name))
        else:
            columns.append(np.concatenate([table.numbers(name, allow_missing=True) for table in tables]))
    if any(map(any, worded)):
        _blank_unlabelled(tables, names, columns)
    missing = np.isnan(columns).T
    starts = np.cumsum([0, *map(len, tables)])
    for row, column in np.argwhere(missing & ~missing.all(1, keepdims=True)):
        file = int(np.searchsorted(starts, row, side="right")) - 1
        raise InputError(
            f"{tables[file].at(row - starts[file], names[column])}: this factor is empty or NaN but others in "
            "the row are not. Fill it in, or empty them all to leave the row unscored."
        )
    categorical = tuple(column for column, flags in enumerate(worded) if any(flags))
    return {"factors": np.stack(columns, axis=1), "factor_names": names, "categorical": categorical}


def read_tables(tables: Sequence[Columns], source: Source, notes: list[str]) -> dict[str, Any]:
    """Arguments of `Data.from_arrays`, one row per line, with `id` and `slot` for long tables."""

    def numbers(names: tuple[str, ...]) -> np.ndarray:
        return np.concatenate([np.stack([table.numbers(name) for name in names], axis=1) for table in tables])

    def keys(name: str) -> np.ndarray:
        if name == DOMAIN_PER_FILE:
            return np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        columns = [table.keys(name) for table in tables]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [np.array(table.cells(name)) for table in tables]
        return np.concatenate(columns)

    observations, factors, label = map(tables[0].expanded, (source.observations, source.factors, source.label))
    # Factors come first: a misspelt one would otherwise be met as a stray observation.
    fields = _factors(tables, factors) if factors else {}
    if label:
        fields["labels"] = keys(label[0]) if len(label) == 1 else numbers(label)
    if DOMAIN_PER_FILE in (source.domain, source.id) and len(tables) == 1:
        raise InputError(f"{DOMAIN_PER_FILE} needs a folder of several files, but there is only {tables[0].origin}.")
    roles = {"domains": source.domain, "id": source.id, "slot": source.view or source.time}
    fields |= {field: keys(name) for field, name in roles.items() if name}
    named = (name for name in (source.id, source.view or source.time) if name and name != DOMAIN_PER_FILE)
    fields["written"] = {name: np.array([cell for table in tables for cell in table.cells(name)]) for name in named}
    notes += [note for table in tables for note in table.notes]

    taken = {plain(name) for name in (*factors, *label, *roles.values()) if name}
    if images := source.images or (None if observations else image_column(tables[0], taken)):
        return fields | {"x": np.arange(sum(map(len, tables))), "pictures": table_pictures(tables, images)}
    observations = observations or _unnamed_observations(tables, taken, notes)
    for name in {*map(plain, observations)} & {*map(plain, factors)}:
        raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
    return fields | {"x": numbers(observations), "feature_names": observations}
