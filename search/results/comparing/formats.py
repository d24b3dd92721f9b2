"""A comparison as text."""

from typing import Any

from pairsmith.core._utils.errors import listing
from pairsmith.search.results import markup, tables, wording
from pairsmith.search.results.comparing.rows import Row, Searches
from pairsmith.search.results.summary import Reference

ABSENT = "–"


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
