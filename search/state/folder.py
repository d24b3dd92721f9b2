"""A search folder: where things lie in it, and who may write there."""

import os
import sqlite3
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.files import existing, remove_drafts, visible_entries
from pairsmith.search.state.history import History
from pairsmith.search.state.mlflow_internals import ARTIFACTS, DATABASE, point_at_artifacts
from pairsmith.search.state.plan import Plan
from pairsmith.search.state.record import RECORD, Record

LOCK = ".search.lock"
REPORT, FIGURES = "report.html", "figures"
#: All that pairsmith writes in a search folder.
OWN_NAMES = (RECORD, REPORT, FIGURES, "weights", "checkpoints", f"{DATABASE}*", ARTIFACTS, ".*.lock")


def weights_path(folder: Path, run: str) -> Path:
    return folder / "weights" / f"{run}.safetensors"


def program_path(folder: Path, run: str) -> Path:
    return weights_path(folder, run).with_suffix(".pt2")


def description_path(folder: Path, run: str) -> Path:
    return weights_path(folder, run).with_suffix(".json")


def backbone_path(folder: Path) -> Path:
    return weights_path(folder, "backbone")


def baseline_path(folder: Path, name: str) -> Path:
    # A user's readout may have any name.
    return weights_path(folder, f"baseline-{quote(name, safe='')}")


def checkpoint_path(folder: Path, run: str) -> Path:
    return folder / "checkpoints" / f"{run}.safetensors"


def require_self_contained(folder: Path) -> None:
    """Call this before writing in, deleting from or uploading a search folder, which may be someone else's."""
    paths = [path for path in folder.iterdir() if any(fnmatchcase(path.name.casefold(), own) for own in OWN_NAMES)]
    while paths:
        path = paths.pop()
        # A running search removes files meanwhile.
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(mode := path.lstat().st_mode):
                paths += path.iterdir()
            elif not stat.S_ISREG(mode):
                raise InputError(
                    f"'{path}' is a {'link' if stat.S_ISLNK(mode) else 'device or pipe'}, through which files outside "
                    "the search folder could be changed. Remove it, or put a copy of what it leads to in its place."
                )


def _follow_a_move(folder: Path) -> None:
    """MLflow stores absolute paths. `sync` and `ui` say what stands in the way, if anything."""
    with suppress(InputError, OSError, sqlite3.Error):
        if (folder / DATABASE).exists():
            require_self_contained(folder)
            point_at_artifacts(folder, seconds=0.2)


def search_folder(location: str | os.PathLike[str]) -> Path:
    folder = existing(os.fspath(location), "search folder")
    if not (folder / RECORD).is_file():
        inner = sorted(record.parent for record in folder.glob(f"*/{RECORD}"))
        hint = f"Did you mean '{inner[0]}'?" if inner else "Give the --out folder of `pairsmith run`."
        raise InputError(f"'{folder}' holds no search: it has no {RECORD}. {hint}")
    _follow_a_move(folder)
    return folder


def distinct_names(folders: Sequence[Path]) -> list[str]:
    """For each of these different folders, the shortest end of its path that no other has."""
    paths = [folder.resolve().parts for folder in folders]

    def name(parts: tuple[str, ...]) -> str:
        ends = (parts[-count:] for count in range(1, len(parts) + 1))
        return Path(
            *next((end for end in ends if sum(each[-len(end) :] == end for each in paths) == 1), parts)
        ).as_posix()

    return [name(parts) for parts in paths]


@contextmanager
def claim(folder: Path, plan: Plan) -> Iterator[Record]:
    """Lock `folder` and give its record: the one that is there, or a new one of `plan`."""
    entries = visible_entries(folder, "--out")
    if entries and RECORD not in entries:
        raise InputError(f"'{folder}' holds other files ({listing(entries, 3)}) and no search. Choose a new --out.")
    folder.mkdir(parents=True, exist_ok=True)
    require_self_contained(folder)
    lock = FileLock(folder / LOCK)
    try:
        # `ui` and `sync` hold it for an instant, to see whether a search runs.
        lock.acquire(timeout=0.2)
    except Timeout:
        raise InputError(f"Another search is running in '{folder}'. Wait for it, or choose a new --out.") from None
    try:
        yield Record(folder) if (folder / RECORD).exists() else Record.create(folder, plan)
    finally:
        lock.release()


def tidy(folder: Path, history: History) -> None:
    """Remove what a kill can leave behind: half-written files, and those of runs that no longer need them."""
    remove_drafts(folder, RECORD)
    remove_drafts(folder, REPORT)
    for inner in ("weights", "checkpoints", FIGURES):
        remove_drafts(folder / inner)
    leaders = {run.name for run in history.leaders().values()}
    for run in history.runs.values():
        if run.state != "running":
            checkpoint_path(folder, run.name).unlink(missing_ok=True)
            if run.kind == "trial" and run.name not in leaders:
                weights_path(folder, run.name).unlink(missing_ok=True)


def is_running(folder: Path) -> bool:
    if not os.access(folder, os.W_OK):
        return False
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except Timeout:
        return True
