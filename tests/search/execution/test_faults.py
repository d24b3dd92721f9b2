"""Kills, full disks, damaged files and servers that fail."""

import json
import os
import subprocess
import sys

import faults
import nbformat
import pytest
from helpers import COMMAND, SMALL, Crash, events, isolated, mlflow_runs, search_here, shown, views_npz

import pairsmith as ps
from pairsmith.search.execution import jobs
from pairsmith.search.state import record
from pairsmith.search.tracking.store import open_store
from pairsmith.trials.training.trainer import Trainer

SEARCH = "run data.npz --tasks masked --constraints kl --set model.width=12 --confirm-seeds 1 --steps 100"


@pytest.mark.slow
@pytest.mark.ray
def test_the_same_command_continues_after_any_kill(tmp_path):
    kills = [
        faults.Kill("store creation", "power cut", 0.1, backend="local"),
        faults.Kill("search", "Ctrl-C", 0.1),
        faults.Kill("search", "SIGKILL", 0.5),
        faults.Kill("confirmation", "SIGTERM", 0.2),
        faults.Kill("export", "SIGKILL", 0.2, backend="local"),
    ]
    search = faults.kill_repeatedly(tmp_path, kills, trials=30, workers=2)
    assert search.problems == [] and search.landed == kills


@pytest.mark.slow
def test_a_full_disk_stops_the_search_with_the_record_intact(tmp_path):
    views_npz(tmp_path / "data.npz")
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=8m none disk || exit
        "$@" 2> full.txt &
        until grep -qs '"complete"' disk/out/record.jsonl; do sleep 0.1; done
        while kill -0 $! 2> /dev/null; do cat /dev/zero >> disk/filler 2> /dev/null; sleep 0.05; done
        wait $!; echo $? > status; rm disk/filler; cp -r disk/out out
    """
    command = [*COMMAND, *SEARCH.split(), "--backend", "local", "--trials", "30", "--out", "disk/out"]
    subprocess.run([*isolated(), "sh", "-c", script, "sh", *command], cwd=tmp_path, timeout=300, check=True)
    said = (tmp_path / "full.txt").read_text()
    assert (tmp_path / "status").read_text() == "1\n" and "The disk is full" in said and "Traceback" not in said
    before = events(tmp_path / "out")
    space = ps.Space("masked", "kl", params={"model.width": 12})
    search_here(tmp_path / "out", ps.read_data(tmp_path / "data.npz"), space, trials=8, seeds=1, steps=100)
    assert events(tmp_path / "out")[: len(before)] == before and shown(tmp_path / "out")["finished"]


NOTEBOOK = """
import os, signal, sys
from concurrent.futures import ThreadPoolExecutor
import mlflow, ray
import pairsmith as ps

class Mine(ps.Constraint):
    def penalty(self, out):
        return out.z.square().mean()

tune = ps.tune  # Libraries set environment variables as they load.

def search(out):
    return tune("data.npz", ps.Space("masked", Mine), out=out, trials=2, steps=4, confirm_seeds=0, workers=1)

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)]
    streams = sys.stdout, sys.stderr, os.fstat(1).st_ino, os.fstat(2).st_ino
    return dict(os.environ), os.getcwd(), handlers, streams, sys.excepthook

mlflow.set_tracking_uri("sqlite:///mlflow.db")
with mlflow.start_run() as own, ThreadPoolExecutor() as thread:
    before = state()
    other = thread.submit(search, "other")
    assert search("out").best.params == other.result().best.params
    assert state() == before and not ray.is_initialized()
    assert mlflow.active_run() is own and not mlflow.get_run(own.info.run_id).data.params
"""


@pytest.mark.slow
@pytest.mark.ray
def test_two_at_once_in_a_notebook_under_uv_in_an_awkward_folder(tmp_path):
    folder = tmp_path / ("mes expériences " * 9).strip()
    folder.mkdir()
    views_npz(folder / "data.npz")
    open_store(folder)
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(NOTEBOOK)]), folder / "search.ipynb")
    execute = "import nbclient, nbformat; nbclient.execute(nbformat.read('search.ipynb', 4))"
    uv = [sys.executable, "-m", "uv", "run", "--no-project", "--offline", "--python", sys.executable]
    done = subprocess.run([*uv, "python", "-c", execute], cwd=folder, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    for out in (folder / "out", folder / "other"):
        assert len(shown(out)["trials"]) == 2 and len(mlflow_runs(out)[1]) == 3


@pytest.mark.slow
@pytest.mark.parametrize("damaged", [False, True])
def test_a_long_trial_continues_from_its_last_rung(tmp_path, data, monkeypatch, capsys, damaged):
    monkeypatch.setattr(jobs, "SECONDS_PER_CHECKPOINT_AT_A_DECISION", 0)
    monkeypatch.setattr(jobs, "SECONDS_PER_REPORT", 999)
    space = ps.Space("masked", "kl", params=SMALL)
    with pytest.raises(Crash):
        search_here(tmp_path, data, space, trials=1, seeds=0, steps=20, crash_after=2)
    steps, train = [], Trainer._train_one_batch
    monkeypatch.setattr(Trainer, "_train_one_batch", lambda self: steps.append(self.step) or train(self))
    if damaged:
        os.truncate(next((tmp_path / "checkpoints").iterdir()), 100)
    search_here(tmp_path, data, space, trials=1, seeds=0, steps=20)
    assert ("is damaged" in capsys.readouterr().err) == damaged
    assert steps == list(range(0 if damaged else 9, 20))  # The rungs are steps 3 and 9.


@pytest.mark.slow
@pytest.mark.parametrize("fault", [MemoryError, SystemExit])
def test_running_out_of_memory_fails_one_trial_with_its_traceback(tmp_path, data, fault):
    class Greedy(ps.Constraint):
        def penalty(self, out):
            raise fault

    search_here(tmp_path, data, ps.Space("masked", [Greedy, "kl"], params=SMALL), trials=2, seeds=0)
    failed, fine = shown(tmp_path)["trials"]
    assert (failed["state"], fine["state"]) == ("failed", "complete")
    assert "in penalty" in failed["error"] and fault.__name__ in failed["error"]


@pytest.mark.parametrize(("line", "change"), [(0, {"plan": {}}), (1, {"run": "../../elsewhere"})])
def test_a_record_that_adds_up_but_makes_no_sense_is_damaged(tmp_path, data, space, line, change):
    search_here(tmp_path, data, space, trials=1, seeds=0)
    check, lines = 0, []
    for number, event in enumerate(events(tmp_path)):
        del event["check"]
        lines.append(record._line(event | (change if number == line else {}), check))
        check = json.loads(lines[-1])["check"]
    (tmp_path / "record.jsonl").write_bytes(b"".join(lines))
    with pytest.raises(ps.InputError, match=f"damaged at line {line + 1}"):
        ps.Result(tmp_path)


@pytest.mark.slow
def test_opening_a_search_or_an_export_unpickles_nothing(tmp_path, data, space):
    search_here(tmp_path / "search", data, space, trials=1, seeds=1)
    ps.Result(tmp_path / "search").best.export(tmp_path / "best")
    script = """
import sys, pairsmith as ps
ps.load, ps.Result
sys.addaudithook(lambda event, about: event in ("open", "pickle.find_class") and print(event, about[0]))
ps.Result("search").best.load(), ps.load("best")
"""
    seen = subprocess.run(
        [sys.executable, "-P", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    own = [
        line for line in seen.stdout.splitlines() if "best/" in line or str(tmp_path) in line or "find_class" in line
    ]
    assert {line.rpartition(".")[2] for line in own} == {"jsonl", "json", "safetensors"}
