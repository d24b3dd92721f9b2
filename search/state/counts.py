"""Checks of the whole numbers that a call is given."""

import math
from numbers import Integral

from pairsmith.core._utils.errors import InputError


def checked_count(name: str, value: object, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,.0f}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def optional_count(name: str, value: object, most: float = math.inf) -> int | None:
    return None if value is None else checked_count(name, value, 1, most)
