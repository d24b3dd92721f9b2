"""The role of each column of a table: observation, factor, label, domain, id, time, group or split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.categories import MOST_CLASSES, as_text, coded, declared
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.data.spelling import MISSING_KEYS, numbered_names
from pairsmith.core.readers import bookkeeping
from pairsmith.core.readers.columns import Table, cell_at, cells_of, is_declared_categorical, numbers_of
from pairsmith.core.readers.keys import NO_NUMBER, read_keys
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_pictures import image_column, table_pictures
from pairsmith.core.readers.views import read_views


def _factor(tables: Sequence[Table], name: str, is_categorical: bool, notes: list[str]) -> np.ndarray:
    """Return one factor: as text if it holds words, and otherwise as numbers."""
    others = [table for table in tables if not table.holds_words(name)]
    # A file that has no value at all does not say what kind the factor is.
    are_empty = (np.isnan(table.numbers([name], allow_missing=True)).all() for table in others)
    if is_categorical or (len(others) < len(tables) and all(are_empty)):
        return read_keys(tables, name, notes, optional=True)
    return numbers_of(tables, [name], allow_missing=True)[:, 0]


def _with_factors(rows: Rows, tables: Sequence[Table], names: tuple[str, ...], notes: list[str]) -> Rows:
    periods, categorical = declared(names, rows.roles.periodic, rows.roles.categorical)
    factors, categories = np.full((len(rows), len(names)), np.nan), {}
    # A row that says NA for every factor has none. Beside other values, NA is a category's name.
    unlabelled = np.ones(len(rows), bool)
    for column, name in enumerate(names):
        is_declared = is_declared_categorical(tables, name) and column not in periods
        values = _factor(tables, name, is_declared or column in categorical, notes)
        if values.dtype.kind == "U":
            lowered = np.char.lower(values)
            given = ~np.isin(lowered, [""] if is_declared else list(MISSING_KEYS))
            factors[given, column], categories[column] = numbered_names(values[given].tolist())
            unlabelled &= np.isin(lowered, [""] if is_declared else list(NO_NUMBER))
        else:
            factors[:, column] = values
            unlabelled &= np.isnan(values)
            if is_declared:
                categories[column] = ()
    factors[unlabelled] = np.nan
    _require_whole_rows(tables, names, factors, "factor")
    return replace(rows, factors=factors, factor_names=names, categories=categories)


def _require_whole_rows(tables: Sequence[Table], names: tuple[str, ...], values: np.ndarray, role: str) -> None:
    missing = np.isnan(values)
    for row, column in np.argwhere(missing & ~missing.all(1, keepdims=True)):
        raise InputError(
            f"{cell_at(tables, row, names[column])}: this {role} is empty or NaN but others in "
            "the row are not. Fill it in, or empty them all to leave the row unlabelled."
        )


def _labels(tables: Sequence[Table], names: tuple[str, ...], notes: list[str]) -> np.ndarray:
    declared_classes = [name for name in names if is_declared_categorical(tables, name)]
    if len(names) > 1:
        if declared_classes:
            raise InputError(f"Several labels must all be values, but '{declared_classes[0]}' holds classes. Give one.")
        values = numbers_of(tables, names, allow_missing=True)
        _require_whole_rows(tables, names, values, "label")
        return values
    few = min(MOST_CLASSES, max(12, sum(map(len, tables)) // 4))
    labels = read_keys(tables, names[0], notes, optional=True, most_names=np.inf if declared_classes else few)
    if declared_classes and labels.dtype.kind == "f":
        distinct = np.unique(labels[~np.isnan(labels)])
        if len(distinct) > MOST_CLASSES or (distinct % 1).any():
            # As numbers, these would be taken for values.
            return np.array([as_text(label) for label in labels.tolist()])
    return labels


def _keys(tables: Sequence[Table], name: str | None, notes: list[str], **how: Any) -> np.ndarray | None:
    """Return the column that an option names, if it names one. `@file` is the number of each row's table."""
    if name != DOMAIN_PER_FILE:
        return read_keys(tables, name, notes, **how) if name else None
    if len(tables) == 1:
        raise InputError(f"{DOMAIN_PER_FILE} needs a folder of several files, but there is only {tables[0].origin}.")
    return np.repeat(np.arange(len(tables)), [len(table) for table in tables])


def _spellings(table: Table, names: Sequence[str | None]) -> set[str]:
    return {table.spelling(name) for name in names if name and name != DOMAIN_PER_FILE}


