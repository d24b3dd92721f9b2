"""Codes for the rows of a file, written to another."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import visible_entries, whole_file
from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.datasets.reading import read_rows, read_source
from pairsmith.core.readers.columns import UnknownColumn
from pairsmith.core.readers.matching import order_of
from pairsmith.core.readers.registry import flags_name, format_of
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import table_files
from pairsmith.core.vision.pictures import SUFFIXES, Album
from pairsmith.spaces.stored import DataCard
from pairsmith.trials.export.images import refuse_ambiguous
from pairsmith.trials.export.representation import Representation

FORMATS = (".npy", ".npz", ".csv", ".parquet")
#: A file of the kind that the model was trained on is taken to be laid out as that was.
LAID_OUT = ("header", "transpose")


def _image_files(path: Path) -> list[Path]:
    """An image, or the images of a folder that has no table."""
    files = [] if path.is_dir() and table_files(path) else sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() in SUFFIXES and file.is_file()]


def _laid_out(source: Source, card: DataCard | None) -> Source:
    before = (card and card.source) or Source("")
    if (found := format_of(source.location)) and found is format_of(before.location):
        return replace(source, **{key: getattr(before, key) for key in LAID_OUT if getattr(source, key) is None})
    return source


def _rows(model: Representation, source: Source, notes: list[str]) -> Rows:
    """What the model was trained to see. New data need have no factors."""
    card, kind = model.config.data, flags_name(source.location)
    before, source = (card and card.source) or Source(""), _laid_out(source, card)
    if source.observations or source.images or card is None:
        return read_rows(source, notes)
    if kind == "keys" == flags_name(before.location):
        return read_rows(replace(source, observations=before.observations, images=before.images), notes)
    if kind != "columns" or card.backbone:
        return read_rows(source, notes)
    try:
        return read_rows(replace(source, observations=tuple(card.features)), notes)
    except UnknownColumn:
        if card.own_names:
            raise
        return read_rows(source, notes)


def _view_codes(model: Representation, card: DataCard, source: Source, notes: list[str]) -> tuple[np.ndarray, dict]:
    """Of the one view that --view names, or else of them all."""
    views, source = [source.view] if source.view else [*card.views], replace(source, view=None)
    if source.observations and views[1:]:
        raise InputError(f"Say which view those observations are, with --view: {listing(views)}.")
    codes, kind = [], flags_name(source.location)
    for view in views:
        columns = model.inputs.columns_of(view)
        usual = tuple(columns) if kind == "columns" else (view,) if kind == "keys" else ()
        rows = read_rows(_laid_out(replace(source, observations=source.observations or usual), card), notes)
        by_name = not source.observations and {*columns} <= {*(rows.feature_names or ())}
        codes.append(model.encode(pd.DataFrame(rows.x, columns=rows.feature_names) if by_name else rows.x, view=view))
    return np.stack(codes, axis=1) if codes[1:] else codes[0], dict(rows.written)


def _codes(model: Representation, location: str, flags: dict[str, Any], notes: list[str]) -> tuple[np.ndarray, dict]:
    if location.startswith("sim:"):
        return model.encode(read_source(Source(location)).x), {}
    takes_images = bool(model.config.data and model.config.data.backbone)
    if takes_images and (files := _image_files(Path(location).expanduser())):
        return model.encode(files), {"file": np.array([file.name for file in files])}
    source = Source.of(location, **flags)
    if (card := model.config.data) and card.views:
        return _view_codes(model, card, source, notes)
    if card and model.module.shape.pixels:
        source = replace(source, backbone=NO_BACKBONE, layout=card.layout if card.slots > 1 else None)
    elif takes_images:
        source = replace(source, backbone="its own")
    rows = _rows(model, source, notes)
    if rows.pictures and not takes_images:
        raise InputError(f"{location} holds images, but this model was not trained on images.")
    if rows.pictures and rows.x.ndim == 1 and flags_name(location) != "columns" and not model.module.shape.pixels:
        refuse_ambiguous(card, read_rows(replace(rows.roles, layout="views"), []).x.shape)
    x: Any = Album(rows.pictures, rows.x) if rows.pictures else rows.x
    names = rows.feature_names
    if card and names and (card.own_names or rows.roles.observations):
        if len(names) == len(card.features):
            x = x[..., order_of(names, card.features)]
        elif card.own_names and x.ndim == 2:
            x = pd.DataFrame(x, columns=names)
    return model.encode(x), dict(rows.written)


def _table(codes: np.ndarray, keys: dict[str, np.ndarray]) -> pd.DataFrame:
    slots = 1 if codes.ndim == 2 else codes.shape[1]
    columns = {name: values.repeat(slots) for name, values in keys.items() if len(values) == len(codes)}
    if slots > 1:
        columns |= dict(zip(("sample", "slot"), np.indices(codes.shape[:2]).reshape(2, -1), strict=True))
    rows = codes.reshape(-1, codes.shape[-1])
    return pd.DataFrame(columns | {f"code{index}": column for index, column in enumerate(rows.T)})


def write_codes(
    model: Representation, location: str, to: Path, flags: dict[str, Any], overwrite: bool, notes: list[str]
) -> tuple[int, ...]:
    """Encode the data at `location`, in the order of its rows, and return the codes' shape."""
    suffix = to.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"--to must end in one of {listing(FORMATS)}, not '{to.name}'.")
    visible_entries(to.parent, "--to")
    if to.is_dir() or (to.exists() and (not overwrite or to.resolve() == Path(location).expanduser().resolve())):
        raise InputError(f"'{to}' is already there. Choose another --to, or replace earlier codes with --overwrite.")
    codes, keys = _codes(model, location, flags, notes)
    with whole_file(to) as file:
        if suffix == ".npy":
            np.save(file, codes)
        elif suffix == ".npz":
            np.savez(file, codes=codes)
        elif suffix == ".csv":
            _table(codes, keys).to_csv(file, index=False)
        else:
            _table(codes, keys).to_parquet(file, index=False)
    return codes.shape
