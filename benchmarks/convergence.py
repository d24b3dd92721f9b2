"""How many core-seconds does one `tdrl` trial need to reach MCC 0.95 on sim:temporal?

    python benchmarks/convergence.py [--seeds 6]

Each run is a file under --out, so a benchmark that was stopped continues where it was.
After a change to the code, give a new --out.
"""

import argparse
import json
import math
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

from bank import default_steps, feed_of
from threadpoolctl import threadpool_limits
from timing import heading, row

import pairsmith as ps
from pairsmith.core._utils.files import write_whole
from pairsmith.trials.judge import Judge
from pairsmith.trials.trainer import Trainer

LEVEL = 0.95
STEPS_PER_LOOK = 200
#: The baseline is stopped at this multiple of pairsmith's time.
PATIENCE = 12
#: β = 3e-3 and γ = 1e-2, at a constant rate.
TDRL_DEFAULTS = {
    "optimizer.kind": "adamw",
    "optimizer.lr": 1e-3,
    "optimizer.batch_size": 64,
    "tdrl.weight": 1e-2,
    "tdrl.beta_over_gamma": 0.3,
}


def climb(params: dict, seed: int, steps: int, patience: float, path: Path) -> tuple[float, int, float]:
    """Core-seconds in training steps, their number, and the best validation MCC."""
    if not path.exists():
        threadpool_limits(1)
        config = ps.Config(task="reconstruction", constraints=("tdrl",), params=params, seed=seed, steps=steps)
        trainer, seconds, best = Trainer(config, feed_of("sim:temporal")), 0.0, 0.0
        judge = Judge(trainer.feed.data)
        with patch("pairsmith.trials.trainer.rate_share", lambda *_: 1.0) if params else nullcontext():
            while best < LEVEL and seconds < patience and trainer.step < steps:
                began = time.process_time()
                trainer.advance(min(trainer.step + STEPS_PER_LOOK, steps))
                seconds += time.process_time() - began
                best = max(best, judge.score(trainer.coders()))
        write_whole(path, json.dumps([seconds, trainer.step, best]).encode())
    return tuple(json.loads(path.read_text()))


def cells(out: Path, seed: int) -> list[object]:
    ours = climb({}, seed, default_steps(feed_of("sim:temporal").data), math.inf, out / f"defaults-{seed}.json")
    usual = climb(TDRL_DEFAULTS, seed, 10**7, PATIENCE * ours[0], out / f"tdrl-{seed}.json")
    ratio = f"{'over ' * (usual[2] < LEVEL)}{usual[0] / ours[0]:.1f}" if ours[2] >= LEVEL else "not reached"
    return [seed, *("{:.0f} s, {:,} steps, {:.3f}".format(*each) for each in (ours, usual)), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--out", type=Path, default=Path("runs/convergence"))
    options = parser.parse_args()
    heading("Seed", "pairsmith's defaults", "AdamW at TDRL's defaults", "Times fewer core-seconds")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for each in pool.map(partial(cells, options.out), range(options.seeds)):
            row(*each)


if __name__ == "__main__":
    main()
