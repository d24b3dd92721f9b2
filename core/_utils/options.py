"""Options that are declared once, as a dataclass's fields, and serve as flags, keys of a file and keywords."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import field, fields
from numbers import Integral
from typing import Any, NamedTuple

from pairsmith.core._utils.errors import InputError

Names = str | Sequence[str | int] | None


class Option(NamedTuple):
    name: str
    #: What a user may give for it, in Python or in a file.
    accepts: Any
    help: str
    metavar: str


def option(help: str, metavar: str = "NAME", *, default: Any = None, accepts: Any = None) -> Any:
    return field(default=default, metadata={"help": help, "metavar": metavar, "accepts": accepts})


def names_option(help: str, metavar: str = "A,B", accepts: Any = Names) -> Any:
    return option(help, metavar, default=(), accepts=accepts)


def options_of(*groups: type) -> list[Option]:
    return [
        Option(each.name, each.metadata["accepts"] or each.type, each.metadata["help"], each.metadata["metavar"])
        for group in groups
        for each in fields(group)
        if each.metadata
    ]


def given(values: Mapping[str, Any], group: type) -> dict[str, Any]:
    """Those of `values` that set an option of `group`."""
    return {each.name: values[each.name] for each in options_of(group) if values.get(each.name) is not None}


def split_names(names: Any) -> tuple[str, ...]:
    """Names from a list, or from text with commas between them. A mapping gives `name=value`."""
    if isinstance(names, Mapping):
        names = [f"{name}={value}" for name, value in names.items()]
    elif not hasattr(names, "__iter__"):
        names = () if names is None else [names]
    pieces = names.split(",") if isinstance(names, str) else map(str, names)
    return tuple(piece.strip() for piece in pieces if piece.strip())


def checked_count(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,.0f}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def optional_count(name: str, value: object, most: float = math.inf) -> int | None:
    return None if value is None else checked_count(name, value, 1, most)
