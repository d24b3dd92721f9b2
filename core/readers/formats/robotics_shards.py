"""CausalVerse's Robotics video as the hub holds it: parquet shards with a row for each episode."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.source import Source
from pairsmith.core.readers.causalverse_images import check_shards, shards_of
from pairsmith.core.readers.formats import robotics, robotics_factors
from pairsmith.core.readers.formats.parquet import cells, opened
from pairsmith.core.readers.registry import Format
from pairsmith.core.readers.rows import Rows
from pairsmith.core.vision import video

COLUMNS = {"videos", "metavalue", "npz_data"}
#: A row's videos have no names. Public code that reads the shards takes them in this order.
CAMERAS = sorted(robotics.CAMERAS)


class Episode(NamedTuple):
    path: Path
    row: int
    objects: list[str]

    def at(self, column: str) -> str:
        return f"{self.path}, row {self.row}, column '{column}'"


def _shards(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(path.glob("[!.]*.parquet")) or sorted(path.glob("data/[!.]*.parquet"))
    return [path] if path.suffix.lower() == ".parquet" else [] if path.exists() else shards_of(path)


def _episodes(shards: Sequence[Path]) -> dict[str, Episode]:
    """By uuid."""
    episodes: dict[str, Episode] = {}
    for path in shards:
        with opened(path) as file:
            rows = np.arange(file.metadata.num_rows)
        for row, text in enumerate(cells(path, "metavalue", rows)):
            where = Episode(path, row, []).at("metavalue")
            objects = robotics_factors.objects_in(text, where)
            uuid = str(json.loads(text).get("uuid", where))
            if uuid in episodes:
                raise InputError(f"{where}: episode {uuid} is also in {episodes[uuid].at('metavalue')}. Remove one.")
            episodes[uuid] = Episode(path, row, objects)
    return episodes


def _cells(episodes: Sequence[Episode], column: str) -> Iterator[Any]:
    for path, own in groupby(episodes, lambda episode: episode.path):
        yield from cells(path, column, np.array([episode.row for episode in own]), rows_per_read=1)


def _by_name(record: Any) -> dict[str, Any]:
    """Every entry of nested objects. One that has `data` and `shape` is an array."""
    found: dict[str, Any] = {}
    for key, value in record.items() if isinstance(record, dict) else ():
        packed = isinstance(value, dict) and "data" in value
        found |= {key.rpartition("/")[2].removesuffix(".npy"): value} | ({} if packed else _by_name(value))
    return found


def _states(text: Any, where: str) -> dict[str, np.ndarray]:
    try:
        found, arrays = _by_name(json.loads(text)), {}
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{where}: not JSON. Fetch the shard again.") from None
    if missing := [key for key in robotics_factors.KEYS if key not in found]:
        raise InputError(f"{where} lacks {listing(missing)}. It has: {listing(found, 40) or 'no named arrays'}.")
    for key in robotics_factors.KEYS:
        entry = found[key] if isinstance(found[key], dict) else {"data": found[key]}
        try:
            values = np.array(entry["data"], np.float64)
            arrays[key] = values.reshape(entry.get("shape", values.shape))
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{where}: '{key}' is no array of numbers, but {str(found[key])[:60]}.") from None
    return arrays


def _video(episode: Episode, texts: Any, camera: str) -> video.Video:
    if not isinstance(texts, list) or len(texts) != len(CAMERAS):
        raise InputError(f"{episode.at('videos')}: not a list of five videos, one for each of {listing(CAMERAS)}.")
    where = f"{episode.at('videos')}: the {camera} video"
    try:
        return video.Video(base64.b64decode(texts[CAMERAS.index(camera)]), where)
    except (ValueError, TypeError):
        raise video.damaged(where) from None


class RoboticsShards(Format):
    flags_name = "nothing"
    rank = 0

    def recognises(self, path: Path) -> bool:
        for shard in _shards(path)[:1]:
            with suppress(InputError), opened(shard) as file:
                return {*file.schema_arrow.names} >= COLUMNS
        return False

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        check_shards(shards := _shards(path), notes)
        episodes = _episodes(shards)
        every = [robotics.Clip(uuid, camera, each.path) for uuid, each in episodes.items() for camera in CAMERAS]
        clips = robotics.chosen(every, path, source, notes)

        def per_clip(numbers: Sequence[int], column: str) -> Iterator[tuple[Episode, Any, list[int]]]:
            """Each row is read once, for all its clips."""
            groups = [(episodes[uuid], [*own]) for uuid, own in groupby(numbers, lambda number: clips[number].uuid)]
            for (episode, own), cell in zip(groups, _cells([each for each, _ in groups], column), strict=True):
                yield episode, cell, own

        def videos(numbers: np.ndarray) -> Iterator[video.Video]:
            for episode, texts, own in per_clip(numbers.tolist(), "videos"):
                yield from (_video(episode, texts, clips[number].camera) for number in own)

        frames = robotics.read_videos(videos, len(clips))
        states = []
        for episode, text, own in per_clip(range(len(clips)), "npz_data"):
            arrays = _states(text, where := episode.at("npz_data"))
            states += [robotics_factors.states_at(arrays, frames.numbers[number], where) for number in own]
        home = shards[0].parent
        objects = [episodes[clip.uuid].objects for clip in clips]
        categories = robotics_factors.numbered(objects, home.parent if home.name == "data" else home, notes)
        return robotics.rows_of(source, clips, frames, categories, states)
