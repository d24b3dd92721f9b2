"""Joining a cluster, and what happens when it cannot take the trials."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest
import ray
import torch
from helpers import ROOT, events, isolated, shown, views_data

import pairsmith as ps
from pairsmith.search.execution.placement import Hardware, Placement
from pairsmith.search.execution.ray import cluster
from pairsmith.search.execution.ray.start import connected
from pairsmith.search.scheduling.scheduler import Scheduler
from pairsmith.search.state.folder import claim
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.planning import make_plan


@pytest.mark.slow
@pytest.mark.ray
def test_two_nodes_share_the_trials_and_one_may_go(tmp_path):
    (tmp_path / "out").mkdir()
    paths = os.environ.get("PYTHONPATH"), str(ROOT / "tests")
    environment = os.environ | {"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(filter(None, paths))}
    environment |= {"RAY_USAGE_STATS_REPORT_URL": "disabled", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "test"}
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        script = [sys.executable, ROOT / "tests/search/execution/two_nodes.py", scratch, tmp_path / "out"]
        done = subprocess.run(
            [*isolated(), *script],
            env=environment,
            capture_output=True,
            text=True,
            timeout=500,
        )
    assert done.returncode == 0, done.stderr
    folder, killed = tmp_path / "out" / "search", float((tmp_path / "out" / "killed").read_text())
    reports = [event for event in events(folder) if "worker" in event]
    places = {(event["worker"]["node"], *event["worker"]["gpus"]) for event in reports}
    assert len(places) == 3 and len({node for node, _ in places}) == 2
    assert len({event["worker"]["node"] for event in reports if event["time"] > killed + 2}) == 1
    assert len({event["worker"]["pid"] for event in reports}) <= 5, "workers, and so their data, are kept"
    summary = shown(folder)
    assert summary["finished"] and summary["best"]["status"] == "confirmed" and len(summary["trials"]) == 16
    assert {trial["state"] for trial in summary["trials"]} == {"complete", "pruned"}
    assert torch.cuda.is_available() or "a GPU that torch cannot use" in done.stderr


def test_an_address_that_does_not_answer_is_refused():
    assert not ray.is_initialized()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{silent.getsockname()[1]}"
        for address, message in [(closed, "No Ray cluster answers"), (f"ray://{closed}", "one of the cluster's nodes")]:
            with pytest.raises(ps.InputError, match=message), connected(address):
                pass


def test_a_search_asks_for_nodes_uses_those_that_join_and_does_not_wait_for_ever(monkeypatch):
    nodes, requests, placements = [{"CPU": 4}, {"CPU": 4, "GPU": 1}], [], []
    monkeypatch.setattr(cluster, "SECONDS_BETWEEN_CHECKS", 0)
    monkeypatch.setattr(cluster, "SECONDS_WITHOUT_A_NODE", 0)
    monkeypatch.setattr(cluster, "live_nodes", lambda: nodes)
    monkeypatch.setattr(cluster, "request_resources", lambda bundles: requests.append(bundles))
    scheduler, autoscaler = SimpleNamespace(jobs_due=lambda: 30), cluster.Autoscaler(enabled=True)
    context = SimpleNamespace(scheduler=scheduler, hardware=Hardware(workers=10), on_placement=placements.append)
    monitor = cluster.ClusterMonitor(context, Placement(4, gpus=1, per_gpu=4), autoscaler)
    monitor.check_nodes()
    nodes.append({"CPU": 4, "GPU": 1})
    monitor.check_nodes()
    assert [each.slots for each in placements] == [8]
    del nodes[1:]
    with pytest.raises(ps.SearchError, match="No node is left that has a CPU and a GPU"):
        monitor.check_nodes()
    autoscaler.close()
    assert requests == [[{"CPU": 1, "GPU": 0.25}] * 10, []]


def test_a_job_carries_no_data(tmp_path, space):
    data = views_data(samples=20_000)
    plan, pairs = make_plan(data, space, steps=10)
    with claim(tmp_path, plan) as record:
        assert len(pickle.dumps(Scheduler(record, pairs, data, Budget(1, 0)).next_job())) < data.x.nbytes / 100
