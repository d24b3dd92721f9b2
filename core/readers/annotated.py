"""AnnData's layout: matrices with a row for each cell, and the table `obs` about those cells."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pairsmith.core._utils.errors import InputError, guess, listing
from pairsmith.core.data.holders import as_array
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.source import LAYOUT_OPTIONS, Source
from pairsmith.core.readers.frames import Frame
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.tables import annotations
from pairsmith.core.readers.views import read_views

if TYPE_CHECKING:
    import pandas as pd

#: A matrix, which may be sparse, and the names of its columns if it has any.
Matrix = tuple[Any, Iterable[object] | None]
#: Under "X", "raw/X", "layers/<name>" and "obsm/<name>", what reads each matrix.
Matrices = Mapping[str, Callable[[], Matrix]]


def _key(name: str, matrices: Matrices) -> str | None:
    spellings = (name, f"layers/{name}", f"obsm/{name}", f"{name}/X", name.upper())
    return next((key for key in spellings if key in matrices), None)


def _unique(names: Iterable[object], notes: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in map(str, names):
        unique.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    if repeated := [name for name, count in seen.items() if count > 1]:
        notes.append(f"Some variables share a name, so the later ones end in -1, -2 and so on: {listing(repeated)}.")
    return unique


def _named(key: str, matrices: Matrices, notes: list[str]) -> tuple[Any, list[str]]:
    values, names = matrices[key]()
    if np.ndim(values) != 2:
        raise InputError(f"'{key}' must be a matrix [cells, columns], not {np.shape(values)}.")
    numbered = [f"{key.rpartition('/')[2]}{column}" for column in range(values.shape[1])]
    return values.tocsr() if hasattr(values, "tocsr") else values, numbered if names is None else _unique(names, notes)


def _observed(origin: str, wanted: tuple[str, ...], matrices: Matrices, notes: list[str]) -> tuple[Any, list[str]]:
    """One matrix, or some of the variables of X."""
    keys = [_key(name, matrices) for name in wanted or ("X",)]
    if keys[0] and not keys[1:]:
        return _named(keys[0], matrices, notes)
    if any(keys) or "X" not in matrices:
        raise InputError(
            f"--observations takes one matrix of {origin}, or variables of X. It has: {listing(matrices)}."
        )
    x, names = _named("X", matrices, notes)
    places, chosen = {name: place for place, name in enumerate(names)}, spelt_out(wanted, names)
    for name in (name for name in chosen if name not in places):
        raise InputError(
            f"{origin} has no matrix or variable '{name}'.{guess(name, [*matrices, *names])} "
            f"Its matrices are: {listing(matrices)}."
        )
    return x[:, [places[name] for name in chosen]], list(chosen)


def read_annotated(origin: str, obs: "pd.DataFrame", matrices: Matrices, source: Source, notes: list[str]) -> Rows:
    source.check_roles()
    source.refuse(origin, "images", *LAYOUT_OPTIONS)
    cells, obs = np.array(obs.index, str), obs.reset_index(drop=True)
    for name in (name for name in (*source.factors, *source.label) if name not in obs.columns):
        # Positions in a tissue, for one, are a matrix of obsm.
        if (key := _key(name, matrices)) and key.startswith("obsm/"):
            if key in [_key(each, matrices) for each in (*source.observations, *source.views)]:
                raise InputError(f"'{key}' is both observed and scored. True factors must not reach training.")
            obs[name] = list(as_array(key, matrices[key]()[0]))
    rows, _ = annotations([Frame(obs, origin)], source, notes)
    rows = replace(rows, written={"obs_names": cells, **rows.written})
    if source.views:
        return read_views(rows, lambda entry: _observed(origin, entry, matrices, notes))
    x, names = _observed(origin, source.observations, matrices, notes)
    # A subset of a sparse matrix may fit in memory where the whole would not.
    stays_sparse = source.subset and not (source.id or source.time or source.window)
    x = x if stays_sparse else as_array(f"matrix of {origin}", x)
    return replace(rows, x=x, feature_names=names)


def read_anndata(data: Any, source: Source, notes: list[str]) -> Rows:
    """An `anndata.AnnData` in memory, or backed by a file."""

    def matrix(holder: Any, key: str | None, names: Iterable[object] | None) -> Matrix:
        values = holder.X if key is None else holder[key]
        values = values.to_memory() if hasattr(values, "to_memory") else values
        return values if hasattr(values, "tocsr") else np.asarray(values), getattr(values, "columns", names)

    holders = {"X": data, "raw/X": data.raw}
    matrices = {
        key: partial(matrix, each, None, each.var_names)
        for key, each in holders.items()
        if each is not None and each.X is not None
    }
    matrices |= {f"layers/{key}": partial(matrix, data.layers, key, data.var_names) for key in data.layers if key}
    matrices |= {f"obsm/{key}": partial(matrix, data.obsm, key, None) for key in data.obsm}
    return read_annotated("the AnnData object", data.obs, matrices, source, notes)
