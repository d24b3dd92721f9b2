"""Many columns at once: `gene_*`, or `first:last`."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate

from pairsmith.core.data.spelling import NUMBER, as_number, plain


def _between(entry: str, names: Sequence[str], keys: list[str]) -> list[str]:
    """From one column to another; or, where an end is no column, those whose names are numbers in that range."""
    for colon in re.finditer(":", entry):
        ends = entry[: colon.start()].strip(), entry[colon.end() :].strip()
        if all(end in keys for end in ends):
            first, last = sorted(map(keys.index, ends))
            return list(names[first : last + 1])
        if all(map(NUMBER.fullmatch, ends)):
            low, high = sorted(map(as_number, ends))
            return [name for name in names if NUMBER.fullmatch(name) and low <= as_number(name) <= high]
    return []


def _matches(entry: str, names: Sequence[str], keys: list[str]) -> list[str]:
    # Brackets more often hold a unit than a set of letters.
    pattern = re.compile(translate(entry.replace("[", "[[]")))
    return [name for name, key in zip(names, keys, strict=True) if pattern.match(key)] or _between(entry, names, keys)


def spelt_out(entries: Sequence[str], names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
    """`entries`, with each pattern or range replaced by those of `names` that it covers and that are not `taken`.

    A name is never a pattern, and a pattern that covers nothing stays, to be reported as an unknown name.
    """
    if not any(mark in entry for entry in entries for mark in "*?:"):
        return tuple(entries)
    keys = [plain(name) for name in names]
    known, used = set(keys), {*map(plain, taken), *map(plain, entries)}
    found: list[str] = []
    for entry in entries:
        covered = [] if plain(entry) in known else _matches(plain(entry), names, keys)
        fresh = [name for name in covered if plain(name) not in used]
        found += fresh if covered else [entry]
        used.update(map(plain, fresh))
    return tuple(found or entries)
