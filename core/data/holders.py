"""The same values, however NumPy, pandas, SciPy, AnnData or torch users hold them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.matching import MismatchError, is_anndata, named_columns


@contextmanager
def as_input_error(prefix: str = "") -> Iterator[None]:
    """Raise the matcher's errors as pairsmith's own, which it cannot import."""
    try:
        yield
    except MismatchError as error:
        raise InputError(f"{prefix}{error}") from None


def as_frame(values: Any) -> Any:
    """Return `values` as a pandas data frame if it has named columns, and otherwise None."""
    if is_anndata(values):
        _require_room("X", values.shape, values.X.dtype.itemsize)
        return values.to_df()
    with as_input_error():
        return named_columns(values)


def _require_room(name: str, shape: tuple[int, ...], itemsize: int) -> None:
    import psutil

    # Checking an array takes a copy of it.
    room = min(limits.VALUES * itemsize, limits.ARRAY_BYTES, psutil.virtual_memory().total // 2)
    if (size := math.prod(shape) * itemsize) > room:
        raise InputError(
            f"The sparse {name} is too large to make dense: {' × '.join(f'{side:,}' for side in shape)} values would "
            f"take {size / 1e9:,.1f} GB, where the limit is {room / 1e9:.1f}. Keep fewer columns, such as the most "
            "variable genes, or fewer rows."
        )


def _from_tensor(name: str, tensor: Any) -> np.ndarray:
    tensor = tensor.detach().cpu()
    if "sparse" in str(tensor.layout):
        _require_room(name, tensor.shape, tensor.element_size())
        tensor = tensor.to_dense()
    # NumPy has no bfloat16.
    narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.dequantize() if tensor.is_quantized else tensor.float() if narrow else tensor).numpy(force=True)


def _converted(name: str, values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        return _from_tensor(name, values)
    if (frame := as_frame(values)) is not None:
        return np.asarray(frame)
    if hasattr(values, "toarray"):
        _require_room(name, values.shape, values.dtype.itemsize)
        return np.asarray(values.toarray())
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        return np.ma.filled(values.astype(np.float64 if values.dtype.kind in "biuf" else object), np.nan)
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    if any(hasattr(each, "detach") or np.ma.isMaskedArray(each) for each in values):
        values = [_converted(name, each) for each in values]
    array = np.asarray(values)
    # Beside text, NumPy would turn a NaN into the word.
    return np.array(values, dtype=object) if array.dtype.kind == "U" else array


def as_array(name: str, values: Any) -> np.ndarray:
    """Return a dense array, perhaps not a copy, with NaN for whatever is missing or masked."""
    try:
        array = _converted(name, values)
    except InputError:
        raise
    except ValueError:
        trials = " Trials of unequal length need layout='time', and are cut into windows." if name == "x" else ""
        raise InputError(f"The rows of {name} differ in length. Give a rectangular array.{trials}") from None
    except (TypeError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from None
    if array.dtype.kind != "O":
        return array
    import pandas as pd

    return np.where(pd.isna(array), np.nan, array)


def require_aligned(**given: Any) -> None:
    """Rows go together by position, so pandas objects must not say otherwise by their indexes."""
    indexes = {name: values.index for name, values in given.items() if hasattr(values, "iloc")}
    own = {name: index for name, index in indexes.items() if not np.array_equal(index, np.arange(len(index)))}
    for name, index in own.items():
        for other, theirs in indexes.items():
            # Plain row numbers contradict only the same numbers in another order.
            if len(index) == len(theirs) and not index.equals(theirs) and (other in own or theirs.isin(index).all()):
                raise InputError(
                    f"{name} and {other} have different indexes, so it is not clear which rows go together. "
                    f"Align them, as in {name}.loc[{other}.index], or pass .to_numpy() to go by position."
                )
