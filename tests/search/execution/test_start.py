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
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "record.jsonl").touch()
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt, match="SIGTERM"), start.local_ray():
        pass
    assert (Path.cwd(), signal.getsignal(signal.SIGTERM)) == (tmp_path, handler)
