"""Codes for the rows of a file, written to another."""

import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pairsmith.core._utils.errors import InputError, listing, optional
from pairsmith.core._utils.files import visible_entries, whole_file
from pairsmith.core.data.holders import as_input_error
from pairsmith.core.data.matching import positions
from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.data.spelling import NUMBER
from pairsmith.core.datasets.reading import read_rows, read_source
from pairsmith.core.readers.columns import UnknownColumn
from pairsmith.core.readers.registry import flags_name, format_of
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.table_files import table_files
from pairsmith.core.vision.pictures import SUFFIXES, ImageSet
from pairsmith.spaces.stored import DataCard
from pairsmith.trials.export.inputs import refuse_ambiguous
from pairsmith.trials.export.representation import Representation

FORMATS = (".npy", ".npz", ".csv", ".parquet", ".h5ad")
#: The key of `obsm` that the codes get in an AnnData file.
OBSM_KEY = "X_pairsmith"
#: A file of the kind that the model was trained on is taken to be laid out as that was.
LAID_OUT = ("header", "transpose", "encoding")
#: A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
#: The columns that identify each row, by their names.
Ids = dict[str, np.ndarray]


def _image_files(path: Path) -> list[Path]:
    """Return the image at `path`, or the images of a folder that has no table."""
    files = [] if path.is_dir() and table_files(path) else sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return [file for file in files if file.suffix.lower() in SUFFIXES and file.is_file()]


def _read(source: Source, card: DataCard | None, notes: list[str]) -> Rows:
    before, found = (card and card.source) or Source(""), format_of(source.location)
    if found and found is format_of(before.location):
        source = replace(source, **{key: getattr(before, key) for key in LAID_OUT if getattr(source, key) is None})
    # Nothing is split here, so a column of subjects is not looked for.
    if flags_name(source.location) in ("columns", "matrices"):
        source = replace(source, group="")
    return read_rows(source, notes)


def _rows(source: Source, card: DataCard | None, notes: list[str]) -> Rows:
    """Return the rows of what the model was trained to see. New data need have no factors."""
    kind = flags_name(source.location)
    if source.observations or source.images or card is None:
        return _read(source, card, notes)
    before = card.source or Source("")
    if kind == "matrices" and card.layer:
        return _read(replace(source, observations=(card.layer,)), card, notes)
    if kind in ("keys", "matrices") and kind == flags_name(before.location):
        return _read(replace(source, observations=before.observations, images=before.images), card, notes)
    if kind != "columns" or card.backbone:
        return _read(source, card, notes)
    try:
        return _read(replace(source, observations=tuple(card.features)), card, notes)
    except UnknownColumn:
        if card.own_names:
            raise
        return _read(source, card, notes)


