"""A ball rolls along a wooden track and up a ramp. Each picture shows where it stops."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from pairsmith.core.datasets.scenes.drawing import Camera, Scene, tiles

GRAVITY = 9.81
TRACK, RAMP, WIDTH, RADIUS = 1.6, 3.0, 1.0, 0.17
CAMERAS = (
    Camera((0.6, -7.0, 1.9), (0.6, 0.0, 1.1), 1.35),
    Camera((-4.6, -4.2, 3.4), (0.5, 0.0, 0.9), 1.5),
    Camera((-4.2, 4.8, 2.6), (0.5, 0.0, 1.0), 1.45),
    Camera((-2.6, -1.2, 7.0), (0.5, 0.0, 0.8), 1.35),
)
PLANKS = (14, 4)
ROWS_PER_SHARD = 2350
ROWS_PER_GROUP = 100
Row = tuple[dict[str, float], bytes]


def draw_factors(random: np.random.RandomState) -> dict[str, float]:
    """Three free values, with the ranges of CausalVerse's samples, and the four that follow from them."""
    roughness, theta, v1 = random.uniform((0.0, 20.0, 3.62), (0.95, 66.0, 4.78)).tolist()
    mu_1, mu_2, angle = 0.9 * roughness + 0.1, 0.5 * roughness + 0.1, math.radians(theta)
    distance = v1**2 / (2 * GRAVITY * (math.sin(angle) + mu_2 * math.cos(angle)))
    v0 = v1 + GRAVITY * mu_1
    return {"roughness": roughness, "theta": theta, "mu_2": mu_2, "mu_1": mu_1, "l": distance, "v1": v1, "v0": v0}


def build(factors: dict[str, float], random: np.random.RandomState) -> Scene:
    """Rough wood is darker and more mottled. The mottling itself is chance."""
    angle, roughness = math.radians(factors["theta"]), factors["roughness"]
    turn = np.array([[math.cos(angle), 0, -math.sin(angle)], [0, 1, 0], [math.sin(angle), 0, math.cos(angle)]])
    wood = np.array([226, 186, 128]) * (1 - 0.45 * roughness)
    scene = Scene((206, 218, 230))
    scene.faces(tiles((-3, -3), (4, 3), (1, 1), -0.12), (150, 152, 150), layer=0)
    scene.box((-TRACK / 2, 0, -0.06), (TRACK, WIDTH, 0.12), (120, 86, 52), layer=1)
    scene.box(turn @ (RAMP / 2, 0, -0.06), (RAMP, WIDTH, 0.12), (120, 86, 52), layer=1, turn=turn)
    track = tiles((-TRACK, -WIDTH / 2), (0, WIDTH / 2), (PLANKS[0] // 2, PLANKS[1]), 0)
    boards = np.concatenate([track, tiles((0, -WIDTH / 2), (RAMP, WIDTH / 2), PLANKS, 0) @ turn.T])
    scene.faces(boards, wood * (1 + 0.18 * roughness * random.uniform(-1, 1, (len(boards), 1))), layer=2)
    scene.ball(turn @ (factors["l"], 0, RADIUS), RADIUS, (28, 78, 226), layer=3)
    return scene


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _rows(ids: Iterable[int], size: int, seed: int) -> Iterator[Row]:
    for id in ids:
        random = np.random.RandomState([seed, id])
        factors = draw_factors(random)
        scene = build(factors, random)
        for view, camera in enumerate(CAMERAS):
            yield {"id": id, **factors, "view": view}, _png(scene.render(camera, size))


def _render_path(record: dict[str, float]) -> str:
    return f"SLOPE/{record['id']}_{record['view']}.png"


def write_exported(folder: Path, ids: Iterable[int], count: int, size: int, seed: int) -> None:
    (folder / "image" / "SLOPE").mkdir(parents=True)
    with (folder / "image" / "SLOPE" / "SLOPE.csv").open("w", newline="") as file:
        table = csv.writer(file)
        for row, (record, png) in enumerate(_rows(ids, size, seed)):
            (folder / "image" / _render_path(record)).write_bytes(png)
            table.writerows([[*record, "render_path"]] * (row == 0) + [[*record.values(), _render_path(record)]])


def write_hub(folder: Path, ids: Iterable[int], count: int, size: int, seed: int) -> None:
    """As on the hub, a shard can end between the views of an id."""
    (folder / "data").mkdir()
    image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    schema = pa.schema([("image", image), ("render_path", pa.string()), ("metavalue", pa.string())])
    rows, shards = _rows(ids, size, seed), math.ceil(count * len(CAMERAS) / ROWS_PER_SHARD)
    for shard in range(shards):
        own = islice(rows, ROWS_PER_SHARD)
        with pq.ParquetWriter(folder / "data" / f"slope-{shard:05}-of-{shards:05}.parquet", schema) as file:
            while group := list(islice(own, ROWS_PER_GROUP)):
                images = [{"bytes": png, "path": _render_path(record)} for record, png in group]
                columns = [images, [each["path"] for each in images], [json.dumps(record) for record, _ in group]]
                file.write_table(pa.table(columns, schema=schema))
