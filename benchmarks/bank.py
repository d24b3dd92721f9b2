"""Random configs, each trained unpruned on a few seeds. Rules for choosing and pruning are replayed on them.

Each config is a file, so a run that was stopped continues where it was. After a change to the code, give
a new --out.
"""

import argparse
import io
import math
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from recovery import SENSORS
from suite_data import FOLDER
from threadpoolctl import threadpool_limits

import pairsmith as ps
from pairsmith.core._utils.files import write_whole
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.datasets.simulators import SIMULATORS
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.agreement import informative
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.parts.ranges import Choice, Interval
from pairsmith.trials.feed import Feed
from pairsmith.trials.judge import Judge
from pairsmith.trials.trainer import Trainer

LOOKS = 20
KEPT_ROWS = 2000


def mcc(codes: np.ndarray, truth: ps.Truth) -> float:
    return scores.mcc(Scored(codes, truth)) or 0.0


def data_of(location: str, draw: int = 0) -> ps.Data:
    """A simulator's name or the light tunnel's folder. Draw 0 of a simulator is the one that its name means."""
    if location in SIMULATORS:
        return SIMULATORS[location](draw)
    return ps.read_data(location, observations=SENSORS, factors="red,green,blue,pol_1,pol_2", domain="@file")


@cache
def feed_of(location: str, draw: int = 0) -> Feed:
    return Feed(data_of(location, draw))


def default_steps(data: ps.Data) -> int:
    return max(part.steps for pair in ps.Space(preset="as-trained").pairs(data)[0] for part in pair.parts(data))


def drawn_config(data: ps.Data, number: int, steps: int) -> ps.Config:
    """The pairs of the preset as-trained in turn, with values drawn evenly from their ranges."""
    pairs, draw = ps.Space(preset="as-trained").pairs(data)[0], random.Random(number)
    pair, params = pairs[number % len(pairs)], {}
    for key, setting in pair.settings(data).items():
        if isinstance(setting, Interval):
            there, back = (math.log, math.exp) if setting.log else (float, float)
            params[key] = type(pair.declared()[key].default)(
                back(draw.uniform(there(setting.low), there(setting.high)))
            )
        else:
            params[key] = draw.choice(setting.options) if isinstance(setting, Choice) else setting
    return pair.config(params, number, steps)


@dataclass(frozen=True)
class Entry:
    """One config. A seed that diverged has zeros from there on."""

    config: ps.Config
    #: MCC as `[seeds, looks]`.
    validation: np.ndarray
    test: np.ndarray
    #: Final codes as `[seeds, rows, latent]`: of the rows in `labelled_rows`, and of those that stability reads.
    labelled: np.ndarray
    informative: np.ndarray


def labelled_rows(data: ps.Data, split: np.ndarray) -> tuple[np.ndarray, ps.Truth]:
    rows, truth = scored_rows(data, split)
    some = np.random.RandomState(0).permutation(len(rows))[:KEPT_ROWS]
    return rows[some], ps.Truth(truth.factors[some], truth.names, truth.ids[some])


def _train(location: str, draw: int, number: int, steps: int, seeds: int, path: Path) -> None:
    threadpool_limits(1)
    feed = feed_of(location, draw)
    data = feed.data
    config = drawn_config(data, number + 1000 * draw, steps)
    labelled, test = labelled_rows(data, data.splits.validation), labelled_rows(data, data.splits.test)
    compared, latent = Judge(data).agreement("validation")[0], len(data.factor_names)
    shapes = {"validation": (LOOKS,), "test": (LOOKS,)}
    shapes |= {"labelled": (len(labelled[0]), latent), "informative": (len(compared), latent)}
    arrays = {name: np.zeros((seeds, *shape), np.float32) for name, shape in shapes.items()}
    for seed in range(seeds):
        trainer = Trainer(config.model_copy(update={"seed": config.seed * 100 + seed}), feed)
        try:
            for look in range(LOOKS):
                trainer.advance(math.ceil(steps * (look + 1) / LOOKS))
                for name, (rows, truth) in (("validation", labelled), ("test", test)):
                    arrays[name][seed, look] = mcc(trainer.coders()[0](rows), truth)
        except ps.SearchError:
            continue
        arrays["labelled"][seed] = trainer.coders()[0](labelled[0])
        (coder,) = trainer.coders()
        arrays["informative"][seed] = informative(coder(compared), coder.noise(compared))
    np.savez(file := io.BytesIO(), config=config.model_dump_json(), **arrays)
    write_whole(path, file.getvalue())


def read(path: Path) -> Entry:
    with np.load(path) as file:
        arrays = dict(file)
    return Entry(ps.Config.model_validate_json(str(arrays.pop("config"))), **arrays)


def bank(location: str, configs: int, out: Path, draw: int = 0, seeds: int = 3) -> list[Entry]:
    """`configs` configs of the default space, at its step budget."""
    steps = default_steps(feed_of(location, draw).data)
    folder = out / f"{Path(location).name.rpartition(':')[2]}-draw{draw}-{steps}x{seeds}"
    paths = [folder / f"{number}.npz" for number in range(configs)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        missing = [(number, path) for number, path in enumerate(paths) if not path.exists()]
        for job in [pool.submit(_train, location, draw, number, steps, seeds, path) for number, path in missing]:
            job.result()
    return [read(path) for path in paths]


def locations(tunnel: Path) -> dict[str, str]:
    simulators = {name: name for name in ("sim:multiview", "sim:domains", "sim:interventions")}
    return simulators | ({"light tunnel": str(tunnel)} if tunnel.exists() else {})


def bank_options(about: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--configs", type=int, default=36)
    parser.add_argument("--out", type=Path, default=Path("runs/bank"))
    parser.add_argument("--tunnel", type=Path, default=FOLDER / "light_tunnel")
    return parser.parse_args()
