"""How many core-seconds does one `tdrl` trial need to reach MCC 0.95 on sim:temporal?

    python benchmarks/convergence.py [--seeds 6]

Each run is a file under --out, so a benchmark that was stopped continues where it was.
After a change to the code, give a new --out.
"""

import argparse
import math
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from recording import in_parallel, recorded, training_of
from timing import heading, row

import pairsmith as ps
from pairsmith.core.parts.ranges import Value
from pairsmith.trials.scoring.evaluation import validate
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.trainer import Trainer

DATA = "sim:temporal"
LEVEL = 0.95
STEPS_PER_LOOK = 200
#: The baseline is stopped at this multiple of the compiled trial's time.
PATIENCE = 30
#: β = 3e-3 and γ = 1e-2, at a constant rate.
TDRL_DEFAULTS: dict[str, Value] = {
    "optimizer.kind": "adamw",
    "optimizer.lr": 1e-3,
    "optimizer.batch_size": 64,
    "tdrl.weight": 1e-2,
    "tdrl.beta_over_gamma": 0.3,
}


def climb(config: ps.Config, patience: float) -> tuple[float, int, float]:
    """Core-seconds in steps after the second, which is when they are compiled; the steps; and the best MCC."""
    trainer, seconds, best = Trainer(config, training_of(DATA)), 0.0, 0.0
    evaluator = Evaluator(trainer.training.data)
    with patch("pairsmith.trials.training.trainer.rate_share", lambda *_: 1.0) if config.params else nullcontext():
        trainer.advance(2)
        assert not trainer.why_eager, trainer.why_eager
        while best < LEVEL and seconds < patience and trainer.step < config.steps:
            began = time.process_time()
            trainer.advance(min(trainer.step + STEPS_PER_LOOK, config.steps))
            seconds += time.process_time() - began
            best = max(best, validate(trainer, evaluator).score)
    return seconds, trainer.step, best


def cells(out: Path, seed: int) -> list[object]:
    def run(patience: float = math.inf, **changes: object) -> list[float]:
        config = ps.Config(task="reconstruction", constraints=("tdrl",), seed=seed, steps=ps.constraints.TDRL.steps)
        config = config.model_copy(update=changes)
        return list(recorded(out, DATA, config.model_dump_json(), lambda: climb(config, patience)))

    ours = run(), run(compiled=True)
    usual = run(PATIENCE * ours[1][0], params=TDRL_DEFAULTS, steps=10**7)
    ratios = [f"{'over ' * (usual[2] < LEVEL)}{usual[0] / each[0]:.1f}" if each[2] >= LEVEL else "" for each in ours]
    return [seed, *("{:.0f} s, {:,} steps, {:.3f}".format(*each) for each in (*ours, usual)), *ratios]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--out", type=Path, default=Path("runs/convergence"))
    options = parser.parse_args()
    heading("Seed", "pairsmith's defaults", "Compiled", "AdamW at TDRL's defaults", "Times fewer", "Compiled")
    for each in in_parallel(cells, [(options.out, seed) for seed in range(options.seeds)]):
        row(*each)


if __name__ == "__main__":
    main()
