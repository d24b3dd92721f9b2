"""Tables as the arrays that `Data` is built from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.data.spelling import MISSING, MISSING_KEYS, plain
from pairsmith.core.readers.columns import Columns
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_pictures import image_column, table_pictures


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


def _factors(tables: Sequence[Columns], names: tuple[str, ...]) -> tuple[np.ndarray, tuple[int, ...]]:
    """The factors, and which are categorical."""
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
    return np.stack(columns, axis=1), categorical


def read_tables(tables: Sequence[Columns], source: Source, notes: list[str]) -> Rows:
    """One row for each line."""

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
    truth, categorical = _factors(tables, factors) if factors else (None, ())
    if DOMAIN_PER_FILE in (source.domain, source.id) and len(tables) == 1:
        raise InputError(f"{DOMAIN_PER_FILE} needs a folder of several files, but there is only {tables[0].origin}.")
    slot = source.view or source.time
    identifying = [name for name in (source.id, slot) if name and name != DOMAIN_PER_FILE]
    rows = Rows(
        source,
        np.arange(sum(map(len, tables))),
        factors=truth,
        factor_names=factors or None,
        categorical=categorical,
        labels=numbers(label) if label[1:] else keys(label[0]) if label else None,
        domains=keys(source.domain) if source.domain else None,
        id=keys(source.id) if source.id else None,
        slot=keys(slot) if slot else None,
        written={name: np.array([cell for table in tables for cell in table.cells(name)]) for name in identifying},
    )
    notes += [note for table in tables for note in table.notes]

    taken = {plain(name) for name in (*factors, *label, source.domain, source.id, slot) if name}
    if images := source.images or (None if observations else image_column(tables[0], taken)):
        return replace(rows, pictures=table_pictures(tables, images))
    observations = observations or _unnamed_observations(tables, taken, notes)
    for name in {*map(plain, observations)} & {*map(plain, factors)}:
        raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
    return replace(rows, x=numbers(observations), feature_names=observations)
