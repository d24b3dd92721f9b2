"""Does a search slow down or swell as its trials add up? Prints the table of docs/clusters.md.

    python benchmarks/scale.py [--trials 2000]

Trials are 2 steps of a tiny model, so their time is nearly all overhead.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from pairsmith.core.datasets import simulators

COMMAND = [sys.executable, "-P", "-m", "pairsmith"]
SEARCH = "run data.npz --out out --steps 2 --confirm-seeds 0 --set model.width=8 --set optimizer.batch_size=8"
MB = 2**20


def watched(search: psutil.Popen) -> dict[int, np.ndarray]:
    """For the search and each of its children: the time, resident MB and CPU seconds, twice a second."""
    samples = defaultdict(list)
    while search.poll() is None:
        with suppress(psutil.Error):
            for process in (search, *search.children(recursive=True)):
                samples[process.pid].append((time.time(), process.memory_info().rss / MB, sum(process.cpu_times()[:2])))
        time.sleep(0.5)
    return {pid: np.array(rows) for pid, rows in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    with tempfile.TemporaryDirectory() as name:
        home, drawn = Path(name), simulators.multiview(samples=700)
        assert drawn.factors is not None
        np.savez(home / "data.npz", x=drawn.x, factors=drawn.factors, layout="views")
        quiet = {"cwd": home, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        search = psutil.Popen([*COMMAND, *SEARCH.split(), "--trials", str(trials)], **quiet)
        samples, left = watched(search), time.time()
        assert search.returncode == 0
        events = [json.loads(line) for line in (home / "out" / "record.jsonl").read_text().splitlines()]
        began = time.perf_counter()
        subprocess.run([*COMMAND, "show", "out"], check=True, **quiet)
        show = time.perf_counter() - began
    ends = [e for e in events if e.get("state", "running") != "running" and e["run"].startswith("trial")]
    tenth, workers = trials // 10, {event["worker"]["pid"] for event in ends}
    # The first trials wait for workers to start.
    spans = [(tenth // 4, tenth - 1), (trials - tenth, trials - 1)]

    def at(pid: int, trial: int, column: int) -> float:
        return float(np.interp(ends[trial]["time"], samples[pid][:, 0], samples[pid][:, column]))

    rows = {
        "Wall time per trial, ms": [1000 * (ends[b]["time"] - ends[a]["time"]) / (b - a) for a, b in spans],
        "Driver's CPU time per trial, ms": [
            1000 * (at(search.pid, b, 2) - at(search.pid, a, 2)) / (b - a) for a, b in spans
        ],
        "Driver's memory, MB": [at(search.pid, b, 1) for _, b in spans],
        "Largest worker's memory, MB": [max(at(pid, b, 1) for pid in workers) for _, b in spans],
    }
    print(f"| | Up to trial {tenth} | Last {tenth} of {trials:,} | Ratio |\n|---|---|---|---|")
    for title, (early, late) in rows.items():
        print(f"| {title} | {early:.0f} | {late:.0f} | {late / early:.2f} |")
    limits = " and ".join(f"{1000 / each:.0f}" for each in rows["Driver's CPU time per trial, ms"])
    print(f"\nDriver's limit: {limits} trials a second. Its peak memory: {samples[search.pid][:, 1].max():.0f} MB.")
    print(f"`show`: {show:.1f} s. MLflow caught up {left - events[-1]['time']:.0f} s after the last trial.")


if __name__ == "__main__":
    main()
