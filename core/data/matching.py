"""Finding columns by name: the one rule for reading tables, `encode`, `build` and the MLflow model.

The MLflow model carries a copy of this file, so it must import nothing from pairsmith.
"""

import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np


class MismatchError(ValueError):
    """New data does not have the columns that a model was trained on."""


def tidy(name: str) -> str:
    """Return a name with single spaces, and in one Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def plain(name: str) -> str:
    """Return a name without what spreadsheets vary: letter case, spacing and Unicode form."""
    return tidy(name).casefold()


class Names:
    """The names of some columns. The closest spelling wins, so `t` and `T` are different where both occur."""

    def __init__(self, names: Iterable[object]) -> None:
        self._names = [str(name) for name in names]
        self._places: dict[Callable[[str], str], dict[str, list[int]]] = {}

    def find(self, name: str) -> list[int]:
        """Return the position of every column that `name` could mean."""
        for form in (str, tidy, plain):
            if form not in self._places:
                self._places[form] = {}
                for place, each in enumerate(self._names):
                    self._places[form].setdefault(form(each), []).append(place)
            if found := self._places[form].get(form(name)):
                return found
        return []


def positions(columns: Iterable[object], names: Sequence[str], reserved: Collection[str] = ()) -> list[int | None]:
    """Return where each of `names` is among `columns`, or None for one that is not there.

    `reserved` are the other names that occurred beside `names`. A column called `t` cannot then stand in for `T`.
    """
    labels = [str(column) for column in columns]
    lookup, spoken_for = Names(labels), {*map(tidy, names), *map(tidy, reserved)}
    places: list[int | None] = []
    for name in names:
        found = [at for at in lookup.find(name) if tidy(labels[at]) == tidy(name) or tidy(labels[at]) not in spoken_for]
        if len(found) > 1:
            raise MismatchError(f"The input has {len(found)} columns called '{name}'. Rename all but one.")
        places.append(found[0] if found else None)
    given = [place for place in places if place is not None]
    if len(set(given)) < len(given):
        raise MismatchError("Some columns of training differ in letter case alone. Give each its exact name.")
    return places


def is_anndata(values: Any) -> bool:
    return hasattr(values, "var_names") and hasattr(values, "obsm") and not hasattr(values, "iloc")


def matrix_key(name: str, keys: Collection[str]) -> str | None:
    """Return which of an AnnData's matrices `name` means: "counts" is short for "layers/counts"."""
    spellings = (name, f"layers/{name}", f"obsm/{name}", f"{name}/X", name.upper())
    return next((key for key in spellings if key in keys), None)


def matrix_keys(cells: Any) -> list[str]:
    """Return the keys of an AnnData's matrices, as they are called in its file."""
    keys = [] if cells.X is None else ["X"]
    if cells.raw is not None:
        keys.append("raw/X")
    return keys + [f"layers/{name}" for name in cells.layers if name] + [f"obsm/{name}" for name in cells.obsm]


def matrix_of(cells: Any, key: str) -> tuple[Any, Iterable[object] | None]:
    """Return one matrix of an AnnData, which may be sparse, and the names of its columns if it has any."""
    group, _, name = key.partition("/")
    holder = cells.raw if group == "raw" else cells
    values = holder.X if group in ("X", "raw") else getattr(cells, group)[name]
    if hasattr(values, "to_memory"):
        values = values.to_memory()
    names = getattr(values, "columns", None) if group == "obsm" else holder.var_names
    return values if hasattr(values, "tocsr") else np.asarray(values), names


def made_unique(names: Iterable[object]) -> list[str]:
    """Return `names` with -1, -2 and so on after those that repeat, as AnnData does it."""
    seen: dict[str, int] = {}
    unique = []
    for name in map(str, names):
        unique.append(f"{name}-{seen[name]}" if name in seen else name)
        seen[name] = seen.get(name, 0) + 1
    return unique


def _is_series(values: Any) -> bool:
    return hasattr(values, "to_frame") and hasattr(values, "iloc")


