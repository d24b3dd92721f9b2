"""The course of a search, with real Optuna and ASHA but no Ray."""

import json
import shutil
from collections import Counter
from statistics import fmean

import numpy as np
import pytest
import torch
from helpers import PLAIN, Crash, events, search_here, shown, views_arrays
from optuna.trial import TrialState

import pairsmith as ps
from pairsmith import constraints as C
from pairsmith.core.datasets.simulators import instantaneous
from pairsmith.search.execution import jobs
from pairsmith.search.scheduling.allocation import Allocator
from pairsmith.search.scheduling.messages import Report
from pairsmith.search.scheduling.scheduler import Scheduler
from pairsmith.search.state.folder import claim
from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.planning import make_plan


def outcome(folder):
    return [{key: value for key, value in trial.items() if key != "seconds"} for trial in shown(folder)["trials"]]


def study_of(record, data, space):
    """The Optuna study as a search that resumes has it."""
    return Allocator(record.history, space.pairs(data)[0], data, None).proposers[0].study


@pytest.mark.slow
def test_defaults_run_first_and_optuna_learns_what_was_pruned(tmp_path, data, space):
    record = search_here(tmp_path, data, space, trials=14, seeds=0)
    trials = shown(tmp_path)["trials"]
    assert [trial["default"] for trial in trials] == [True] * 4 + [False] * 10
    assert len({(trial["task"], trial["constraint"]) for trial in trials[:4]}) == 4
    told = [trial.state.name.lower() for trial in study_of(record, data, space).trials]
    assert told == [trial["state"] for trial in trials] and {*told} == {"complete", "pruned"}
    for trial in trials:
        assert trial["step"] in ((2, 6) if trial["state"] == "pruned" else (10,))
        assert ("kl.weight" in trial["params"]) == (trial["constraint"] == "kl")
        assert ("contrastive.temperature" in trial["params"]) == (trial["task"] == "contrastive")


@pytest.mark.parametrize(
    ("allocation", "order"),
    [
        ("joint", ["masked invariance", "contrastive invariance", "masked kl", "contrastive kl"]),
        ("equal", ["masked kl", "masked invariance", "contrastive kl", "contrastive invariance"]),
    ],
)
def test_a_joint_search_starts_with_constraints_that_use_the_datas_structure(tmp_path, data, allocation, order):
    space = ps.Space(["masked", "contrastive"], ["kl", "invariance"], params=PLAIN)
    plan, pairs = make_plan(data, space, allocation=allocation, steps=1)
    with claim(tmp_path, plan) as record:
        scheduler = Scheduler(record, pairs, data, Budget(4, 0))
        configs = [scheduler.next_job().config for _ in order]
    assert [f"{config.task} {config.constraints[0]}" for config in configs] == order


def test_pruning_equals_naive_successive_halving(tmp_path, data, space):
    seen = {2: [], 6: []}
    for run in search_here(tmp_path, data, space, trials=14, seeds=0).history.trials:
        for rung in (rung for rung in seen if rung <= run.step):
            best = max(point.score for point in run.curve if point.step <= rung)
            assert (run.step == rung) == bool(seen[rung] and best < np.percentile(seen[rung], 200 / 3))
            seen[rung].append(best)


def test_tpe_closes_in_on_the_best_pair_and_weight(tmp_path, data):
    space = ps.Space(["masked", "multi-view"], C.KL(capacity_max=0), params=PLAIN | {"optimizer.lr": 0.01})
    plan, pairs = make_plan(data, space, steps=1)
    with claim(tmp_path, plan) as record:
        scheduler = Scheduler(record, pairs, data, Budget(50, 0))
        while job := scheduler.next_job():
            score = (job.config.task == "multi-view") - abs(np.log10(job.config.params["kl.weight"] / 0.3))
            scheduler.take(job.name, Report("complete", [Point(1, score, {})]))
    # Random proposals would have a median near -0.5.
    assert np.median([run.score for run in record.history.trials[-20:]]) > 0.3


