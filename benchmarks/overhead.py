"""How soon does a search train, and how much of its slots' time goes into training?

python benchmarks/overhead.py [start] [slots]
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from offline import local_environment
from timing import events, heading, row, spread

SEARCH = [sys.executable, "-P", "-m", "pairsmith", "run", "sim:multiview", "--out"]
BARE_START = """
import time, torch, ray
ray.init(address="local", include_dashboard=False)
print(time.time())
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def first_step(folder: Path) -> float | None:
    """No earlier than the first training step: the scoring in a first report counts as if it came before."""
    return min((event["time"] - event["training"] for event in events(folder) if "training" in event), default=None)


def bare_start(scratch: Path) -> float:
    began = time.time()
    done = subprocess.run(
        [sys.executable, "-c", BARE_START], env=local_environment(scratch), capture_output=True, check=True
    )
    return float(done.stdout.split()[-1]) - began


def our_start(scratch: Path) -> float:
    began, folder = time.time(), Path(tempfile.mkdtemp(dir=scratch))
    with subprocess.Popen([*SEARCH, folder], **QUIET) as search:
        while (step := first_step(folder)) is None:
            assert search.poll() is None, "The search ended before its first step."
            time.sleep(0.5)
        search.send_signal(signal.SIGTERM)
    return step - began


def start(scratch: Path, rounds: int) -> None:
    # The first round fills the disk's cache, and is left out.
    bare, ours = np.array([[bare_start(scratch), our_start(scratch)] for _ in range(rounds + 1)][1:]).T
    heading("Import torch and Ray, and `ray.init`, s", "Command to first step, s", "Ratio")
    row(spread(bare, ".1f"), spread(ours, ".1f"), spread(ours / bare))


def _role(process: psutil.Process, driver: psutil.Process) -> str:
    command = " ".join(process.cmdline())
    if process == driver:
        return "driver"
    return "workers" if command.startswith("ray::") else "MLflow" if "tracking.follow" in command else "Ray"


def slots(scratch: Path, rounds: int) -> None:
    heading(
        "Wall, s", "Start-up, s", "Slots in steps", "In scoring", "Waiting", "Closing, s", "CPU time outside workers"
    )
    for number in range(rounds):
        began, folder, used = time.time(), scratch / f"search{number}", {}
        driver = psutil.Popen([*SEARCH, folder], **QUIET)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in (driver, *driver.children(recursive=True)):
                    used[process.pid] = _role(process, driver), sum(process.cpu_times()[:2])
            time.sleep(2)
        assert driver.returncode == 0
        left, first = time.time(), first_step(folder)
        reports = [event for event in events(folder) if event["event"] == "reported"]
        assert first is not None
        room = len({event["worker"]["pid"] for event in reports}) * (reports[-1]["time"] - first)
        training, working = (sum(event.get(key, 0.0) for event in reports) / room for key in ("training", "seconds"))
        roles: Counter[str] = Counter()
        for role, seconds in used.values():
            roles[role] += seconds
        others = ", ".join(f"{role} {roles[role] / roles.total():.0%}" for role in ("driver", "Ray", "MLflow"))
        shares = (f"{share:.1%}" for share in (training, working - training, 1 - working))
        row(f"{left - began:.0f}", f"{first - began:.1f}", *shares, f"{left - reports[-1]['time']:.0f}", others)


PARTS = {"start": (start, 5), "slots": (slots, 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--rounds", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for measure, rounds in (PARTS[name] for name in arguments.parts):
            measure(Path(scratch), arguments.rounds or rounds)


if __name__ == "__main__":
    main()
