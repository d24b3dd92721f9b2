"""The sentences around a result table: the answer, and what a reader must know to trust it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from pairsmith.core._utils.errors import listing
from pairsmith.core.metrics.scores import SCORES
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results.intervals import Interval
from pairsmith.search.results.summary import PairRow, Summary
from pairsmith.spaces.config import READOUT

BASELINES = {"raw": "raw features", "pca": "PCA", "fastica": "FastICA", "untrained": "untrained encoder"}


def baseline_title(name: str) -> str:
    return BASELINES.get(name, f"{name} readout")


def shell_path(path: str) -> str:
    """As one argument that is no flag."""
    return quote(f"./{path}" if path.startswith("-") else path)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(interval: Interval | None) -> str:
    if interval is None:
        return ""
    return f"{interval[0]:.3f}{' to ' if interval[0] < 0 else '–'}{interval[1]:.3f}"


def settings_text(params: Mapping[str, Value]) -> str:
    return ", ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in params.items()
    )


def last_line(error: str | None) -> str:
    return (error or "no reason was recorded").strip().splitlines()[-1]


def best_baseline(summary: Summary) -> tuple[float, str] | None:
    """Its test score, and words for it."""
    if not summary.baselines:
        return None
    name, score = max(summary.baselines.items(), key=lambda entry: entry[1])
    return score, f"the best baseline ({baseline_title(name)}, {score:.3f})"


def answer(summary: Summary) -> str:
    best = summary.best
    if best is None:
        return "No pair is ranked."
    if best.seeds and best.lead is None:
        return "There is no winner: every finalist diverged on its fresh seeds."
    if best.lead is None:
        return (
            f"Leader: {best.label}, with a search score of {best.search_score:.3f}. It is not confirmed, "
            "and the best of many validation scores is too high to report."
        )
    text = f"Best: {best.label}, test {summary.lead.title} {best.lead.mean:.3f}."
    if baseline := best_baseline(summary):
        floor, against = baseline
        if (gap := best.lead.mean - floor) <= 0:
            return f"{text} It does not beat {against}."
        lowest = min((each[0] for each in (best.lead.interval, best.sample_interval) if each), default=best.lead.mean)
        text += f" That is {gap:.3f} above {against}{', but its interval reaches that baseline' * (lowest <= floor)}."
    return text


def better_baseline(summary: Summary) -> list[str]:
    """Validation data decides here too, so the advice may differ from what the test scores show."""
    best = summary.best
    ours = None if best is None else best.validation if best.seeds else best.search_score
    name, ahead = max(summary.floor_choices.items(), key=lambda entry: entry[1].validation, default=("", None))
    if ours is None or ahead is None or ahead.validation <= ours or summary.metric == "stability":
        return []
    return [
        f"On validation data a baseline is ahead ({baseline_title(name)}, {ahead.validation:.3f} against {ours:.3f}). "
        "To use it instead:",
        f"pairsmith export {shell_path(summary.folder)} --baseline {quote(name)} --to baseline",
    ]


def _sources(summary: Summary, best: PairRow) -> list[str]:
    """How much of the score is the pair's own."""
    lines, kind = [], best.params.get(READOUT)
    if best.as_trained is not None and best.test_metric is not None and best.as_trained != best.test_metric:
        gain = best.test_metric - best.as_trained
        lines.append(f"The pair gives {best.as_trained:.3f} as trained, and the {kind} readout adds {gain:+.3f}.")
    if spare := int(best.params.get("model.spare", 0)):
        latent = int(best.params["model.latent_dim"])
        who = (
            "validation data picked" if summary.measure.uses_factors and summary.data.scorable else "it keeps the first"
        )
        lines.append(f"It trains {latent + spare} dimensions, and {who} {latent} to score and export.")
    return [" ".join(lines)] if lines else []


def details(summary: Summary, best: PairRow) -> list[str]:
    lines = []
    covers = ("seeds", best.lead and best.lead.interval), ("test samples", best.sample_interval)
    if spans := [f"{span(interval)} over {what}" for what, interval in covers if interval]:
        lines.append(f"95% interval{'s' * (len(spans) > 1)}: {'; '.join(spans)}.")
    lines += _sources(summary, best)
    lines.append(f"Settings: {settings_text(best.params)}; stop at step {best.stop_step:,}.")
    if best.factor_mcc:
        lines.append(f"By factor: {listing((f'{name} {mcc:.2f}' for name, mcc in best.factor_mcc.items()), 12)}.")
    rest = [each for key, each in SCORES.items() if key in best.test_scores and not each.column]
    if others := [f"{each.title} {best.test_scores[each.key]:.3f}" for each in rest if each.key != summary.lead.key]:
        lines.append(f"Also: {', '.join(others)}.")
    return lines


