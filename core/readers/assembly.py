"""From what a reader hands over, or a user's arrays, to checked `Data`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data import arrays, splits
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.holders import as_array, as_frame, require_aligned
from pairsmith.core.data.images import Images
from pairsmith.core.data.outliers import wild_caution
from pairsmith.core.data.precision import coarse_caution
from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.data.spelling import plain
from pairsmith.core.readers import grouping, windows
from pairsmith.core.readers.rows import Rows
from pairsmith.core.readers.views import with_views
from pairsmith.core.vision.pictures import Album, album_of


def _as_samples(rows: Rows, notes: list[str]) -> Rows:
    source = rows.roles
    if rows.split is not None:
        if source.stratify or rows.stratify is not None:
            raise InputError("Give split or stratify, not both: a given split leaves nothing to stratify.")
        codes, words = arrays.per_sample("split", rows.split, len(np.atleast_1d(as_array("split", rows.split))))
        rows = replace(
            rows, split=splits.split_numbers(codes, words, partial(rows.place, slot=0, column=source.split or "split"))
        )
    if rows.groups is not None and source.location:
        # Before any row moves, so that the message has the file's own row.
        arrays.per_sample("groups", rows.groups, len(np.atleast_1d(rows.groups)))
    if source.window or (source.time and not source.id):
        rows = windows.cut(rows, notes)
    elif rows.id is not None:
        rows = grouping.fold(rows, notes)
    return grouping.subset(rows, source.subset, notes) if source.subset else rows


def _album(rows: Rows, slotted: bool) -> Album | None:
    banded = rows.roles.backbone == NO_BACKBONE
    album = Album(rows.pictures, rows.x) if rows.pictures else album_of(rows.x, slotted, not banded, banded)
    if album and not slotted and album.numbers.ndim == 2 and album.numbers.shape[1] > 1:
        first = next(album.pictures(album.numbers[0, :1])).array
        if first is not None and first.ndim == 2:
            raise InputError(
                f"x holds {[album.numbers.shape[1], *first.shape]} for each sample. If that is one image, a backbone "
                f"takes only 1, 3 or 4 channels: train on all its bands with --backbone {NO_BACKBONE}. If it is "
                "several grey images, say what they are: layout 'views' or 'time' (--layout)."
            )
    return album


def assemble(rows: Rows, notes: list[str]) -> Data:
    require_aligned(**rows.per_row())
    rows, source = _as_samples(rows, notes), rows.roles
    layout = source.layout or rows.layout
    album = _album(rows, slotted=layout in ("views", "time"))
    if album is None and (source.backbone or source.weights or source.image_size):
        raise InputError("This data holds no images, so it has no use for a backbone, its weights or size.")
    # Images stand as their numbers until all else has been checked, since their features take long.
    given = as_array("x", rows.x) if album is None else album.numbers[..., None]
    x, frame = arrays.observations(given)
    grid = x.shape[:2]
    layout = arrays.layout_of(len(rows.views) or grid[1], layout)
    names = () if album else arrays.names("feature_names", rows.feature_names, rows.x, x.shape[-1], "x")
    has_names = rows.feature_names is not None or as_frame(rows.x) is not None
    data = Data(x, layout, names, frame=frame, protocol=rows.protocol)
    data = replace(data, own_names=has_names and rows.own_names and arrays.are_own(names, stem=""))
    data = with_views(data, rows.views) if rows.views else data
    data = _with_split(_with_side_information(_with_factors(data, rows), rows), rows)
    data = data.scoring(source.score) if source.score else data
    if album is None and (coarse := coarse_caution(given.reshape(x.shape) if given.dtype.kind in "iuf" else x, names)):
        # Training alone shows no warnings about the data, and this one is of our making.
        warnings.warn(coarse, stacklevel=3)
        notes.append(coarse)
    data = replace(data, notes=(*dict.fromkeys(notes), *filter(None, _wild_cautions(data, x, names, rows))))
    return data if album is None else _with_features(data, replace(album, numbers=album.numbers.reshape(grid)), source)


def _with_factors(data: Data, rows: Rows) -> Data:
    source = rows.roles
    if rows.factors is None:
        source.refuse("Data without factors", "periodic", "categorical")
        return data
    found = arrays.declared_factors(
        rows.factors,
        data.x.shape[:2],
        source.periodic,
        source.categorical,
        given_names=rows.factor_names,
        words=rows.categories,
    )
    return replace(
        data,
        factors=found.values,
        factor_names=found.names,
        scored=tuple(range(len(found.names))),
        categorical=found.categorical,
        periods=found.periods,
        value_names=dict(found.words.items()),
    )


def _with_side_information(data: Data, rows: Rows) -> Data:
    grid, count, domains = data.x.shape[:2], len(data.factor_names), rows.domains
    if domains is None and data.layout == "views" and rows.intervened is None:
        domains = np.broadcast_to(np.arange(grid[1]), grid)
    domains, domain_names = (None, ()) if domains is None else arrays.domains(domains, grid)
    labels, class_names = (None, ()) if rows.labels is None else arrays.labels(rows.labels, grid)
    return replace(
        data,
        domains=domains,
        labels=labels,
        value_names={**data.value_names, "domains": domain_names, "labels": class_names},
        intervened=None if rows.intervened is None else arrays.intervened(rows.intervened, grid, count),
        graph=None if rows.graph is None else arrays.graph(rows.graph, count),
        blocks=None if rows.blocks is None else arrays.blocks(rows.blocks, count),
        nuisance=None if rows.nuisance is None else arrays.factors("nuisance", rows.nuisance, grid),
    )


def _stratum(data: Data, name: str) -> np.ndarray:
    """The factor, labels or domains called `name`, `[samples, slots]`."""
    known = {} if data.factors is None else dict(zip(data.factor_names, np.moveaxis(data.factors, -1, 0), strict=True))
    sides = {"labels": data.labels, "domains": data.domains}
    known = {key: each.reshape(*each.shape[:2], -1)[..., 0] for key, each in sides.items() if each is not None} | known
    for key, values in known.items():
        if plain(key) == plain(name):
            return arrays.coded(values)[0]
    raise unknown("name", name, known, "to stratify by")


def _with_split(data: Data, rows: Rows) -> Data:
    groups, names = (None, ()) if rows.groups is None else arrays.per_sample("groups", rows.groups, data.samples)
    data, by, strata = replace(data, groups=groups), rows.roles.stratify, rows.stratify
    if rows.split is not None:
        if len(rows.split) != data.samples:
            raise InputError(f"split has {len(rows.split):,} samples but x has {data.samples:,}. They must match.")
        splits.require_whole(rows.split, data.owners, names)
        return replace(data, split=rows.split)
    if strata is None and not by:
        return data
    strata = arrays.strata(
        np.stack([_stratum(data, name) for name in by], -1) if strata is None else strata, data.x.shape[:2]
    )
    called = [f"'{name}'" for name in by] if len(by) == strata.shape[-1] else ["what was given"] * strata.shape[-1]
    return replace(data, split=splits.stratified(data.scorable.max(axis=1), data.owners, strata, called))


def _wild_cautions(data: Data, x: np.ndarray, features: tuple[str, ...], rows: Rows) -> Iterator[str | None]:
    if features:
        yield wild_caution("observations", x, features, rows.place)
    quantities = [column for column in data.scored if column not in data.categorical]
    if data.factors is not None and quantities:
        names = [data.factor_names[column] for column in quantities]
        yield wild_caution("factors", data.factors[..., quantities], names, rows.place)
    if data.labels is not None and not data.class_count:
        count, names = data.labels.shape[-1], list(rows.roles.label)
        names = names if len(names) == count else [f"label{column}" for column in range(count)]
        yield wild_caution("labels", data.labels, names, rows.place)


def _with_features(data: Data, album: Album, source: Source) -> Data:
    from pairsmith.core.vision.extraction import Extractor, backbone_for, extract  # brings in torch
    from pairsmith.core.vision.pixels import pixel_card, pixel_rows

    if source.backbone == NO_BACKBONE:
        source.refuse(f"--backbone {NO_BACKBONE}", "weights")
        images = Images(pixel_card(album, source.image_size), np.zeros(0))
        features = pixel_rows(album, images.card)
    else:
        backbone = backbone_for(album, source.backbone, source.weights, source.image_size, source.interpolation)
        (features,), digests = extract(album, backbone)
        images = Images(backbone.card, digests, Extractor(album, backbone))
    return replace(
        data,
        x=features,
        feature_names=arrays.names("feature_names", None, None, features.shape[-1], "x"),
        frame=images.card.output if len(images.card.output) == 3 else (),
        images=images,
    )