def _with_subjects(rows: Rows, tables: Sequence[Table], taken: set[str], notes: list[str]) -> Rows:
    """Return `rows` with the groups and the order in time that columns without a role plainly state."""
    source, first = rows.roles, tables[0]
    if source.group is not None or source.split:
        return rows
    names = [name for name in first.names if first.is_single(name) and all(table.has(name) for table in tables)]
    free = [name for name in names if name not in taken]
    if not (source.id or source.time or source.window):
        rows = replace(rows, order=bookkeeping.time_order(tables, free))
    # A subject that is to be recognised, or stratified by, has to be in every split.
    in_every_split = _spellings(first, first.expanded([*source.factors, *source.label, *source.stratify]))
    with_role = _spellings(first, [source.domain, source.id if source.window else None]) - in_every_split
    samples = None if source.window else rows.id
    name = bookkeeping.subject_column(tables, [*free, *sorted(with_role)], with_role, samples)
    if name is None:
        return rows
    notes.append(f"Rows with the same '{name}' share a split. To split them otherwise, give --group a column or ''.")
    return replace(rows, groups=read_keys(tables, name, notes), groups_were_found=True)


def annotations(tables: Sequence[Table], source: Source, notes: list[str]) -> tuple[Rows, set[str]]:
    """Return all that the tables say of each row but its observations, and the columns that this has used."""
    first = tables[0]
    factors, label, stratify = (first.expanded(names) for names in (source.factors, source.label, source.stratify))
    rows = Rows(source, np.arange(sum(map(len, tables))), cell_at=partial(cell_at, tables))
    if factors:
        rows = _with_factors(rows, tables, factors, notes)
    split = _keys(tables, source.split, notes)
    if source.split == DOMAIN_PER_FILE:
        split = np.array([Path(table.origin).name.partition(".")[0] for table in tables])[split]
    strata = [coded(np.asarray(_keys(tables, name, notes, optional=True)))[0] for name in stratify]
    slot = source.view or source.time
    identifying = [name for name in (source.id, slot) if name and name != DOMAIN_PER_FILE]
    rows = replace(
        rows,
        labels=_labels(tables, label, notes) if label else None,
        domains=_keys(tables, source.domain, notes),
        id=_keys(tables, source.id, notes),
        slot=_keys(tables, slot, notes, most_names=0 if source.time else np.inf),
        groups=_keys(tables, source.group, notes),
        split=split,
        stratify=np.stack(strata, axis=1)[:, None] if strata else None,
        written={name: np.array(cells_of(tables, name)) for name in identifying},
    )
    notes += [note for table in tables for note in table.notes]
    taken = _spellings(first, (*factors, *label, *stratify, source.domain, source.id, slot, source.group, source.split))
    return _with_subjects(rows, tables, taken, notes), taken


def _default_observations(tables: Sequence[Table], taken: set[str], notes: list[str]) -> tuple[str, ...]:
    first = tables[0]
    names = [name for name in first.names if name not in taken]
    # A column that only a later table has is asked of the first too, which refuses it by name.
    names += [name for table in tables[1:] for name in table.names if not first.has(name)]
    left_out = {name: kind for name in names if (kind := bookkeeping.kind_of(first, name))}
    observed = tuple(name for name in names if name not in left_out)
    reasons = listing(f"'{name}' ({kind})" for name, kind in left_out.items())
    if not observed:
        apart = f" but {reasons}" if left_out else ""
        raise InputError(f"{first.origin} has no column left to observe{apart}. Name some with --observations.")
    if left_out:
        notes.append(f"Not observed: {reasons}. To observe such a column, name it with --observations.")
    notes.append(f"No --observations given, so they are taken from the other columns: {listing(observed)}.")
    return observed


def read_tables(tables: Sequence[Table], source: Source, notes: list[str]) -> Rows:
    """Return the rows of `tables`, one table below the other, with every column in its role."""
    first = tables[0]
    rows, taken = annotations(tables, source, notes)

    def observed(names: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
        for name in _spellings(first, names) & _spellings(first, rows.factor_names or ()):
            raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
        return numbers_of(tables, names, allow_missing=True), tuple(map(first.spelling, names))

    if source.views:
        return read_views(rows, lambda entry: observed(first.expanded(entry, taken)))
    if images := source.images or (None if source.observations else image_column(first, taken)):
        return replace(rows, pictures=table_pictures(tables, images))
    x, names = observed(first.expanded(source.observations, taken) or _default_observations(tables, taken, notes))
    return replace(rows, x=x, feature_names=names)
