"""How large a search's trials can be, before any has run."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Value, ends
from pairsmith.spaces.pair import Pair
from pairsmith.trials.checks.rehearsal import Footprint, rehearse


def _with_every_part(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Those pairs that hold a task or constraint which none before them has."""
    seen: set[str] = set()
    for pair in pairs:
        if not (names := {part.name for part in (pair.task, *pair.constraints)}) <= seen:
            seen |= names
            yield pair


def _greatest_counts(pair: Pair, data: Data) -> dict[str, Value]:
    counts = [key for key, param in pair.declared().items() if type(param.default) is int]
    return {key: int(max(ends(setting))) for key, setting in pair.settings(data).items() if key in counts}


def largest(pairs: Iterable[Pair], data: Data) -> Footprint:
    """With each count at the top of its range. A pair that cannot be rehearsed counts as small."""
    found = [Footprint()]
    for pair in _with_every_part(pairs):
        with suppress(Exception):
            config = pair.config(pair.defaults(data) | _greatest_counts(pair, data), seed=0, steps=1)
            found.append(rehearse(config, data, pair.parts()))
    # A worker also keeps the data under a second scaling.
    return Footprint(max(each.operations for each in found), max(each.memory for each in found) + data.x.nbytes)
