"""The report's sentences."""

from typing import NamedTuple

from pairsmith.core._utils.errors import listing
from pairsmith.search.results import wording
from pairsmith.search.results.report import analysis
from pairsmith.search.results.summary import Summary


def verdict(summary: Summary) -> str:
    """The winner, the pairs that cannot be told from it, and whether it beats the baselines."""
    best = summary.best
    if not best or not (lead := best.lead):
        return wording.answer(summary)
    span = f" ({wording.span(lead.interval)})" if lead.interval else ""
    clauses = [f"{best.label} is best, with a test {summary.lead.title} of {lead.mean:.3f}{span}"]
    found = analysis.differences(summary)
    if tied := [each.label for each in found if not each.is_clear]:
        clauses.append(f"{listing(tied, 4)} cannot be told from it")
    if ahead := [each.label for each in found if each.is_clear and each.mean < 0]:
        clauses.append(f"{listing(ahead, 4)} did clearly better on test data, which chooses nothing")
    elif found and not tied:
        clauses.append("every other confirmed pair is clearly behind")
    elif not found and summary.ranked[1:]:
        clauses.append("one seed cannot tell it from the other pairs")
    if baseline := wording.best_baseline(summary):
        score, words = baseline
        clear = lead.interval and min(lead.interval[0], (best.sample_interval or lead.interval)[0]) > score
        clauses.append(
            f"it {'does not beat' if lead.mean <= score else 'beats' if clear else 'does not clearly beat'} {words}"
        )
    return "; ".join(clauses) + "."


def small_print(summary: Summary) -> list[str]:
    best, notes = summary.best, wording.method(summary)
    if best and best.search_score is not None and best.validation is not None:
        tested = best.test_metric
        later, score = ("fresh seeds' validation", best.validation) if tested is None else ("test", tested)
        gap = best.search_score - score
        notes.append(
            f"The winner's search score, {best.search_score:.3f}, {'overstated' if gap >= 0 else 'understated'} "
            f"its {later} score by {abs(gap):.3f}."
        )
    if summary.trials and not any(trial.state == "diverged" for trial in summary.trials):
        notes.append(f"None of the {wording.counted(len(summary.trials), 'trial')} diverged.")
    return notes + wording.troubles(summary)


class Gain(NamedTuple):
    label: str
    default: float
    pruned: bool
    tuned: float | None
    test_gain: float | None


def gains(summary: Summary) -> list[Gain]:
    """For each confirmed pair, its defaults beside its tuned config."""
    defaults = {trial.label: trial for trial in summary.trials if trial.default}
    found = []
    for row in summary.ranked:
        if (default := defaults.get(row.label)) and default.score is not None:
            gain = row.lead.mean - row.shared.lead.mean if row.lead and row.shared and row.shared.lead else None
            found.append(Gain(row.label, default.score, default.state == "pruned", row.search_score, gain))
    return found
