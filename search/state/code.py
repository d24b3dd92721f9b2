"""Hashes of a user's parts and metric, so that results are never taken for those of other code.

They are of the compiled code, which a notebook's classes have too, and in which comments and line numbers play no part.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

from pairsmith.core.parts.params import Param

#: Hashes from another version of Python cannot be compared.
PYTHON = "py{}.{}:".format(*sys.version_info)
INSTALLED = tuple(sysconfig.get_path(name) for name in ("purelib", "platlib", "stdlib"))
PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, PurePath)
CHANGERS = {"append", "extend", "add", "update", "setdefault", "pop", "clear"}
MODULE_FIELDS = {*vars(nn.Module()), "settings"}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        yield instruction
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)


def _steps(code: CodeType) -> Iterator[object]:
    kept = [each for each in dis.get_instructions(code) if each.opname not in ("NOP", "EXTENDED_ARG")]
    for each in kept:
        if each.opcode in dis.hasjrel:
            yield each.opname, sum(other.offset < each.argval for other in kept)
        elif isinstance(each.argval, CodeType):
            yield list(_steps(each.argval))
        else:
            yield each.opname, sorted(map(repr, each.argval)) if isinstance(each.argval, frozenset) else each.argval


class _Reader:
    """Lists what an object's behaviour depends on, as far as that is the user's own. Counters and logs are left out."""

    def __init__(self, root: object) -> None:
        self._package = str(getattr(root, "__module__", "")).partition(".")[0]
        self._seen: list[object] = []

    def _is_own(self, module: str | None) -> bool:
        package = str(module).partition(".")[0]
        file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
        if package in ("pairsmith", "functools") or package in sys.stdlib_module_names:
            return False
        return package == self._package or not file.startswith(INSTALLED)

    def _function(self, function: FunctionType) -> Iterator[object]:
        instructions = list(_instructions(function.__code__))
        names = list(dict.fromkeys(each.argval for each in instructions if isinstance(each.argval, str)))
        stored = {each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        keeps_a_log = any(each.opname == "STORE_SUBSCR" for each in instructions) or CHANGERS & {*names}
        read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"} & function.__globals__.keys()
        outer = {name: function.__globals__[name] for name in sorted(read)}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            outer |= {name: cell.cell_contents} if cell != type(cell)() else {}
        yield from _steps(function.__code__)
        yield self.read((function.__defaults__, function.__kwdefaults__))
        for name, value in outer.items():
            if isinstance(value, ModuleType) and self._is_own(value.__name__):
                yield self.read([vars(value)[each] for each in names if each in vars(value)])
            elif name not in stored and not (keeps_a_log and isinstance(value, list | dict | set)):
                yield self.read(value)

    def _members(self, owner: type, members: dict[str, Any]) -> Iterator[object]:
        methods = [each for base in owner.__mro__ if self._is_own(base.__module__) for each in vars(base).items()]
        running = [each.__code__ for name, each in methods if isinstance(each, FunctionType) and name != "__init__"]
        state = {step.argval for code in running for step in _instructions(code) if step.opname == "STORE_ATTR"}
        for name, value in sorted(members.items()):
            if name not in state and (not name.startswith("__") or isinstance(value, FunctionType)):
                yield name, self.read(value)

    def read(self, value: Any) -> object:
        if isinstance(value, PLAIN):
            return repr(value)
        if any(value is each for each in self._seen):
            return "again"
        self._seen += [] if isinstance(value, tuple | frozenset) else [value]
        if isinstance(value, list | tuple | set | frozenset | dict):
            entries = [repr(self.read(each)) for each in (value.items() if isinstance(value, dict) else value)]
            return sorted(entries) if isinstance(value, set | frozenset) else entries
        if isinstance(value, Tensor | np.ndarray):
            # A layer's weights are drawn anew each time.
            return list(value.shape) if isinstance(value, nn.Parameter) else repr(value.tolist())
        if isinstance(value, Param):
            return repr((value.default, value.search, value.only_if))
        if isinstance(value, partial):
            return self.read((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self.read((value.__func__, value.__self__))
        if isinstance(value, property | cached_property | classmethod | staticmethod):
            return self.read([getattr(value, name, None) for name in ("fget", "func", "__func__")])
        if isinstance(value, FunctionType):
            is_own = self._is_own(value.__globals__.get("__name__"))
            return [
                list(self._function(value)) if is_own else value.__name__,
                self.read(vars(value).get("__wrapped__")),
            ]
        if isinstance(value, type):
            own = [base for base in value.__mro__ if self._is_own(base.__module__)]
            return [
                list(self._members(value, dict(vars(base)))) if base in own else base.__name__ for base in value.__mro__
            ]
        if isinstance(value, ModuleType) or not self._is_own(type(value).__module__):
            return repr(value) if isinstance(value, nn.Module) else getattr(value, "__name__", type(value).__name__)
        fields = {name: each for name, each in getattr(value, "__dict__", {}).items() if name not in MODULE_FIELDS}
        fields |= dict(value.named_children()) if isinstance(value, nn.Module) else {}
        return [self.read(type(value)), list(self._members(type(value), fields))]


def hashes(named: Iterable[tuple[str, object]]) -> dict[str, str]:
    """For those of `named` that are not built in."""
    own = {name: each for name, each in named if not str(getattr(each, "__module__", "")).startswith("pairsmith.")}
    return {
        name: PYTHON + hashlib.sha256(repr(_Reader(each).read(each)).encode()).hexdigest()[:16]
        for name, each in own.items()
    }
