"""A CSV file, or a folder of them, as the arrays that `Data` is built from."""

from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core.data.delimited import Table, plain
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.errors import InputError, listing

SUFFIXES = (".csv", ".tsv")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(f for f in path.iterdir() if f.suffix.lower() in SUFFIXES and not f.name.startswith("."))
    if not files:
        raise InputError(f"The folder '{path}' holds no .csv or .tsv file. Name a data file or another folder.")
    return files


def _observations(tables: list[Table], source: Source, notes: list[str]) -> tuple[str, ...]:
    if source.observations:
        return source.observations
    roles = (*source.factors, *source.label, source.domain, source.id, source.view, source.time)
    taken = {plain(name) for name in roles if name}
    rest = {plain(name): name for table in reversed(tables) for name in table.names}
    names = tuple(dict.fromkeys(n for n in (*tables[0].names, *rest.values()) if plain(n) not in taken))
    if not names:
        raise InputError(f"{tables[0].path} has no column left to observe. Name some with --observations.")
    notes.append(f"No --observations given, so all {len(names)} other columns are observed: {listing(names)}.")
    return names


def _factors(table: Table, names: tuple[str, ...]) -> np.ndarray:
    values = np.stack([table.numbers(name, allow_missing=True) for name in names], axis=1)
    missing = np.isnan(values)
    for row, column in np.argwhere(missing & ~missing.all(1, keepdims=True)):
        raise InputError(
            f"{table.at(row, names[column])}: this factor is empty or NaN but others in the row are not. "
            "Fill it in, or empty them all to leave the row unscored."
        )
    return values


def read_tables(path: Path, source: Source, notes: list[str]) -> dict[str, Any]:
    """Arguments of `Data.from_arrays`, one row per line, with `id` and `slot` for long tables."""
    tables = [Table(file) for file in _files(path)]
    observations = _observations(tables, source, notes)

    def numbers(names: tuple[str, ...]) -> np.ndarray:
        return np.concatenate([np.stack([table.numbers(name) for name in names], axis=1) for table in tables])

    def keys(name: str) -> np.ndarray:
        if name == DOMAIN_PER_FILE:
            return np.repeat(np.arange(len(tables)), [len(table.rows) for table in tables])
        columns = [table.keys(name) for table in tables]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [np.array(table.cells(name)) for table in tables]
        return np.concatenate(columns)

    fields: dict[str, Any] = {}
    # Factors come first: a misspelt one would otherwise be met as a stray observation.
    if source.factors:
        fields["factors"] = np.concatenate([_factors(table, source.factors) for table in tables])
        fields["factor_names"] = source.factors
    if source.label:
        fields["labels"] = keys(source.label[0]) if len(source.label) == 1 else numbers(source.label)
    if source.domain == DOMAIN_PER_FILE and len(tables) == 1:
        raise InputError(f"--domain {DOMAIN_PER_FILE} needs a folder of several files, but '{path}' gives one.")
    for field, name in (("domains", source.domain), ("id", source.id), ("slot", source.view or source.time)):
        if name:
            fields[field] = keys(name)
    notes += [note for table in tables for note in table.notes]
    return fields | {"x": numbers(observations), "feature_names": observations}
