"""Trials that run in the driver while Ray starts."""

import errno
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from helpers import SMALL, events

import pairsmith as ps
from pairsmith.search.execution import jobs, local
from pairsmith.search.execution.ray import backend
from pairsmith.search.execution.ray.head_start import HeadStart
from pairsmith.search.scheduling.scheduler import Scheduler

SPACE = ps.Space("contrastive", "kl", params=SMALL | {"readout.kind": "none"})
OPTIONS = {"trials": 3, "steps": 8, "confirm_seeds": 0, "progress": False, "device": "cpu"}


class Own(ps.Constraint):
    def penalty(self, out):
        return out.z.square().mean()


class Enough(Exception):
    pass


@pytest.fixture
def alone(monkeypatch, tmp_path, data):
    """Searches until the head start has no more to do, as if Ray never came up. Returns the runs."""

    def search(space=SPACE, then=lambda context: None, **options):
        def run(context):
            with (head_start := HeadStart(context)).running():
                while head_start._outcome and not head_start._outcome.done():
                    time.sleep(0.01)
            then(context)
            raise Enough(context.scheduler.history)

        monkeypatch.setattr(backend, "run", run)
        monkeypatch.setattr("ray.is_initialized", lambda: False)
        monkeypatch.setattr("pairsmith.search.tune.tracked", contextmanager(lambda *_: (yield lambda: None)))
        with pytest.raises(Enough) as ended:
            ps.tune(data, space, out=tmp_path / str(len([*tmp_path.iterdir()])), **OPTIONS | options)
        return ended.value.args[0].trials

    return search


def test_it_gives_the_trials_of_any_worker(alone):
    ours, theirs = (
        [(run.config, [point.score for point in run.curve]) for run in runs]
        for runs in (alone(), alone(workers=1, then=local.run))
    )
    assert len(ours) == 3 and ours == theirs


@pytest.mark.parametrize("options", [{"workers": 2}, {"space": ps.Space("contrastive", Own(), params=SMALL)}])
def test_it_keeps_to_a_number_of_workers_and_runs_no_code_of_a_users(alone, options):
    assert [run.step for run in alone(**options)] == [0]


def test_what_fails_in_it_is_left_for_a_worker(alone, monkeypatch):
    def mended(context):
        monkeypatch.setattr(jobs, "validate", validate)
        local.run(context)

    validate = jobs.validate
    monkeypatch.setattr(jobs, "validate", lambda *_: 1 / 0)
    assert [run.usable for run in alone(then=mended)] == [True] * 3


def test_a_full_disk_in_it_ends_the_search(alone, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(Scheduler, "take", full)
    with pytest.raises(OSError, match="The disk is full"):
        alone()


@pytest.mark.slow
@pytest.mark.ray
def test_it_trains_before_rays_workers_and_they_take_over(tmp_path):
    script = (
        "import os, pairsmith as ps; print(os.getpid())\n"
        f"ps.tune('sim:multiview', ps.Space('contrastive', 'kl'), out={str(tmp_path)!r}, **{OPTIONS!r})"
    )
    driver = int(subprocess.check_output([sys.executable, "-P", "-c", script]))
    workers = [event["worker"]["pid"] for event in events(tmp_path) if "worker" in event]
    assert workers[0] == driver != workers[-1]
