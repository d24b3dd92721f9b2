import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import pairsmith as ps
from pairsmith.cli import app
from pairsmith.search.state.record import Record
from pairsmith.spaces.presets import AS_TRAINED

ROOT = Path(__file__).parents[1]
SMALL = {"model.width": 12, "optimizer.batch_size": 32}
#: Searches and their baselines are several times quicker without the choice of scaling, width and readout.
PLAIN = SMALL | AS_TRAINED
COMMAND = [sys.executable, "-P", "-m", "pairsmith"]


def shared(name):
    folder = os.environ.get("PAIRSMITH_DATA")
    if not folder or not (ROOT / folder / name).exists():
        pytest.skip(f"needs {name} in the folder that PAIRSMITH_DATA names; see CONTRIBUTING.md")
    return ROOT / folder / name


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
    if os.geteuid():
        namespaces.insert(0, "--map-root-user")
    prefix = ["unshare", *namespaces, "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs `ip`, and the right to make namespaces")
    return prefix


def shown(folder):
    return json.loads(ps.Result(folder).table("json"))


def events(folder):
    return [json.loads(line) for line in (folder / "record.jsonl").read_text().split("\n")[:-1]]


class Crash(Exception):
    pass


@contextmanager
def untracked(on_report=lambda: None):
    """`tune` without its MLflow process and its report, which take most of a tiny search's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pairsmith.search.tune.tracked", lambda *_: nullcontext(on_report))
        patch.setattr("pairsmith.search.results.publishing.publish", lambda *_: None)
        yield


def search_here(folder, data, space, *, trials, seeds=2, crash_after=None, **options):
    """Run a tiny `ps.tune` on one worker, untracked, and return its record.

    With `crash_after`, `Crash` is raised in the middle of a run, after that many reports.
    """
    reports = []

    def crash():
        if crash_after and events(folder)[-1].get("state") == "running":
            reports.append("running")
            if len(reports) == crash_after:
                raise Crash

    options = {"steps": 10, "backend": "local", "device": "cpu", "workers": 1} | options
    with untracked(crash):
        ps.tune(data, space, out=folder, trials=trials, confirm_seeds=seeds, **options)
    return Record(folder)


def tune_untracked(*given, **options):
    with untracked():
        return ps.tune(*given, backend="local", **options)


def mlflow_runs(folder=None, uri=None, kinds=("search", "trial", "confirmation"), experiment="pairsmith"):
    from mlflow import MlflowClient

    from pairsmith.search.tracking.store import sqlite_uri

    client = MlflowClient(uri or sqlite_uri(folder / "mlflow.db"))
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    runs = [run for run in runs if run.data.tags["kind"] in kinds]
    by_name = {run.data.tags["pairsmith.run"]: run for run in runs}
    assert len(by_name) == len(runs), "a run was logged twice"
    return client, by_name


def compile_latex(table, folder):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    preamble = "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n"
    (folder / "t.tex").write_text(f"{preamble}{table}\\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=folder, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-800:]


@contextmanager
def browser_page():
    """A page in a Chromium that can look up no outside name."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=closed)
        page = browser.new_page(viewport={"width": 2400, "height": 950})
        page.set_default_timeout(60_000)
        yield page
        browser.close()
