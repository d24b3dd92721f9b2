"""AnnData's files. The package anndata would read every layer, and holds pandas to older releases."""

import math
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.source import Source
from pairsmith.core.readers.annotated import Matrix, read_annotated
from pairsmith.core.readers.formats.hdf5 import opened, values_of
from pairsmith.core.readers.registry import Format, Named
from pairsmith.core.readers.rows import Rows


def _require_small(element: Any) -> None:
    """Refuse a matrix or a table whose arrays pass a limit. They are read with the shapes that are checked here."""
    arrays = [element]
    if not hasattr(element, "dtype"):
        arrays = []
        element.visititems(lambda _, each: arrays.append(each) if hasattr(each, "dtype") else None)
    what = f"'{element.name[1:]}' of {element.file.filename}"
    limits.require_few_values(sum(math.prod(array.shape) for array in arrays), what)
    limits.require_few_bytes(sum(math.prod(array.shape) * array.dtype.itemsize for array in arrays), what)


def _column(element: Any) -> Any:
    import pandas as pd

    if "categories" in element.attrs:  # as anndata 0.7 wrote them
        return pd.Categorical.from_codes(values_of(element), values_of(element.file[element.attrs["categories"]]))
    if hasattr(element, "dtype"):
        return values_of(element)
    if "codes" in element:
        return pd.Categorical.from_codes(values_of(element["codes"]), _column(element["categories"]))
    return pd.Series(pd.array(values_of(element["values"]))).mask(values_of(element["mask"])).array


def _index(table: Any) -> Any:
    _require_small(table[table.attrs["_index"]])
    return _column(table[table.attrs["_index"]])


def _table(table: Any) -> Any:
    import pandas as pd

    _require_small(table)
    return pd.DataFrame({name: _column(table[name]) for name in table.attrs["column-order"]}, index=_index(table))


def _matrix(file: Any, key: str, cells: int) -> Matrix:
    from scipy import sparse

    element = file[key]
    if "column-order" in element.attrs:
        return (table := _table(element)).to_numpy(), table.columns
    names = None if key.startswith("obsm/") else _index(file["raw/var" if key == "raw/X" else "var"])
    _require_small(element)
    shape = element.shape if hasattr(element, "dtype") else tuple(element.attrs["shape"].tolist())
    if shape[:1] != (cells,) or (names is not None and shape[1:] != (len(names),)):
        raise InputError(f"'{key}' of {file.filename} has the shape {shape}, which obs and var do not. Write it again.")
    if hasattr(element, "dtype"):
        return values_of(element), names
    if names is None:
        limits.require_few_values(math.prod(shape), f"'{key}' of {file.filename}")
    kind = {"csr_matrix": sparse.csr_array, "csc_matrix": sparse.csc_array}[element.attrs["encoding-type"]]
    matrix = kind(tuple(values_of(element[part]) for part in ("data", "indices", "indptr")), shape)
    matrix.check_format()
    return matrix, names


class H5ad(Format):
    suffixes = (".h5ad",)
    flags_name: ClassVar[Named] = "matrices"

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        with opened(path) as file:
            if "obs" not in file or "_index" not in file["obs"].attrs:
                raise InputError(
                    f"'{path}' is not an AnnData file, or is from before anndata 0.7. Open it with "
                    "anndata.read_h5ad, and write it again."
                )
            keys = [key for key in ("X", "raw/X") if key in file]
            keys += [f"{group}/{name}" for group in ("layers", "obsm") for name in file.get(group, ())]
            obs = _table(file["obs"])
            matrices = {key: partial(_matrix, file, key, len(obs)) for key in keys}
            return read_annotated(str(path), obs, matrices, source, notes)
