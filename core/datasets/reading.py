"""Reading data from a path, a data frame or a built-in name."""

import inspect
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core._utils.options import options_of
from pairsmith.core.data.matching import is_anndata
from pairsmith.core.data.source import Source
from pairsmith.core.datasets import causalverse, chamber
from pairsmith.core.datasets.simulators import SIMULATORS
from pairsmith.core.readers.annotated import read_anndata
from pairsmith.core.readers.assembly import Data, assemble
from pairsmith.core.readers.registry import read_path
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import read_frame

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_DATA = "sim:multiview"


def is_built_in(location: str) -> bool:
    return location.startswith(("sim:", causalverse.PREFIX, chamber.PREFIX))


def read_data(location: "str | os.PathLike[str] | DataFrame" = DEFAULT_DATA, **options: Any) -> Data:
    """Read a data set. Several names are a list, or text with commas between them.

    Returns:
        The checked `Data`, whose `notes` say what was assumed or left out.

    Raises:
        InputError: If the data cannot be read as the options say. The message names the place and the fix.
        TypeError: For an unknown option.

    Args:
        location: A built-in name, a file or folder, a pandas DataFrame or an AnnData object.
    """
    if isinstance(location, str | os.PathLike):
        return read_source(Source.of(os.fspath(location), **options))
    notes: list[str] = []
    read = read_anndata if is_anndata(location) else read_frame
    return assemble(read(location, Source.of("", **options), notes), notes)


def _spell_out_options() -> None:
    """Show each option in `help(read_data)`, and to a notebook's completion."""
    own, options = inspect.signature(read_data), options_of(Source)
    location = own.parameters["location"]
    keywords = [
        inspect.Parameter(each.name, location.KEYWORD_ONLY, default=None, annotation=each.accepts) for each in options
    ]
    read_data.__signature__ = own.replace(parameters=[location, *keywords])  # type: ignore[attr-defined]
    read_data.__doc__ = (inspect.getdoc(read_data) or "") + "".join(
        f"\n    {each.name}: {each.help}" for each in options
    )


_spell_out_options()


def read_source(source: Source) -> Data:
    location = source.location
    if location.startswith("sim:"):
        return _simulate(source)
    notes: list[str] = []
    try:
        data = _assembled(read_rows(source, notes), notes)
    except MemoryError:
        raise InputError(f"{location} is too large for the memory here. Save fewer samples or features.") from None
    resolved = location if is_built_in(location) else str(Path(location).expanduser().resolve())
    return replace(data, source=replace(source, location=resolved))


def _assembled(rows: Rows, notes: list[str]) -> Data:
    try:
        return assemble(rows, notes)
    except InputError as error:
        location = rows.roles.location
        raise InputError(str(error) if location in str(error) else f"{location}: {error}") from None


def read_rows(source: Source, notes: list[str]) -> Rows:
    location = source.location
    if location.startswith(causalverse.PREFIX):
        return read_path(causalverse.download(location.removeprefix(causalverse.PREFIX)), source, notes)
    if location.startswith(chamber.PREFIX):
        return chamber.read_tunnel(source, notes)
    if f"sim:{location}" in SIMULATORS and not Path(location).exists():
        raise InputError(f"There is no file '{location}'. Did you mean 'sim:{location}'?")
    return read_path(location, source, notes)


def _simulate(source: Source) -> Data:
    if source.location not in SIMULATORS:
        raise unknown("data set", source.location, SIMULATORS)
    if source != Source(source.location, score=source.score):
        raise InputError(f"{source.location} has no columns to name. Leave those flags out, or give a file.")
    data = replace(SIMULATORS[source.location](), source=source)
    return data.scoring(source.score) if source.score else data
