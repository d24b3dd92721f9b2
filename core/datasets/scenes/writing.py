"""Writing a scene's folder, whole or not at all."""

import tempfile
from pathlib import Path

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core._utils.files import visible_entries
from pairsmith.core._utils.progress import tracked
from pairsmith.core.datasets.scenes import arm, slope
from pairsmith.core.readers.formats.robotics import CAMERAS

COUNTS = {"slope": 2000, "arm": 200}
SLOPE_LAYOUTS = {"hub": slope.write_hub, "exported": slope.write_exported}


def write_scene(
    name: str,
    folder: Path,
    *,
    count: int | None = None,
    size: int = 64,
    seed: int = 0,
    layout: str | None = None,
    cameras: int | None = None,
) -> None:
    if name not in COUNTS:
        raise unknown("scene", name, COUNTS)
    if layout not in (None, *SLOPE_LAYOUTS):
        raise unknown("layout", str(layout), SLOPE_LAYOUTS)
    if (layout and name == "arm") or (cameras is not None and name == "slope"):
        raise InputError("--layout is for the slope, and --cameras for the arm. Leave the other out.")
    count, cameras = COUNTS[name] if count is None else count, len(CAMERAS) if cameras is None else cameras
    for flag, value, low, high in (
        ("--count", count, 1, 10**6),
        ("--size", size, 32, 1024),
        ("--seed", seed, 0, 2**32 - 1),
        ("--cameras", cameras, 1, len(CAMERAS)),
    ):
        if not low <= value <= high:
            raise InputError(f"{flag} must be from {low} to {high:,}, not {value}.")
    if name == "arm" and size % 2:
        raise InputError(f"Video needs an even --size, not {size}.")
    if entries := visible_entries(folder, "--to"):
        raise InputError(f"'{folder}' already holds files ({listing(entries, 3)}). Choose a new --to.")
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as draft,
        tracked(range(count), f"Rendering {name}") as ids,
    ):
        if name == "arm":
            arm.write(Path(draft), ids, cameras, size, seed)
        else:
            SLOPE_LAYOUTS[layout or "hub"](Path(draft), ids, count, size, seed)
        for entry in list(Path(draft).iterdir()):
            entry.rename(folder / entry.name)
