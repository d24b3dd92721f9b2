"""A Ray that counts a GPU which torch cannot use, so that trials hold its shares and compute on the CPU."""

import time
from types import SimpleNamespace

import pytest
import ray
import torch
from helpers import PLAIN, events, search_here, shown

import pairsmith as ps
from pairsmith.search.execution.placement import Hardware, Placement
from pairsmith.search.execution.ray import backend
from pairsmith.search.execution.ray.cluster import ClusterMonitor
from pairsmith.search.execution.ray.start import local_ray
from pairsmith.search.scheduling.messages import Report

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


@pytest.fixture(scope="module")
def logical_gpu():
    with local_ray(cpus=2, gpus=1):
        yield


def monitor_of_one_gpu(device):
    return ClusterMonitor(SimpleNamespace(hardware=Hardware(device=device), warn=pytest.fail), Placement(1, 1, 1), None)


@pytest.mark.slow
def test_cuda_is_refused_on_a_node_whose_torch_has_none(logical_gpu, tmp_path, data, space):
    with pytest.raises(ps.InputError, match="a GPU that torch cannot use"):
        search_here(tmp_path, data, space, trials=1, backend="ray", device="cuda")
    assert [event["event"] for event in events(tmp_path)].count("reported") == 0


def test_cuda_is_refused_on_a_node_that_joins_later():
    with pytest.raises(ps.SearchError, match="a GPU that torch cannot use"):
        monitor_of_one_gpu("cuda").check_report(Report(worker={"gpus": [0], "device": "cpu"}))


@pytest.mark.slow
def test_a_trial_that_runs_out_of_memory_gets_more_room_and_no_cpu_is_idle(logical_gpu, tmp_path, data, monkeypatch):
    placements, roomier = [], Placement.roomier
    crowded, folder = tmp_path / "crowded", tmp_path / "search"
    crowded.touch()

    def make_room(placement):
        crowded.unlink()
        placements.append(roomier(placement))
        return placements[-1]

    class Hungry(ps.tasks.Masked):
        def loss(self, out):
            if crowded.exists():
                raise torch.OutOfMemoryError("CUDA out of memory.")
            # Until both workers have a trial.
            (tmp_path / f"worker-{ray.get_runtime_context().get_worker_id()}").touch()
            while len(list(tmp_path.glob("worker-*"))) < 2:
                time.sleep(0.05)
            return super().loss(out)

    monkeypatch.setattr(backend, "place", lambda *_: Placement(2, gpus=1, per_gpu=2, beside=1))
    monkeypatch.setattr(Placement, "roomier", make_room)
    space = ps.Space(Hungry, [None], params=PLAIN)
    search_here(folder, data, space, trials=2, seeds=0, steps=2, backend="ray", workers=2)
    assert placements == [Placement(2, gpus=1, per_gpu=1, beside=2)]
    assert [trial["state"] in ("complete", "pruned") for trial in shown(folder)["trials"]] == [True, True]
    workers = {event["worker"]["pid"]: len(event["worker"]["gpus"]) for event in events(folder) if "worker" in event}
    assert sorted(workers.values()) == [0, 1], "one trains on the GPU, and one beside it"


def test_a_trial_that_has_a_gpu_to_itself_is_not_tried_again():
    report = Report("failed", worker={"gpus": [0], "device": "cuda"}, out_of_memory=True)
    assert monitor_of_one_gpu("auto").check_report(report) is None
