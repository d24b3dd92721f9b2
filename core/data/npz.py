"""An npz file as the arrays that `Data` is built from."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core.data.source import Source
from pairsmith.core.errors import InputError, listing, unknown

PLAIN_KEYS = ("x", "factors", "domains", "labels", "intervened", "graph", "blocks", "nuisance")
TDRL_KEYS = {"x": "xt", "factors": "yt", "domains": "ct"}
DAMAGED = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error)


class _Archive:
    def __init__(self, path: Path, contents: np.lib.npyio.NpzFile) -> None:
        self.path, self.contents = path, contents
        self.unread = set(contents.files)

    def array(self, key: str) -> np.ndarray:
        if key not in self.contents:
            raise unknown("key", key, self.contents.files, f"in {self.path}")
        self.unread.discard(key)
        try:
            return self.contents[key]
        except DAMAGED as error:
            raise InputError(
                f"Cannot read '{key}' from {self.path}: {error}. Save it again as a plain numeric or text array."
            ) from None

    def joined(self, keys: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
        """Several keys side by side, and a name for each column."""
        arrays = [np.atleast_1d(self.array(key)) for key in keys]
        arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
        if len({array.shape[:-1] for array in arrays}) > 1:
            shapes = listing(f"{key} {array.shape}" for key, array in zip(keys, arrays, strict=True))
            raise InputError(f"Keys of {self.path} that go together differ in length: {shapes}.")
        names = [
            key if array.shape[-1] == 1 else f"{key}{column}"
            for key, array in zip(keys, arrays, strict=True)
            for column in range(array.shape[-1])
        ]
        return np.concatenate(arrays, axis=-1), names


def read_npz(path: Path, source: Source, notes: list[str]) -> dict[str, Any]:
    """Arguments of `Data.from_arrays`, with `id` and `slot` for long arrays. Nothing is unpickled."""
    try:
        contents = np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False)
    except DAMAGED:
        raise InputError(f"{path} is damaged or is not an npz file. Write it with numpy.savez.") from None
    with contents:
        archive = _Archive(path, contents)
        fields = _fields(archive, source)
    if archive.unread:
        notes.append(f"Keys of {path.name} that were not used: {listing(sorted(archive.unread))}.")
    return fields


def _fields(archive: _Archive, source: Source) -> dict[str, Any]:
    present = archive.contents.files
    sequences = "xt" in present and "x" not in present
    usual = {key: key for key in PLAIN_KEYS} | (TDRL_KEYS if sequences else {})
    fields: dict[str, Any] = {}
    if source.observations:
        fields["x"], fields["feature_names"] = archive.joined(source.observations)
    if source.factors:
        fields["factors"], fields["factor_names"] = archive.joined(source.factors)
    if source.label:
        fields["labels"] = archive.joined(source.label)[0] if source.label[1:] else archive.array(source.label[0])
    for field, key in (("domains", source.domain), ("id", source.id), ("slot", source.view or source.time)):
        if key:
            fields[field] = archive.array(key)
    if usual["factors"] in source.observations and not source.factors:
        raise InputError(f"'{usual['factors']}' holds the true factors, so it cannot be an observation too.")
    fields |= {field: archive.array(key) for field, key in usual.items() if key in present and field not in fields}
    if "x" not in fields:
        raise InputError(
            f"{archive.path} has no key 'x' or 'xt'. Name the observations with --observations; "
            f"its keys are: {listing(present, 30)}."
        )
    if "layout" in present:
        fields["layout"] = "".join(archive.array("layout").astype(str).ravel())
    elif sequences and fields["x"].ndim == 3:
        fields["layout"] = "time"
    return fields
