"""Kill one search again and again, at seeded random moments, and look for anything lost, repeated or left over.

    python benchmarks/faults.py [--kills 20] [--seed 0]

The search logs to its folder and to a real MLflow server on loopback. With one worker a search is
deterministic, so its result must also equal that of a search that was never stopped.
"""

import argparse
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import pairsmith as ps
from pairsmith.core.datasets import simulators
from pairsmith.search.execution.environment import QUIET_MLFLOW
from pairsmith.search.tracking.store import open_store, sqlite_uri

COMMAND = [sys.executable, "-P", "-m", "pairsmith"]
SEARCH = "run data.npz --tasks masked,contrastive --constraints kl --set model.width=12 --steps 200 --confirm-seeds 4"
SEARCH += " --set readout.kind=none --set input.scaling=standard --set model.spare=0"
PHASES = ("start-up", "store creation", "search", "confirmation", "export")
#: A power cut is SIGKILL to every process that the command started.
SIGNALS = {"SIGKILL": signal.SIGKILL, "SIGTERM": signal.SIGTERM, "Ctrl-C": signal.SIGINT, "power cut": signal.SIGKILL}
WAYS = tuple(SIGNALS)
MARK = "PAIRSMITH_FAULTS_MARK"
SECONDS_TO_LEAVE = 60


@dataclass(frozen=True)
class Kill:
    phase: str
    how: str
    #: How far into the phase, from 0 to 1.
    moment: float
    backend: str = "ray"


def draw_kills(count: int, seed: int) -> list[Kill]:
    draw = random.Random(seed)
    phases = [*PHASES, *draw.choices(PHASES, (3, 0, 8, 4, 1), k=max(count - len(PHASES), 0))][:count]
    ways = draw.sample(WAYS * count, count) if count > len(WAYS) * 2 else (WAYS * 2)[:count]
    kills = [Kill(phase, how, draw.random()) for phase, how in zip(phases, ways, strict=True)]
    # The store comes first, while there is none.
    return sorted(kills, key=lambda kill: (kill.phase != "store creation", PHASES.index(kill.phase), kill.moment))


