"""Many columns at once: `gene_*`, or `first:last`."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate

from pairsmith.core.data.matching import Names, plain, tidy
from pairsmith.core.data.spelling import NUMBER, as_number


def _between(entry: str, names: Sequence[str], lookup: Names) -> list[str]:
    """Return the columns from one to another or, where an end is no column, those named by a number in that range."""
    for colon in re.finditer(":", entry):
        ends = entry[: colon.start()].strip(), entry[colon.end() :].strip()
        if all(map(lookup.find, ends)):
            first, last = sorted(lookup.find(end)[0] for end in ends)
            return list(names[first : last + 1])
        if all(map(NUMBER.fullmatch, ends)):
            low, high = sorted(map(as_number, ends))
            return [name for name in names if NUMBER.fullmatch(name) and low <= as_number(name) <= high]
    return []


def _matches(entry: str, names: Sequence[str]) -> list[str]:
    """Return the names that a pattern covers. Letter case counts where it alone tells some of them apart."""
    # Brackets more often hold a unit than a set of letters.
    pattern = translate(tidy(entry).replace("[", "[[]"))
    found = [name for name in names if re.match(pattern, tidy(name), re.IGNORECASE)]
    if len(set(map(plain, found))) < len(set(map(tidy, found))):
        return [name for name in found if re.match(pattern, tidy(name))] or found
    return found


def spelt_out(entries: Sequence[str], names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
    """Return `entries`, with each pattern or range replaced by those of `names` that it covers and are not `taken`.

    A name is never a pattern, and a pattern that covers nothing stays, to be reported as an unknown name.
    """
    if not any(mark in entry for entry in entries for mark in "*?:"):
        return tuple(entries)
    lookup = Names(names)
    used = {names[place] for name in (*taken, *entries) for place in lookup.find(name)}
    found: list[str] = []
    for entry in entries:
        covered = [] if lookup.find(entry) else _matches(entry, names) or _between(entry, names, lookup)
        fresh = [name for name in covered if name not in used]
        found += fresh if covered else [entry]
        used.update(fresh)
    return tuple(found or entries)
