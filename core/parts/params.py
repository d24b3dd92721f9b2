"""A part's parameters: their defaults, search ranges and legal values."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Generic, Self, TypeVar, overload

import numpy as np

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.parts.ranges import Choice, Interval, Range, Value

T = TypeVar("T", bool, int, float, str)
Setting = Value | Range


@dataclass
class Param(Generic[T]):
    """A parameter, declared on a part's class. On a built part it reads as its value.

    Attributes:
        default: Its value in a pair's first trial. Every value must be of this type.
        search: Its range. Without one it stays at the default, unless a user sets it.
        about: A few words for `pairsmith list`.
        at_least, above, below, at_most: The limits of a legal number.
        options: The legal texts.
        only_if: A parameter of the same part that makes this one pointless when it is 0.
    """

    default: T
    search: Range | None = None
    about: str = ""
    at_least: float | None = field(default=0, kw_only=True)
    above: float | None = field(default=None, kw_only=True)
    below: float | None = field(default=None, kw_only=True)
    at_most: float | None = field(default=None, kw_only=True)
    options: tuple[str, ...] = field(default=(), kw_only=True)
    only_if: str | None = field(default=None, kw_only=True)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, part: None, owner: type) -> Self: ...
    @overload
    def __get__(self, part: object, owner: type) -> T: ...
    def __get__(self, part: Any, owner: type) -> Any:
        return self if part is None else part.settings.get(self.name, self.default)

    def checked(self, key: str, setting: object) -> Setting:
        """A value or range in this parameter's own type. `key` names it in messages."""
        if isinstance(setting, Choice):
            return Choice(tuple(self._checked_value(key, option) for option in setting.options))
        if isinstance(setting, Interval):
            if isinstance(self.default, bool | str):
                raise InputError(f"{key} is not a number, so it cannot take {setting}. Use choice(...).")
            self._checked_value(key, setting.low)
            self._checked_value(key, setting.high)
            return setting
        return self._checked_value(key, setting)

    def _checked_value(self, key: str, value: object) -> Value:
        if isinstance(self.default, bool):
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{key} must be true or false, not {value!r}.")
            return bool(value)
        if isinstance(self.default, str):
            if not isinstance(value, str) or (self.options and value not in self.options):
                raise unknown("value", str(value), self.options, f"for {key}")
            return value
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"{key} must be a finite number or a range such as uniform(low, high), not {value!r}.")
        number = float(value)
        if isinstance(self.default, int) and not number.is_integer():
            raise InputError(f"{key} must be a whole number, not {value!r}.")
        for words, limit, broken in (
            ("above", self.above, number.__le__),
            ("at least", self.at_least, number.__lt__),
            ("below", self.below, number.__ge__),
            ("at most", self.at_most, number.__gt__),
        ):
            if limit is not None and broken(limit):
                raise InputError(f"{key} must be {words} {limit:g}, not {number:g}.")
        return int(number) if isinstance(self.default, int) else number

    def default_within(self, setting: Setting) -> Value:
        """The default where `setting` allows it, else the middle or first of what it allows."""
        if not isinstance(setting, Range):
            return setting
        if self.default in setting:
            return self.default
        if isinstance(setting, Choice):
            return setting.options[0]
        return round(setting.middle) if isinstance(self.default, int) else setting.middle
