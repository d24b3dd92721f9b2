"""What each constraint added to its task: the test difference from the same task alone, on the same seeds."""

from dataclasses import dataclass
from functools import cached_property

from pairsmith.core._utils.errors import listing
from pairsmith.search.results import wording
from pairsmith.search.results.commands import rerun_command
from pairsmith.search.results.estimate import Estimate, Interval
from pairsmith.search.results.markup import Document, Table
from pairsmith.search.results.stored_search import StoredSearch
from pairsmith.search.results.summary import PairRow, Summary
from pairsmith.spaces.config import NO_CONSTRAINT

COLUMNS = ("task", "constraint", "effect", "low", "high", "seeds", "note")
NOT_ALONE = "the task was not run alone"


@dataclass(frozen=True)
class Effect:
    pair: PairRow
    #: The same task without a constraint, if the search has it.
    alone: PairRow | None

    @cached_property
    def difference(self) -> Estimate | None:
        if not (self.pair.estimate and self.alone and self.alone.estimate):
            return None
        difference = self.pair.estimate.minus(self.alone.estimate)
        return difference if difference.by_seed else None

    @property
    def interval(self) -> Interval | None:
        return self.difference.interval if self.difference else None

    @property
    def verdict(self) -> str:
        if self.alone is None:
            return NOT_ALONE
        if self.difference is None:
            return "no test score"
        if self.interval is None:
            return "one seed"
        low, high = self.interval
        return "helped" if low > 0 else "hurt" if high < 0 else "no clear effect"

    @property
    def note(self) -> str:
        both = [self.pair, self.alone] if self.alone else []
        marks = {"cut short": any(row.cut_short for row in both), "supervised": self.pair.supervised}
        return ", ".join([self.verdict, *(mark for mark, applies in marks.items() if applies)])

    def record(self) -> dict[str, object]:
        difference = self.difference
        low, high = self.interval or (None, None)
        mean, seeds = (difference.mean, len(difference.by_seed)) if difference else (None, 0)
        return dict(
            zip(COLUMNS, (self.pair.task, self.pair.constraint, mean, low, high, seeds, self.note), strict=True)
        )


def effects(summary: Summary) -> list[Effect]:
    alone = {row.task: row for row in reversed(summary.pairs) if row.parts[1:] == [NO_CONSTRAINT]}
    return [Effect(row, alone.get(row.task)) for row in summary.pairs if row.parts[1:] != [NO_CONSTRAINT]]


def _finding(found: list[Effect], score: str) -> str:
    clauses = []
    for verdict in ("helped", "hurt"):
        named = [
            f"{each.pair.constraint} {verdict} {each.pair.task} ({each.difference.mean:+.3f})"
            for each in found
            if each.difference and each.verdict == verdict
        ]
        if named:
            clauses.append(listing(named, 3))
    verdicts = [each.verdict for each in found]
    if set(verdicts) == {NOT_ALONE}:
        return "No task was run alone, so what the constraints add is not known."
    untold = sum(each.interval is None for each in found)
    if untold == len(found):
        return "There are too few seeds to tell whether a constraint helped its task."
    finding = f"In test {score}, {'; '.join(clauses) or 'no constraint clearly changed its task'}"
    return f"{finding}; {untold} of the {len(found)} effects cannot be told yet." if untold else f"{finding}."


def answer(search: StoredSearch) -> Document:
    summary, found = search.summary, effects(search.summary)
    table = Table(["Task", "Constraint", "Effect", "95% interval", "Seeds", "Note"], [])
    if not found:
        return Document(table, [], ["No pair of this search has a constraint."])
    for each in found:
        numbers, difference = ["", "", ""], each.difference
        if difference:
            numbers = [f"{difference.mean:+.3f}", wording.span(difference.interval), str(len(difference.by_seed))]
        table.rows.append([each.pair.task, each.pair.constraint, *numbers, each.note])
    table.footnotes = [
        f"Each pair's test {summary.shown.title} less that of its task alone, both tuned, on the seeds that both have. "
        f"{wording.coverage(summary)} They leave out the luck of tuning, and are not corrected for the "
        "number of pairs."
    ]
    document = Document(table, [each.record() for each in found], [_finding(found, summary.shown.title)])
    lacks_alone = any(each.alone is None for each in found)
    if any(each.interval is None for each in found):
        what = "run each task alone too, and give" if lacks_alone else "give"
        document.after = [f"To {what} every pair the same trials and seeds:"]
        document.command = rerun_command(summary, beside="effects", with_none=lacks_alone, allocation="equal")
    return document
