"""Frames of mp4 files, as pictures."""

import hashlib
import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, optional
from pairsmith.core.vision.pictures import Picture, Pictures, content_of


class Video(NamedTuple):
    content: bytes
    #: What messages call it.
    where: str


#: Gives the videos with the given numbers, which ascend.
Videos = Callable[[np.ndarray], Iterator[Video]]


def from_file(path: Path) -> Video:
    return Video(content_of(path, f"'{path}'"), f"'{path}'")


def damaged(where: str) -> InputError:
    return InputError(f"{where} is truncated, damaged or not a video. Replace it, or remove it.")


@contextmanager
def _opened(video: Video) -> Iterator[Any]:
    av = optional("av")
    # The decoder checks every frame's own size, which need not be the one that the header gives.
    options = {"max_pixels": str(limits.PIXELS)}
    try:
        # As a file of one format: given a name, FFmpeg would also follow a playlist's addresses.
        with av.open(io.BytesIO(video.content), format="mp4", options=options) as container:
            decoder = container.streams.video[0].codec_context
            decoder.options = options
            limits.require_few_pixels(decoder.width * decoder.height, f"A frame of {video.where}")
            yield container
    except (av.FFmpegError, IndexError, AttributeError, OSError):
        raise damaged(video.where) from None


def frame_count(video: Video) -> int:
    """Return how many frames a player shows. The header also counts those that an edit list cuts."""
    with _opened(video) as container:
        count = sum(1 for packet in container.demux(video=0) if packet.size and not packet.is_discard)
        cut_short = any(each.pos + each.size > len(video.content) for each in container.streams.video[0].index_entries)
    if not count or cut_short:
        raise damaged(video.where)
    return count


def _upright(frame: Any) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


class _Clip:
    """Some frames of one file, which is decoded once, when the first of them is wanted."""

    def __init__(self, video: Video, frames: set[int]) -> None:
        self._video, self._wanted = video, frames
        self._frames: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()
        self._digest = hashlib.sha256(b"upright" + video.content).digest()

    def _pixels(self, frame: int) -> np.ndarray:
        with self._lock:
            if not self._frames:
                with _opened(self._video) as container:
                    decoded = enumerate(islice(container.decode(video=0), max(self._wanted) + 1))
                    self._frames = {n: _upright(each) for n, each in decoded if n in self._wanted}
        if frame not in self._frames:
            raise damaged(self._video.where)
        return self._frames[frame]

    def picture(self, frame: int) -> Picture:
        return Picture(self._digest + frame.to_bytes(8), lambda: self._pixels(frame), self._video.where)


def clip_pictures(videos: Videos, frames: np.ndarray) -> Pictures:
    """Return the frames `[videos, steps]` of each video, numbered row by row."""

    def pictures(wanted: np.ndarray) -> Iterator[Picture]:
        steps = frames.shape[1]
        groups = groupby(wanted, lambda number: number // steps)
        for (_, numbers), video in zip(groups, videos(np.unique(wanted // steps)), strict=True):
            own = [int(frames.flat[number]) for number in numbers]
            yield from map(_Clip(video, set(own)).picture, own)

    return pictures
