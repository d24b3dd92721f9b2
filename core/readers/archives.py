"""Files that hold arrays by key, and the role of each key."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.source import Source
from pairsmith.core.readers.rows import Rows
from pairsmith.core.vision.pictures import Pictures

PLAIN_KEYS = ("x", "factors", "domains", "labels", "intervened", "graph", "blocks", "nuisance", "groups", "split")
TDRL_KEYS = {"x": "xt", "factors": "yt", "domains": "ct"}


class Archive:
    """What a format of this kind gives to `read_archive`."""

    path: Path
    #: Each key, and where it is stored.
    members: Mapping[str, str]
    unread: set[str]

    def shape(self, key: str) -> tuple[int, ...]:
        raise NotImplementedError

    def array(self, key: str) -> np.ndarray:
        raise NotImplementedError

    def images(self, key: str, slotted: bool) -> tuple[np.ndarray, Pictures | None]:
        """An array of pictures; or their numbers, if they can stay on disk."""
        return self.array(key), None

    def joined(self, keys: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
        """Several keys side by side, and a name for each column."""
        arrays = [np.atleast_1d(self.array(key)) for key in keys]
        arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
        if len({array.shape[:-1] for array in arrays}) > 1:
            shapes = listing(f"{key} {array.shape}" for key, array in zip(keys, arrays, strict=True))
            raise InputError(f"Keys of {self.path} that go together differ in length: {shapes}.")
        stems = [Path(key).stem if key.endswith(".npy") else key for key in keys]
        names = [
            stem if array.shape[-1] == 1 else f"{stem}{column}"
            for stem, array in zip(stems, arrays, strict=True)
            for column in range(array.shape[-1])
        ]
        return np.concatenate(arrays, axis=-1), names


def _observed(archive: Archive, source: Source, usual: str) -> Rows:
    named = source.images or (source.observations[0] if len(source.observations) == 1 else None)
    key = named or next((key for key in (usual, "images") if key in archive.members), None)
    if key is None and not source.observations:
        raise InputError(
            f"{archive.path} has no key 'x', 'xt' or 'images'. Name the observations with --observations; "
            f"its keys are: {listing(archive.members, 30)}."
        )
    if key and not source.observations[1:]:
        if source.images or (key == "images" and not named) or len(archive.shape(key)) > 3:
            return Rows(source, *archive.images(key, slotted=bool(source.layout or "layout" in archive.members)))
        if not named:
            return Rows(source, archive.array(key))
    x, names = archive.joined(source.observations)
    return Rows(source, x, feature_names=names, own_names=len(names) == len(source.observations))


def read_archive(archive: Archive, source: Source, notes: list[str]) -> Rows:
    source.check_roles()
    present = archive.members
    sequences = "xt" in present and "x" not in present
    usual = {key: key for key in PLAIN_KEYS} | (TDRL_KEYS if sequences else {})
    if usual["factors"] in source.observations and not source.factors:
        raise InputError(f"'{usual['factors']}' holds the true factors, so it cannot be an observation too.")
    rows = _observed(archive, source, usual.pop("x"))
    if source.factors:
        factors, names = archive.joined(source.factors)
        rows = replace(rows, factors=factors, factor_names=names)
    if source.label:
        rows = replace(
            rows, labels=archive.joined(source.label)[0] if source.label[1:] else archive.array(*source.label)
        )
    named = {"domains": source.domain, "id": source.id, "slot": source.view or source.time}
    named |= {"groups": source.group, "split": source.split}
    named = {role: key for role, key in named.items() if key is not None}
    keys = {role: key for role, key in usual.items() if key in present and getattr(rows, role) is None}
    # An empty name sets the usual key aside.
    keys = {role: key for role, key in (keys | named).items() if key}
    found: dict[str, Any] = {role: archive.array(key) for role, key in keys.items()}
    if source.stratify and all(key in present or key.endswith(".npy") for key in source.stratify):
        found["stratify"] = (
            archive.joined(source.stratify)[0] if source.stratify[1:] else archive.array(*source.stratify)
        )
    if "layout" in present:
        found["layout"] = "".join(archive.array("layout").astype(str).ravel())
    elif sequences and rows.x.ndim >= (2 if rows.pictures else 3):
        found["layout"] = "time"
    if archive.unread:
        notes.append(f"Keys of {archive.path.name} that were not used: {listing(sorted(archive.unread))}.")
    return replace(rows, **found)
