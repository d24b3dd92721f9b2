"""The files of dSprites, Shapes3D and MPI3D, as they are published."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pairsmith.core.data.source import NO_BACKBONE, Source
from pairsmith.core.readers.archive import Archive
from pairsmith.core.readers.rows import Rows
from pairsmith.core.vision import pictures

# Every evaluation of a trial encodes the whole validation split.
USUAL_SUBSET = 50_000
#: How many values each factor takes, in the present release and in the first.
MPI3D_GRIDS = ((6, 6, 2, 3, 3, 40, 40), (4, 4, 2, 3, 3, 40, 40))


class Published(NamedTuple):
    name: str
    images: str
    factor_names: str
    categorical: tuple[int, ...]
    periodic: tuple[str, ...] = ()


DSPRITES = Published("dSprites", "imgs", "shape scale orientation pos_x pos_y", (0,), (f"orientation={2 * math.pi}",))
SHAPES3D = Published("Shapes3D", "images", "floor_hue wall_hue object_hue scale shape orientation", (4,), ("*_hue=1",))
MPI3D = Published(
    "MPI3D",
    "images",
    "object_color object_shape object_size camera_height background_color horizontal_axis vertical_axis",
    (0, 1, 4),
)


def _recognised(archive: Archive) -> tuple[Published, np.ndarray] | None:
    keys, numpy = archive.members.keys(), archive.path.suffix.lower() == ".npz"
    # The npz file has the first of these keys, and the HDF5 file the second.
    for key in keys & {"latents_values", "latents/values"} if "imgs" in keys else ():
        if archive.shape(key)[1:] == (6,):
            # The first is the colour, which is always white.
            return DSPRITES, archive.array(key)[:, 1:]
    if "images" not in keys or len(keys) > 2 or archive.shape("images")[1:] != (64, 64, 3):
        return None
    if not numpy and archive.path.is_file() and "labels" in keys and archive.shape("labels")[1:] == (6,):
        return SHAPES3D, archive.array("labels")
    for grid in MPI3D_GRIDS if numpy and len(keys) == 1 else ():
        if archive.shape("images")[0] == math.prod(grid):
            return MPI3D, np.indices(grid, np.int8).reshape(len(grid), -1).T
    return None


def _from_0_to_255(binary: pictures.Pictures) -> pictures.Pictures:
    def scaled(wanted: np.ndarray) -> Iterator[pictures.Picture]:
        for picture in binary(wanted):
            yield pictures.from_array((picture.values() != 0) * np.uint8(255), picture.where)

    return scaled


def read_published(archive: Archive, source: Source, notes: list[str]) -> Rows | None:
    """Return the rows of one of the three, unless flags give the keys other roles."""
    if source.observations or source.images or source.factors or source.label or not (found := _recognised(archive)):
        return None
    published, factors = found
    source.refuse(published.name, "domain", "id", "view", "time", "window", "layout", "group", "split", "views")
    if source.subset is None and len(factors) > USUAL_SUBSET:
        source = replace(source, subset=USUAL_SUBSET)
        notes.append(f"{USUAL_SUBSET:,} of {published.name}'s {len(factors):,} images are drawn at random (--subset).")
    source = replace(
        source,
        backbone=source.backbone or (None if source.weights else NO_BACKBONE),
        periodic=source.periodic or published.periodic,
    )
    x, streamed = archive.images(published.images, slotted=False, banded=False)
    return Rows(
        source,
        x,
        _from_0_to_255(streamed) if streamed and published is DSPRITES else streamed,
        factors=factors,
        factor_names=published.factor_names.split(),
        categories=dict.fromkeys(published.categorical, ()),
    )
