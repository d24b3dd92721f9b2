"""From what a reader hands over, or a user's arrays, to checked `Data`."""

from dataclasses import replace

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data import arrays
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import Images
from pairsmith.core.data.source import Source
from pairsmith.core.readers import grouping, windows
from pairsmith.core.readers.rows import Rows
from pairsmith.core.vision.pictures import Album, album_of


def _as_samples(rows: Rows, notes: list[str]) -> Rows:
    source = rows.roles
    if source.window or (source.time and not source.id):
        rows = windows.cut(rows, notes)
    elif rows.id is not None:
        rows = grouping.fold(rows, notes)
    return grouping.subset(rows, source.subset) if source.subset else rows


def assemble(rows: Rows, notes: list[str]) -> Data:
    rows, source = _as_samples(rows, notes), rows.roles
    layout = source.layout or rows.layout
    album = Album(rows.pictures, rows.x) if rows.pictures else album_of(rows.x, slotted=layout in ("views", "time"))
    if album is None and (source.backbone or source.weights or source.image_size):
        raise InputError("This data holds no images, so it has no use for a backbone, its weights or size.")
    # Images stand as their numbers until all else has been checked, since their features take long.
    x, frame = arrays.observations(rows.x if album is None else album.numbers[..., None])
    grid = x.shape[:2]
    layout = arrays.layout_of(grid[1], layout)
    values, worded = (None, ()) if rows.factors is None else arrays.numbered(rows.factors)
    truth = None if values is None else arrays.factors("factors", values, grid)
    count = 0 if truth is None else truth.shape[-1]
    domains = rows.domains
    if domains is None and layout == "views" and rows.intervened is None:
        domains = np.broadcast_to(np.arange(grid[1]), grid)
    data = Data(
        x=x,
        layout=layout,
        feature_names=() if album else arrays.names("feature_names", rows.feature_names, rows.x, x.shape[-1], "x"),
        factors=truth,
        factor_names=arrays.names("factor_names", rows.factor_names, rows.factors, count, "z"),
        domains=None if domains is None else arrays.domains(domains, grid),
        labels=None if rows.labels is None else arrays.labels(rows.labels, grid),
        intervened=None if rows.intervened is None else arrays.intervened(rows.intervened, grid, count),
        graph=None if rows.graph is None else arrays.graph(rows.graph, count),
        blocks=None if rows.blocks is None else arrays.blocks(rows.blocks, count),
        nuisance=None if rows.nuisance is None else arrays.factors("nuisance", rows.nuisance, grid),
        scored=tuple(range(count)),
        notes=tuple(notes),
        groups=None if rows.groups is None else arrays.groups(rows.groups, grid[0]),
        categorical=rows.categorical or worded,
        protocol=rows.protocol,
        frame=frame,
    )
    data = data.scoring(source.score) if source.score else data
    return data if album is None else _with_features(data, replace(album, numbers=album.numbers.reshape(grid)), source)


def _with_features(data: Data, album: Album, source: Source) -> Data:
    from pairsmith.core.vision.extraction import Extractor, backbone_for, extract  # brings in torch

    backbone = backbone_for(album, source.backbone, source.weights, source.image_size)
    (features,), digests = extract(album, backbone)
    return replace(
        data,
        x=features,
        feature_names=arrays.names("feature_names", None, None, features.shape[-1], "x"),
        frame=backbone.card.output if len(backbone.card.output) == 3 else (),
        images=Images(backbone.card, digests, Extractor(album, backbone)),
    )
