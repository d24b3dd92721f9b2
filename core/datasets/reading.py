"""Reading data from a path, a data frame or a built-in name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core._utils.text import existing
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.source import DOMAIN_PER_FILE, Source
from pairsmith.core.datasets.simulators import SIMULATORS
from pairsmith.core.readers import causalverse_images, grouping, windows
from pairsmith.core.readers.columns import Columns, plain
from pairsmith.core.readers.formats.npz import read_npz
from pairsmith.core.readers.formats.robotics import read_robotics, robotics_root
from pairsmith.core.readers.tables import SUFFIXES, open_table, read_tables, table_files
from pairsmith.core.vision.pictures import Album

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_DATA = "sim:multiview"
NUMPY = (".npz", ".npy")
Names = str | Sequence[str] | None


def is_built_in(location: str) -> bool:
    return location.startswith(("sim:", causalverse_images.PREFIX))


def split_names(names: Names) -> tuple[str, ...]:
    """Names from a list, or from text with commas between them."""
    pieces = names.split(",") if isinstance(names, str) else map(str, () if names is None else names)
    return tuple(piece.strip() for piece in pieces if piece.strip())


def read_data(
    location: "str | os.PathLike[str] | DataFrame" = DEFAULT_DATA,
    *,
    observations: Names = None,
    factors: Names = None,
    label: Names = None,
    domain: str | None = None,
    id: str | None = None,
    view: str | None = None,
    time: str | None = None,
    layout: str | None = None,
    score: Names = None,
    images: str | None = None,
    window: int | None = None,
    subset: int | None = None,
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    image_size: int | None = None,
) -> Data:
    """Read a built-in data set, a table, a data frame, NumPy files, or images or video as CausalVerse stores them.

    Args:
        observations: Columns or keys that the model sees. By default, all columns without another role.
        factors: The true factors.
        label: Classes or values for the `target` task.
        domain: Each row's domain; "@file" makes each file of a folder one.
        id: In long data, the sample or recording that a row belongs to.
        view, time: In long data, what tells the rows of one sample apart. For Robotics video, `view` picks cameras.
        layout: "views" or "time", for an array that does not say.
        score: The factors to score; by default all.
        images: The column or key that holds images or their paths, where that is not plain to see.
        window: Cut recordings into windows of this many steps.
        subset: Keep this many samples, drawn at random.
        backbone: What turns images into features: a timm model's name, or "vae". By default ResNet18.
        weights: The backbone's weights, in place of the pretrained ones.
        image_size: The side that images are scaled to. By default the backbone's, or the first image's if smaller.
    """
    is_path = isinstance(location, str | os.PathLike)
    source = Source(
        os.fspath(location) if is_path else "",
        observations=split_names(observations),
        factors=split_names(factors),
        label=split_names(label),
        domain=domain,
        id=id,
        view=view,
        time=time,
        layout=layout,
        score=split_names(score),
        images=images,
        window=window,
        subset=subset,
        backbone=backbone,
        weights=None if weights is None else str(existing(os.fspath(weights), "weights file").resolve()),
        image_size=image_size,
    )
    return read_source(source) if is_path else _scoring(_read_frame(location, source), source)


def read_source(source: Source) -> Data:
    return _scoring(_simulate(source) if source.location.startswith("sim:") else _read_files(source), source)


def _scoring(data: Data, source: Source) -> Data:
    return data.scoring(source.score) if source.score else data


def _simulate(source: Source) -> Data:
    if source.location not in SIMULATORS:
        raise unknown("data set", source.location, SIMULATORS)
    if source != Source(source.location, score=source.score):
        raise InputError(f"{source.location} has no columns to name. Leave those flags out, or give a file.")
    return replace(SIMULATORS[source.location](), source=source)


def _check_counts(source: Source) -> None:
    for flag, count, least in (("--window", source.window, 2), ("--subset", source.subset, 1)):
        if count is not None and not (isinstance(count, Integral) and count >= least):
            raise InputError(f"{flag} must be a whole number of at least {least}, not {count!r}.")


def _check_roles(source: Source) -> None:
    factors = {plain(name) for name in source.factors}
    for name in (name for name in source.observations if plain(name) in factors):
        raise InputError(f"'{name}' is both an observation and a factor. True factors must not reach training.")
    for names in (source.observations, source.factors):
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"'{name}' is named twice. Name each column once.")
    if source.images and source.observations:
        raise InputError("Give --images or --observations, not both: the model sees one or the other.")
    if source.view and (source.time or source.window):
        raise InputError("Give --view or --time and --window, not both: a slot is either a view or a time step.")
    if source.view and not source.id:
        raise InputError("Views need --id, to say which rows belong to one sample.")


def _tables_in(folder: Path) -> list[Path]:
    """The folder's tables, or those of the one folder below it that has any."""
    if files := table_files(folder):
        return files
    below = [each for pattern in ("[!.]*/", "[!.]*/[!.]*/") for each in sorted(folder.glob(pattern)) if each.is_dir()]
    holders = [each for each in below if table_files(each)]
    if len(holders) > 1:
        raise InputError(f"'{folder}' holds several data sets: {listing(holders, 4)}. Name one of them.")
    if not holders:
        raise InputError(
            f"The folder '{folder}' holds no .csv, .tsv, .parquet or .npy file. Name a data file or another folder. "
            "Images need a table beside them, with a column of their paths."
        )
    return table_files(holders[0])


