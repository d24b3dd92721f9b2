"""Reading a user's text file."""

from collections.abc import Callable
from pathlib import Path

from charset_normalizer import from_bytes

from pairsmith.core._utils.errors import InputError, guess

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def existing(path: str | Path, what: str) -> Path:
    """`path`, or an error that names the nearest file beside it."""
    found = Path(path).expanduser()
    if found.exists():
        return found
    if not found.parent.is_dir():
        raise InputError(f"There is no {what} '{path}': the folder '{found.parent}' does not exist.")
    siblings = sorted(each.name for each in found.parent.iterdir() if not each.name.startswith("."))
    raise InputError(f"There is no {what} '{path}'.{guess(found.name, siblings)}")


def read_text(path: Path, read: Callable[[Path], bytes | bytearray] = Path.read_bytes) -> str:
    """The file's text, in which a line feed ends each line."""
    try:
        readings = from_bytes(read(path), cp_isolation=ENCODINGS, threshold=1.0)
    except OSError as error:
        raise InputError(f"Cannot read '{path}': {error.strerror}.") from None
    # The library can rank Windows-1252 above valid UTF-8, as for a lone "−" among digits.
    texts = map(str, sorted(readings, key=lambda each: each.encoding != "utf_8"))
    if (text := next((each for each in texts if "\0" not in each), None)) is None:
        raise InputError(f"'{path}' is not a text file. Save it as UTF-8 text.")
    del readings, texts  # the file's bytes, before any further copy
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
