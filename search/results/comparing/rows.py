"""The rows of a comparison: each pair across the searches."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from pairsmith.core._utils.errors import unknown
from pairsmith.search.results.summary import PairRow, Summary
from pairsmith.spaces.config import pair_label

#: By the name of their column.
Searches = Mapping[str, Summary]


@dataclass
class Row:
    task: str
    constraint: str
    name: str
    #: By search. One that did not have this pair is left out.
    cells: dict[str, PairRow] = field(default_factory=dict)
    mean_rank: float | None = None


def pair_rows(searches: Searches, labels: Mapping[str, str]) -> list[Row]:
    """Return a row for each pair that some search has, best mean rank first."""
    rows: dict[str, Row] = {}
    for search, summary in searches.items():
        for pair in summary.pairs:
            key = f"{pair.task}:{pair.constraint}"
            name = pair_label(labels.get(pair.task, pair.task), labels.get(pair.constraint, pair.constraint))
            rows.setdefault(key, Row(pair.task, pair.constraint, labels.get(key, name))).cells[search] = pair
    known = [name for key, row in rows.items() for name in (key, row.task, row.constraint)]
    for key in labels.keys() - known:
        raise unknown("pair, task or constraint", key, dict.fromkeys(known), "to label")
    # Only pairs that every search has ranked and retrained compete, or each would meet other rivals.
    common = [
        row
        for row in rows.values()
        if all(pair_label(row.task, row.constraint) in each.estimates for each in searches.values())
    ]
    orders = [sorted(common, key=lambda row: row.cells[search].rank or 0) for search in searches]
    for row in common:
        row.mean_rank = statistics.fmean(order.index(row) + 1 for order in orders)
    return sorted(rows.values(), key=lambda row: (row.mean_rank is None, row.mean_rank))
