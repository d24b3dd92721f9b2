"""How soon does each search give a good answer, and how good is it for its steps? Needs an otherwise idle machine.

    python benchmarks/race.py [--trials 30] [--seeds 3]

Every search and every retraining is a file under --out, so a run that was stopped continues where it was.
After a change to the code, give a new --out.
"""

import argparse
import hashlib
import json
import math
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from arms import STEPS, Ended
from bank import feed_of
from offline import local_environment
from suite_data import FOLDER
from threadpoolctl import threadpool_limits
from timing import heading, row, spread

import pairsmith as ps
from pairsmith.core._utils.files import write_whole
from pairsmith.trials.judge import Judge
from pairsmith.trials.trainer import Trainer

#: No default was chosen on this draw of the simulators.
DRAW = 3
FRESH_SEEDS = (9001, 9002, 9003)
WITHIN = 0.01
#: A leader whose own validation score is this far below the level is not retrained.
HOPELESS = 0.05
TIMED = ("random-adamw", "random", "optuna", "optuna-reuse", "pairsmith")
TITLES = {
    "random-adamw": "Tune, random, AdamW",
    "random": "Tune, random, AdamW or SOAP",
    "optuna": "Tune, Optuna and ASHA, no reuse",
    "optuna-reuse": "Tune, Optuna and ASHA, reuse",
    "hyperband": "Optuna with Hyperband",
    "pairsmith": "pairsmith",
}


@dataclass(frozen=True)
class Heat:
    """One data set and one search seed."""

    location: str
    seed: int
    trials: int
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / Path(self.location).name.rpartition(":")[2]

    def search(self, arm: str) -> list[Ended]:
        """The arm's trials as they ended, in seconds since its command."""
        path = self.folder / f"{arm}-{self.trials}-{self.seed}.json"
        if not path.exists():
            write_whole(path, json.dumps([asdict(trial) for trial in self._run(arm, self._budget(arm))]).encode())
        return [Ended(**trial) for trial in json.loads(path.read_text())]

    def _budget(self, arm: str) -> int:
        """Trials, but steps for Hyperband. It and the plain random search spend as many steps as pairsmith."""
        if arm == "random":
            return math.ceil(self.equal_steps() / STEPS)
        return self.equal_steps() if arm == "hyperband" else self.trials

    def _run(self, arm: str, budget: int) -> list[Ended]:
        with tempfile.TemporaryDirectory() as folder:
            words = [Path(__file__).with_name("arms.py"), arm, self.location, DRAW, self.seed, budget, folder]
            environment = local_environment(Path(folder)) | {"PYTHONPATH": ":".join(sys.path)}
            began = time.time()
            done = subprocess.run([sys.executable, *map(str, words)], cwd=folder, env=environment, capture_output=True)
            assert not done.returncode, done.stderr.decode()[-3000:]
            trials = [Ended(**trial) for trial in json.loads((Path(folder) / "ended.json").read_text())]
        return [replace(trial, time=trial.time - began) for trial in trials]

    def equal_steps(self) -> int:
        return sum(trial.steps for trial in self.search("pairsmith"))

    def retrained(self, trial: Ended) -> float:
        """The mean test MCC of a trial's config on fresh seeds. This is off every clock."""
        config = ps.Config.model_validate_json(trial.config).model_copy(update={"seed": 0})
        path = self.folder / "retrained" / hashlib.sha256(config.model_dump_json().encode()).hexdigest()[:16]
        if not path.exists():
            write_whole(path, json.dumps([self._test_mcc(config, seed) for seed in FRESH_SEEDS]).encode())
        return float(np.mean(json.loads(path.read_text())))

    def _test_mcc(self, config: ps.Config, seed: int) -> float:
        feed = feed_of(self.location, DRAW)
        trainer = Trainer(config.model_copy(update={"seed": seed}), feed)
        try:
            trainer.advance(config.last_step)
            return Judge(feed.data).score(trainer.coders(), "test")
        except ps.SearchError:
            return 0.0

    def final(self, arm: str) -> float:
        """The retrained MCC of the arm's pick."""
        return self.retrained(max(self.search(arm), key=lambda trial: trial.score))

    def arrival(self, arm: str, level: float) -> tuple[float, float]:
        """The seconds and steps after which the arm's pick first retrains to within 0.01 of `level`."""
        best, spent = 0.0, 0
        for trial in self.search(arm):
            spent += trial.steps
            if trial.score > best:
                best = trial.score
                hopeful = best > level - HOPELESS or trial.score == max(each.score for each in self.search(arm))
                if hopeful and self.retrained(trial) >= level - WITHIN:
                    return trial.time, spent
        return math.inf, math.inf