def named_columns(values: Any) -> Any:
    """Return `values` as a pandas data frame if it has named columns, and otherwise None."""
    if hasattr(values, "columns"):
        return values.to_pandas() if hasattr(values, "to_pandas") else values
    first = values[0] if isinstance(values, list | tuple) and values else None
    has_fields = bool(getattr(getattr(values, "dtype", None), "names", None))
    if not (has_fields or isinstance(values, Mapping) or isinstance(first, Mapping) or _is_series(first)):
        return None
    import pandas as pd

    try:
        return pd.DataFrame(values)
    except ValueError as error:
        raise MismatchError(f"These named columns do not form a table: {error}.") from None


def _is_one_row(x: Any) -> bool:
    if isinstance(x, Mapping):
        return all(np.ndim(each) == 0 for each in x.values())
    return _is_series(x) or (isinstance(x, np.void) and bool(x.dtype.names))


def flattened(frame: Any) -> Any:
    """Return a data frame with its named index as a column, and each column of equally long lists as several."""
    import pandas as pd

    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes])[::-1]:
        name, column = str(frame.columns[place]).strip(), frame.iloc[:, place]
        if not len(column) or not isinstance(first := column.iloc[0], list | tuple | np.ndarray):
            continue
        for row, cell in enumerate(column):
            if not isinstance(cell, list | tuple | np.ndarray) or len(cell) != len(first):
                raise MismatchError(f"row {row}, column '{name}': not a list of {len(first)} values, like the first.")
        entries = pd.DataFrame(column.tolist(), frame.index).add_prefix(name)
        frame = pd.concat([frame.iloc[:, :place], entries, frame.iloc[:, place + 1 :]], axis=1)
    return frame


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _order(columns: Sequence[object], names: Sequence[str], own_names: bool, reserved: Collection[str]) -> Any:
    """Return the positions to take of `columns`: by name, or all as they stand where one side has no names."""
    places = positions(columns, names, reserved)
    missing = [name for name, place in zip(names, places, strict=True) if place is None]
    if not missing:
        return places
    if own_names and any(str(column) != str(place) for place, column in enumerate(columns)):
        raise MismatchError(
            f"The input has no column '{missing[0]}', which the model was trained on. "
            f"Rename or add {_listed(missing)}, or pass an array in the order {_listed(names)}."
        )
    if own_names:
        warnings.warn(f"The input's columns have no names, so they are taken to be {_listed(names)}.", stacklevel=5)
    return slice(None)


def in_training_order(
    x: Any, names: Sequence[str], own_names: bool, layer: str | None = None, reserved: Collection[str] = ()
) -> Any:
    """Return the columns of `x` that a model was trained on, in their order. An array is returned as it is.

    Args:
        x: A data frame, records, one named row, an AnnData, or anything without named columns.
        names: The features of training.
        own_names: Whether those names came with the training data. If so, named columns must have them.
        layer: The matrix of an AnnData that the model was trained on, unless it is X.
        reserved: The names of the training data's other columns.
    """
    if _is_one_row(x):
        table = np.atleast_1d(x) if isinstance(x, np.void) else [x]
        return np.asarray(in_training_order(table, names, own_names, layer, reserved))[0]
    if is_anndata(x):
        if (key := matrix_key(layer or "X", matrix_keys(x))) is None:
            raise MismatchError(
                f"The model was trained on '{layer or 'X'}', but this AnnData has only {_listed(matrix_keys(x))}. "
                "Add that matrix, or pass the one to encode as a data frame, as in cells.to_df()."
            )
        values, columns = matrix_of(x, key)
        if columns is None:
            return values
        values = values.tocsr() if hasattr(values, "tocsr") else values
        return values[:, _order(made_unique(columns), names, own_names, ())]
    frame = named_columns(x)
    if frame is None or list(map(str, frame.columns)) == list(names):
        return x if frame is None else frame
    table = flattened(frame)
    order = _order(list(table.columns), names, own_names, reserved)
    return frame if isinstance(order, slice) else table.iloc[:, order]
