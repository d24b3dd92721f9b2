"""The sentences around a result table: the answer, and what a reader must know to trust it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from pairsmith.core._utils.errors import listing
from pairsmith.core.metrics.dimension import Dimension
from pairsmith.core.metrics.scores import SCORES
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results.estimate import Estimate, Interval
from pairsmith.search.results.summary import PairRow, Summary
from pairsmith.search.state.plan import Plan
from pairsmith.spaces.config import READOUT

NOT_RECOVERY = "Stability is agreement between seeds. It does not show that the true factors were recovered."
#: From benchmarks/README.md, "Choosing without factors".
COST_OF_STABILITY = (
    "The choice rests on how well the codes of three seeds agree on validation rows. On 17 benchmark data sets, that "
    "rule lost 0.05 MCC on average against choosing by the true factors, and at worst 0.18. "
    "If you can measure some factors, `pairsmith score` checks the choice."
)


def shell_path(path: str) -> str:
    """Return `path` as one argument that cannot be taken for a flag."""
    return quote(f"./{path}" if path.startswith("-") else path)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def span(interval: Interval | None) -> str:
    if interval is None:
        return ""
    return f"{interval[0]:.3f}{' to ' if interval[0] < 0 else '–'}{interval[1]:.3f}"


def with_interval(estimate: Estimate) -> str:
    return f"{estimate.mean:.3f} ({span(estimate.interval)})" if estimate.interval else f"{estimate.mean:.3f}"


def value_text(value: Value) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def settings_text(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{key}={value_text(value)}" for key, value in params.items())


def width(plan: Plan, dimension: Dimension) -> str:
    """Return a sentence that says where the number of codes comes from, and how sure it is."""
    low, middle, high = dimension.estimates
    codes = counted(int(plan.pairs[0].settings["model.latent_dim"]), "code")
    if high - low <= 1:
        sure = "They agree, so that is fairly sure"
    else:
        sure = "They disagree, so that is rough; --set model.latent_dim=N gives another"
    return f"Three estimates of the data's dimension gave {low}, {middle} and {high}, so it gets {codes}. {sure}."


def last_line(error: str | None) -> str:
    return (error or "no reason was recorded").strip().splitlines()[-1]


def _against(estimate: Estimate, score: float, name: str) -> str:
    if estimate.mean <= score:
        return f"It does not beat {name}."
    if estimate.interval and estimate.interval[0] > score:
        return f"It beats {name} by {estimate.mean - score:.3f}."
    return f"It does not clearly beat {name}."


def _rivals(summary: Summary) -> list[str]:
    ahead = [label for label, lead in summary.leads.items() if lead.interval and lead.interval[1] < 0]
    sentences = []
    if tied := [label for label in summary.tied_with_best if label not in ahead]:
        sentences.append(f"It shares first place: {listing(tied, 4)} cannot be told from it.")
    if ahead:
        sentences.append(f"{listing(ahead, 4)} did clearly better on test data, which chooses nothing.")
    return sentences


def answer(summary: Summary) -> list[str]:
    """Return the headline, and then how the winner stands against its rivals, chance and the baselines."""
    best, by_stability = summary.best, summary.plan.metric == "stability"
    caveat = [NOT_RECOVERY] if by_stability else []
    if best is None:
        return ["No pair is ranked."]
    if best.estimate is None and best.seeds:
        return ["There is no winner: every finalist diverged on its fresh seeds."]
    if best.estimate is None:
        leader = f"Leader: {best.label}, with a search score of {best.search_score:.3f}."
        return [leader, "It is not confirmed, and the best of many validation scores is too high to report.", *caveat]
    score = f"test {summary.shown.title} {with_interval(best.estimate)}"
    sentences = [f"{'Most stable' if by_stability else 'Best'}: {best.label}, {score}.", *caveat, *_rivals(summary)]
    if summary.chance is not None:
        sentences.append(_against(best.estimate, summary.chance, f"chance ({summary.chance:.3f})"))
    if summary.baselines and not by_stability:
        top = max(summary.baselines, key=lambda each: each.score)
        sentences.append(_against(best.estimate, top.score, f"the best baseline ({top.title}, {top.score:.3f})"))
    return sentences


def better_baseline(summary: Summary) -> list[str]:
    """Return a sentence and a command, if a baseline is ahead of the winner on validation data."""
    best = summary.best
    scores = {each.name: each.choice.validation for each in summary.baselines if each.choice}
    if best is None or not scores or summary.plan.metric == "stability":
        return []
    ours = best.validation if best.seeds else best.search_score
    top = max(summary.baselines, key=lambda each: scores[each.name])
    if ours is None or scores[top.name] <= ours:
        return []
    return [
        f"On validation data a baseline is ahead ({top.title}, {scores[top.name]:.3f} against {ours:.3f}). "
        "To use it instead:",
        f"pairsmith export {shell_path(summary.folder)} --baseline {quote(top.name)} --to baseline",
    ]


def _factors_choose(summary: Summary) -> bool:
    return summary.plan.measure.uses_factors and bool(summary.plan.data.scorable)


def without_factors(summary: Summary) -> list[str]:
    """Return what the choice and the number of codes rest on, where no factors gave them."""
    lines = [COST_OF_STABILITY] if summary.plan.metric == "stability" else []
    if summary.plan.dimension:
        lines.append(width(summary.plan, summary.plan.dimension))
    return lines


def details(summary: Summary, best: PairRow) -> list[str]:
    """Return the winner's settings and other scores, and how much of its score is the pair's own."""
    lines = without_factors(summary)
    if best.as_trained is not None and best.test_metric is not None and best.as_trained != best.test_metric:
        gain, kind = best.test_metric - best.as_trained, best.params.get(READOUT)
        lines.append(f"The pair gives {best.as_trained:.3f} as trained, and the {kind} readout adds {gain:+.3f}.")
    if spare := int(best.params.get("model.spare", 0)):
        latent = int(best.params["model.latent_dim"])
        who = "validation data picked" if _factors_choose(summary) else "it keeps the first"
        lines.append(f"It trains {latent + spare} dimensions, and {who} {latent} to score and export.")
    lines.append(f"Settings: {settings_text(best.params)}; stop at step {best.stop_step:,}.")
    if best.factor_mcc:
        lines.append(f"By factor: {listing((f'{name} {mcc:.2f}' for name, mcc in best.factor_mcc.items()), 12)}.")
    rest = [each for key, each in SCORES.items() if key in best.test_scores and key != summary.shown.key]
    if others := [f"{each.title} {best.test_scores[each.key]:.3f}" for each in rest]:
        lines.append(f"Also: {', '.join(others)}.")
    return lines


def references(summary: Summary) -> list[str]:
    """Return the scores of the baselines, of the upper bound and of chance, in words."""
    if summary.baselines_error:
        return [f"The baselines could not be computed: {last_line(summary.baselines_error)}"]
    sentences = []
    if summary.baselines:
        terms = ", with the same choice of scaling, width and readout" if summary.baselines[0].choice else ""
        scores = ", ".join(f"{each.title} {each.score:.3f}" for each in summary.baselines)
        sentences.append(f"Baselines{terms}: {scores}.")
    others = [each for each in summary.references if each.kind != "baseline"]
    sentences += [f"{each.title.capitalize()}: {each.score:.3f}." for each in others]
    return [" ".join(sentences)] if sentences else []


def coverage(summary: Summary) -> str:
    """Return a sentence that says what the intervals cover."""
    estimates = [row.estimate for row in summary.pairs if row.estimate and row.estimate.interval]
    if not estimates:
        return "One seed gives no interval."
    if all(each.covers_samples for each in estimates):
        return "The 95% intervals cover the seeds and the test sample."
    return "The 95% intervals cover the seeds only, not another draw of the test sample."


def _how_it_was_scored(summary: Summary) -> list[str]:
    plan = summary.plan
    uses = "the true factors" if _factors_choose(summary) else "the labels"
    notes = [
        f"Test scores (strict protocol) are means over retraining on fresh seeds. {coverage(summary)}",
        f"Pairs are ordered by validation {plan.measure.title}, which uses "
        f"{'no factors' if plan.metric == 'stability' else uses}.",
    ]
    if any(row.tied for row in summary.pairs):
        notes.append("Pairs share a place (=) where the test data does not show one to be clearly behind the other.")
    if any(row.dropped for row in summary.pairs):
        notes.append("Dropped: validation data showed that the pair could not win, so it got fewer seeds.")
    if summary.has_readouts:
        notes.append("As trained: the same models without their readout.")
    if any("distinct_mcc" in row.test_scores for row in summary.pairs):
        notes.append("Distinct MCC leaves out the factors that nearly copy another.")
    if plan.data.protocol == "disentanglement-lib":
        notes.append("lib: computed as disentanglement_lib does, on all codes, spare ones too.")
    elif plan.data.protocol:
        notes.append(f"CV: the same models under CausalVerse's own protocol, {plan.data.protocol}.")
    if plan.data.protocol == "causalverse-video":
        notes.append("The CV scores are on held-out episodes; its published ones are on training clips.")
    if summary.confirmed_after < len(summary.trials):
        notes.append(f"Only the first {summary.confirmed_after} trials have been through confirmation.")
    return notes


def method(summary: Summary) -> list[str]:
    notes = []
    if not summary.finished:
        notes.append("This search is running or was interrupted. Its command, run again, continues it.")
    if summary.confirm_seeds:
        notes += _how_it_was_scored(summary)
    if summary.inherited:
        notes.append(f"{counted(summary.inherited, 'trial')} of {len(summary.trials):,} came from an earlier search.")
    if summary.plan.allocation == "joint" and len(summary.pairs) > 1:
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
    diverged = "counted as 0" if summary.plan.measure.bounds[0] == 0 else "which ranks it behind those that never did"
    for (pair, trial, state), count in Counter((run.label, run.trial, run.state) for run in summary.lost_seeds).items():
        effect = diverged if state == "diverged" else "left out"
        notes.append(f"{pair} (trial {trial}): {counted(count, 'confirmation seed')} {state}, {effect}.")
    if any(row.supervised for row in summary.pairs):
        notes.append("A supervised pair trains on something that it is also scored on, so it is not ranked.")
    by_reason = defaultdict(list)
    for skipped in summary.plan.skipped:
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
