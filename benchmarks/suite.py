"""The default search on other people's data, beside the best baseline on equal terms and the supervised bound.

    python benchmarks/suite.py FOLDER [NAME ...] [--seed N] [--backend local] [--validation]

Every search is a folder under --out, so a pass that was stopped continues where it was.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from suite_data import SUITE, read

import pairsmith as ps
from pairsmith.core.parts.ranges import Value
from pairsmith.search.results.summarising import summarise
from pairsmith.search.results.summary import Summary
from pairsmith.search.results.wording import baseline_title, span
from pairsmith.search.state.history import History
from pairsmith.search.state.record import Record

Params = dict[str, Value]
#: Whether a trial does without each lever.
WITHOUT: dict[str, Callable[[Params], bool]] = {
    "scaling": lambda params: params["input.scaling"] == "standard",
    "spare width": lambda params: not params["model.spare"],
    "linear encoder": lambda params: not params["mlp.linear"],
}


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def lead(summary: Summary) -> float:
    assert summary.best and summary.best.test_mcc is not None
    return summary.best.test_mcc - max(summary.baselines.values())


def test_row(summary: Summary) -> list[str]:
    best, (name, floor) = summary.best, max(summary.baselines.items(), key=lambda entry: entry[1])
    assert best
    return [
        best.label,
        f"**{best.test_mcc:.3f}** ({span(best.interval)})",
        span(best.sample_interval),
        f"{best.as_trained:.3f}",
        f"{floor:.3f} ({baseline_title(name)})",
        f"{lead(summary):+.3f}",
        f"{summary.upper_bound:.3f}",
    ]


def lever_row(history: History, summary: Summary) -> list[str]:
    """The best validation score of any trial, and how much lower the best one without each lever is."""
    points = [(run.config.params, point) for run in history.trials if run.usable for point in run.curve]
    top = max(point.score for _, point in points)
    without: list[float | None] = [max(point.readouts.get("none", 0.0) for _, point in points)]
    without += [
        max((point.score for params, point in points if lacks(params)), default=None) for lacks in WITHOUT.values()
    ]
    assert summary.best
    return [
        f"{summary.best.validation:.3f}",
        f"{max(each.validation for each in summary.floor_choices.values()):.3f}",
        f"{top:.3f}",
        *("" if each is None else f"{top - each:+.3f}" for each in without),
        f"{sum(run.seconds for run in history.runs.values()) / 60:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds light_tunnel/ and suite/")
    parser.add_argument("names", nargs="*", default=SUITE, help="data sets or simulators; by default the suite")
    parser.add_argument("--out", type=Path, default=Path("runs/suite"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--backend", default="ray")
    parser.add_argument("--validation", action="store_true", help="show no test score, for choosing defaults")
    arguments = parser.parse_args()
    found = {}
    for name in arguments.names:
        out = arguments.out / f"{name.replace(':', '-')}-{arguments.seed}"
        data = read(name, arguments.folder)
        ps.tune(data, out=out, seed=arguments.seed, backend=arguments.backend, progress=False)
        history = Record(out).history
        found[name] = history, summarise(history)
    levers = ["Data", "Winner", "Best baseline", "Best trial", "readout", *WITHOUT, "Minutes of training"]
    print(table(levers, [[name, *lever_row(*each)] for name, each in found.items()]))
    if not arguments.validation:
        scores = ["Data", "Winner", "Test MCC", "Over samples", "As trained", "Best baseline", "Lead", "Supervised"]
        print("", table(scores, [[name, *test_row(summary)] for name, (_, summary) in found.items()]), sep="\n")
        print(f"\nMean lead: {mean(lead(summary) for _, summary in found.values()):+.3f}")


if __name__ == "__main__":
    main()
