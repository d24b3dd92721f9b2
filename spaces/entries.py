"""The tasks and constraints of a space, from the ways that people list them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pairsmith.core._utils.errors import InputError, unknown
from pairsmith.core.parts.base import Constraint, Part, Task
from pairsmith.spaces.catalog import CONSTRAINTS, find
from pairsmith.spaces.config import NO_CONSTRAINT, constraint_label
from pairsmith.spaces.notation import parse_assignments, spelled

P = TypeVar("P", bound=Part)
WITH_SETTINGS = re.compile(r"([^()]*)\((.*)\)", re.DOTALL)


class Entry(NamedTuple):
    """One task, or a sum of constraints."""

    parts: tuple[Any, ...]
    label: str | None = None

    @property
    def name(self) -> str:
        return self.label or constraint_label([each.name for each in self.parts])


def _split(text: str, separator: str) -> list[str]:
    """At each `separator` outside parentheses."""
    pieces, depth = [""], 0
    for char in text:
        depth += (char == "(") - (char == ")")
        if char == separator and not depth:
            pieces.append("")
        else:
            pieces[-1] += char
    if depth:
        raise InputError(f"The parentheses of '{text}' do not match. Write settings as in kl(weight=0.1).")
    return [piece.strip() for piece in pieces if piece.strip()]


def part(kind: type[P], entry: object) -> P:
    """From an object, a class, a name, or a name with settings: `kl(weight=0.1)`."""
    if isinstance(entry, str):
        name, settings = call.groups() if (call := WITH_SETTINGS.fullmatch(entry.strip())) else (entry, "")
        if kind is Constraint and name.strip().lower() not in CONSTRAINTS:
            raise unknown("constraint", name, [NO_CONSTRAINT, *CONSTRAINTS])
        if not all("=" in each for each in _split(settings, ",")):
            raise InputError(f"Name each setting of '{entry}', as in kl(weight=0.1).")
        return find(kind, name.strip().lower()).describing(parse_assignments(_split(settings, ",")))
    made = entry() if isinstance(entry, type) and issubclass(entry, Part) else entry
    if not isinstance(made, kind):
        word = kind.__name__.lower()
        raise InputError(f"{made!r} is not a {word}. Give a {word}'s name or a pairsmith.{kind.__name__}.")
    return made


def listed(given: object) -> list[object]:
    if isinstance(given, str):
        return list(_split(given, ","))
    return list(given) if isinstance(given, Sequence) else [given]


def _labelled(given: object) -> list[tuple[str | None, object]]:
    """From a mapping, or from entries of which texts may begin with `LABEL=`."""

    def cut(entry: object) -> tuple[str | None, object]:
        if isinstance(entry, str) and entry.rstrip().endswith("="):
            raise InputError(f"'{entry}' names no part after the label. Write it as in weak=kl(weight=0.1).")
        pieces = _split(entry, "=") if isinstance(entry, str) else []
        return ("=".join(pieces[:-1]), pieces[-1]) if pieces[1:] else (None, entry)

    found = list(given.items()) if isinstance(given, Mapping) else [cut(entry) for entry in listed(given)]
    for label, _ in found:
        if label is not None and not (isinstance(label, str) and label.strip() and label.isprintable()):
            raise InputError(f"A label must be text on one line, not {label!r}.")
    return found


def _told_apart(kind: str, entries: list[Entry]) -> list[Entry]:
    """Those that stand twice without a label are called by their settings."""
    if not entries:
        raise InputError(f"The space has no {kind}. Name at least one, or leave the list out for the default.")

    def plain(entry: Entry) -> str:
        return entry.label or constraint_label(sorted(each.name for each in entry.parts))

    def in_full(entry: Entry, order: bool = False) -> str:
        texts = [spelled(each.name, dict(sorted(each.settings.items()))) for each in entry.parts]
        return entry.label or constraint_label(sorted(texts) if order else texts)

    for name, count in Counter(in_full(entry, order=True) for entry in entries).items():
        if count > 1:
            raise InputError(
                f"The {kind} '{name}' is listed twice. Pin other values in each, or give each its own label."
            )
    counts = Counter(map(plain, entries))
    return [entry._replace(label=in_full(entry)) if counts[plain(entry)] > 1 else entry for entry in entries]


def tasks_in(given: object) -> list[Entry]:
    return _told_apart("task", [Entry((part(Task, entry),), label) for label, entry in _labelled(given)])


def _summed(entry: object) -> tuple[Constraint, ...]:
    if isinstance(entry, str):
        return tuple(part(Constraint, term) for term in _split(entry, "+") or [entry] if term.lower() != NO_CONSTRAINT)
    if isinstance(entry, Sequence):
        return tuple(constraint for term in entry for constraint in _summed(term))
    return () if entry is None else (part(Constraint, entry),)


def constraints_in(given: object) -> list[Entry]:
    entries = [Entry(_summed(entry), label) for label, entry in _labelled(given)]
    for name, count in (each for entry in entries for each in Counter(term.name for term in entry.parts).items()):
        if count > 1:
            raise InputError(f"The constraint '{name}' is listed twice in one sum. Give it once.")
    return _told_apart("constraint", entries)