def baselines(summary: Summary) -> list[str]:
    if summary.baselines_error:
        return [f"The baselines could not be computed: {last_line(summary.baselines_error)}"]
    if not summary.baselines:
        return []
    floors = ", ".join(f"{baseline_title(name)} {score:.3f}" for name, score in summary.baselines.items())
    bound = "" if summary.upper_bound is None else f" Supervised upper bound: {summary.upper_bound:.3f}."
    terms = ", with the same choice of scaling, width and readout" * bool(summary.floor_choices)
    return [f"Baselines{terms}: {floors}.{bound}"]


def _what_ranks(summary: Summary) -> str:
    if summary.metric == "stability":
        return "uses no factors. Seeds can agree on a code that is not the true one, and PCA always agrees with itself"
    return "uses the true factors" if summary.measure.uses_factors and summary.data.scorable else "uses the labels"


def method(summary: Summary) -> list[str]:
    notes = []
    if not summary.finished:
        notes.append("This search is running or was interrupted. Its command, run again, continues it.")
    if summary.confirm_seeds:
        seeds = counted(summary.confirm_seeds, "fresh seed")
        notes.append(
            f"Test scores (strict protocol) are means over retraining on {seeds}. "
            "Intervals in tables cover those seeds only, not another draw of the data. Pairs are ranked by "
            f"validation {summary.measure.title}, which {_what_ranks(summary)}."
        )
        if summary.has_readouts:
            notes.append("As trained: the same models without their readout.")
        if any("distinct_mcc" in row.test_scores for row in summary.pairs):
            notes.append("Distinct MCC leaves out the factors that nearly copy another.")
        if protocol := summary.data.protocol:
            notes.append(f"CV: the same models under CausalVerse's own protocol, {protocol}.")
            if protocol == "causalverse-video":
                notes[-1] += " These scores are on held-out episodes; its published ones are on training clips."
        if summary.confirmed_after < len(summary.trials):
            notes.append(f"Only the first {summary.confirmed_after} trials have been through confirmation.")
    if summary.inherited:
        notes.append(f"{counted(summary.inherited, 'trial')} of {len(summary.trials):,} came from an earlier search.")
    if summary.allocation == "joint" and len(summary.pairs) > 1:
        notes.append("Joint allocation tunes the leaders most. For a fair table, use --allocation equal.")
    if any(row.cut_short for row in summary.pairs):
        notes.append("Cut short: the pair's best trial was pruned, so its score is from early in the step budget.")
    if (row := next((row for row in summary.pairs if row.shared), None)) and row.shared:
        owners = tuple(f"{name}." for name in row.parts[1:])
        params = {key: value for key, value in row.shared.params.items() if key.startswith(owners)}
        notes.append(f"Shared: every task at its defaults, under {settings_text(params) or 'no constraint'}.")
    return notes


def troubles(summary: Summary) -> list[str]:
    notes = []
    for state in ("diverged", "failed"):
        if trials := [trial for trial in summary.trials if trial.state == state]:
            why = f" Trial {trials[0].number}: {last_line(trials[0].error)}" if state == "failed" else ""
            notes.append(f"{counted(len(trials), 'trial')} {state}.{why}")
    diverged = "counted as 0" if summary.measure.bounds[0] == 0 else "which ranks it behind those that never did"
    for (pair, trial, state), count in Counter((run.label, run.trial, run.state) for run in summary.lost_seeds).items():
        effect = diverged if state == "diverged" else "left out"
        notes.append(f"{pair} (trial {trial}): {counted(count, 'confirmation seed')} {state}, {effect}.")
    if any(row.supervised for row in summary.pairs):
        notes.append("A supervised pair trains on something that it is also scored on, so it is not ranked.")
    by_reason = defaultdict(list)
    for skipped in summary.skipped:
        by_reason[skipped.reason].append(skipped.label)
    return notes + [f"Skipped, as {reason}: {listing(labels, 3)}." for reason, labels in by_reason.items()]


def next_steps(folder: Path) -> str:
    path = shell_path(str(folder))
    commands = {
        f"pairsmith show {path}": "print the table again",
        f"pairsmith ui {path}": "compare the runs in MLflow",
        f"pairsmith export {path} --to best": "take the best model away",
    }
    width = max(map(len, commands))
    return "\n".join(
        [
            f"Results are in {path}; open its report.html. Next:",
            *(f"  {c:{width}}  # {why}" for c, why in commands.items()),
        ]
    )
