"""How much sooner than a stock search does the default one give as good an answer? Needs an otherwise idle machine.

    python benchmarks/race.py [--seeds 3]

It takes its portfolios from the trials that `portfolio.py` recorded, each made without the data set that is raced.
Every search and every retraining is a file under --out. After a change to the code, give a new --out.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import portfolio
from arms import OURS, Ended
from offline import local_environment
from recording import in_parallel, recorded, retrained
from suite_data import FOLDER
from timing import heading, row, spread

import pairsmith as ps

DATA = ("light_tunnel", "sarcos", "sim:interventions")
#: The presets that the stock search is given.
STOCK = ("as-trained", "default")
WITHIN = 0.01
#: A leader whose own validation score is this far below the level is not retrained.
HOPELESS = 0.05


@dataclass(frozen=True)
class Heat:
    """One data set and one search seed."""

    name: str
    seed: int
    out: Path

    def search(self, arm: str) -> list[Ended]:
        """The arm's trials as they ended, in seconds since its command."""
        return [Ended(**trial) for trial in recorded(self.out, self.name, f"{arm} {self.seed}", lambda: self._run(arm))]

    def _run(self, arm: str) -> list[dict[str, object]]:
        starts = [start.model_dump() for start in portfolio.made_without(portfolio.OUT, self.name)]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "portfolio.json").write_text(json.dumps(starts))
            words = [sys.executable, Path(__file__).with_name("arms.py"), arm, self.name, self.seed, folder]
            paths = {"PYTHONPATH": ":".join(sys.path), "PAIRSMITH_DATA": str(FOLDER.resolve())}
            began = time.time()
            done = subprocess.run(
                list(map(str, words)), cwd=folder, env=local_environment(Path(folder)) | paths, capture_output=True
            )
            assert not done.returncode, done.stderr.decode()[-3000:]
            return [
                each | {"time": each["time"] - began} for each in json.loads(Path(folder, "ended.json").read_text())
            ]

    def retrained(self, trial: Ended) -> float:
        """This is off every clock."""
        return retrained(self.out, self.name, ps.Config.model_validate_json(trial.config))

    def final(self, arm: str) -> float:
        return self.retrained(max(self.search(arm), key=lambda trial: trial.score))

    def arrival(self, arm: str, level: float) -> float:
        """The seconds after which the arm's leader first retrains to within 0.01 of `level`."""
        best, top = 0.0, max(trial.score for trial in self.search(arm))
        for trial in self.search(arm):
            if trial.score > best:
                best = trial.score
                if (best > level - HOPELESS or best == top) and self.retrained(trial) >= level - WITHIN:
                    return trial.time
        return math.inf


def measured(heat: Heat) -> list[list[float]]:
    """For each stock search: its MCC and ours; seconds until it has its MCC, until it ends, and until we have it."""
    levels = {arm: heat.final(arm) for arm in STOCK}
    return [
        [level, heat.final(OURS), heat.arrival(arm, level), heat.search(arm)[-1].time, heat.arrival(OURS, level)]
        for arm, level in levels.items()
    ]


def print_tables(heats: list[Heat], results: np.ndarray) -> None:
    names = np.array([heat.name for heat in heats])
    groups = {f"`{name}`": names == name for name in DATA} | {"all": np.ones(len(heats), bool)}
    heading("Stock space", "Data", "Its MCC", "pairsmith's", "Times sooner than it gets there", "Than it ends", "Never")
    for number, arm in enumerate(STOCK):
        for name, chosen in groups.items():
            level, final, there, end, ours = results[chosen, number].T
            scores, never = (f"{each.mean():.3f}" for each in (level, final)), f"{np.isinf(ours).sum()} of {len(ours)}"
            row(f"`{arm}`", name, *scores, spread(there / ours, ".1f"), spread(end / ours, ".1f"), never)
    heading("Search", "First trial ends, s", "Last trial ends, s")
    for arm in (*STOCK, OURS):
        row(arm, *(spread([heat.search(arm)[index].time for heat in heats], ".0f") for index in (0, -1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/race"))
    options = parser.parse_args()
    heats = [Heat(name, seed, options.out) for seed in range(options.seeds) for name in DATA]
    for number, heat in enumerate(heats):
        # The order turns, so that drift in the machine's speed favours no arm.
        for arm in np.roll([*STOCK, OURS], number + heat.seed):
            heat.search(str(arm))
    print_tables(heats, np.array(in_parallel(measured, [(heat,) for heat in heats])))


if __name__ == "__main__":
    main()
