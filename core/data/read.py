"""Reading data from a path or a built-in name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pairsmith.core.data.dataset import Data
from pairsmith.core.data.delimited import plain
from pairsmith.core.data.grouping import fold
from pairsmith.core.data.npz import read_npz
from pairsmith.core.data.simulators import SIMULATORS
from pairsmith.core.data.source import Source
from pairsmith.core.data.tables import SUFFIXES, read_tables
from pairsmith.core.errors import InputError, unknown
from pairsmith.core.text import existing

DEFAULT_DATA = "sim:multiview"
Names = str | Sequence[str] | None


def is_built_in(location: str) -> bool:
    return location.startswith("sim:")


def split_names(names: Names) -> tuple[str, ...]:
    """Names from a list, or from text with commas between them."""
    pieces = names.split(",") if isinstance(names, str) else names or ()
    return tuple(piece.strip() for piece in pieces if piece.strip())


def read_data(
    location: str | os.PathLike[str] = DEFAULT_DATA,
    *,
    observations: Names = None,
    factors: Names = None,
    label: Names = None,
    domain: str | None = None,
    id: str | None = None,
    view: str | None = None,
    time: str | None = None,
    layout: str | None = None,
    score: Names = None,
) -> Data:
    """Read a built-in data set, an npz file, a CSV file or a folder of CSV files.

    Args:
        observations: Columns or keys that the model sees. By default, all columns without another role.
        factors: The true factors.
        label: Classes or values for the `target` task.
        domain: Each row's domain; "@file" makes each file of a folder one.
        id: In long data, the sample that a row belongs to.
        view, time: In long data, what tells the rows of one sample apart.
        layout: "views" or "time", for an npz that does not say.
        score: The factors to score; by default all.
    """
    roles = split_names(observations), split_names(factors), split_names(label)
    return read_source(Source(os.fspath(location), *roles, domain, id, view, time, layout, split_names(score)))


def read_source(source: Source) -> Data:
    data = _simulate(source) if is_built_in(source.location) else _read_path(source)
    return data.scoring(source.score) if source.score else data


def _simulate(source: Source) -> Data:
    if source.location not in SIMULATORS:
        raise unknown("data set", source.location, SIMULATORS)
    if source != Source(source.location, score=source.score):
        raise InputError(f"{source.location} has no columns to name. Leave those flags out, or give a file.")
    return replace(SIMULATORS[source.location](), source=source)


def _check_roles(source: Source) -> None:
    factors = {plain(name) for name in source.factors}
    for name in (name for name in source.observations if plain(name) in factors):
        raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
    for names in (source.observations, source.factors):
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"'{name}' is named twice. Name each column once.")
    if source.view and source.time:
        raise InputError("Give --view or --time, not both: a slot is either a view or a time step.")
    if (source.view or source.time) and not source.id:
        raise InputError("--view and --time need --id, to say which rows belong to one sample.")


def _read_path(source: Source) -> Data:
    _check_roles(source)
    if f"sim:{source.location}" in SIMULATORS and not Path(source.location).exists():
        raise InputError(f"There is no file '{source.location}'. Did you mean 'sim:{source.location}'?")
    path = existing(source.location, "file or folder")
    notes: list[str] = []
    if path.is_dir() or path.suffix.lower() in (*SUFFIXES, ".txt"):
        fields = read_tables(path, source, notes)
    elif path.suffix.lower() == ".npz":
        fields = read_npz(path, source, notes)
    else:
        raise InputError(f"Cannot read '{path}'. Give a .csv, .tsv or .npz file, or a folder of CSV files.")
    try:
        fields = fold(fields, source, notes) if "id" in fields else fields
        data = Data.from_arrays(**fields | ({"layout": source.layout} if source.layout else {}))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return replace(data, source=replace(source, location=str(path.resolve())), notes=tuple(notes))
