"""Frames of video files, as pictures."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.extras import optional
from pairsmith.core.vision.pictures import Picture, Pictures


def _damaged(path: Path) -> InputError:
    return InputError(f"'{path}' is truncated, damaged or not a video. Replace it, or remove it.")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    av = optional("av")
    try:
        # As a file of one format: given a name, FFmpeg would also follow a playlist's addresses.
        with path.open("rb") as file, av.open(file, format="mp4") as container:
            yield container
    except (av.FFmpegError, IndexError, OSError):
        raise _damaged(path) from None


def frame_count(path: Path) -> int:
    with _opened(path) as container:
        count: int = container.streams.video[0].frames or sum(1 for each in container.demux(video=0) if each.size)
    if not count:
        raise _damaged(path)
    return count


class _Clip:
    """Some frames of one file, which is decoded once, when the first of them is wanted."""

    def __init__(self, path: Path, frames: set[int]) -> None:
        self._path, self._wanted = path, frames
        self._frames: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()
        with path.open("rb") as file:
            self._digest = hashlib.file_digest(file, "sha256").digest()

    def _pixels(self, frame: int) -> np.ndarray:
        with self._lock:
            if not self._frames:
                with _opened(self._path) as container:
                    decoded = enumerate(islice(container.decode(video=0), max(self._wanted) + 1))
                    self._frames = {n: each.to_ndarray(format="rgb24") for n, each in decoded if n in self._wanted}
        if frame not in self._frames:
            raise _damaged(self._path)
        return self._frames[frame]

    def picture(self, frame: int) -> Picture:
        return Picture(self._digest + frame.to_bytes(8), lambda: self._pixels(frame))


def clip_pictures(paths: Sequence[Path], frames: np.ndarray) -> Pictures:
    """The frames `[files, steps]` of each file, numbered row by row."""

    def pictures(wanted: np.ndarray) -> Iterator[Picture]:
        for file, numbers in groupby(wanted, lambda number: number // frames.shape[1]):
            own = [int(frames.flat[number]) for number in numbers]
            yield from map(_Clip(paths[file], set(own)).picture, own)

    return pictures
