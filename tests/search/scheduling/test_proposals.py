"""Samplers, pruning and finalists."""

from types import SimpleNamespace

import numpy as np
import optuna
import pytest
from helpers import PLAIN, search_here, shown

import pairsmith as ps
from pairsmith.search.scheduling.messages import Report
from pairsmith.search.scheduling.pruning import Pruner
from pairsmith.search.scheduling.scheduler import Scheduler
from pairsmith.search.state.folder import claim
from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.planning import make_plan

PINNED = PLAIN | {"optimizer.kind": "adamw", "optimizer.lr": 0.01}


def proposed(folder, data, space, trials, sampler=None):
    """The configs of a search in which the first is the best, with nothing trained."""
    plan, pairs = make_plan(data, space, steps=1)
    with claim(folder, plan) as record:
        scheduler = Scheduler(record, pairs, data, Budget(trials, 0), sampler=sampler)
        while len(record.history.trials) < trials:
            job = scheduler.next_job()
            scheduler.take(job.name, Report("complete", [Point(1, 1 / len(record.history.trials), {})]))
    return [run.config for run in record.history.trials]


@pytest.mark.parametrize("resumed_at", [None, 7])
def test_no_config_is_trained_twice_while_a_new_one_exists(tmp_path, data, resumed_at):
    grid = {"l1.weight": ps.choice(0.01, 0.1, 0.3), "model.depth": ps.uniform(1, 3)}
    space = ps.Space("reconstruction", ["l1", None], params=PINNED | grid)
    if resumed_at:
        proposed(tmp_path, data, space, resumed_at)
    configs = [(each.label, str(each.params)) for each in proposed(tmp_path, data, space, 14)]
    assert len(set(configs[:12])) == 12 == len(set(configs))


def test_every_value_of_a_choice_is_tried_though_other_parameters_vary(tmp_path, data):
    values = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
    configs = proposed(tmp_path, data, ps.Space("masked", "l1", params={"l1.weight": ps.choice(*values)}), 6)
    assert {each.params["l1.weight"] for each in configs} == set(values)


def test_a_users_sampler_proposes_with_a_new_seed_each_time(tmp_path, data):
    seeds = []

    class Lowest(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            value = super().sample_independent(study, trial, name, distribution)
            return distribution.low if name.startswith("masked.ratio") else value

    configs = proposed(tmp_path, data, ps.Space("masked", "l1"), 4, lambda seed: seeds.append(seed) or Lowest(seed))
    assert [each.params["masked.ratio"] for each in configs] == [0.25, 0.05, 0.05, 0.05] and len(set(seeds)) == 3


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("kind", ["NSGAIISampler", "QMCSampler", "BruteForceSampler"])
def test_optunas_other_samplers_work(tmp_path, data, kind):
    space = ps.Space("reconstruction", "l1", params=PINNED | {"l1.weight": ps.choice(0.01, 0.1, 0.3)})
    configs = proposed(tmp_path, data, space, 4, lambda seed: getattr(optuna.samplers, kind)(seed=seed))
    assert {each.params["l1.weight"] for each in configs} == {0.01, 0.1, 0.3}


@pytest.mark.slow
def test_without_pruning_every_trial_runs_to_its_end_and_the_plan_holds_both_choices(tmp_path, data, space):
    options = {"prune": False, "sampler": optuna.samplers.RandomSampler}
    search_here(tmp_path, data, space, trials=6, seeds=0, **options)
    assert {(trial["state"], trial["step"]) for trial in shown(tmp_path)["trials"]} == {("complete", 10)}
    for change, message in [
        ({"prune": True}, "pruning was off, now on"),
        ({"sampler": None}, "the sampler was RandomSampler, now pairsmith's own"),
        ({"sampler": optuna.samplers.RandomSampler()}, "must be a function of a seed"),
        ({"sampler": lambda seed: seed}, "not an Optuna sampler"),
        ({"backend": "lokal"}, "Did you mean 'local'"),
        ({"backend": "local", "workers": 2}, "one trial at a time"),
    ]:
        with pytest.raises(ps.InputError, match=message):
            ps.tune(data, space, out=tmp_path, steps=10, **options | change)


@pytest.mark.slow
def test_the_pruner_decides_as_rays_asha_does(data, space):
    from ray.tune.schedulers import ASHAScheduler

    plan = make_plan(data, space, steps=100)[0]
    pruner, asha = Pruner(plan, 0), ASHAScheduler("step", "score", "max", 101, plan.first_rungs[0], 3)
    decisions = []
    for number, scores in enumerate(np.random.default_rng(0).integers(12, size=(200, 2)).cumsum(1)):
        asha.on_trial_add(None, trial := SimpleNamespace(trial_id=str(number)))
        curve = []
        for step, score in zip(plan.rungs(0), scores, strict=True):
            curve.append(Point(step, score, {}))
            decisions.append(asha.on_trial_result(None, trial, {"step": step, "score": score}) == asha.CONTINUE)
            assert pruner.keeps(str(number), curve) == decisions[-1]
            if not decisions[-1]:
                break
    assert 0.2 < np.mean(decisions) < 0.6


@pytest.mark.slow
def test_a_pruned_finalist_that_may_win_runs_to_its_end_as_if_never_stopped(tmp_path, data, space):
    history = search_here(tmp_path / "pruned", data, space, trials=4, seeds=1).history
    promoted = [run for run in history.trials if run.promoted]
    unpruned = search_here(tmp_path / "whole", data, space, trials=4, seeds=0, prune=False).history
    assert promoted
    for run in promoted:
        assert [point.score for point in run.curve] == [point.score for point in unpruned.runs[run.name].curve]
