"""The ranges that a parameter can be searched over."""

import math
from dataclasses import dataclass
from numbers import Real

from pairsmith.core._utils.errors import InputError

Value = bool | int | float | str


@dataclass(frozen=True)
class Interval:
    """Every number from `low` to `high`; whole numbers only, for a parameter that counts something."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (self.low, self.high)):
            raise InputError(f"The ends of a range must be finite numbers, not {self.low!r} and {self.high!r}.")
        if self.low > self.high:
            raise InputError(f"The range {self} is reversed. Write {Interval._text(self, self.high, self.low)}.")
        if self.low == self.high:
            raise InputError(f"The range {self} holds one value. To pin a parameter, give {self.low:g} alone.")
        if self.log and self.low <= 0:
            raise InputError(f"The range {self} must start above 0. Use uniform(...) to include 0.")

    def _text(self, low: float, high: float) -> str:
        return f"{'loguniform' if self.log else 'uniform'}({low:.12g}, {high:.12g})"

    def __repr__(self) -> str:
        return self._text(self.low, self.high)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    @property
    def middle(self) -> float:
        return math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2


@dataclass(frozen=True)
class Choice:
    """One of a few values."""

    options: tuple[Value, ...]

    def __post_init__(self) -> None:
        if not self.options:
            raise InputError("choice() needs at least one value.")

    def __repr__(self) -> str:
        return f"choice({', '.join(map(str, self.options))})"

    def __contains__(self, value: object) -> bool:
        return value in self.options


Range = Interval | Choice


def uniform(low: float, high: float) -> Interval:
    """A range that is searched evenly from `low` to `high`.

    Raises:
        InputError: Unless both are finite, and `low` is below `high`.
    """
    return Interval(low, high)


def loguniform(low: float, high: float) -> Interval:
    """A range from `low` to `high` that gives each order of magnitude the same room.

    Raises:
        InputError: Unless both are finite, and `low` is between 0 and `high`.
    """
    return Interval(low, high, log=True)


def choice(*options: Value) -> Choice:
    """A range of the given values.

    Raises:
        InputError: If there are none.
    """
    if len(options) == 1 and isinstance(options[0], list | tuple):
        options = tuple(options[0])
    return Choice(tuple(dict.fromkeys(options)))


def ends(setting: Value | Range) -> tuple[Value, ...]:
    """Each choice, both ends of an interval, or the one value."""
    if isinstance(setting, Interval):
        return setting.low, setting.high
    return setting.options if isinstance(setting, Choice) else (setting,)