def _from_tables(tables: Sequence[Columns], source: Source, notes: list[str]) -> tuple[dict[str, Any], Source]:
    if (source.window or source.time) and not source.id and tables[1:]:
        # No window may join the end of one file to the start of the next.
        source = replace(source, id=DOMAIN_PER_FILE, window=source.window or windows.DEFAULT_WINDOW)
    if causalverse_images.recognises(tables[0], source):
        return causalverse_images.read_images(tables, source, notes)
    return read_tables(tables, source, notes), source


def _read_frame(frame: object, source: Source) -> Data:
    import pandas as pd

    from pairsmith.core.readers.frames import Frame

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Give a path or a pandas DataFrame, not {type(frame).__name__}. Arrays go to from_arrays.")
    _check_counts(source)
    _check_roles(source)
    notes: list[str] = []
    return _assembled(*_from_tables([Frame(frame)], source, notes), notes)


def _located(location: str) -> tuple[Path, list[Path]]:
    """The path that `location` names, and the shards where it names a split."""
    path = Path(location).expanduser()
    if location.startswith(causalverse_images.PREFIX):
        return path, causalverse_images.download(location.removeprefix(causalverse_images.PREFIX))
    if not path.exists() and (shards := causalverse_images.shards_of(path)):
        return path, shards
    if f"sim:{location}" in SIMULATORS and not path.exists():
        raise InputError(f"There is no file '{location}'. Did you mean 'sim:{location}'?")
    return existing(location, "file or folder"), []


def read_rows(source: Source, notes: list[str]) -> tuple[dict[str, Any], Source]:
    """The fields in the files' own order, before any grouping, and the roles that were used."""
    path, files = _located(source.location)
    if root := robotics_root(path):
        return read_robotics(path, root, source, notes), source
    _check_roles(source)
    if any(path.glob("*.npy")) and not table_files(path) if path.is_dir() else path.suffix.lower() in NUMPY:
        return read_npz(path, source, notes), source
    if not (files or path.is_dir() or path.suffix.lower() in (*SUFFIXES, ".txt")):
        raise InputError(f"Cannot read '{path}'. Give a .csv, .tsv, .parquet, .npz or .npy file, or a folder.")
    files = files or (_tables_in(path) if path.is_dir() else [path])
    if path.is_dir() and (copies := {*files[0].parent.glob("*.parquet")} - {*files}):
        notes.append(f"The CSV files are read, and not {listing(sorted(file.name for file in copies), 3)}.")
    causalverse_images.check_shards(files, notes)
    return _from_tables([open_table(file) for file in files], source, notes)


def _read_files(source: Source) -> Data:
    _check_counts(source)
    location = source.location
    notes: list[str] = []
    fields, roles = read_rows(source, notes)
    try:
        data = _assembled(fields, roles, notes)
    except InputError as error:
        raise InputError(str(error) if location in str(error) else f"{location}: {error}") from None
    resolved = location if is_built_in(location) else str(Path(location).expanduser().resolve())
    return replace(data, source=replace(source, location=resolved))


def _assembled(fields: dict[str, Any], source: Source, notes: list[str]) -> Data:
    fields.pop("written", None)
    if fields.get("protocol") == "causalverse-image" and source.id and source.view:
        fields = causalverse_images.without_missing_views(fields, notes)
    if source.window or (source.time and not source.id):
        fields = windows.cut(fields, source, notes)
    elif "id" in fields:
        fields = grouping.fold(fields, source, notes)
    if source.subset:
        fields = grouping.subset(fields, source.subset)
    if "pictures" in fields:
        fields["x"] = Album(fields.pop("pictures"), fields["x"])
    for name in source.score:
        # Said now, since the features of images take long.
        if name not in fields.get("factor_names", [name]):
            raise unknown("factor", name, fields["factor_names"])
    known = {name: fields.pop(name) for name in ("categorical", "protocol") if name in fields}
    fields |= {"backbone": source.backbone, "weights": source.weights, "image_size": source.image_size}
    fields |= {"layout": source.layout} if source.layout else {}
    data = Data.from_arrays(**fields)
    return replace(data, **known, notes=tuple(notes))
