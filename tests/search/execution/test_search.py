"""Searches on a real Ray, logged to a real MLflow store."""

import os
import runpy
import signal
import sys
import time

import pytest
import ray
from helpers import PLAIN, ROOT, Crash, events, mlflow_runs, search_here, shown, untracked, views_data

import pairsmith as ps
import pairsmith.search.tune  # Libraries set environment variables as they load.
from pairsmith.search.execution.ray import cluster

pytestmark = [pytest.mark.slow, pytest.mark.ray, pytest.mark.usefixtures("shared_ray")]
RUNGS = (6, 18)


def own_parts(marker):
    """Defined in a function, so that they reach workers by value, as a script's or notebook's classes do."""

    class Explodes(ps.Constraint):
        def penalty(self, out):
            return out.log("bad key (1)", out.z.sum()) * (float("nan") if out.progress > 0.1 else 0)

    class KillsItsWorkerOnce(ps.Constraint):
        def penalty(self, out):
            if out.progress > 0.1 and not marker.exists():
                marker.touch()
                os._exit(1)
            return out.z.square().mean()

    return Explodes(), KillsItsWorkerOnce()


@pytest.fixture(scope="module")
def search(tmp_path_factory, shared_ray):
    root = tmp_path_factory.mktemp("search")
    space = ps.Space(["multi-view", "contrastive"], ["kl", *own_parts(root / "killed")], params=PLAIN)
    options = {"out": root / "mes résultats 100%", "steps": 40, "confirm_seeds": 2, "progress": False}
    before = dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    with untracked():
        ps.tune(views_data(), space, trials=10, **options)
    first = events(options["out"])
    result = ps.tune(views_data(), space, trials=14, backend="local", **options)
    assert before == (dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))
    assert ray.is_initialized() and (root / "killed").exists()
    return result, first


def test_trials_end_in_every_state_and_a_killed_worker_costs_a_retry(search):
    result, _ = search
    assert {trial["state"] for trial in result.trials} == {"complete", "pruned", "diverged"}
    assert 0.3 < result.best.test_mcc < result.ceiling


def test_extension_runs_only_the_new_trials(search):
    result, first = search
    later = events(result.folder)[len(first) :]
    assert events(result.folder)[: len(first)] == first
    proposed = {e["run"] for e in later if e["event"] == "proposed" and e["kind"] == "trial"}
    trained = {e["run"] for e in later if e["event"] == "reported" and e["run"].startswith("trial")}
    promoted = {e["run"] for e in later if e["event"] == "promoted"}
    assert proposed == {f"trial-{n}" for n in range(10, 14)} and trained == proposed | promoted


def test_actors_are_reused(search):
    assert len({event["worker"]["pid"] for event in search[1] if "worker" in event}) <= 3


def test_a_workers_model_is_reproduced_in_this_process(search, tmp_path):
    pair = search[0].pair("contrastive", "kl")
    assert ps.train(pair.export(tmp_path), views_data()).config.scores["test"] == pair.config.scores["test"]


def test_mlflow_holds_the_search(search):
    result, _ = search
    client, runs = mlflow_runs(result.folder)
    parent = runs.pop("search")
    assert parent.info.status == "FINISHED"
    assert parent.data.metrics["best_test_mcc"] == result.best.test_mcc
    assert {"result.md", "result.json"} <= {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {parent.info.run_id}
    for trial in result.trials:
        run = runs.pop(f"trial-{trial['number']}")
        status = {"complete": "FINISHED", "pruned": "KILLED", "diverged": "FAILED"}[trial["state"]]
        assert (run.info.status, run.data.tags["state"]) == (status, trial["state"])
        assert run.data.params.items() >= {key: str(value) for key, value in trial["params"].items()}.items()
        steps = [point.step for point in client.get_metric_history(run.info.run_id, "validation_mcc")]
        assert sorted(steps) == [step for step in sorted([*range(4, 41, 4), *RUNGS]) if step <= trial["step"]]
    assert len(runs) >= 5 and all(
        "test_mcc" in run.data.metrics for run in runs.values() if run.info.status != "KILLED"
    )


def test_one_worker_gives_the_local_trials_and_a_fault_in_the_driver_ends_it(tmp_path, data, space):
    with pytest.raises(Crash):
        search_here(tmp_path / "ray", data, space, trials=6, backend="ray", crash_after=5)
    assert events(tmp_path / "ray")[-1]["worker"]["pid"] != os.getpid()
    outcomes = []
    for folder in (tmp_path / "ray", tmp_path / "local"):
        search_here(folder, data, space, trials=6)
        outcomes.append(([trial | {"seconds": 0} for trial in shown(folder)["trials"]], shown(folder)["pairs"]))
    assert outcomes[0] == outcomes[1]


def test_a_node_that_joins_gets_trials(tmp_path, data, space, monkeypatch):
    def reporting_workers():
        return {event["worker"]["pid"] for event in events(tmp_path) if "worker" in event}

    def until_both_work(codes, truth):
        (marks / str(os.getpid())).touch()
        time.sleep(0 if len(list(marks.iterdir())) > 1 else 1)
        return float(codes.std())

    # Ray has two CPUs, of which the search is told of the second once it is under way.
    (marks := tmp_path.with_name(f"{tmp_path.name}-marks")).mkdir()
    monkeypatch.setattr(cluster, "live_nodes", lambda: [{"CPU": 1}] * (2 if reporting_workers() else 1))
    monkeypatch.setattr(cluster, "SECONDS_BETWEEN_CHECKS", 0.1)
    search_here(tmp_path, data, space, trials=30, seeds=0, backend="ray", workers=None, metric=until_both_work)
    assert len(reporting_workers()) == 2


def test_the_example_of_own_parts_runs_as_a_script(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["own_parts.py", str(tmp_path / "out"), "10"])
    runpy.run_path(str(ROOT / "examples" / "own_parts.py"), run_name="__main__")
    summary = shown(tmp_path / "out")
    assert summary["metric"] == "worst-factor" and "shuffled" in capsys.readouterr().out
    assert {pair["status"] for pair in summary["pairs"]} == {"confirmed"}
    with pytest.raises(ps.InputError, match="own encoder, 'gated'"):
        ps.Result(tmp_path / "out").best.load()