def end_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def mlflow_server(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    store = open_store(folder)
    options = f"server --host 127.0.0.1 --port {port} --workers 1 --backend-store-uri"
    server = psutil.Popen(
        [sys.executable, "-P", "-m", "mlflow", *options.split(), store],
        cwd=folder,
        env=os.environ | QUIET_MLFLOW | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        end_all([*server.children(recursive=True), server])
        server.wait()


def endings(folder: Path) -> list[str]:
    """The runs in the order in which the record says that they ended."""
    record = folder / "record.jsonl"
    events = map(json.loads, record.read_text().split("\n")[:-1] if record.exists() else [])
    ended, taken_up = [], set()
    for event in events:
        if event["event"] == "promoted":
            taken_up.add(event["run"])
        elif event.get("state", "running") != "running":
            ended.append(f"promoted {event['run']}" if event["run"] in taken_up else event["run"])
    return ended


def logged(uri: str) -> list[Any]:
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name("pairsmith")
    runs = client.search_runs([experiment.experiment_id]) if experiment else []
    return [run for run in runs if "table" not in run.data.tags]


class KilledSearch:
    def __init__(self, home: Path, temporary: Path, server: str, trials: int, workers: int) -> None:
        self.home, self.out, self.temporary, self.server, self.trials = home, home / "out", temporary, server, trials
        self.search = [*SEARCH.split(), "--trials", str(trials), "--workers", str(workers)]
        self.arguments = [*self.search, "--out", "out", "--tracking-uri", server]
        # The cache is empty, so that the store really is created.
        own = {MARK: uuid.uuid4().hex, "RAY_TMPDIR": str(temporary), "PAIRSMITH_CACHE": str(home / "cache")}
        self.environment = os.environ | own
        self.problems: list[str] = []
        self.landed: list[Kill] = []

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            self.problems.append(problem)

    def run(self, *arguments: str) -> None:
        done = subprocess.run([*COMMAND, *arguments], cwd=self.home, env=self.environment, capture_output=True)
        self.require(done.returncode == 0, f"{arguments[0]} failed: {done.stderr.decode()[-2000:]}")

    def _trigger(self, kill: Kill) -> tuple[Callable[[], bool], float]:
        """What to wait for, and how many seconds after it."""

        def ended(kind: str, count: float) -> Callable[[], bool]:
            return lambda: sum(name.startswith(kind) for name in endings(self.out)) >= count

        if kill.phase == "start-up":
            return (lambda: True), 12 * kill.moment
        if kill.phase == "store creation":
            return (lambda: any(self.out.glob(".mlflow-*.lock"))), 3 * kill.moment
        if kill.phase == "export":
            return (self.home / "best").exists, 0.002 * kill.moment
        kind, total = ("trial", self.trials - 2) if kill.phase == "search" else ("confirm", 4)
        so_far = sum(name.startswith(kind) for name in endings(self.out))
        return ended(kind, max(so_far + 1, total * kill.moment)), (kill.moment * 1000) % 0.4

    def _marked(self) -> list[psutil.Process]:
        everyone = psutil.process_iter(["environ"])
        return [each for each in everyone if (each.info["environ"] or {}).get(MARK) == self.environment[MARK]]

    def kill(self, kill: Kill) -> None:
        exporting = kill.phase == "export"
        search = [
            *self.arguments,
            "--backend",
            kill.backend,
        ]
        if kill.backend == "local":
            search += ["--workers", "1"]
        if exporting:
            self.run(*search)
            shutil.rmtree(self.home / "best", ignore_errors=True)
        (due, delay), before = self._trigger(kill), endings(self.out)
        with tempfile.TemporaryFile("w+") as log:
            process = psutil.Popen(
                [*COMMAND, *(["export", "out", "--to", "best"] if exporting else search)],
                cwd=self.home,
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            while process.poll() is None and not due():
                time.sleep(0.001 if exporting else 0.05)
            time.sleep(delay)
            if process.poll() is not None:
                self.require(process.returncode == 0, f"{kill}: the command had failed")
                return
            family = [] if exporting else process.children(recursive=True)
            number = SIGNALS[kill.how]
            if number == signal.SIGKILL:
                process.kill()
            else:
                # To the whole group, as a terminal, Slurm and `timeout` send it.
                os.killpg(process.pid, number)
            if kill.how == "power cut":
                end_all([*family, *self._marked()])
            status = process.wait(120)
            log.seek(0)
            expected = [0, 128 + number]  # 0: the signal came too late.
            if number == signal.SIGKILL or kill.phase in ("start-up", "export"):
                expected.append(-number)  # It may come while Python starts or ends.
            self.require(status in expected, f"{kill}: exit status {status}: {log.read()[-1500:]}")
        self.landed.append(kill)
        self.require(endings(self.out)[: len(before)] == before, f"{kill}: finished runs were lost")
        self._look_for_leftovers(kill, family)

    def _look_for_leftovers(self, kill: Kill, family: list[psutil.Process]) -> None:
        def alive() -> list[psutil.Process]:
            found = []
            for process in {*family, *self._marked()}:
                with suppress(psutil.Error):
                    if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                        found.append(process)
            return found

        deadline = time.monotonic() + SECONDS_TO_LEAVE
        while (left := alive()) and time.monotonic() < deadline:
            time.sleep(0.3)
        self.require(not left, f"{kill}: processes stayed: {left}")
        end_all(left)
        if kill.how == "power cut":
            # Nothing was left to clear up, as a restart would.
            for entry in self.temporary.iterdir():
                shutil.rmtree(entry)
            return
        self.require(not any(self.temporary.iterdir()), f"{kill}: temporary files stayed")
        if (self.out / "mlflow.db").exists() and kill.phase != "start-up":
            running = [run for run in logged(sqlite_uri(self.out / "mlflow.db")) if run.info.status == "RUNNING"]
            self.require(not running, f"{kill}: MLflow shows runs as running")

    def look_at_the_end(self) -> None:
        ended, result = endings(self.out), ps.Result(self.out)
        self.require(len(ended) == len(set(ended)), "a run ended twice")
        self.require(len({str(trial["params"]) for trial in result.trials}) == self.trials, "configs are not all there")
        self.require({trial["state"] for trial in result.trials} <= {"complete", "pruned"}, "a trial failed")
        for uri in (sqlite_uri(self.out / "mlflow.db"), self.server):
            runs = logged(uri)
            names = Counter(run.data.tags["pairsmith.run"] for run in runs)
            self.require(
                names == Counter({*(name.split()[-1] for name in ended), "search"} - {"baselines"}),
                f"{uri} lacks or repeats a run",
            )
            self.require({run.data.tags["state"] for run in runs} <= {"complete", "pruned"}, f"{uri} has an open run")
        stray = [*self.out.rglob("*.draft"), *(self.home / "best").glob(".*"), *self.out.glob("checkpoints/*")]
        self.require(not stray, f"files stayed: {stray}")
        rows = np.ones((2, 32))
        self.require((ps.load(self.home / "best").encode(rows) == result.best.load().encode(rows)).all(), "bad export")

    def compare_with_an_unbroken_search(self) -> None:
        def outcome(folder: Path) -> object:
            summary = json.loads(ps.Result(folder).table("json"))
            return [trial | {"seconds": 0} for trial in summary["trials"]], summary["pairs"]

        self.run(*self.search, "--out", "unbroken")
        self.require(outcome(self.out) == outcome(self.home / "unbroken"), "the result differs from an unbroken one")


def kill_repeatedly(home: Path, kills: list[Kill], trials: int, workers: int) -> KilledSearch:
    os.environ.update(QUIET_MLFLOW)
    drawn = simulators.multiview(samples=1000)
    assert drawn.factors is not None
    np.savez(home / "data.npz", x=drawn.x, factors=drawn.factors, layout="views")
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary, mlflow_server(home / "server") as server:
        search = KilledSearch(home, Path(temporary), server, trials, workers)
        for kill in kills:
            search.kill(kill)
            print(f"{kill}: {len(endings(search.out))} runs ended, {len(search.problems)} problems", file=sys.stderr)
        search.run(*search.arguments)
        search.run("export", "out", "--to", "best")
        search.look_at_the_end()
        if workers == 1:
            search.compare_with_an_unbroken_search()
    return search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        search = kill_repeatedly(
            Path(home), draw_kills(arguments.kills, arguments.seed), 2 * arguments.kills, arguments.workers
        )
    for field in ("phase", "how"):
        print(f"Kills by {field}:", dict(Counter(getattr(kill, field) for kill in search.landed)))
    print(*search.problems or ["Nothing was lost, repeated or left over."], sep="\n")
    sys.exit(bool(search.problems))


if __name__ == "__main__":
    main()
