"""CausalVerse's Robotics video: clips from mp4 files or from precomputed latents, split by episode."""

import pickle
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.source import Source
from pairsmith.core.readers.formats import robotics_factors
from pairsmith.core.readers.grouping import drawn
from pairsmith.core.readers.registry import Format
from pairsmith.core.readers.rows import Rows
from pairsmith.core.vision import video
from pairsmith.core.vision.pictures import Pictures

#: Each camera's name in video/, and in latent/.
CAMERAS = {
    "frontview": "front",
    "sideview": "side",
    "birdview": "bird",
    "agentview": "agent",
    "robot0_eye_in_hand": "robot0_eye_in_hand",
}
CLIP_FRAMES = 16
STRIDE = 30
DAMAGED = (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError, AttributeError, ValueError)


class Clip(NamedTuple):
    uuid: str
    camera: str
    path: Path


class Frames(NamedTuple):
    x: np.ndarray
    pictures: Pictures | None
    #: Each frame's number within its episode, `[clips, frames]`.
    numbers: np.ndarray


def robotics_root(path: Path) -> Path | None:
    """Return the folder with meta/, if `path` is that folder, its video/, its latent/ or one camera of that."""
    path = path.absolute()
    for root in (path, *path.parents[:2]) if path.is_dir() else ():
        inside = path.relative_to(root).parts[:1] or [kind for kind in ("video", "latent") if (root / kind).is_dir()]
        if (root / "meta").is_dir() and {*inside} & {"video", "latent"}:
            return root
    return None


def _camera(name: str) -> str:
    for long, short in CAMERAS.items():
        if name.strip().lower() in (long, short):
            return long
    raise unknown("camera", name, CAMERAS)


def _videos(root: Path) -> list[Clip]:
    clips = []
    for path in sorted((root / "video").glob("[!.]*.mp4")):
        camera = next((camera for camera in CAMERAS if path.stem.endswith(f"_{camera}")), None)
        if camera is None:
            raise InputError(f"'{path}' is not named <uuid>_<camera>.mp4, with one of {listing(CAMERAS)}. Rename it.")
        clips.append(Clip(path.stem.removesuffix(f"_{camera}"), camera, path))
    return clips


def _latents(root: Path, within: Path) -> list[Clip]:
    def uuid(path: Path) -> str:
        return path.stem if (root / "meta" / f"{path.stem}.npz").exists() else path.stem.rsplit("_", 1)[0]

    paths = [path for path in (root / "latent").glob("*/[!.]*.pt") if path.is_relative_to(within)]
    return sorted(Clip(uuid(path), _camera(path.parent.name), path) for path in paths)


def clip_frames(length: int) -> np.ndarray:
    if length > (CLIP_FRAMES - 1) * STRIDE:
        return np.arange(CLIP_FRAMES) * STRIDE
    return np.linspace(0, length - 1, CLIP_FRAMES).astype(np.int64)


def _latent_file(path: Path) -> tuple[np.ndarray, np.ndarray]:
    import torch

    # Frame numbers may have been saved as NumPy integers, which hold no code.
    makers = [np.zeros(1).__reduce__()[0], np.int64(0).__reduce__()[0]]
    harmless: list[Any] = [*makers, np.ndarray, np.dtype, np.dtypes.Int64DType, np.dtypes.Int32DType]
    harmless += [(maker, f"numpy.core.multiarray.{maker.__name__}") for maker in harmless[:2]]
    try:
        with torch.serialization.safe_globals(harmless):
            saved = torch.load(path, map_location="cpu", weights_only=True)
        # A small file can hold one value that is expanded to any shape.
        limits.require_within(saved["latents"].numel(), path.stat().st_size, "values", f"'{path}'", "Save it again.")
        latents, frames = saved["latents"].detach().float().numpy(), np.asarray(saved["frame_numbers"], np.int64)
    except InputError:
        raise
    except DAMAGED:
        raise InputError(
            f"'{path}' is damaged, or is more than a dict of the tensor 'latents' and its 'frame_numbers'. "
            "Pickled code is never run. Save it again, or remove it."
        ) from None
    if latents.ndim != 4 or latents.shape[1] != 4 or frames.shape != latents.shape[:1] or (frames < 0).any():
        raise InputError(
            f"'{path}' must hold latents [frames, 4, height, width] and a number from 0 for each frame, "
            f"not {latents.shape} and {frames.shape}."
        )
    if not np.isfinite(latents).all():
        raise InputError(f"'{path}' holds NaN or infinite latents. Encode that clip again, or remove it.")
    return latents, frames


