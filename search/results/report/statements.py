"""The report's sentences."""

from typing import Any

from pairsmith.core._utils.errors import listing
from pairsmith.search.results import wording
from pairsmith.search.results.report import analysis
from pairsmith.search.results.summary import Summary


def verdict(summary: Summary) -> str:
    """The winner, the pairs that cannot be told from it, and whether it beats the floors."""
    best, name = summary["best"], wording.score_name(summary)
    if not best or not best["seeds"]:
        return wording.answer(summary)
    span = " ({:.3f}–{:.3f})".format(*best["interval"]) if best["interval"] else ""
    clauses = [f"{wording.label(best)} is best, with a test {name} of {best['test_score']:.3f}{span}"]
    found = analysis.differences(summary)
    if tied := [each.label for each in found if not each.is_clear]:
        clauses.append(f"{listing(tied, 4)} cannot be told from it")
    if ahead := [each.label for each in found if each.is_clear and each.mean < 0]:
        clauses.append(f"{listing(ahead, 4)} did clearly better on test data, which chooses nothing")
    elif found and not tied:
        clauses.append("every other confirmed pair is clearly behind")
    elif not found and analysis.ranked(summary)[1:]:
        clauses.append("one seed cannot tell it from the other pairs")
    if summary["floors"]:
        floor, score = max(summary["floors"].items(), key=lambda entry: entry[1])
        clear = best["interval"] and best["interval"][0] > score
        how = "does not beat" if best["test_score"] <= score else "beats" if clear else "does not clearly beat"
        clauses.append(f"it {how} the best floor ({wording.FLOORS.get(floor, floor)}, {score:.3f})")
    return "; ".join(clauses) + "."


def small_print(summary: Summary) -> list[str]:
    best, notes = summary["best"], wording.method(summary)
    if best and best["seeds"]:
        comparable = summary["metric"] == summary["headline"]
        later, score = ("test", best["test_score"]) if comparable else ("fresh seeds' validation", best["validation"])
        gap = best["search_score"] - score
        notes.append(
            f"The winner's search score, {best['search_score']:.3f}, {'overstated' if gap >= 0 else 'understated'} "
            f"its {later} score by {abs(gap):.3f}."
        )
    if not any(trial["state"] == "diverged" for trial in summary["trials"]):
        notes.append(f"None of the {wording.counted(len(summary['trials']), 'trial')} diverged.")
    return notes + [note for note in wording.troubles(summary) if not note.startswith("Warning: ")]


def gains(summary: Summary) -> list[dict[str, Any]]:
    """For each confirmed pair, its defaults beside its tuned config."""
    defaults = {wording.label(trial): trial for trial in summary["trials"] if trial["default"]}
    return [
        {
            "label": wording.label(row),
            "default": default["score"],
            "pruned": default["state"] == "pruned",
            "tuned": row["search_score"],
            "test_gain": row["shared"] and row["test_score"] - row["shared"]["test_score"],
        }
        for row in analysis.ranked(summary)
        if (default := defaults.get(wording.label(row))) and default["score"] is not None
    ]
