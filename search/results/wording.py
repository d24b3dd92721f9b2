"""The sentences around a result table: the answer, and what a reader must know to trust it."""

from collections import Counter, defaultdict
from pathlib import Path
from shlex import quote
from typing import Any

from pairsmith.core._utils.errors import listing
from pairsmith.search.results.summary import Summary
from pairsmith.spaces.config import pair_label

FLOORS = {"raw": "raw features", "pca": "PCA", "fastica": "FastICA", "untrained": "untrained encoder"}
OTHER_SCORES = {
    "spearman_mcc": "Spearman MCC",
    "distinct_mcc": "MCC without near-copies",
    "nonlinear_r2": "nonlinear R²",
    "block_r2": "block R² within",
    "across_block_r2": "across",
    "nuisance_r2": "nuisance R²",
    "graph_auroc": "graph AUROC",
    "stability": "stability",
}


def label(row: dict[str, Any]) -> str:
    return pair_label(row["task"], row["constraint"])


def score_name(summary: Summary) -> str:
    return "MCC" if summary["headline"] == "mcc" else summary["headline"]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings_text(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in params.items()
    )


def last_line(error: str | None) -> str:
    return (error or "no reason was recorded").strip().splitlines()[-1]


def answer(summary: Summary) -> str:
    best = summary["best"]
    if best is None:
        return "No pair is ranked."
    if best["test_score"] is None:
        return (
            f"Leader: {label(best)}, with a search score of {best['search_score']:.3f}. It is not confirmed, "
            "and the best of many validation scores is too high to report."
        )
    text = f"Best: {label(best)}, test {score_name(summary)} {best['test_score']:.3f}."
    if summary["floors"]:
        name, floor = max(summary["floors"].items(), key=lambda entry: entry[1])
        gap, against = best["test_score"] - floor, f"the best floor ({FLOORS.get(name, name)}, {floor:.3f})"
        if gap <= 0:
            return f"{text} It does not beat {against}."
        doubt = ", but its interval reaches that floor" if best["interval"] and best["interval"][0] <= floor else ""
        text += f" That is {gap:.3f} above {against}{doubt}."
    return text


def details(best: dict[str, Any]) -> list[str]:
    lines = [f"Settings: {settings_text(best['params'])}; stop at step {best['stop_step']:,}."]
    if "mcc" in (scores := best["test_scores"]):
        lines.append(f"By factor: {listing((f'{name} {mcc:.2f}' for name, mcc in best['factor_mcc'].items()), 12)}.")
        others = (f"{words} {scores[name]:.3f}" for name, words in OTHER_SCORES.items() if name in scores)
        lines.append(f"Also: {listing(others)}.")
    return lines


def baselines(summary: Summary) -> list[str]:
    if summary["baselines_error"]:
        return [f"Floors and ceiling could not be computed: {last_line(summary['baselines_error'])}"]
    if not summary["floors"]:
        return []
    floors = ", ".join(f"{FLOORS.get(name, name)} {score:.3f}" for name, score in summary["floors"].items())
    ceiling = "" if summary["ceiling"] is None else f" Ceiling (supervised): {summary['ceiling']:.3f}."
    return [f"Floors: {floors}.{ceiling}"]


def method(summary: Summary) -> list[str]:
    notes = []
    if not summary["finished"]:
        notes.append("This search is running or was interrupted. Its command, run again, continues it.")
    if summary["confirm_seeds"]:
        blind = "uses no factors. Seeds can agree on a code that is not the true one"
        notes.append(
            f"Test scores (strict protocol) are means over {counted(summary['confirm_seeds'], 'fresh seed')}; "
            f"intervals cover seed variation on this one split. Pairs are ranked by validation "
            f"{summary['metric']}, which {blind if summary['metric'] == 'stability' else 'uses the true factors'}."
        )
        if any("distinct_mcc" in row["test_scores"] for row in summary["pairs"]):
            notes.append("Distinct MCC leaves out the factors that nearly copy another.")
        if protocol := summary["data"]["protocol"]:
            notes.append(f"CV: the same models under CausalVerse's own protocol, {protocol}.")
        if summary["confirmed_after"] < len(summary["trials"]):
            notes.append(f"Only the first {summary['confirmed_after']} trials have been through confirmation.")
    if summary["allocation"] == "joint" and len(summary["pairs"]) > 1:
        notes.append("Joint allocation tunes the leaders most. For a fair table, use --allocation equal.")
    if any(row["cut_short"] for row in summary["pairs"]):
        notes.append("Cut short: the pair's best trial was pruned, so its score is from early in the step budget.")
    shared = next((row for row in summary["pairs"] if row["shared"]), None)
    if shared:
        owners = tuple(f"{name}." for name in shared["constraint"].split("+"))
        params = {key: value for key, value in shared["shared"]["params"].items() if key.startswith(owners)}
        notes.append(f"Shared: every task at its defaults, under {settings_text(params) or 'no constraint'}.")
    return notes


def troubles(summary: Summary) -> list[str]:
    notes = []
    for state in ("diverged", "failed"):
        if trials := [trial for trial in summary["trials"] if trial["state"] == state]:
            why = f" Trial {trials[0]['number']}: {last_line(trials[0]['error'])}" if state == "failed" else ""
            notes.append(f"{counted(len(trials), 'trial')} {state}.{why}")
    lost = Counter((label(run), run["trial"], run["state"]) for run in summary["lost_seeds"])
    for (pair, trial, state), count in lost.items():
        effect = "counted as 0" if state == "diverged" else "left out"
        notes.append(f"{pair} (trial {trial}): {counted(count, 'confirmation seed')} {state}, {effect}.")
    if any(row["supervised"] for row in summary["pairs"]):
        notes.append("A supervised pair trains on something that is also a factor, so it is not ranked.")
    by_reason = defaultdict(list)
    for pair in summary["skipped"]:
        by_reason[pair["reason"]].append(label(pair))
    notes += [f"Skipped, as {reason}: {listing(labels, 3)}." for reason, labels in by_reason.items()]
    return notes + [f"Warning: {caution}" for caution in summary["cautions"]]


def next_steps(folder: Path) -> str:
    path = quote(str(folder))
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
