"""How much MCC is lost by choosing without all the true factors? Prints the table of docs/unlabelled.md.

    python benchmarks/selection.py [--configs 18] [--steps 1000]

One bank of configs and seeds is trained for each data set, and every rule chooses from it. Each config's scores
are a file under --out, so a run that was stopped continues where it was.
"""

import argparse
import json
import math
import os
import random
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from recovery import SENSORS
from threadpoolctl import threadpool_limits

import pairsmith as ps
from pairsmith.core.data.splits import HELD_OUT_SHARE_OF_LABELLED
from pairsmith.core.files import write_whole
from pairsmith.core.metrics.selection import mcc
from pairsmith.core.metrics.truth import scored_rows
from pairsmith.core.ranges import Choice, Interval
from pairsmith.trials.ensemble import Ensemble
from pairsmith.trials.feed import Feed

SIMULATORS = ("sim:multiview", "sim:domains", "sim:interventions")
LABELLED, LABEL_DRAWS = 100, 200
RULES = {"stability": "`stability`", "in_use": "100 labelled rows, of which 40 choose", "all": "100 that all choose"}


@cache
def feed_of(location: str) -> Feed:
    columns = {"observations": SENSORS, "factors": "red,green,blue,pol_1,pol_2", "domain": "@file"}
    return Feed(ps.read_data(location, **{} if location in SIMULATORS else columns))


def drawn_config(data: ps.Data, number: int, steps: int) -> ps.Config:
    """The default space's pairs in turn, with values drawn evenly from their ranges."""
    pairs, draw = ps.Space().pairs(data)[0], random.Random(number)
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


def train(location: str, number: int, steps: int, path: Path) -> dict[str, Any]:
    if path.exists():
        return json.loads(path.read_text())
    threadpool_limits(1)
    feed = feed_of(location)
    data, ensemble = feed.data, Ensemble(drawn_config(feed.data, number, steps), feed)
    (rows, truth), (test_rows, test_truth) = (scored_rows(data, split) for split in data.splits[1:])
    try:
        ensemble.advance(steps)
        seeds = [ensemble, *ensemble.companions]
        codes = [seed.codes(rows) for seed in seeds]

        def on_few(count: int, draw: int) -> float:
            few = np.random.RandomState(draw).permutation(len(rows))[:count]
            some = ps.Truth(truth.factors[few], truth.names, truth.ids[few])
            return float(np.mean([mcc(each[few], some) for each in codes]))

        scores = {
            "test": float(np.mean([mcc(seed.codes(test_rows), test_truth) for seed in seeds])),
            "mcc": [float(np.mean([mcc(each, truth) for each in codes]))],
            "stability": [ensemble.stability("validation")],
            "in_use": [on_few(round(LABELLED * HELD_OUT_SHARE_OF_LABELLED), draw) for draw in range(LABEL_DRAWS)],
            "all": [on_few(LABELLED, draw) for draw in range(LABEL_DRAWS)],
        }
    except ps.SearchError:
        scores = {"test": 0.0, "mcc": [0], "stability": [0]} | dict.fromkeys(("in_use", "all"), [0] * LABEL_DRAWS)
    write_whole(path, json.dumps(scores | {"pair": ensemble.config.label}).encode())
    return json.loads(path.read_text())


def line(name: str, bank: list[dict[str, Any]]) -> str:
    test = np.array([each["test"] for each in bank])
    chosen = {rule: test[np.argmax([each[rule] for each in bank], axis=0)].mean() for rule in ("mcc", *RULES)}
    lost = [chosen["mcc"] - score for score in (*(chosen[rule] for rule in RULES), test.mean())]
    return f"| {name} | {chosen['mcc']:.3f} | {' | '.join(f'{each:.3f}' for each in lost)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", type=int, default=18)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("runs/selection"))
    parser.add_argument("--tunnel", type=Path, default=Path("../shared/data/light_tunnel"))
    arguments = parser.parse_args()
    locations = {name: name for name in SIMULATORS}
    locations |= {"light tunnel": str(arguments.tunnel)} if arguments.tunnel.exists() else {}
    print(f"| Data | MCC, chosen by MCC | Lost with {' | '.join(RULES.values())} | At random |\n" + "|---" * 6 + "|")
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        for name, location in locations.items():
            folder = arguments.out / f"{name.rpartition(':')[2]}-{arguments.steps}"
            jobs = [
                pool.submit(train, location, n, arguments.steps, folder / f"{n}.json") for n in range(arguments.configs)
            ]
            print(line(name, [job.result() for job in jobs]), flush=True)


if __name__ == "__main__":
    main()
