"""The paper's three presets on the stand-in scenes. Prints the tables of docs/paper.md.

    python benchmarks/paper.py [PRESET ...]

Searches are folders under --out, so a run that was stopped continues where it was.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from suite_data import read_scene

import pairsmith as ps

SCENE_OF = {"paper-image": "slope", "paper-sparsity": "slope", "paper-video": "arm"}
# 32 ids are the 128 images of CausalVerse's batch. Each image costs a Jacobian.
PARAMS = {"paper-sparsity": {"optimizer.batch_size": 32}}
#: MCC and R² in the paper's Tables 4b, A2 and 4a.
PUBLISHED = {
    "paper-image": {
        "reconstruction": (0.48, 0.91),
        "contrastive": (0.62, 0.94),
        "denoising": (0.57, 0.93),
        "cross-view": (0.44, 0.91),
        "prototype": (0.48, 0.88),
        "masked": (0.38, 0.88),
    },
    "paper-sparsity": {
        "reconstruction": (0.40, 0.92),
        "denoising": (0.47, 0.92),
        "masked": (0.43, 0.88),
        "multi-view": (0.46, 0.84),
    },
    "paper-video": {
        "reconstruction": (0.25, 0.82),
        "cpc": (0.36, 0.92),
        "next-frame": (0.24, 0.82),
        "mid-latent": (0.08, 0.69),
        "cluster": (0.16, 0.80),
        "inpainting": (0.08, 0.72),
    },
}


def with_interval(scores: dict[str, Any] | None) -> str:
    return "{:.2f} ({:.2f}–{:.2f})".format(scores["test_mcc"], *scores["interval"]) if scores else "diverged"


def others(scores: dict[str, float]) -> str:
    return "{:.2f} | {r2:.2f} | {published_mcc:.2f} / {published_r2:.2f}".format(
        scores.get("distinct_mcc", scores["mcc"]), **scores
    )


def table(preset: str, found: dict[str, Any]) -> str:
    lines = ["| Task | Shared MCC | Tuned MCC | Distinct MCC | R² | CV MCC / R² | The paper |", "|---" * 7 + "|"]
    for pair in (pair for pair in found["pairs"] if pair["seeds"]):
        scores = f"{with_interval(pair['shared'])} | {with_interval(pair)} | {others(pair['test_scores'])}"
        lines.append("| `{}` | {} | {:.2f} / {:.2f} |".format(pair["task"], scores, *PUBLISHED[preset][pair["task"]]))
    lines += [f"| baseline: {name} | | {s['mcc']:.2f} | {others(s)} | |" for name, s in found["floor_scores"].items()]
    return "\n".join([*lines, f"| supervised upper bound | | {found['ceiling']:.3f} | | | | |"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", help=f"any of: {', '.join(PUBLISHED)}")
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    parser.add_argument("--trials-per-task", type=int, default=3)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if wrong := {*arguments.presets} - {*PUBLISHED}:
        parser.error(f"unknown presets: {', '.join(wrong)}")
    for preset in arguments.presets or PUBLISHED:
        trials = arguments.trials_per_task * len(PUBLISHED[preset])
        budget = {"trials": trials, "steps": arguments.steps, "confirm_seeds": arguments.seeds}
        data = read_scene(SCENE_OF[preset], pooling="mean")
        space = ps.Space(preset=preset, params=PARAMS.get(preset))
        result = ps.tune(data, space, out=arguments.out / preset, backend="local", **budget)
        print(f"\n{preset}\n\n{table(preset, json.loads(result.table('json')))}", flush=True)


if __name__ == "__main__":
    main()
