"""Readouts: which rotation of the code holds the factors. Each module here is found by itself."""

from importlib import import_module
from pkgutil import iter_modules

from pairsmith.core.parts.readout import Readout

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
READOUTS: dict[str, type[Readout]] = {
    member.name: member
    for module in _MODULES
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Readout) and member.__module__ == module.__name__
}
