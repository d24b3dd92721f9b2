"""What a search loads and starts before its first step, and what it says of its time."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

import pytest
import ray
from helpers import events, search_here

import pairsmith as ps
from pairsmith.search.execution.environment import Interrupted, Signals
from pairsmith.search.execution.ray import internals, start


def test_time_in_scoring_is_not_counted_as_training(tmp_path, data, space):
    def slow(codes, truth):
        time.sleep(0.02)
        return float(codes.std())

    search_here(tmp_path, data, space, trials=1, seeds=0, metric=slow)
    reports = [event for event in events(tmp_path) if event.get("points")]
    assert reports and all(0 < each["training"] <= each["seconds"] - 0.02 * len(each["points"]) for each in reports)


@pytest.mark.slow
def test_ray_can_start_before_the_slow_libraries_load():
    script = (
        "import sys, pairsmith.search.tune, pairsmith.search.execution.ray.start\n"
        "import pairsmith.search.scheduling.scheduler\n"
        "print(*{'ray.tune', 'sklearn', 'mlflow', 'matplotlib', 'pandas', 'scipy.stats'} & {*sys.modules})"
    )
    assert not subprocess.check_output([sys.executable, "-P", "-c", script], text=True).strip()


@pytest.mark.ray
@pytest.mark.parametrize("patch", internals.OWN_RAY, ids=lambda patch: patch.name)
def test_ray_still_has(patch):
    assert patch.fits()


@pytest.mark.parametrize("change", ["gone", "unread"])
@pytest.mark.parametrize("patch", [each for each in internals.OWN_RAY if each.read_by], ids=lambda patch: patch.name)
def test_a_ray_that_might_not_stay_local_is_never_started(patch, change, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a process was started"))
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("Ray was started"))
    others = [each.name for each in internals.OWN_RAY if each is not patch]
    before = [resolve_name(f"ray.{name}") for name in others], dict(os.environ)
    if change == "gone":
        monkeypatch.delattr(f"ray.{patch.name}")
    else:
        monkeypatch.setattr(f"ray.{patch.read_by}", lambda: None)
    with pytest.raises(ps.SearchError, match=f"{patch.name}.*--backend local"), start.connected(None):
        pass
    assert ([resolve_name(f"ray.{name}") for name in others], dict(os.environ)) == before


def test_ray_starts_outside_a_search_folder_and_sigterm_meanwhile_stops_the_search(tmp_path, monkeypatch):
    def init(**options):
        assert Path.cwd() != tmp_path, "workers would import from there"
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(number))
        assert signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, []), "Ray's processes would end first"
        sys.exit(signal.SIGTERM)  # As that handler does when another thread takes the signal.

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "record.jsonl").touch()
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt, match="SIGTERM"), start.local_ray():
        pass
    assert (Path.cwd(), signal.getsignal(signal.SIGTERM)) == (tmp_path, handler)


def test_the_two_signals_that_timeout_sends_are_one_request():
    signals, reached = Signals(), []
    with pytest.raises(Interrupted, match="SIGTERM"), signals.caught():
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
        reached.append("a safe point")
    assert reached


def test_only_the_cpus_of_a_slurm_job_count(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert start.usable_cpus() == 1
    monkeypatch.delenv("SLURM_CPUS_PER_TASK")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert start.usable_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.slow
def test_large_blocks_are_used_again_without_page_faults():
    script = """
import resource, numpy as np
from pairsmith.search.execution.environment import keep_freed_memory

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(20):
        [np.ones(3_000_000) for _ in range(4)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

usual = faults()
keep_freed_memory()
print(usual / faults())
"""
    assert float(subprocess.check_output([sys.executable, "-P", "-c", script])) > 5