@pytest.mark.slow
def test_equal_allocation_is_equal_and_shows_the_shared_setting(tmp_path, data):
    search_here(tmp_path, data, ps.Space(preset="paper-sparsity", params=PLAIN), trials=12)
    summary = shown(tmp_path)
    assert [pair["trials"] for pair in summary["pairs"]] == [3] * 4
    assert all(trial["state"] == "complete" for trial in summary["trials"] if trial["default"])
    columns = [pair["shared"] for pair in summary["pairs"]]
    assert len({(c["params"]["kl.weight"], c["params"]["jacobian-sparsity.weight"]) for c in columns}) == 1
    assert all(pair["validation"] >= pair["shared"]["validation"] for pair in summary["pairs"])
    assert "shared MCC" in ps.Result(tmp_path).table() and "tuned MCC" in ps.Result(tmp_path).table()


@pytest.mark.slow
def test_finalists_share_fresh_seeds_and_validation_picks_the_winner(tmp_path, data, space):
    history = search_here(tmp_path, data, space, trials=8, seeds=3).history
    by_trial = {}
    for run in history.runs.values():
        if run.kind == "confirmation":
            by_trial.setdefault(run.number, []).append(run)
            assert run.step == history.trials[run.number].best.step
    assert all([run.config.seed for run in runs] == [0, 1, 2][: len(runs)] for runs in by_trial.values())
    assert not {0, 1, 2} & {run.config.seed for run in history.trials}
    assert all(run.test is None for run in history.trials)
    winner = max(by_trial.values(), key=lambda runs: fmean(run.score for run in runs))
    best = ps.Result(tmp_path).best
    assert len(winner) == 3 and best.params == winner[0].config.params
    assert best.test_mcc == pytest.approx(fmean(run.test["mcc"] for run in winner))
    assert best.config.seed == max(winner, key=lambda run: run.score).config.seed
    assert ps.train(best.config, data).config.scores["test"] == best.config.scores["test"]


@pytest.mark.slow
def test_test_data_decides_nothing(tmp_path, data, space):
    x, z = views_arrays()
    z[data.splits.test] = np.random.default_rng(1).normal(size=(len(data.splits.test), 3))
    x[data.splits.test] += 1
    search_here(tmp_path / "a", data, space, trials=9)
    search_here(tmp_path / "b", ps.Data.from_arrays(x, z, layout="views"), space, trials=9)
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")
    a, b = ps.Result(tmp_path / "a"), ps.Result(tmp_path / "b")
    assert [(p.params, p.config.seed) for p in a.pairs] == [(p.params, p.config.seed) for p in b.pairs]
    assert a.best.test_mcc != b.best.test_mcc


@pytest.mark.slow
@pytest.mark.parametrize("checkpoints", [False, True])
def test_crashes_and_extension_change_nothing(tmp_path, data, space, monkeypatch, checkpoints):
    search_here(tmp_path / "whole", data, space, trials=11)
    monkeypatch.setattr(jobs, "SECONDS_PER_CHECKPOINT", 0 if checkpoints else 1e9)
    folder, crashes = tmp_path / "pieces", 0
    for trials, patience in [(6, 1), (6, 2), (6, None), (11, 1), (11, None)]:
        try:
            search_here(folder, data, space, trials=trials, seeds=0 if trials == 6 else 2, crash_after=patience)
        except Crash:
            crashes += 1
            assert bool(list(folder.glob("checkpoints/*"))) == checkpoints
            with (folder / "record.jsonl").open("a") as record:
                record.write('{"event": "repor')
    assert crashes >= 2 and outcome(folder) == outcome(tmp_path / "whole")
    assert shown(folder)["pairs"] == shown(tmp_path / "whole")["pairs"]
    ends = Counter(e["run"] for e in events(folder) if e.get("state", "running") != "running")
    assert set((ends - Counter(e["run"] for e in events(folder) if e["event"] == "promoted")).values()) == {1}


def test_without_confirmation_there_is_no_test_score_but_there_is_a_model(tmp_path, data, space):
    search_here(tmp_path / "a", data, space, trials=7, seeds=0)
    result = ps.Result(shutil.move(tmp_path / "a", tmp_path / "moved"))
    assert result.best.test_mcc is None and "not confirmed" in result.table()
    assert len(list(result.folder.glob("weights/trial-*"))) == 4
    held = data.splits.validation
    found = ps.score(result.best.load().encode(data.x[held]), data.factors[held]).mcc
    assert found == pytest.approx(max(trial["score"] for trial in result.trials))


