"""Reading a user's files, and writing ours so that a crash leaves the old state or the new, never half of one."""

import codecs
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pairsmith.core._utils.errors import InputError, guess

#: A file that starts with a byte-order mark states its own encoding.
MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def existing(path: str | Path, what: str) -> Path:
    """Return `path`, or raise an error that names the nearest file beside it."""
    found = Path(path).expanduser()
    if found.exists():
        return found
    if not found.parent.is_dir():
        raise InputError(f"There is no {what} '{path}': the folder '{found.parent}' does not exist.")
    siblings = sorted(each.name for each in found.parent.iterdir() if not each.name.startswith("."))
    raise InputError(f"There is no {what} '{path}'.{guess(found.name, siblings)}")


def decoded(content: bytes, path: Path, encoding: str | None = None, fix: str = "Save it as UTF-8.") -> str:
    """Return a file's content as text, in which a line feed ends each line. The default encoding is UTF-8."""
    encoding = next((name for mark, name in MARKS.items() if content.startswith(mark)), encoding or "UTF-8")
    try:
        text = content.decode(encoding)
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"'{path}' is not a text file in the encoding {encoding}. {fix}")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, or of one with a byte-order mark."""
    try:
        return decoded(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read '{path}': {error.strerror}.") from None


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
