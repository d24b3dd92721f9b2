"""Sending a user's parts and metric to workers."""

import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType

import cloudpickle

from pairsmith.core._utils.errors import InputError


def _own_modules(objects: Iterable[object]) -> set[ModuleType]:
    """The modules that define `objects` and are not installed, so that another machine lacks them."""
    installed = [sysconfig.get_path(name) for name in ("purelib", "platlib", "stdlib")]
    makers = [maker for each in objects for maker in ([each] if isinstance(each, FunctionType) else type(each).__mro__)]
    modules = [sys.modules.get(maker.__module__) for maker in makers if maker.__module__.split(".")[0] != "pairsmith"]
    return {
        module
        for module in modules
        if module and (file := getattr(module, "__file__", None)) and not any(map(Path(file).is_relative_to, installed))
    }


def packed(cargo: object, carrying_code_of: Iterable[object] = ()) -> bytes:
    """`cargo` as a pickle. Classes from a script or notebook always carry their code."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _own_modules(carrying_code_of) if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with suppress(Exception):
            return bytes(cloudpickle.dumps(cargo))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    # What cannot travel as code may still be there to import.
    try:
        return bytes(cloudpickle.dumps(cargo))
    except Exception as error:
        raise InputError(
            f"Your parts or metric cannot be sent to a worker: {error}. Keep open files, locks and "
            "connections out of them."
        ) from None
