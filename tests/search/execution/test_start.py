"""What a search loads and starts before its first step, and what it says of its time."""

import subprocess
import sys
import time

import psutil
import pytest
from helpers import events, search_here

from pairsmith.core.metrics.selection import mcc
from pairsmith.search.tracking import process


def test_time_in_scoring_is_not_counted_as_training(tmp_path, data, space):
    def slow(codes, truth):
        time.sleep(0.02)
        return mcc(codes, truth)

    search_here(tmp_path, data, space, trials=1, seeds=0, metric=slow)
    reports = [event for event in events(tmp_path) if event.get("points")]
    assert reports and all(0 < each["training"] <= each["seconds"] - 0.02 * len(each["points"]) for each in reports)


def test_mlflow_starts_once_and_its_failure_to_start_is_only_a_warning(tmp_path, monkeypatch):
    def refuse(folder, server):
        raise OSError("no more processes")

    monkeypatch.setattr(process, "Follower", refuse)
    warned = []
    with process.tracked(tmp_path, "http://127.0.0.1:1", warned.append):
        pass
    with process.tracked(tmp_path, "http://127.0.0.1:1", warned.append) as follow:
        assert not warned
        follow()
        follow()
    assert ["--tracking-uri" in text for text in warned] == [False, True]
    assert all("no more processes" in text and "pairsmith sync" in text for text in warned)


@pytest.mark.slow
def test_ray_can_start_before_the_slow_libraries_load():
    script = (
        "import sys, pairsmith.search.tune, pairsmith.search.execution.ray.start\n"
        "import pairsmith.search.scheduling.conductor\n"
        "print(*{'ray.tune', 'sklearn', 'mlflow', 'matplotlib', 'pandas', 'scipy.stats'} & {*sys.modules})"
    )
    assert not subprocess.check_output([sys.executable, "-P", "-c", script], text=True).strip()


@pytest.mark.slow
def test_a_fault_while_ray_starts_is_raised_and_leaves_no_process():
    from pairsmith.search.execution.ray.start import local_ray

    def fail():
        raise RuntimeError("a broken install")

    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(RuntimeError, match="a broken install"), local_ray(cpus=1, meanwhile=fail):
        pass
    assert set(psutil.Process().children(recursive=True)) <= before
