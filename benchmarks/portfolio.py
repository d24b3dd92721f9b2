"""Choose the first trials of a default search, and judge the choice leaving one data set out.

    python benchmarks/portfolio.py [--write] [--suite runs/suite]

Each candidate is trained once on every data set of its kind, and only validation scores choose. `--write` replaces
spaces/portfolio.json. With `--suite`, the searches of `suite.py` stand beside the result.
"""

import argparse
import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
from recording import drawn_values, in_parallel, leaders, recorded, retrained, training_of
from timing import heading, row

import pairsmith as ps
from pairsmith.search.state.plan import EVALUATIONS
from pairsmith.search.state.planning import default_steps
from pairsmith.spaces.config import READOUT
from pairsmith.spaces.portfolio import Start, fitted, shipped

DATA = {
    "single": ("samson", "sarcos", "pendulum", "sim:additive"),
    "domains": ("light_tunnel", "icebeem_tcl_l4", "gas_drift", "sim:domains"),
    "views": ("sim:multiview", "sim:interventions"),
    "time": ("imu_orientation", "rat_place", "sim:temporal"),
}
LENGTH = 8
#: A candidate gets this share of a search's steps, but no fewer than these.
SHARE, LEAST_STEPS = 0.25, 1000
#: A smaller mean gain is a seed's luck.
LEAST_GAIN = 0.003
OUT = Path("runs/portfolio")
FILE = Path(__file__).parents[1] / "spaces" / "portfolio.json"


def blind_candidates(kind: str) -> list[Start]:
    """Each pair's defaults, with and without spare width, and one draw. No score informs this list."""
    found = {}
    for data in (training_of(name).data for name in DATA[kind]):
        for pair in (pair for pair in ps.Space().pairs(data)[0] if pair.label not in found):
            draw, defaults = random.Random(kind + pair.label), pair.defaults(data)
            found[pair.label] = [Start(**pair.names, spare=spare) for spare in (0, 2)]
            params = {
                key: float(f"{value:.2g}") if isinstance(value, float) else value
                for key, value in drawn_values(pair, data, draw).items()
                if value != defaults[key] and key != READOUT and not key.startswith(("optimizer.", "model."))
            }
            found[pair.label].append(Start(**pair.names, spare=draw.randrange(3), params=params))
    return [start for starts in found.values() for start in starts]


def trial(out: Path, name: str, start: Start, share: float = SHARE) -> tuple[float, ps.Config | None]:
    """Its validation MCC, and the config that stops at its best step."""
    training = training_of(name)
    pairs = {pair.label: pair for pair in ps.Space().pairs(training.data)[0]}
    if not (pair := pairs.get(start.label)):
        return 0.0, None
    steps = max(round(share * max(default_steps(each, training.data) for each in pairs.values())), LEAST_STEPS)
    config = pair.config(start.within(pair, training.data), 0, steps)

    def train() -> tuple[float, str]:
        *_, (_, score, best) = leaders(config, training, pair.readout_kinds(training.data), EVALUATIONS)
        return score, best.model_dump_json()

    score, best = recorded(out, name, config.model_dump_json(), train)
    return score, ps.Config.model_validate_json(best)


def greedy(scores: np.ndarray) -> list[int]:
    """The order of candidates, from scores `[candidates, data sets]`. Each adds most to the mean best score so far.

    Once none adds anything, the next ones are chosen afresh, as a second line for the same data.
    """
    order: list[int] = []
    best = np.zeros(scores.shape[1])
    while left := [each for each in range(len(scores)) if each not in order]:
        gains = np.maximum(scores[left] - best, 0).mean(1)
        if gains.max() < LEAST_GAIN and best.any():
            best[:] = 0
            continue
        order.append(left[gains.argmax()])
        best = np.maximum(best, scores[order[-1]])
    return order


def chosen(out: Path, names: list[str], candidates: list[Start]) -> list[Start]:
    scores = np.array([[trial(out, name, start)[0] for name in names] for start in candidates])
    return [candidates[each] for each in greedy(scores)[:LENGTH]]


def made_without(out: Path, name: str) -> list[Start]:
    """The shipped starts are no candidates here, as this data set helped to choose them."""
    kind = next(kind for kind, names in DATA.items() if name in names)
    return chosen(out, [other for other in DATA[kind] if other != name], blind_candidates(kind))


def left_out(out: Path, name: str) -> float:
    """The test MCC, on fresh seeds, of the best of the trials that the other data sets chose."""
    _, best = max((trial(out, name, start, 1) for start in made_without(out, name)), key=lambda each: each[0])
    assert best
    return retrained(out, name, best)


def candidates_for(kind: str) -> list[Start]:
    blind, data = blind_candidates(kind), training_of(DATA[kind][0]).data
    pairs = ps.Space().pairs(data)[0]
    return blind + [start for start in shipped()[kind] if start not in blind and fitted([start], pairs, data)]


def write(portfolio: dict[str, list[Start]]) -> None:
    lines = {
        kind: ",\n".join(f"    {json.dumps(each.model_dump(exclude_defaults=True))}" for each in portfolio[kind])
        for kind in portfolio
    }
    FILE.write_text("{\n" + ",\n".join(f'  "{kind}": [\n{text}\n  ]' for kind, text in lines.items()) + "\n}\n")


def compare(out: Path, suite: Path) -> None:
    folders = {name: suite / f"{name.replace(':', '-')}-0" for names in DATA.values() for name in names}
    full = {name: ps.Result(folder).best.test_mcc or 0.0 for name, folder in folders.items() if folder.exists()}
    early = dict(zip(full, in_parallel(left_out, [(out, name) for name in full]), strict=True))
    heading("Data", f"After {LENGTH} trials", "A default search", "Difference")
    for name in full:
        row(f"`{name}`", f"{early[name]:.3f}", f"{full[name]:.3f}", f"{early[name] - full[name]:+.3f}")
    row("Mean", "", "", f"{fmean(early[name] - full[name] for name in full):+.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=OUT)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--suite", type=Path)
    options = parser.parse_args()
    candidates = {kind: candidates_for(kind) for kind in DATA}
    in_parallel(
        trial, [(options.out, name, start) for kind in DATA for start in candidates[kind] for name in DATA[kind]]
    )
    if options.write:
        write(shipped() | {kind: chosen(options.out, list(DATA[kind]), candidates[kind]) for kind in DATA})
    if options.suite:
        compare(options.out, options.suite)


if __name__ == "__main__":
    main()