def _read_latents(clips: list[Clip]) -> Frames:
    shape = _latent_file(clips[0].path)[0].shape
    count = len(clips) * int(np.prod(shape))
    limits.require_within(count, limits.VALUES, "values", "The set of latents", "Use --subset, or one --view.")
    x, frames = np.empty((len(clips), *shape), np.float32), np.empty((len(clips), shape[0]), np.int64)
    for row, clip in enumerate(clips):
        latents, numbers = _latent_file(clip.path)
        if latents.shape != shape:
            raise InputError(f"'{clip.path}' has latents {latents.shape}, but the first clip has {shape}. Remove it.")
        x[row], frames[row] = latents, numbers
    return Frames(x, None, frames)


def read_videos(videos: video.Videos, count: int) -> Frames:
    frames = np.stack([clip_frames(video.frame_count(each)) for each in videos(np.arange(count))])
    return Frames(np.arange(frames.size).reshape(frames.shape), video.clip_pictures(videos, frames), frames)


def chosen(clips: list[Clip], path: Path, source: Source, notes: list[str]) -> list[Clip]:
    """Return the clips of the cameras and episodes that `source` asks for."""
    source.refuse("Robotics video", "observations", "images", "factors", "label", "domain", "id", "time", "window")
    source.refuse("Robotics video, which is split by episode,", "group", "split", "views")
    if source.view:
        wanted = [_camera(name) for name in source.view.split(",")]
        clips = [clip for clip in clips if clip.camera in wanted]
    if not clips:
        raise InputError(f"'{path}' holds no .mp4 or .pt clip{' of that --view' if source.view else ''}.")
    kept = set(drawn(np.unique([clip.uuid for clip in clips]), source.subset))
    clips = [clip for clip in clips if clip.uuid in kept]
    seen = Counter(uuid for uuid, _ in {clip[:2] for clip in clips})
    cameras = len({clip.camera for clip in clips})
    if short := sorted(uuid for uuid, count in seen.items() if count < cameras):
        notes.append(f"{len(short):,} episodes lack one of the {cameras} cameras: {listing(short, 3)}.")
    return clips


def rows_of(
    source: Source, clips: list[Clip], frames: Frames, categories: np.ndarray, states: list[np.ndarray]
) -> Rows:
    """Return a sample for each clip, with its camera as the domain."""
    uuids = np.array([clip.uuid for clip in clips])
    return Rows(
        source,
        frames.x,
        frames.pictures,
        factors=np.concatenate([categories[:, None].repeat(frames.x.shape[1], axis=1), states], axis=-1),
        factor_names=robotics_factors.NAMES,
        categories=dict.fromkeys(range(robotics_factors.OBJECTS), ()),
        domains=np.array([clip.camera for clip in clips]),
        groups=uuids,
        layout="time",
        protocol="causalverse-video",
        written={"uuid": uuids},
    )


class Robotics(Format):
    flags_name = "nothing"
    rank = 0

    def recognises(self, path: Path) -> bool:
        return robotics_root(path) is not None

    def read(self, path: Path, source: Source, notes: list[str]) -> Rows:
        path = path.absolute()
        root = robotics_root(path) or path
        pixels_wanted = source.backbone or source.weights or source.image_size or source.pooling
        latents = [] if path == root and pixels_wanted else _latents(root, path)
        if latents and path == root and (root / "video").is_dir():
            notes.append(f"The latents in latent/ are read. For the mp4 files, give '{root / 'video'}'.")
        from_video = not latents and path in (root, root / "video")
        clips = chosen(_videos(root) if from_video else latents, path, source, notes)
        objects = [robotics_factors.objects(root / "meta", clip.uuid) for clip in clips]
        if from_video:
            frames = read_videos(lambda numbers: (video.from_file(clips[each].path) for each in numbers), len(clips))
        else:
            frames = _read_latents(clips)
        paths = [root / "meta" / f"{clip.uuid}.npz" for clip in clips]
        states = list(map(robotics_factors.states, paths, frames.numbers))
        return rows_of(source, clips, frames, robotics_factors.numbered(objects, root, notes), states)