@pytest.mark.slow
def test_a_small_budget_marks_the_untried(tmp_path, data, space):
    search_here(tmp_path, data, space, trials=3)
    assert [pair.status for pair in ps.Result(tmp_path).pairs] == ["confirmed"] * 3 + ["untried"]
    assert "untried" in ps.Result(tmp_path).table()


def test_out_of_time_still_confirms(tmp_path, data, space):
    search_here(tmp_path, data, space, trials=50, time_budget=1e-9)
    assert len(ps.Result(tmp_path).trials) == 1 and ps.Result(tmp_path).best.test_mcc is not None


class Explodes(ps.Constraint):
    def penalty(self, out):
        return out.z.sum() * float("nan")


class Raises(ps.Constraint):
    broken = True

    def penalty(self, out):
        if self.broken:
            raise MemoryError("no room")
        return out.z.square().mean()


def test_the_search_goes_on_past_diverged_and_failed_trials(tmp_path, data):
    space = ps.Space("masked", [Explodes, Raises, "kl"], params=PLAIN)
    record = search_here(tmp_path, data, space, trials=5)
    diverged, failed, *_ = shown(tmp_path)["trials"]
    assert (diverged["state"], diverged["score"], failed["state"]) == ("diverged", None, "failed")
    assert "Traceback" in failed["error"] and "MemoryError: no room" in ps.Result(tmp_path).table()
    assert ps.Result(tmp_path).best.constraint == "kl"
    states = [trial.state for trial in study_of(record, data, space).trials]
    assert states[:2] == [TrialState.PRUNED, TrialState.FAIL]


@pytest.mark.slow
def test_a_hopeless_search_stops_early_and_goes_on_once_mended(tmp_path, data, monkeypatch):
    space = ps.Space("masked", Raises, params=PLAIN)
    with pytest.raises(ps.SearchError, match="No trial succeeded"):
        search_here(tmp_path, data, space, trials=50)
    assert len(shown(tmp_path)["trials"]) == 3
    monkeypatch.setattr(Raises, "broken", False)
    search_here(tmp_path, data, space, trials=4)
    assert {trial["state"] for trial in shown(tmp_path)["trials"]} <= {"complete", "pruned"}


class Fragile(ps.Constraint):
    def penalty(self, out):
        return out.z.sum() * (float("nan") if torch.initial_seed() == 1 else 0)


def test_a_diverged_confirmation_seed_counts_as_zero(tmp_path, data):
    search_here(tmp_path, data, ps.Space("masked", Fragile, params=PLAIN), trials=1)
    best = shown(tmp_path)["best"]
    assert [seed["state"] for seed in best["seeds"]] == ["complete", "diverged"]
    assert best["test_mcc"] == best["seeds"][0]["test_mcc"] / 2
    assert "counted as 0" in ps.Result(tmp_path).table()


class NaNGraph(ps.Constraint):
    def penalty(self, out):
        return out.z.square().mean()

    def graph(self, out):
        return torch.full((1, 3, 3), torch.nan)


def test_a_finalist_whose_seeds_all_diverge_scores_zero(tmp_path, data):
    search_here(tmp_path, data, ps.Space("masked", [NaNGraph, None], params=PLAIN), trials=2, allocation="equal")
    result = ps.Result(tmp_path)
    assert (result.best.constraint, result.pairs[1].test_mcc) == ("none", 0)
    assert "2 confirmation seeds diverged" in result.table()


class FailsLate(Raises):
    def penalty(self, out):
        return super().penalty(out) if out.progress > 0.8 else out.z.square().mean()


