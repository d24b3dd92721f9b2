"""The built-in parts, by name."""

from collections.abc import Sequence
from types import ModuleType
from typing import TypeVar

from pairsmith.core import constraints, encoders, tasks
from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.base import Constraint, Encoder, Part, Task

P = TypeVar("P", bound=Part)
OwnParts = Sequence[Part | type[Part]]


def _classes(package: ModuleType, kind: type[P]) -> dict[str, type[P]]:
    return {cls.name: cls for cls in vars(package).values() if isinstance(cls, type) and issubclass(cls, kind)}


TASKS = _classes(tasks, Task)
CONSTRAINTS = _classes(constraints, Constraint)
_BUILT_IN: list[type[Part]] = [*TASKS.values(), *CONSTRAINTS.values(), *_classes(encoders, Encoder).values()]


def _is_a(kind: type[Part], part: object) -> bool:
    return issubclass(part if isinstance(part, type) else type(part), kind)


def of_kind(kind: type[P], parts: OwnParts) -> list[P]:
    return [part() if isinstance(part, type) else part for part in parts if _is_a(kind, part)]  # type: ignore[misc]


def find(kind: type[P], name: str, own: OwnParts = ()) -> P:
    """The task, constraint or encoder called `name`. A user's `own` parts come before the built-in ones."""
    known: dict[str, Part | type[Part]] = {part.name: part for part in (*_BUILT_IN, *own) if _is_a(kind, part)}
    if name not in known:
        raise InputError(
            f"{unknown(kind.__name__.lower(), name, known)} A part of your own goes in as an object, in Python."
        )
    return of_kind(kind, [known[name]])[0]


def usual_encoder(data: Data) -> Encoder:
    if data.pixels:
        return encoders.PixelEncoder()
    return encoders.ConvEncoder() if data.frame else encoders.MLPEncoder()
