"""Each pair's best settings, as a table for an appendix."""

import textwrap

from pairsmith.search.results.markup import Document, Table
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.wording import settings_text

#: Beside a pair's name, this many characters fit across a page.
WIDTH = 56


def answer(search: StoredSearch) -> Document:
    summary = search.summary
    pairs = [row for row in summary.pairs if row.trial is not None]
    if not pairs:
        return Document(Table([], []), [], ["No trial has ended well."])
    own = [row.params | {"steps": summary.plan.steps, "stop_step": row.stop_step or 0} for row in pairs]
    common = {key: value for key, value in own[0].items() if own[1:] and all(each.get(key) == value for each in own)}
    table = Table(["Pair", "Settings"], [], footnotes=[f"All pairs: {settings_text(common)}."] if common else [])
    for row, settings in zip(pairs, own, strict=True):
        text = settings_text({key: value for key, value in settings.items() if key not in common})
        first, *rest = textwrap.wrap(text, WIDTH, break_on_hyphens=False, break_long_words=False) or [""]
        table.rows += [[row.label, first], *(["", line] for line in rest)]
    records = [
        {"task": row.task, "constraint": row.constraint, "trial": row.trial, **settings}
        for row, settings in zip(pairs, own, strict=True)
    ]
    return Document(table, records, ["These settings did best on validation data. CSV and JSON give every digit."])
