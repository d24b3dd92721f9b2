"""Hashes of a user's parts and metric, so that results are never taken for those of other code.

A hash covers the object's own classes or function, and the functions and constants that these use from their own
module. It never follows an import. It is taken of compiled code, which a notebook's classes have too, and in which
comments play no part.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType

from torch import nn

from pairsmith.core.parts.params import Param

#: Hashes that begin otherwise, such as those of another version of Python, cannot be compared with today's.
PREFIX = "own-py{}.{}:".format(*sys.version_info)
NOT_CODE = ("__doc__", "__module__", "__firstlineno__")


def _is_built_in(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("pairsmith.")


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, int | float | str)


def _instructions(code: CodeType) -> Iterator[tuple[str, object]]:
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            yield from _instructions(each.argval)
        elif isinstance(each.argval, frozenset):
            yield each.opname, sorted(map(repr, each.argval))
        else:
            yield each.opname, each.argval


def _function_contents(function: FunctionType, seen: set[object]) -> Iterator[object]:
    if function in seen:
        return
    seen.add(function)
    instructions = list(_instructions(function.__code__))
    yield instructions

    outer = dict(function.__globals__)
    with suppress(ValueError):  # A variable of the enclosing function has no value yet.
        outer |= inspect.getclosurevars(function).nonlocals
    counters = {name for action, name in instructions if action in ("STORE_GLOBAL", "STORE_DEREF")}
    read = [name for action, name in instructions if action in ("LOAD_GLOBAL", "LOAD_DEREF")]
    used = [outer.get(str(name)) for name in read if name not in counters]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    yield from _contents(_not_imported([*used, *defaults], function.__module__), seen)


def _class_contents(kind: type, seen: set[object]) -> Iterator[object]:
    for base in kind.__mro__:
        if base in seen or base in nn.Module.__mro__ or _is_built_in(base):
            yield base.__name__
            continue
        seen.add(base)
        codes = [each.__code__ for each in vars(base).values() if isinstance(each, FunctionType)]
        counters = {name for code in codes for action, name in _instructions(code) if action == "STORE_ATTR"}
        members = [each for name, each in vars(base).items() if name not in counters and name not in NOT_CODE]
        yield from _contents(_not_imported(members, base.__module__), seen)


def _not_imported(values: list[object], module: str) -> list[object]:
    return [each for each in values if not callable(each) or getattr(each, "__module__", None) == module]


def _contents(values: Iterable[object], seen: set[object]) -> Iterator[object]:
    """Yield what a hash covers of each of `values`. Lists, tensors and other state that may change are left out."""
    for value in values:
        if _is_constant(value):
            yield value
        elif isinstance(value, Param):
            yield value.default, value.search, value.only_if
        elif isinstance(value, partial):
            yield from _contents([value.func, *value.args, *value.keywords.values()], seen)
        elif isinstance(value, MethodType):
            yield from _contents([value.__func__], seen)
        elif isinstance(value, property):
            yield from _contents([value.fget], seen)
        elif isinstance(value, type):
            yield from _class_contents(value, seen)
        elif callable(value) and isinstance(function := inspect.unwrap(value), FunctionType):
            yield from _function_contents(function, seen)


def hashes(named: Iterable[tuple[str, object]]) -> dict[str, str]:
    """Return a hash, by name, for each of the objects that is not pairsmith's own."""
    found = {}
    for name, each in named:
        if not _is_built_in(each):
            contents = list(_contents([each, type(each)], set()))
            found[name] = PREFIX + hashlib.sha256(repr(contents).encode()).hexdigest()[:16]
    return found
