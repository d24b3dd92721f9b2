"""AnnData's layout: matrices with a row for each cell, and the table `obs` about those cells."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsmith.core._utils.errors import InputError, guess, listing
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.matching import Names, made_unique, matrix_key, matrix_keys, matrix_of
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.source import LAYOUT_OPTIONS, Source
from pairsmith.core.readers.columns import Table
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.tables import annotations
from pairsmith.core.readers.views import read_views

if TYPE_CHECKING:
    import pandas as pd

#: A matrix, which may be sparse, and the names of its columns if it has any.
Matrix = tuple[Any, Iterable[object] | None]
#: Under "X", "raw/X", "layers/<name>" and "obsm/<name>", what reads each matrix.
Matrices = Mapping[str, Callable[[], Matrix]]


def _named(key: str, matrices: Matrices, notes: list[str]) -> tuple[Any, list[str]]:
    values, given = matrices[key]()
    if np.ndim(values) != 2:
        raise InputError(f"'{key}' must be a matrix [cells, columns], not {np.shape(values)}.")
    if given is None:
        given = [f"{key.rpartition('/')[2]}{column}" for column in range(values.shape[1])]
    names = made_unique(given)
    if repeated := {str(old): None for old, new in zip(given, names, strict=True) if str(old) != new}:
        notes.append(f"Some variables share a name, so the later ones end in -1, -2 and so on: {listing(repeated)}.")
    return values.tocsr() if hasattr(values, "tocsr") else values, names


def _observed(origin: str, wanted: tuple[str, ...], matrices: Matrices, notes: list[str]) -> tuple[Any, list[str]]:
    """Return one matrix, or some of the variables of X, with the names of its columns."""
    keys = [matrix_key(name, matrices) for name in wanted or ("X",)]
    if keys[0] and len(keys) == 1:
        return _named(keys[0], matrices, notes)
    if any(keys) or "X" not in matrices:
        raise InputError(
            f"--observations takes one matrix of {origin}, or variables of X. It has: {listing(matrices)}."
        )
    x, names = _named("X", matrices, notes)
    lookup, chosen = Names(names), spelt_out(wanted, names)
    for name in chosen:
        if len(lookup.find(name)) != 1:
            raise InputError(
                f"{origin} has no matrix or variable '{name}'.{guess(name, [*matrices, *names])} "
                f"Its matrices are: {listing(matrices)}. Choose with --observations."
            )
    return x[:, [lookup.find(name)[0] for name in chosen]], list(chosen)


def read_annotated(origin: str, obs: "pd.DataFrame", matrices: Matrices, source: Source, notes: list[str]) -> Rows:
    source.check_roles()
    source.refuse(origin, "images", *LAYOUT_OPTIONS)
    cells, obs = np.array(obs.index, str), obs.reset_index(drop=True)
    observed = [matrix_key(name, matrices) for name in (*source.observations, *source.views)]
    for name in (*source.factors, *source.label):
        # Positions in a tissue, for one, are a matrix of obsm.
        if name not in obs.columns and (key := matrix_key(name, matrices)) and key.startswith("obsm/"):
            if key in observed:
                raise InputError(f"'{key}' is both observed and scored. True factors must not reach training.")
            obs[name] = list(as_array(key, matrices[key]()[0]))
    rows, _ = annotations([Table(obs, origin)], source, notes)
    rows = replace(rows, written={"obs_names": cells, **rows.written})
    if source.views:
        return read_views(rows, lambda entry: _observed(origin, entry, matrices, notes))
    x, names = _observed(origin, source.observations, matrices, notes)
    # A subset of a sparse matrix may fit in memory where the whole would not.
    if not source.subset or source.id or source.time or source.window:
        x = as_array(f"matrix of {origin}", x)
    layer = observed[0] if observed and observed[0] != "X" else None
    return replace(rows, x=x, feature_names=names, layer=layer)


def read_anndata(cells: Any, source: Source, notes: list[str]) -> Rows:
    """Return the rows of an `anndata.AnnData` in memory, or backed by a file."""
    matrices = {key: partial(matrix_of, cells, key) for key in matrix_keys(cells)}
    return read_annotated("the AnnData object", cells.obs, matrices, source, notes)
