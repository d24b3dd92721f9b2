"""The numbers of a comparison."""

import statistics
from collections.abc import Mapping

from pydantic import BaseModel

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.search.results import wording
from pairsmith.search.results.intervals import Interval
from pairsmith.search.results.summary import PairRow, Summary
from pairsmith.search.state.plan import METRIC_CODE, NamedPair, Plan


class Cell(BaseModel):
    status: str
    test_metric: float | None = None
    interval: Interval | None = None
    #: The place in its own search, by validation data.
    rank: int | None = None
    supervised: bool = False


class Row(NamedPair):
    name: str
    #: By search. One that did not have this pair is left out.
    cells: dict[str, Cell]
    mean_rank: float | None = None


class Column(BaseModel):
    name: str
    folder: str
    data: str
    fingerprint: str
    allocation: str
    confirm_seeds: int
    floors: dict[str, float]
    ceiling: float | None


class Grid(BaseModel):
    metric: str
    title: str
    protocol: str
    searches: list[Column]
    pairs: list[Row]
    notes: list[str]

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        """By title, then by search."""
        found: dict[str, dict[str, float]] = {}
        for column in self.searches:
            for name, score in column.floors.items():
                found.setdefault(f"baseline: {wording.baseline_title(name)}", {})[column.name] = score
        bounds = {column.name: column.ceiling for column in self.searches if column.ceiling is not None}
        return found | ({"supervised upper bound": bounds} if bounds else {})


def _protocol(plan: Plan, summary: Summary) -> str:
    protocol = f"{summary.protocol} test {summary.lead.title}"
    return f"{protocol}, where {plan.outdated}" if plan.outdated else protocol


def _require_comparable(searches: Mapping[str, tuple[Plan, Summary]]) -> None:
    for name, (_, summary) in searches.items():
        if not summary.ranked:
            raise InputError(
                f"'{name}' has no test scores, as none of its pairs has been retrained on fresh seeds. "
                "Run it to its end, with --confirm-seeds above 0."
            )
    for what, fix, of in (
        ("maximised different metrics", "with one --metric", lambda plan, _: plan.metric),
        (
            "had different code for their metric",
            "with one function",
            lambda plan, _: plan.code.get(METRIC_CODE, "built in"),
        ),
        ("were scored by different protocols", "the older ones with this release", _protocol),
    ):
        values = {name: of(*search) for name, search in searches.items()}
        if len({*values.values()}) > 1:
            each = listing(f"{name}: {value}" for name, value in values.items())
            raise InputError(f"These searches {what} ({each}). Compare those that agree, or search again {fix}.")


def _cell(row: PairRow) -> Cell:
    if row.lead is None:
        return Cell(status="diverged" if row.seeds else row.status, supervised=row.supervised)
    return Cell(
        status=row.status,
        test_metric=row.lead.mean,
        interval=row.lead.interval,
        rank=row.rank,
        supervised=row.supervised,
    )


def _rows(summaries: Mapping[str, Summary], labels: Mapping[str, str]) -> list[Row]:
    cells: dict[tuple[str, str], dict[str, Cell]] = {}
    for name, summary in summaries.items():
        for row in summary.pairs:
            cells.setdefault((row.task, row.constraint), {})[name] = _cell(row)
    for name, summary in summaries.items():
        for skipped in summary.skipped:
            cells.get((skipped.task, skipped.constraint), {})[name] = Cell(status="skipped")
    known = [name for task, constraint in cells for name in (f"{task}:{constraint}", task, constraint)]
    for key in labels.keys() - known:
        raise unknown("pair, task or constraint", key, dict.fromkeys(known), "to label")
    rows = []
    for (task, constraint), own in cells.items():
        parts = NamedPair(task=labels.get(task, task), constraint=labels.get(constraint, constraint))
        rows.append(
            Row(task=task, constraint=constraint, name=labels.get(f"{task}:{constraint}", parts.label), cells=own)
        )
    return rows


def _ranked(rows: list[Row], searches: list[str]) -> list[Row]:
    """Best mean rank first. Only pairs with a rank in every search compete, or each would meet other rivals."""
    common = [row for row in rows if all(name in row.cells and row.cells[name].rank for name in searches)]
    orders = [sorted(row.cells[name].rank or 0 for row in common) for name in searches]
    for row in common:
        places = (order.index(row.cells[name].rank or 0) + 1 for name, order in zip(searches, orders, strict=True))
        row.mean_rank = statistics.fmean(places)
    return sorted(rows, key=lambda row: (row.mean_rank is None, row.mean_rank))


def _notes(summaries: Mapping[str, Summary], rows: list[Row]) -> list[str]:
    def those(condition: list[bool]) -> str:
        return listing(name for name, holds in zip(summaries, condition, strict=True) if holds)

    every, notes = summaries.values(), []
    if any(row.mean_rank is None for row in rows):
        notes.append("A pair that is not ranked in every search has no mean rank, and does not count for the others'.")
    if names := those([each.allocation == "joint" and len(each.pairs) > 1 for each in every]):
        notes.append(f"Joint allocation tuned the leaders most in {names}. For a fair table, use --allocation equal.")
    if names := those([not each.finished for each in every]):
        notes.append(f"Not finished: {names}.")
    for name, summary in summaries.items():
        lost = [f"{seed.label} ({seed.state})" for seed in summary.lost_seeds]
        short = [row.label for row in summary.pairs if row.cut_short and row.lead]
        notes += [f"{name}: fresh seeds were lost in {listing(lost)}."] * bool(lost)
        notes += [f"{name}: pruning cut short {listing(short)}."] * bool(short)
        notes += [f"Warning for {name}: {caution}" for caution in summary.cautions]
    return notes


def make_grid(searches: Mapping[str, tuple[Plan, Summary]], labels: Mapping[str, str]) -> Grid:
    _require_comparable(searches)
    summaries = {name: summary for name, (_, summary) in searches.items()}
    rows, first = _ranked(_rows(summaries, labels), list(summaries)), next(iter(summaries.values()))
    columns = [
        Column(
            name=name,
            folder=summary.folder,
            data=summary.data.name,
            fingerprint=summary.data.fingerprint,
            allocation=summary.allocation,
            confirm_seeds=summary.confirm_seeds,
            floors=summary.baselines,
            ceiling=summary.upper_bound,
        )
        for name, summary in summaries.items()
    ]
    return Grid(
        metric=str(first.lead.name),
        title=first.lead.title,
        protocol=first.protocol,
        searches=columns,
        pairs=rows,
        notes=_notes(summaries, rows),
    )
