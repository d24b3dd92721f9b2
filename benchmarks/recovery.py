"""Does each constraint recover what theory says it can? Prints a table.

    python benchmarks/recovery.py [ROW ...] [--plain-kl]

Every search is a folder under --out, so a run that was stopped continues where it was.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith.core.datasets import simulators
from pairsmith.core.metrics import regression


@dataclass(frozen=True)
class Row:
    data: str
    space: ps.Space
    #: The test scores that say whether theory's promise is kept.
    shown: tuple[str, ...] = ("mcc",)
    options: dict[str, Any] = field(default_factory=lambda: {"allocation": "equal", "trials": 8})
    score: str | None = None
    metric: str = "mcc"
    #: Settings of `space` that the plain KL must share.
    model: dict[str, Any] = field(default_factory=dict)


FAST_AT_LAG_ONE = {"model.lag": 1, "optimizer.kind": "soap", "optimizer.lr": ps.loguniform(0.025, 0.04)}
CHANGING = "changing0,changing1"
ROWS = {
    "temporal": Row("sim:temporal", ps.Space("reconstruction", "tdrl")),
    "domains": Row("sim:domains", ps.Space("reconstruction", "conditional-prior"), score=CHANGING),
    "domains-imsda": Row(
        "sim:domains",
        ps.Space("reconstruction", C.IMSDA(score_style=True, flow_kind="affine", starts=3)),
        score=CHANGING,
    ),
    "multiview": Row(
        "sim:multiview",
        ps.Space("contrastive", "invariance"),
        ("nonlinear_r2", "nuisance_r2"),
        {"trials": 12},
        metric="nonlinear-r2",
    ),
    "instantaneous": Row(
        "sim:instantaneous",
        ps.Space("reconstruction", "mechanism-sparsity", params=FAST_AT_LAG_ONE),
        model=FAST_AT_LAG_ONE,
    ),
    "interventions": Row("sim:interventions", ps.Space("reconstruction", "kl+intervention")),
    "interventions-edges": Row("sim:interventions-edges", ps.Space("reconstruction", "kl+intervention")),
    "additive": Row(
        "sim:additive",
        ps.Space("reconstruction", "additive-decoder"),
        ("block_r2", "across_block_r2"),
        metric="block-gap",
    ),
}


def search(data: ps.Data, space: ps.Space, out: Path, **options: Any) -> dict[str, Any]:
    return json.loads(ps.tune(data, space, out=out, backend="local", progress=False, **options).table("json"))


def line(name: str, out: Path, with_plain_kl: bool) -> str:
    row = ROWS[name]
    data = ps.read_data(row.data, score=row.score)
    found = search(data, row.space, out / name, metric=row.metric, **row.options)
    best = found["best"]

    def shown(scores: dict[str, float]) -> str:
        return " / ".join(f"{scores[score]:.3f}" for score in row.shown)

    baseline, its_scores = max(found["floor_scores"].items(), key=lambda entry: entry[1][row.shown[0]])
    cells = [
        f"`{row.data}`",
        f"{best['task']} × {best['constraint']}",
        " / ".join(row.shown),
        f"**{shown(best['test_scores'])}**",
        f"{shown(its_scores)} ({baseline})",
    ]
    if with_plain_kl:
        # The same budget: the same steps, and as many trials as the winning pair had.
        budget = {"allocation": found["allocation"], "trials": best["trials"], "steps": found["steps"]}
        space = ps.Space(best["task"], C.KL(capacity_max=0), params=row.model)
        cells.append(shown(search(data, space, out / f"{name}-kl", metric=row.metric, **budget)["best"]["test_scores"]))
    return f"| {' | '.join(cells)} |"


def next_frame_r2(data: ps.Data, encode: Callable[[np.ndarray], np.ndarray]) -> float:
    """How well a kernel probe on one step's code predicts the next observation, on test samples."""
    x = data.x[data.splits.test]
    codes, later = encode(x[:, :-1]), x[:, 1:].reshape(-1, data.features)
    ids = np.repeat(np.arange(len(x)), data.slots - 1)
    return float(regression.held_out_r2(codes.reshape(len(ids), -1), later, ids, regression.nonlinear).mean())


def prediction(out: Path) -> str:
    """The paper's section 5.1: does predicting well mean identifying well?"""
    row = ROWS["instantaneous"]
    data = ps.read_data(row.data)
    sparse = ps.tune(data, row.space, out=out / "instantaneous", **row.options).best
    assert sparse.config is not None
    space = ps.Space("next-frame", "none", params=row.model)
    alone = ps.tune(data, space, out=out / "next-frame", steps=sparse.config.steps, **row.options).best
    lines = ["| Pair | Next-frame R² | Test MCC | Graph AUROC |", "|---|---|---|---|"]
    for pair in (alone, sparse):
        graph = f"{pair.test_scores['graph_auroc']:.3f}" if pair.graph else "no graph"
        r2 = next_frame_r2(data, pair.load().encode)
        lines.append(f"| {pair.task} × {pair.constraint} | {r2:.3f} | {pair.test_mcc:.3f} | {graph} |")
    return "\n".join([*lines, f"| the observations themselves | {next_frame_r2(data, lambda x: x):.3f} | | |"])


def another_draw(out: Path) -> str:
    """Default ranges on temporal data that they were not chosen on, as an npz in TDRL's form."""
    drawn, path = simulators.temporal(seed=77), out / "another-draw.npz"
    assert drawn.factors is not None
    np.savez(path, xt=drawn.x, yt=drawn.factors)
    best = ps.tune(path, ps.Space("reconstruction", "tdrl"), out=out / "another-draw", trials=8).best
    assert best.interval is not None
    return "Another draw, 8 trials, all defaults: test MCC {:.3f} ({:.3f}–{:.3f}).".format(
        best.test_mcc, *best.interval
    )


EXTRAS = {"prediction": prediction, "another-draw": another_draw}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {', '.join([*ROWS, *EXTRAS])}")
    parser.add_argument("--out", type=Path, default=Path("runs/recovery"))
    parser.add_argument("--plain-kl", action="store_true", help="also tune each row's task under a plain KL")
    arguments = parser.parse_args()
    if wrong := {*arguments.rows} - {*ROWS, *EXTRAS}:
        parser.error(f"unknown rows: {', '.join(wrong)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    header = ["Data", "Pair", "Score", "On test data", "Best baseline", *["Plain `kl`"] * arguments.plain_kl]
    print(f"| {' | '.join(header)} |\n" + "|---" * len(header) + "|")
    for name in arguments.rows or [*ROWS, *EXTRAS]:
        if name in EXTRAS:
            print(f"\n{EXTRAS[name](arguments.out)}", flush=True)
        else:
            print(line(name, arguments.out, arguments.plain_kl), flush=True)


if __name__ == "__main__":
    main()
