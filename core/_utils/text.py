"""Reading a user's text file."""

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


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read '{path}': {error.strerror}.") from None
    decoded = from_bytes(content, cp_isolation=ENCODINGS, threshold=1.0).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"'{path}' is not a text file. Save it as UTF-8 text.")
    return str(decoded).removeprefix("\ufeff")
