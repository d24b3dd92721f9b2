import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import pairsmith as ps
from pairsmith.cli import app
from pairsmith.core.metrics.selection import mcc
from pairsmith.search.execution.jobs import Work, Workload
from pairsmith.search.scheduling.conductor import Conductor
from pairsmith.search.state.folder import claim
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.planning import make_plan, resumed_pairs
from pairsmith.trials.feed import Feed

ROOT = Path(__file__).parents[1]
SMALL = {"model.width": 12, "optimizer.batch_size": 32}
COMMAND = [sys.executable, "-P", "-m", "pairsmith"]


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs the reference data in ../shared/data/{name}")
    return path


def views_arrays(samples=300, seed=0):
    random = np.random.default_rng(seed)
    z = random.uniform(-1, 1, (samples, 3))
    x = np.tanh(z @ random.normal(size=(2, 3, 6))).transpose(1, 0, 2)
    return x + random.normal(0, 0.05, x.shape), z


def views_data(**options):
    return ps.Data.from_arrays(*views_arrays(**options), layout="views")


def views_npz(path):
    x, z = views_arrays()
    np.savez(path, x=x, factors=z, layout="views")
    return path


def cli(*arguments):
    """The command line, in this process."""
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def command(*arguments, **options):
    """The command line, in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)


def isolated():
    """Runs a command with loopback only, its own mounts, and no process that outlives it."""
    namespaces = ["--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    prefix = ["unshare", *["--map-root-user"] * bool(os.geteuid()), *namespaces]
    prefix += ["sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs `ip`, and the right to make namespaces")
    return prefix


def shown(folder):
    return json.loads(ps.Result(folder).table("json"))


def events(folder):
    return [json.loads(line) for line in (folder / "record.jsonl").read_text().split("\n")[:-1]]


class Crash(Exception):
    pass


def search_here(
    folder, data, space, *, trials, seeds=2, steps=10, allocation=None, crash_after=None, metric=mcc, **budget
):
    """A whole search, with real Optuna and ASHA, whose jobs run one by one in this process."""
    plan, pairs = make_plan(
        data, space, allocation=allocation, metric="mcc" if metric else "stability", seed=0, steps=steps
    )
    ready = data.for_training({alteration for pair in pairs for alteration in pair.alterations(data)})
    workload, feed = Workload(ready, {pair.label: pair.parts() for pair in pairs}, metric), Feed(ready)
    with claim(folder, plan) as record:
        pairs = resumed_pairs(record, plan, pairs, data)
        conductor = Conductor(record, pairs, data, Budget(trials, seeds, **budget))
        reports = 0
        while job := conductor.next_job():
            work = Work(job, workload, feed)
            while conductor.take(job.name, work.advance()):
                reports += 1
                if reports == crash_after:
                    raise Crash
        assert conductor.exhausted
        record.append("finished")
    return conductor


def mlflow_runs(folder=None, uri=None):
    from mlflow import MlflowClient

    from pairsmith.search.tracking.store import sqlite_uri

    client = MlflowClient(uri or sqlite_uri(folder / "mlflow.db"))
    runs = client.search_runs([client.get_experiment_by_name("pairsmith").experiment_id])
    by_name = {run.data.tags["pairsmith.run"]: run for run in runs}
    assert len(by_name) == len(runs), "a run was logged twice"
    return client, by_name