def test_a_pair_that_failed_is_tried_again_and_gets_its_model(tmp_path, data, monkeypatch):
    space = ps.Space("masked", [FailsLate, None], params=PLAIN | {"optimizer.lr": 1e-30})
    search_here(tmp_path, data, space, trials=2, seeds=0)
    assert ps.Result(tmp_path).pair("masked", "fails-late").status == "failed"
    monkeypatch.setattr(Raises, "broken", False)
    search_here(tmp_path, data, space, trials=2, seeds=0)
    assert ps.Result(tmp_path).pair("masked", "fails-late").load().config.stop_step == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"seed": None}, "seed must be"), ({"metric": lambda codes, truth: 0}, "lambda"), ({"data": [1]}, "from_arrays")],
)
def test_bad_arguments(tmp_path, data, options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.tune(**{"data": data} | options, out=tmp_path)


@pytest.mark.slow
def test_a_supervised_pair_is_shown_but_not_ranked(tmp_path):
    x, z = views_arrays()
    data = ps.Data.from_arrays(x, z, labels=z, layout="views")
    search_here(tmp_path, data, ps.Space("target,masked", "none", params=PLAIN), trials=4, steps=80)
    masked, target = shown(tmp_path)["pairs"]
    assert (target["supervised"], target["rank"], target["trials"]) == (True, None, 1)
    assert target["test_mcc"] is not None and shown(tmp_path)["best"] == masked


def test_the_learned_graph_is_returned(tmp_path):
    space = ps.Space("reconstruction", "mechanism-sparsity", params=PLAIN)
    search_here(tmp_path, instantaneous(samples=200), space, trials=1, seeds=1)
    best = ps.Result(tmp_path).best
    assert np.shape(best.graph) == (3, 5, 5) and 0 <= best.test_scores["graph_auroc"] <= 1


def test_a_different_search_is_refused_with_the_difference(tmp_path, data, space):
    search_here(tmp_path, data, space, trials=1, seeds=0)
    before = (tmp_path / "record.jsonl").read_bytes()
    pinned = ps.Space(["multi-view", "contrastive"], [None, C.KL(weight=1)], params=PLAIN)
    for changes, message in [
        ({"steps": 11}, "steps was 10, now 11"),
        ({"seed": 1}, "seed was 0, now 1"),
        ({"space": pinned}, r"kl.weight was loguniform\(0.001, 1\), now 1.0"),
        ({"space": ps.Space("masked", "kl", params=PLAIN)}, "the task multi-view is gone"),
        ({"data": ps.Data.from_arrays(*views_arrays(seed=1), layout="views")}, "fingerprint was"),
        ({"data": data.scoring(["z0"])}, "scored factors"),
    ]:
        with pytest.raises(ps.InputError, match=f"different search.*{message}"):
            ps.tune(**{"data": data, "space": space, "steps": 10} | changes, out=tmp_path)
    assert (tmp_path / "record.jsonl").read_bytes() == before


def test_a_second_search_in_one_folder_is_refused(tmp_path, data, space):
    plan, _ = make_plan(data, space, steps=10)
    with claim(tmp_path, plan), pytest.raises(ps.InputError, match="Another search is running"):
        ps.tune(data, space, out=tmp_path, steps=10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: [], "damaged at line 1"),
        (lambda lines: lines[:2] + lines[3:], "damaged at line 3"),
        (lambda lines: [lines[0], lines[1].replace('"seed": 1000', '"seed": 1001'), *lines[2:]], "damaged at line 2"),
        (lambda lines: [json.dumps({"format_version": 99}) + "\n"], "version 99.*Upgrade pairsmith"),
    ],
)
def test_damage_is_reported_and_never_restarted(tmp_path, data, space, damage, message):
    search_here(tmp_path, data, space, trials=1, seeds=0)
    record = tmp_path / "record.jsonl"
    damaged = "".join(damage(record.read_text().splitlines(keepends=True)))
    record.write_text(damaged)
    for attempt in (lambda: ps.Result(tmp_path), lambda: ps.tune(data, space, out=tmp_path, steps=10)):
        with pytest.raises(ps.InputError, match=message):
            attempt()
    assert record.read_text() == damaged


def test_a_long_search_keeps_its_study_small_and_its_best_trial_in_it(tmp_path, data, monkeypatch):
    monkeypatch.setattr("pairsmith.search.scheduling.proposals.MOST_REMEMBERED", 8)
    monkeypatch.setattr("pairsmith.search.scheduling.proposals.BEST_REMEMBERED", 2)
    space = ps.Space("masked", "l1", params=PLAIN)
    record = search_here(tmp_path, data, space, trials=20, seeds=0, steps=1)
    study = study_of(record, data, space)
    assert len(study.trials) <= 8 and study.best_value == record.history.ranked_trials()[0].score


@pytest.mark.slow
def test_equal_allocation_confirms_each_pairs_defaults_beside_its_best_trial(tmp_path, data, space):
    history = search_here(tmp_path, data, space, trials=12, seeds=1, allocation="equal").history
    leaders, defaults = {run.number for run in history.leaders().values()}, {0, 1, 2, 3}
    assert leaders != defaults and set(history.confirmed.finalists) == leaders | defaults
