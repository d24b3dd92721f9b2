"""Reading a user's text file."""

import codecs
from pathlib import Path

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
