"""The 57 factors of a CausalVerse Robotics episode."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.files import existing, read_text
from pairsmith.core.data.arrays import numbers
from pairsmith.core.readers.formats.npz import NumpyArchive

OBJECTS = 4
CATEGORY_FILE = "object_categories.txt"
LAST_CATEGORY = 49
ROBOT = {"joint_pos": 7, "joint_vel": 7, "eef_pos": 3, "eef_quat": 4, "gripper_qpos": 2, "gripper_qvel": 2}
THINGS = {"pos_objects": 3, "rot_objects": 4}
KEYS = (*ROBOT, *THINGS)
NAMES = (
    *(f"category{thing}" for thing in range(OBJECTS)),
    *(f"{key}{column}" for key, width in ROBOT.items() for column in range(width)),
    *(f"{key}{thing}_{column}" for key, width in THINGS.items() for thing in range(OBJECTS) for column in range(width)),
)


def objects(meta: Path, uuid: str) -> list[str]:
    path = next((path for path in (meta / f"{uuid}.json", meta / f"{uuid}_meta.json") if path.exists()), None)
    if path is None:
        raise InputError(f"'{meta}' has no {uuid}.json. Add it, or remove that episode's clips.")
    return objects_in(read_text(path), f"'{path}'")


def objects_in(text: str, where: str) -> list[str]:
    try:
        things = json.loads(text)["Global"]["Object"][:OBJECTS]
        return [thing["path"].replace("\\", "/").rstrip("/").rpartition("/")[2] for thing in things]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{where} is damaged, or has no Global.Object[i].path. Fetch it again.") from None


def numbered(objects: Sequence[list[str]], root: Path, notes: list[str]) -> np.ndarray:
    """Return `[episodes, 4]`: each object's place in the list of categories over 49, or -1."""
    if (root / CATEGORY_FILE).exists():
        known = read_text(root / CATEGORY_FILE).split()
    else:
        known = sorted({name for names in objects for name in names})
        notes.append(
            f"There is no {CATEGORY_FILE} in '{root}', so the {len(known)} object categories found are numbered "
            "alphabetically. Only CausalVerse's protocol depends on the numbers."
        )
    places = {name: index / LAST_CATEGORY for index, name in enumerate(known)}
    return np.array([[places.get(name, -1.0) for name in (*names, *[""] * OBJECTS)[:OBJECTS]] for names in objects])


def _steps(where: str, key: str, values: np.ndarray, width: int, frames: np.ndarray) -> np.ndarray:
    if values.ndim != 2 or values.shape[1] != width or not len(values) or not np.isfinite(values).all():
        raise InputError(f"'{key}' of {where} must hold {width} finite numbers for each step, not {values.shape}.")
    return values[np.minimum(frames, len(values) - 1)]


def states(path: Path, frames: np.ndarray) -> np.ndarray:
    archive = NumpyArchive(existing(path, "file of an episode's states"))
    arrays = {key: numbers(f"'{key}' of '{path}'", archive.array(key), dtype=np.float64) for key in KEYS}
    return states_at(arrays, frames, f"'{path}'")


def states_at(arrays: Mapping[str, np.ndarray], frames: np.ndarray, where: str) -> np.ndarray:
    """Return the 53 changing factors at `frames`. Past the end, the last step repeats; absent objects are zeros."""
    columns = [_steps(where, key, arrays[key], width, frames) for key, width in ROBOT.items()]
    for key, width in THINGS.items():
        present = [_steps(where, key, each, width, frames) for each in np.atleast_1d(arrays[key])[:OBJECTS]]
        columns += [*present, np.zeros((len(frames), width * (OBJECTS - len(present))))]
    return np.hstack(columns)
