"""Writing files so that a crash leaves the old state or the new, never half of one."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pairsmith.core._utils.errors import InputError


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Remove what a killed `write_whole` left. Nothing else may be writing such files now."""
    for draft in folder.glob(f".{name}.*.draft"):
        draft.unlink(missing_ok=True)


def visible_entries(folder: Path, flag: str) -> list[str]:
    """What `folder` holds, after checking that it is, or can become, a folder to write in."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"'{nearest}' is a file, not a folder. Choose another {flag}.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You cannot write to '{nearest}'. Choose another {flag}.")
    return sorted(each.name for each in folder.glob("*") if not each.name.startswith("."))


@cache
def _passing_cache() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="pairsmith-cache-")


def cache_folder() -> Path:
    """Where things go that can be made again. Without a home to write in, they last as long as this process."""
    if chosen := os.environ.get("PAIRSMITH_CACHE"):
        return Path(chosen).expanduser()
    with suppress(OSError, RuntimeError):
        usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "pairsmith"
        usual.mkdir(parents=True, exist_ok=True)
        if os.access(usual, os.W_OK):
            return usual
    return Path(_passing_cache().name)