def against(heat: Heat, baseline: str) -> tuple[float, float, float]:
    """The baseline's MCC, and how many times sooner pairsmith has it: than the baseline has, and than it ends."""
    level = heat.final(baseline)
    ours = heat.arrival("pairsmith", level)[0]
    return level, heat.arrival(baseline, level)[0] / ours, heat.search(baseline)[-1].time / ours


def arrivals(heat: Heat) -> list[tuple[float, float]]:
    return [heat.arrival(arm, heat.final("random-adamw")) for arm in TIMED]


def at_equal_steps(heat: Heat) -> list[float]:
    return [heat.final(arm) for arm in ("pairsmith", "random", "hyperband")]


def measured(heat: Heat) -> dict[str, np.ndarray]:
    threadpool_limits(1)
    found = {arm: against(heat, arm) for arm in TIMED[:-1]}
    return {
        name: np.array(each)
        for name, each in (found | {"arrivals": arrivals(heat), "equal": at_equal_steps(heat)}).items()
    }


def print_tables(heats: list[Heat], results: list[dict[str, np.ndarray]]) -> None:
    names = np.array([heat.folder.name for heat in heats])
    groups = {name: names == name for name in dict.fromkeys(names)} | {"all": np.ones(len(heats), bool)}
    table = {key: np.array([result[key] for result in results]) for key in results[0]}
    heading("Baseline", "Data", "Its MCC", "Times sooner than it gets there", "Than it ends", "Never got there")
    for arm in ("random-adamw", "optuna", "optuna-reuse"):
        for name, chosen in groups.items():
            level, sooner, than_end = table[arm][chosen].T
            never = f"{np.sum(sooner == 0)} of {len(sooner)}"
            row(TITLES[arm], name, f"{level.mean():.3f}", spread(sooner, ".1f"), spread(than_end, ".1f"), never)

    heading("Search", "First trial ends, s", "Steps a second after", "Steps to the level", "Seconds to the level")
    for arm, (seconds, steps) in zip(TIMED, table["arrivals"].transpose(1, 2, 0), strict=True):
        searches = [heat.search(arm) for heat in heats]
        rates = [sum(trial.steps for trial in each[1:]) / (each[-1].time - each[0].time) for each in searches]
        cells = [each[0].time for each in searches], rates, steps, seconds
        row(TITLES[arm], *(spread(each, ",.0f").replace("inf", "never") for each in cells))

    leaders = [
        next((trial for trial in heat.search("pairsmith") if trial.time == seconds), None)
        for heat, seconds in zip(heats, table["arrivals"][:, -1, 0], strict=True)
    ]
    by_default = sum(trial.is_default for trial in leaders if trial)
    print(f"\nIn {by_default} of {len(heats)} searches, pairsmith reached that level with a pair's defaults.")

    heading("Data", "pairsmith's test MCC", "Ahead of random search", "Ahead of Optuna with Hyperband")
    for name, chosen in groups.items():
        ours, *others = table["equal"][chosen].T
        gaps = [f"{np.mean(ours - each):+.3f} ({min(ours - each):+.3f} to {max(ours - each):+.3f})" for each in others]
        row(name, f"{ours.mean():.3f}", *gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/race"))
    parser.add_argument("--tunnel", type=Path, default=FOLDER / "light_tunnel")
    options = parser.parse_args()
    third = str(options.tunnel.resolve()) if options.tunnel.exists() else "sim:multiview"
    locations = ["sim:interventions", "sim:domains", third]
    heats = [Heat(each, seed, options.trials, options.out) for seed in range(options.seeds) for each in locations]
    for number, heat in enumerate(heats):
        # The order turns, so that drift in the machine's speed favours no arm.
        for arm in np.roll(TIMED, number):
            heat.search(str(arm))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        print_tables(heats, list(pool.map(measured, heats)))


if __name__ == "__main__":
    main()