def _order_of(given: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return where each of `names` is among columns that a user chose for them. New names stand in by position."""
    with as_input_error():
        places = positions(given, names)
    if None not in places:
        return [place for place in places if place is not None]
    for number, (name, place) in enumerate(zip(names, places, strict=True)):
        if place not in (None, number):
            raise InputError(f"Column '{name}' was number {number + 1} in training. Name them as in {listing(names)}.")
    return list(range(len(given)))


def _view_codes(model: Representation, card: DataCard, source: Source, notes: list[str]) -> tuple[np.ndarray, Ids]:
    """Return the codes of the one view that --view names, or else of them all."""
    views = [source.view] if source.view else [*card.views]
    if source.observations and len(views) > 1:
        raise InputError(f"Say which view those observations are, with --view: {listing(views)}.")
    codes, kind = [], flags_name(source.location)
    for view in views:
        columns, observations = model.inputs.columns_of(view), source.observations
        if not observations and kind == "columns":
            observations = tuple(columns)
        elif not observations and kind in ("keys", "matrices"):
            observations = ([*card.views][model.inputs.block(view)[0]],)
        rows = _read(replace(source, view=None, observations=observations), card, notes)
        x, names = rows.x, rows.feature_names
        if names and source.observations and len(names) == len(columns):
            x = x[..., _order_of(names, columns)]
        elif names and x.ndim == 2:
            x = pd.DataFrame(x, columns=names)
        codes.append(model.encode(x, view=view))
    return np.stack(codes, axis=1) if len(codes) > 1 else codes[0], dict(rows.written)


def _domain_codes(model: Representation, domain: str, source: Source, notes: list[str]) -> tuple[np.ndarray, Ids]:
    """Return the codes of a file that holds the channels of one domain."""
    columns = tuple(model.inputs.domain_columns(domain))
    if not source.observations and flags_name(source.location) == "columns":
        source = replace(source, observations=columns)
    rows = _read(source, model.config.data, notes)
    x, names = rows.x, rows.feature_names
    if names and len(names) == len(columns):
        x = x[..., _order_of(names, columns)]
    return model.encode(x, domain=domain), dict(rows.written)


def _codes(model: Representation, location: str, flags: dict[str, Any], notes: list[str]) -> tuple[np.ndarray, Ids]:
    if location.startswith("sim:"):
        return model.encode(read_source(Source(location)).x), {}
    takes_images = bool(model.config.data and model.config.data.backbone)
    if takes_images and (files := _image_files(Path(location).expanduser())):
        return model.encode(files), {"file": np.array([file.name for file in files])}
    source = Source.of(location, **flags)
    if (card := model.config.data) and card.views:
        return _view_codes(model, card, source, notes)
    if card and source.domain and card.domain_columns:
        return _domain_codes(model, source.domain, replace(source, domain=None), notes)
    if card and model.module.shape.pixels:
        source = replace(source, backbone=NO_BACKBONE, layout=card.layout if card.slots > 1 else None)
    elif takes_images:
        source = replace(source, backbone="its own")
    rows = _rows(source, card, notes)
    if rows.pictures and not takes_images:
        raise InputError(f"{location} holds images, but this model was not trained on images.")
    if rows.pictures and rows.x.ndim == 1 and flags_name(location) != "columns" and not model.module.shape.pixels:
        refuse_ambiguous(card, read_rows(replace(rows.roles, layout="views"), []).x.shape)
    x: Any = ImageSet(rows.pictures, rows.x) if rows.pictures else rows.x
    names = rows.feature_names
    if card and names and (card.own_names or (rows.roles.observations and not rows.layer)):
        # Only columns that the user has chosen can stand in for others.
        if len(names) == len(card.features) and (source.observations or x.ndim > 2 or not card.own_names):
            x = x[..., _order_of(names, card.features)]
        elif card.own_names and x.ndim == 2:
            x = pd.DataFrame(x, columns=names)
    return model.encode(x), dict(rows.written)


def _table(codes: np.ndarray, ids: Ids) -> pd.DataFrame:
    """Return a row for each code, after the ids of the input. Those keep their names, whatever they are."""
    slots = 1 if codes.ndim == 2 else codes.shape[1]
    columns = {name: values.repeat(slots) for name, values in ids.items() if len(values) == len(codes)}
    own = {}
    if slots > 1:
        own["sample"], own["slot"] = np.indices(codes.shape[:2]).reshape(2, -1)
    for index, column in enumerate(codes.reshape(-1, codes.shape[-1]).T):
        own[f"code{index}"] = column
    for name, values in own.items():
        while name in columns:
            name += "_"
        columns[name] = values
    return pd.DataFrame(columns)


def _inert(text: str) -> str:
    """Return `text` as a spreadsheet needs it to show it, and not run it."""
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text) else text


def _write_annotated(cells: Path, to: Path, codes: np.ndarray) -> None:
    """Write a copy of the AnnData file `cells` that holds `codes` in its `obsm`, with one matrix for each view."""
    matrices = {OBSM_KEY: codes}
    if codes.ndim == 3:
        matrices = {f"{OBSM_KEY}_{view}": codes[:, view] for view in range(codes.shape[1])}
    with whole_file(to) as copy:
        with cells.open("rb") as original:
            shutil.copyfileobj(original, copy)
        copy.flush()
        with optional("h5py", "formats").File(copy.name, "r+") as file:
            obsm = file.require_group("obsm")
            obsm.attrs.update({"encoding-type": "dict", "encoding-version": "0.1.0"})
            for key, values in matrices.items():
                obsm.pop(key, None)
                obsm[key] = values
                obsm[key].attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})


def write_codes(
    model: Representation, location: str, to: Path, flags: dict[str, Any], overwrite: bool, notes: list[str]
) -> tuple[int, ...]:
    """Encode the data at `location`, in the order of its rows, and return the codes' shape."""
    suffix = to.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"--to must end in one of {listing(FORMATS)}, not '{to.name}'.")
    if suffix == ".h5ad" and flags_name(location) != "matrices":
        raise InputError("Codes go into an .h5ad file only beside the cells of one. Give --to another format.")
    visible_entries(to.parent, "--to")
    if to.is_dir() or (to.exists() and (not overwrite or to.resolve() == Path(location).expanduser().resolve())):
        raise InputError(f"'{to}' is already there. Choose another --to, or replace earlier codes with --overwrite.")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        codes, ids = _codes(model, location, flags, notes)
    notes += dict.fromkeys(str(each.message) for each in raised if each.category is UserWarning)
    if suffix == ".h5ad":
        _write_annotated(Path(location).expanduser(), to, codes)
        return codes.shape
    with whole_file(to) as file:
        if suffix == ".npy":
            np.save(file, codes)
        elif suffix == ".npz":
            np.savez(file, codes=codes)
        elif suffix == ".csv":
            inert = {_inert(name): np.array([*map(_inert, values.tolist())]) for name, values in ids.items()}
            _table(codes, inert).to_csv(file, index=False)
        else:
            _table(codes, ids).to_parquet(file, index=False)
    return codes.shape
