"""Reading data as it was read for a stored config."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.options import split_names
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.matching import positions
from pairsmith.core.datasets.reading import is_built_in, read_data, read_source
from pairsmith.core.readers.columns import UnknownColumn
from pairsmith.core.readers.registry import flags_name
from pairsmith.spaces.stored import DataCard, StoredConfig


def _alike(first: str, second: str) -> bool:
    if is_built_in(first) or is_built_in(second):
        return first == second
    return _has_keys(first) == _has_keys(second)


def _has_keys(location: str) -> bool:
    return flags_name(location) in ("keys", "matrices", "files") and not Path(location).is_dir()


def data_for(config: StoredConfig, location: str | os.PathLike[str] | None, columns: Mapping[str, Any]) -> Data:
    """Return the data at `location`, else the config's own. It is read as that was, but for the given `columns`."""
    card = config.data and config.data.backbone
    if not card or location is None or {"backbone", "weights", "pooling", "image_size"} & columns.keys():
        return _read_as_before(config, location, columns)
    # New images meet the same backbone at the same size, whatever their own.
    weights = config.data.source.weights if config.data and config.data.source else None
    vision = {
        "backbone": card.name,
        "weights": weights,
        "pooling": card.pooling,
        "image_size": card.size,
        "interpolation": card.interpolation,
    }
    data = _read_as_before(config, location, vision | dict(columns))
    if data.images and data.images.card.fingerprint != card.fingerprint:
        raise InputError(f"This config's {card.name} had other weights. Give them with --backbone and --weights.")
    return data


def _read_as_before(config: StoredConfig, location: str | os.PathLike[str] | None, columns: Mapping[str, Any]) -> Data:
    source = config.data.source if config.data else None
    if location is not None and not (source and _alike(source.location, os.fspath(location))):
        layer = config.data.layer if config.data else None
        if layer and flags_name(os.fspath(location)) == "matrices":
            columns = {"observations": layer, **columns}
        return read_data(location, **columns)
    if config.data is None or source is None:
        raise InputError("This config does not say where its data is. Give the data too.")
    if location is not None or columns:
        roles = asdict(source) | dict(columns)
        own_location = roles.pop("location")
        return _with_same_columns(config.data, own_location if location is None else location, roles, columns)
    data = read_source(source)
    if data.fingerprint != config.data.fingerprint:
        raise InputError(
            f"{source.location} has changed since this config was trained on it. "
            "To train on it as it is now, give it as the data."
        )
    return data


def _with_same_columns(
    card: DataCard, location: str | os.PathLike[str], roles: dict[str, Any], changed: Mapping[str, Any]
) -> Data:
    """Where training observed "all other columns" of a table, observe those same ones now."""
    named = roles["observations"] or roles["views"] or card.backbone
    if named or not card.own_names or flags_name(os.fspath(location)) != "columns":
        return read_data(location, **roles)
    given = {name for role, names in changed.items() if role != "stratify" for name in split_names(names)}
    places = positions(given, card.features, card.other_columns)
    names = [name for name, place in zip(card.features, places, strict=True) if place is None]
    try:
        data = read_data(location, **roles | {"observations": names})
    except UnknownColumn as error:
        data = read_data(location, **roles)
        # A table with none of them is another study, to which the config is applied afresh.
        if any(place is not None for place in positions(data.feature_names, names)):
            raise InputError(f"{error} The config was trained on it. To use others, give --observations.") from None
        return data
    note = f"No --observations given, so the config's {len(names)} columns are observed: {listing(names)}."
    return replace(data, notes=(note, *data.notes)) if names else data


def as_data(data: object) -> Data:
    if isinstance(data, str | os.PathLike):
        data = read_data(data)
    if not isinstance(data, Data):
        raise InputError(f"data must be a Data or a path, not {type(data).__name__}. Use Data.from_arrays(x, ...).")
    return data
