"""Sending a user's parts and metric to workers."""

import pickle
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import FunctionType, ModuleType

import cloudpickle

from pairsmith.core._utils.errors import InputError, SearchError
from pairsmith.core._utils.release import VERSION
from pairsmith.search.execution.jobs import Workload

#: Every node has these, even where they come through PYTHONPATH.
LIBRARIES = ("pairsmith", "torch")


def _own_modules(objects: Iterable[object]) -> set[ModuleType]:
    """Return the modules that define `objects` and are not installed, so that another machine lacks them."""
    installed = [sysconfig.get_path(name) for name in ("purelib", "platlib", "stdlib")]
    modules = set()
    for each in objects:
        definitions = [each] if isinstance(each, FunctionType) else type(each).__mro__
        for name in {definition.__module__ for definition in definitions}:
            file = getattr(sys.modules.get(name), "__file__", None)
            if file and name.partition(".")[0] not in LIBRARIES and not any(map(Path(file).is_relative_to, installed)):
                modules.add(sys.modules[name])
    return modules


def _pickled(value: object, carrying_code_of: Iterable[object]) -> bytes:
    """Return `value` as a pickle. Classes from a script or notebook always carry their code."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _own_modules(carrying_code_of) if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with suppress(Exception):
            return bytes(cloudpickle.dumps(value))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    # What cannot travel as code may still be there to import.
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"Your parts or metric cannot be sent to a worker: {error}. Keep open files, locks and "
            "connections out of them."
        ) from None


class PickledWorkload:
    """A workload as it crosses to each node. The data stays apart, so that Ray's object store shares its arrays."""

    def __init__(self, workload: Workload, to_other_machines: bool) -> None:
        self._data, self._version = workload.data, VERSION
        without_data = replace(workload, data=None)  # type: ignore[arg-type]
        self._rest = _pickled(without_data, workload.code if to_other_machines else ())

    def unpickled(self) -> Workload:
        if self._version != VERSION:
            raise SearchError(f"This node has pairsmith {VERSION}, not {self._version}. Install the same on all.")
        without_data: Workload = pickle.loads(self._rest)
        return replace(without_data, data=self._data)
