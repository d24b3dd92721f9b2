"""Where a default local search spends its time on large data, and how much memory it needs.

    python benchmarks/large.py [long] [wide] [images]

Each size runs in a process of its own. Memory is the peak beyond the loaded libraries, and includes the data.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import pairsmith as ps
from pairsmith.search.state.record import Record

SIDE = 64
FACTORS = 5
ROWS_PER_PIECE = 200


def mixture(samples: int, features: int) -> ps.Data:
    """Return noisy, saturating mixtures of independent factors. They are made in pieces, to keep the peak low."""
    random = np.random.default_rng(0)
    factors = random.laplace(size=(samples, FACTORS)).astype(np.float32)
    mixing = random.normal(0, 0.3, (FACTORS, features))
    x = np.empty((samples, features), np.float32)
    for start in range(0, samples, ROWS_PER_PIECE):
        clean = np.tanh(factors[start : start + ROWS_PER_PIECE] @ mixing)
        x[start : start + ROWS_PER_PIECE] = clean + random.normal(0, 0.1, clean.shape)
    return ps.Data.from_arrays(x, factors)


def squares(samples: int) -> ps.Data:
    """Return grey images of a square, whose factors are its row and column."""
    places = np.random.default_rng(0).integers(SIDE - 8, size=(samples, 2))
    images = np.zeros((samples, 1, SIDE, SIDE), np.uint8)
    for image, (top, left) in zip(images, places, strict=True):
        image[0, top : top + 8, left : left + 8] = 255
    images[:, 0, 0, :8] = np.random.default_rng(1).integers(32, size=(samples, 8))  # So that no two are copies.
    return ps.Data.from_arrays(images, places + 0.5, backbone="none")


SIZES = {
    "long": lambda: mixture(1_000_000, 50),
    "wide": lambda: mixture(2_000, 20_000),
    "images": lambda: squares(100_000),
}
#: The budget of all sizes but the first, whose default searches take long. Every pair gets a trial.
SHORT: dict[str, Any] = {"trials": 14, "steps": 60, "confirm_seeds": 2}


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def seconds_by_kind(folder: Path) -> Counter[str]:
    """Return the seconds that the record gives to trials, to retraining and to the baselines."""
    seconds: Counter[str] = Counter()
    for run in Record(folder).history.runs.values():
        seconds[run.kind] += run.seconds
    return seconds


def measure(name: str, home: Path) -> str:
    """Return the table's row for one size."""
    # A tiny search loads every library, and so gives their fixed cost.
    ps.tune(mixture(300, 8), out=home / "tiny", backend="local", progress=False, trials=2, steps=2, confirm_seeds=1)
    libraries = peak_megabytes()
    data = SIZES[name]()
    began = time.monotonic()
    result = ps.tune(data, out=home / "large", backend="local", progress=False, **({} if name == "long" else SHORT))
    total, seconds = time.monotonic() - began, seconds_by_kind(home / "large")
    size, memory = data.x.nbytes / 1e6, peak_megabytes() - libraries
    cells = [
        f"{data.samples:,} × {data.features:,}",
        f"{total:.0f}",
        *(f"{seconds[kind] / total:.0%}" for kind in ("trial", "confirmation", "baselines")),
        f"{size:.0f}",
        f"{memory:.0f} ({memory / size:.1f} ×)",
        f"{result.best.test_mcc:.3f}",
        f"{max(result.floors.values()):.3f}",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    names = sys.argv[1:] or list(SIZES)
    if len(names) == 1:
        with tempfile.TemporaryDirectory() as home:
            print(measure(names[0], Path(home)))
    else:
        print("| Data | Seconds | Trials | Retraining | Baselines | Data, MB | Peak, MB | Test MCC | Best baseline |")
        print("|---" * 9 + "|", flush=True)
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
