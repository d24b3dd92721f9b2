"""The role of each key of an archive."""

from dataclasses import replace
from typing import Any

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.patterns import spelt_out
from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.readers.archive import Archive
from pairsmith.core.readers.disentanglement import read_published
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.views import View, read_views

PLAIN_KEYS = ("x", "factors", "domains", "labels", "intervened", "graph", "blocks", "nuisance", "groups", "split")
TDRL_KEYS = {"x": "xt", "factors": "yt", "domains": "ct"}


def _taken(source: Source) -> list[str]:
    """Return the keys that have a role, even by their name alone. No pattern makes an observation of them."""
    return [*source.factors, *source.keys, *PLAIN_KEYS[1:], "yt", "ct", "layout"]


def _spelt_out(source: Source, keys: list[str]) -> Source:
    source = replace(source, factors=spelt_out(source.factors, keys), label=spelt_out(source.label, keys))
    return replace(source, observations=spelt_out(source.observations, keys, _taken(source)))


def _view(archive: Archive, source: Source, entry: tuple[str, ...]) -> View:
    keys = spelt_out(entry, list(archive.members), _taken(source))
    return archive.joined(keys) if keys[1:] else (archive.array(*keys), None)


def _observed(archive: Archive, source: Source, usual: str) -> Rows:
    if source.views:
        return read_views(Rows(source, None), lambda entry: _view(archive, source, entry))
    named = source.images or (source.observations[0] if len(source.observations) == 1 else None)
    key = named or next((key for key in (usual, "images", "X") if key in archive.members), None)
    if key is None and not source.observations:
        raise InputError(
            f"{archive.path} has no key 'x', 'xt' or 'images'. Name the observations with --observations or --views; "
            f"its keys are: {listing(archive.members, 30)}."
        )
    if key and not source.observations[1:]:
        banded = source.backbone == NO_BACKBONE
        if source.images or (key == "images" and not named) or len(archive.shape(key)) > (2 if banded else 3):
            return Rows(source, *archive.images(key, bool(source.layout or "layout" in archive.members), banded))
        if not named:
            return Rows(source, archive.array(key))
    x, names = archive.joined(source.observations)
    return Rows(source, x, feature_names=names, own_names=len(names) == len(source.observations))


def read_archive(archive: Archive, source: Source, notes: list[str]) -> Rows:
    archive.is_turned, present = bool(source.transpose), archive.members
    source = _spelt_out(source, list(present))
    source.check_roles()
    if published := read_published(archive, source, notes):
        return published
    sequences = "xt" in present and "x" not in present
    usual = {key: key for key in PLAIN_KEYS} | (TDRL_KEYS if sequences else {})
    if usual["factors"] in (*source.observations, *source.views) and not source.factors:
        raise InputError(f"'{usual['factors']}' holds the true factors, so it cannot be an observation too.")
    rows = _observed(archive, source, usual.pop("x"))
    if source.factors:
        factors, names = archive.joined(source.factors)
        rows = replace(rows, factors=factors, factor_names=names)
    if source.label:
        rows = replace(rows, labels=archive.together(source.label))
    named = {"domains": source.domain, "id": source.id, "slot": source.view or source.time}
    named |= {"groups": source.group, "split": source.split}
    named = {role: key for role, key in named.items() if key is not None}
    keys = {role: key for role, key in usual.items() if key in present and getattr(rows, role) is None}
    # An empty name sets the usual key aside.
    keys = {role: key for role, key in (keys | named).items() if key}
    found: dict[str, Any] = {role: archive.array(key) for role, key in keys.items()}
    if source.stratify and all(key in present or key.endswith(".npy") for key in source.stratify):
        found["stratify"] = archive.together(source.stratify)
    if "layout" in present:
        found["layout"] = "".join(archive.array("layout").astype(str).ravel())
    elif sequences and rows.x.ndim >= (2 if rows.pictures else 3):
        found["layout"] = "time"
    if archive.unread:
        notes.append(f"Keys of {archive.path.name} that were not used: {listing(sorted(archive.unread))}.")
    return replace(rows, **found)
