"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the cause and the fix."""


class SearchError(RuntimeError):
    """Training or a search could not finish, through no fault of the input's form."""


def guess(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    spelling = {candidate.lower(): candidate for candidate in known}
    near = get_close_matches(str(name).lower(), spelling, n=1)
    return f" Did you mean '{spelling[near[0]]}'?" if near else ""


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """An error for a name that does not exist, with those that do."""
    names = list(known)
    place = f" {where}" if where else ""
    return InputError(f"Unknown {kind} '{name}'{place}.{guess(name, names)} Known: {listing(names, 30) or 'none'}.")


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names joined by commas, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def printable(text: str) -> str:
    """Users' names must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def optional(package: str, extra: str = "vision") -> Any:
    """Import a package that only some inputs need, or say which extra installs it."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name}. In pairsmith's folder, run: pip install '.[{extra}]'"
        ) from None
    except (ImportError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"{package} is installed but does not load: {error}. Most often, torch and torchvision come from "
            "different builds. Install the two together, from one index."
        ) from None
