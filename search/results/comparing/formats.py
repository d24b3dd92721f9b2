"""The rows of a comparison, each a pair across the searches, and their forms as text."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pairsmith.core._utils.errors import listing, unknown
from pairsmith.search.results import markup, tables, wording
from pairsmith.search.results.summary import PairRow, Reference, Summary
from pairsmith.spaces.config import pair_label

ABSENT = "–"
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


def _cell(searches: Searches, search: str, row: Row) -> dict[str, Any]:
    """Return what JSON and CSV say of one pair in one search."""
    pair = row.cells.get(search)
    if pair is None:
        skipped = [(each.task, each.constraint) for each in searches[search].plan.skipped]
        status = "skipped" if (row.task, row.constraint) in skipped else "absent"
    else:
        status = "diverged" if pair.seeds and not pair.estimate else pair.status
    cell = {"status": status, "supervised": bool(pair and pair.supervised)}
    if pair is None or pair.estimate is None:
        return cell | dict.fromkeys(("test_metric", "interval", "seeds", "rank", "place"))
    scores = {"test_metric": pair.estimate.mean, "interval": pair.estimate.interval}
    return cell | scores | {"seeds": len(pair.estimate.by_seed), "rank": pair.rank, "place": pair.place}


def _references(searches: Searches) -> dict[str, dict[str, Reference]]:
    """Return chance, the baselines and the upper bound, by their label and then by search."""
    found: dict[str, dict[str, Reference]] = {}
    for search, summary in searches.items():
        for each in summary.references:
            found.setdefault(each.label, {})[search] = each
    return dict(sorted(found.items(), key=lambda entry: next(iter(entry[1].values())).kind))


def _notes(searches: Searches, rows: list[Row]) -> list[str]:
    notes = []
    if any(row.mean_rank is None for row in rows):
        notes.append("A pair that is not ranked in every search has no mean rank, and does not count for the others'.")
    if names := listing(name for name, each in searches.items() if each.plan.allocation == "joint" and each.pairs[1:]):
        notes.append(f"Joint allocation tuned the leaders most in {names}. For a fair table, use --allocation equal.")
    if names := listing(name for name, each in searches.items() if not each.finished):
        notes.append(f"Not finished: {names}.")
    for name, summary in searches.items():
        if lost := [f"{seed.label} ({seed.state})" for seed in summary.lost_seeds]:
            notes.append(f"{name}: fresh seeds were lost in {listing(lost)}.")
        if short := [row.label for row in summary.pairs if row.cut_short and row.estimate]:
            notes.append(f"{name}: pruning cut short {listing(short)}.")
        notes += [f"Warning for {name}: {warning}" for warning in summary.warnings]
    return notes


def key(searches: Searches) -> list[str]:
    """Return the sentences that say what the scores and their intervals are."""
    first, coverage = next(iter(searches.values())), {name: wording.coverage(each) for name, each in searches.items()}
    sentences = [f"Mean test {first.shown.title} ({first.protocol} protocol) over n fresh seeds."]
    if len(set(coverage.values())) == 1:
        sentences.append(wording.coverage(first))
    else:
        sentences += [f"{name}: {sentence}" for name, sentence in coverage.items()]
    return [*sentences, wording.NOT_RECOVERY] if first.plan.metric == "stability" else sentences


def _table(searches: Searches, rows: list[Row], mark: str) -> markup.Table:
    table = markup.Table(["Pair", *searches, "Mean rank"], [], footnotes=key(searches))
    table.footnotes.append(f"{mark}: each search's winner, and any pair that is not clearly behind it.")
    table.footnotes.append("The winner and the ranks are by validation data, not by these test scores.")
    for down, row in enumerate(rows):
        texts = []
        for across, search in enumerate(searches, start=1):
            cell = _cell(searches, search, row)
            if cell["test_metric"] is None:
                texts.append(ABSENT if cell["status"] == "absent" else cell["status"])
                continue
            texts.append(f"{cell['test_metric']:.3f}")
            remarks = [wording.span(cell["interval"]), f"n={cell['seeds']}", "supervised" if cell["supervised"] else ""]
            table.small_print[down, across] = f"({', '.join(filter(None, remarks))})"
            if cell["place"] == 1:
                table.bold.add((down, across))
        table.rows.append([row.name, *texts, f"{row.mean_rank:.2f}" if row.mean_rank else ""])
    for label, found in _references(searches).items():
        scores = [f"{found[search].score:.3f}" if search in found else ABSENT for search in searches]
        table.references.append([label, *scores, ""])
    return table


def records(searches: Searches, rows: list[Row]) -> list[dict[str, Any]]:
    """Return one record for each pair and reference, with the columns `<search>.<value>`."""
    found, metric = [], next(iter(searches.values())).shown.name
    for row in rows:
        record: dict[str, Any] = {"name": row.name, "kind": "pair", "task": row.task, "constraint": row.constraint}
        record |= {"metric": metric, "mean_rank": row.mean_rank}
        for search in searches:
            cell = _cell(searches, search, row)
            cell |= tables.ends("interval", cell.pop("interval"))
            if cell.pop("supervised"):
                cell["status"] = "supervised"
            record |= {f"{search}.{name}": value for name, value in cell.items()}
        found.append(record)
    for label, references in _references(searches).items():
        scores = {f"{search}.test_metric": each.score for search, each in references.items()}
        found.append({"name": label, "kind": next(iter(references.values())).kind, "metric": metric, **scores})
    return found


def document(searches: Searches, rows: list[Row]) -> dict[str, Any]:
    first = next(iter(searches.values()))
    columns = [
        {
            "name": name,
            "folder": each.folder,
            "data": each.plan.data.name,
            "fingerprint": each.plan.data.fingerprint,
            "allocation": each.plan.allocation,
            "confirm_seeds": each.confirm_seeds,
            "chance": each.chance,
            "floors": {baseline.name: baseline.score for baseline in each.baselines},
            "ceiling": each.upper_bound and each.upper_bound.score,
        }
        for name, each in searches.items()
    ]
    pairs = [vars(row) | {"cells": {name: _cell(searches, name, row) for name in searches}} for row in rows]
    scores = {"metric": first.shown.name, "title": first.shown.title, "protocol": first.protocol}
    return scores | {"searches": columns, "pairs": pairs, "notes": _notes(searches, rows)}


def render(searches: Searches, rows: list[Row], format: str) -> str:
    table, notes = _table(searches, rows, "*" if format == "table" else "Bold"), _notes(searches, rows)
    return markup.Document(table, records(searches, rows), after=notes, nested=document(searches, rows)).render(format)
