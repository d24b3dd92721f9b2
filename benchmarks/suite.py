"""The default search on other people's tables or images, beside its baselines and the supervised upper bound.

    python benchmarks/suite.py [NAME ...] [--seed N]

A name is a data set, a simulator, a stand-in scene, "tables" (the default) or "pixels". Every search runs on one
core, in a folder under --out, so a pass that was stopped continues where it was.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from suite_data import FOLDER, PIXELS, SUITE, read
from timing import events, heading, row

import pairsmith as ps

GROUPS = {"tables": SUITE, "pixels": tuple(PIXELS)}


def search(name: str, out: Path, seed: int) -> Path:
    folder = out / f"{name.replace(':', '-')}-{seed}"
    ps.tune(read(name, FOLDER), out=folder, seed=seed, backend="local", progress=False)
    return folder


def report(name: str, folder: Path) -> float:
    """Print the search's row, and return its lead over the baseline that is best on test data."""
    result = json.loads(ps.Result(folder).table("json"))
    best, (baseline, score) = result["best"], max(result["floors"].items(), key=lambda entry: entry[1])
    lead, (low, high) = best["test_mcc"] - score, best["interval"]
    row(
        f"`{name}`",
        f"{best['task']} × {best['constraint']}",
        f"**{best['test_mcc']:.3f}** ({low:.3f}–{high:.3f})",
        f"{score:.3f}, {baseline}",
        f"{lead:+.3f}",
        f"{result['ceiling']:.3f}",
        f"{sum(event.get('seconds', 0) for event in events(folder)) / 60:.1f}",
    )
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["tables"])
    parser.add_argument("--out", type=Path, default=Path("runs/suite"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names = [name for given in arguments.names for name in GROUPS.get(given, [given])]
    heading("Data", "Winner", "MCC", "Best baseline", "Lead", "Supervised", "Minutes")
    leads = [report(name, search(name, arguments.out, arguments.seed)) for name in names]
    row("Mean", "", "", "", f"{fmean(leads):+.3f}", "", "")


if __name__ == "__main__":
    main()
