"""Tables as the arrays that `Data` is built from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.arrays import MOST_CLASSES, coded
from pairsmith.core.data.declarations import declared
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.data.spelling import MISSING, plain
from pairsmith.core.readers.columns import Columns
from pairsmith.core.readers.keys import read_keys
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_pictures import image_column, table_pictures
from pairsmith.core.readers.views import read_views


def _unnamed_observations(tables: Sequence[Columns], taken: set[str], notes: list[str]) -> tuple[str, ...]:
    rest = {plain(name): name for table in reversed(tables) for name in table.names}
    names = tuple(dict.fromkeys(n for n in (*tables[0].names, *rest.values()) if plain(n) not in taken))
    if not names:
        raise InputError(f"{tables[0].origin} has no column left to observe. Name some with --observations.")
    notes.append(f"No --observations given, so all {len(names)} other columns are observed: {listing(names)}.")
    return names


def _cell_at(tables: Sequence[Columns], row: int, name: str) -> str:
    for table in tables[:-1]:
        if row < len(table):
            return table.at(row, name)
        row -= len(table)
    return tables[-1].at(row, name)


def _blank_unlabelled(tables: Sequence[Columns], names: tuple[str, ...], columns: list[np.ndarray]) -> None:
    """A row that says NA for every factor has none. Beside other values, NA is a category's name."""
    cells = np.char.lower([[cell for table in tables for cell in table.cells(name)] for name in names])
    blank = np.isin(cells, list(MISSING - {"none"})).all(0)
    for column in columns:
        column[blank] = np.nan


def _factors(
    tables: Sequence[Columns], names: tuple[str, ...], source: Source, notes: list[str]
) -> tuple[np.ndarray, dict[int, tuple[str, ...]]]:
    """The factors, and the words that the numbers of some stand for."""
    categorical = declared(names, None, source.categorical)[1]
    columns, words = [], {}
    for column, name in enumerate(names):
        worded = [table.is_categorical(name) for table in tables]
        numeric = (t.numbers(name, allow_missing=True) for t, flag in zip(tables, worded, strict=True) if not flag)
        if column in categorical and not all(worded):
            values = read_keys(tables, name, notes, optional=True)
        elif any(worded) and all(np.isnan(each).all() for each in numeric):
            values = np.array([cell for table in tables for cell in table.cells(name)])
        else:
            values = np.concatenate([table.numbers(name, allow_missing=True) for table in tables])
        if values.dtype.kind == "U":
            codes, words[column] = coded(np.array([plain(cell) for cell in values]))
            values = np.where(codes < 0, np.nan, codes)
        columns.append(values)
    if words:
        _blank_unlabelled(tables, names, columns)
    return _whole_rows(tables, names, np.stack(columns, axis=1), "factor"), words


def _whole_rows(tables: Sequence[Columns], names: tuple[str, ...], values: np.ndarray, role: str) -> np.ndarray:
    missing = np.isnan(values)
    for row, column in np.argwhere(missing & ~missing.all(1, keepdims=True)):
        raise InputError(
            f"{_cell_at(tables, row, names[column])}: this {role} is empty or NaN but others in "
            "the row are not. Fill it in, or empty them all to leave the row unlabelled."
        )
    return values


def _numbers(tables: Sequence[Columns], names: tuple[str, ...], optional: bool = False) -> np.ndarray:
    # Column by column in memory too, as filling it across rows would be several times slower.
    values = np.empty((len(names), sum(map(len, tables))))
    for column, name in zip(values, names, strict=True):
        np.concatenate([table.numbers(name, allow_missing=optional) for table in tables], out=column)
    return values.T


def _labels(tables: Sequence[Columns], names: tuple[str, ...], notes: list[str]) -> np.ndarray:
    if names[1:]:
        return _whole_rows(tables, names, _numbers(tables, names, optional=True), "label")
    # Among many measured values, 0.5 and 0.50 are one.
    few = min(MOST_CLASSES, max(12, sum(map(len, tables)) // 4))
    return read_keys(tables, names[0], notes, optional=True, most_names=few)


def annotations(tables: Sequence[Columns], source: Source, notes: list[str]) -> tuple[Rows, set[str]]:
    """One row for each line, with its number in place of observations; and the columns that have a role."""

    def keys(name: str | None, **how: Any) -> np.ndarray | None:
        if name != DOMAIN_PER_FILE:
            return read_keys(tables, name, notes, **how) if name else None
        if len(tables) == 1:
            raise InputError(
                f"{DOMAIN_PER_FILE} needs a folder of several files, but there is only {tables[0].origin}."
            )
        return np.repeat(np.arange(len(tables)), [len(table) for table in tables])

    factors, label = (tables[0].expanded(names) for names in (source.factors, source.label))
    # Factors come first: a misspelt one would otherwise be met as a stray observation.
    truth, categories = _factors(tables, factors, source, notes) if factors else (None, {})
    split = keys(source.split)
    if source.split == DOMAIN_PER_FILE:
        split = np.array([Path(table.origin).name.partition(".")[0] for table in tables])[split]
    stratify = tables[0].expanded(source.stratify)
    strata = [coded(np.asarray(keys(name, optional=True)))[0] for name in stratify]
    slot = source.view or source.time
    identifying = [name for name in (source.id, slot) if name and name != DOMAIN_PER_FILE]
    rows = Rows(
        source,
        np.arange(sum(map(len, tables))),
        factors=truth,
        factor_names=factors or None,
        categories=categories,
        labels=_labels(tables, label, notes) if label else None,
        domains=keys(source.domain),
        id=keys(source.id),
        slot=keys(slot, most_names=0 if source.time else np.inf),
        groups=keys(source.group),
        split=split,
        stratify=np.stack(strata, axis=1)[:, None] if strata else None,
        cell_at=partial(_cell_at, tables),
        written={name: np.array([cell for table in tables for cell in table.cells(name)]) for name in identifying},
    )
    notes += [note for table in tables for note in table.notes]
    taken = (*factors, *label, *stratify, source.domain, source.id, slot, source.group, source.split)
    return rows, {plain(name) for name in taken if name}


def read_tables(tables: Sequence[Columns], source: Source, notes: list[str]) -> Rows:
    """One row for each line."""
    rows, taken = annotations(tables, source, notes)

    def observed(names: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
        for name in {*map(plain, names)} & {*map(plain, rows.factor_names or ())}:
            raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
        return _numbers(tables, names), names

    if source.views:
        return read_views(rows, lambda entry: observed(tables[0].expanded(entry, taken)))
    observations = tables[0].expanded(source.observations, taken)
    if images := source.images or (None if observations else image_column(tables[0], taken)):
        return replace(rows, pictures=table_pictures(tables, images))
    x, names = observed(observations or _unnamed_observations(tables, taken, notes))
    return replace(rows, x=x, feature_names=names)
