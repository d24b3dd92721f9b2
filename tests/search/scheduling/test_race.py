"""The race of the finalists and the early end of trials, with scores that are given instead of trained."""

import random
from statistics import fmean

import pytest
from helpers import PLAIN

import pairsmith as ps
from pairsmith.core.datasets.simulators import temporal
from pairsmith.search.progress import Display
from pairsmith.search.results.summarising import standings
from pairsmith.search.scheduling.messages import Report
from pairsmith.search.scheduling.pruning import Plateau
from pairsmith.search.scheduling.scheduler import Scheduler
from pairsmith.search.state.folder import claim
from pairsmith.search.state.history import Point
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.planning import make_plan

SPACE = ps.Space("masked", "none,kl,l1,invariance", params=PLAIN)
#: For each constraint, the score of its search trial and then those of five fresh seeds.
SCORES = {
    "none": [0.60, 0.61, 0.59, 0.60, 0.62, 0.60],
    "kl": [0.90, 0.91, 0.90, 0.89, 0.90, 0.90],
    "l1": [0.90, 0.90, 0.90, 0.89, 0.89, 0.90],
    "invariance": [0.80, 0.81, 0.80, 0.80, 0.79, 0.80],
}
LUCKY_AT_FIRST = SCORES | {"kl": [0.90, 0.91, 0.5, 0.5, 0.5, 0.5], "l1": [0.3] * 6}


def report_of(job, scores, seconds=1.0):
    if job.kind == "baselines":
        return Report("complete", test={})
    score = scores[job.config.constraint][0 if job.kind == "trial" else 1 + job.config.seed]
    if score is None:
        return Report("diverged")
    # The test scores point the other way, and must decide nothing.
    test = None if job.kind == "trial" else {"mcc": 1 - score}
    return Report("complete", [Point(1, score, {})], seconds=seconds, test=test)


def search(folder, data, scores, workers=1, order=0, stop_after=None, seeds=5, **options):
    """Drive a scheduler as `workers` workers would whose jobs end in a random order. Return its history."""
    plan, pairs = make_plan(data, SPACE, steps=1, **options)
    with claim(folder, plan) as record:
        scheduler, running, draw = Scheduler(record, pairs, data, Budget(4, seeds)), [], random.Random(order)
        while scheduler.has_work() and stop_after != 0:
            while len(running) < workers and (job := scheduler.next_job()):
                running.append(job)
            job = running.pop(draw.randrange(len(running)))
            scheduler.take(job.name, report_of(job, scores))
            stop_after = stop_after and stop_after - 1
    return record.history


def table(history):
    return [(row.pair.constraint, [run.score for run in row.confirmed.runs]) for row in standings(history)]


def seeds_by_rank(history):
    return [(name, len(scores)) for name, scores in table(history)]


def test_the_winner_and_its_close_rival_get_every_seed_and_the_others_one(tmp_path, data):
    history = search(tmp_path, data, SCORES)
    assert seeds_by_rank(history) == [("kl", 5), ("l1", 5), ("invariance", 1), ("none", 1)]
    assert sum(run.kind == "confirmation" for run in history.runs.values()) == 12


def test_under_equal_allocation_every_pair_gets_every_seed(tmp_path, data):
    assert [seeds for _, seeds in seeds_by_rank(search(tmp_path, data, SCORES, allocation="equal"))] == [5] * 4


def test_a_pair_that_was_dropped_returns_when_the_leader_falls_back(tmp_path, data):
    history = search(tmp_path, data, LUCKY_AT_FIRST)
    truly_best = max(LUCKY_AT_FIRST, key=lambda name: fmean(LUCKY_AT_FIRST[name][1:]))
    assert seeds_by_rank(history)[0] == (truly_best, 5) == ("invariance", 5)


def test_a_leader_that_diverges_loses(tmp_path, data):
    history = search(tmp_path, data, SCORES | {"kl": [0.99, 0.99, None, None, None, None]})
    assert seeds_by_rank(history)[0] == ("l1", 5)


@pytest.mark.slow
@pytest.mark.parametrize("scores", [SCORES, LUCKY_AT_FIRST])
def test_neither_workers_nor_timing_nor_stops_change_the_result(tmp_path, data, scores):
    expected = table(search(tmp_path / "alone", data, scores))
    for workers in (2, 5, 40):
        while (history := search(tmp_path / str(workers), data, scores, workers, workers, 3)).confirmed is None:
            pass
        history = search(tmp_path / str(workers), data, scores, workers)
        assert table(history) == expected and all(run.state != "running" for run in history.runs.values())


def test_more_seeds_take_none_away(tmp_path, data):
    before = dict(seeds_by_rank(search(tmp_path, data, LUCKY_AT_FIRST, seeds=3)))
    after = seeds_by_rank(search(tmp_path, data, LUCKY_AT_FIRST, seeds=5))
    assert after[0][1] == 5 and all(seeds >= before[name] for name, seeds in after)


def test_no_worker_waits_for_a_stage_to_end_and_baselines_run_beside_the_trials(tmp_path, data):
    plan, pairs = make_plan(data, SPACE, steps=1)
    with claim(tmp_path, plan) as record:
        scheduler, kinds = Scheduler(record, pairs, data, Budget(8, 5)), []
        while (job := scheduler.next_job()).kind != "confirmation":
            kinds.append(job.kind)
            scheduler.take(job.name, report_of(job, SCORES))
        assert kinds == ["trial"] * 4 + ["baselines"] + ["trial"] * 4
        first_stage = len(scheduler.race.unended())
        assert len({scheduler.next_job().name for _ in range(first_stage + 4)}) == first_stage + 4


def test_only_a_pruned_pair_that_could_win_is_trained_to_its_end(tmp_path, data):
    # Each rises by 0.1 after the first rung. Only kl is within that of the best.
    at_first = {"invariance": 0.8, "none": 0.5, "kl": 0.85, "l1": 0.6}
    plan, pairs = make_plan(data, SPACE, steps=10)
    with claim(tmp_path, plan) as record:
        scheduler = Scheduler(record, pairs, data, Budget(4, 1))
        while (job := scheduler.next_job()).kind != "confirmation":
            name, is_whole = job.config.constraint, job.name == "trial-0" or record.history.runs[job.name].promoted
            points = [Point(2, at_first[name], {}), Point(10, at_first[name] + 0.1, {})]
            scheduler.take(job.name, Report("complete", points) if is_whole else Report("pruned", points[:1]))
    assert [run.config.constraint for run in record.history.trials if run.promoted] == ["kl"]


def ends_at(plateau, steps, score_at):
    curve = [Point(step, score_at(step), {}) for step in range(steps // 10, steps + 1, steps // 10)]
    return next((curve[count - 1].step for count in range(1, 10) if plateau.is_reached(curve[:count])), steps)


def test_a_trial_ends_when_it_has_levelled_off_but_not_while_it_rises(data):
    plateau = Plateau.of(SPACE.pairs(data)[0][0].parts(data), 2000)
    assert ends_at(plateau, 2000, lambda step: 0.9 * min(step / 600, 1)) == 1200
    assert ends_at(plateau, 2000, lambda step: 0.9 + step / 100_000) == 2000


@pytest.mark.parametrize("steps", [600, 1000, 2000, 8000])
def test_the_flat_start_of_a_transition_prior_is_not_taken_for_an_end(steps):
    data = temporal(samples=200)
    plateau = Plateau.of(ps.Space("reconstruction", "tdrl").pairs(data)[0][0].parts(data), steps)
    assert ends_at(plateau, steps, lambda step: 0.5 + max(step - 550, 0) / 20_000) == steps


@pytest.mark.parametrize(("seconds", "is_long"), [(10.0, False), (3000.0, True)])
def test_progress_never_goes_back_and_a_long_search_says_so(tmp_path, data, capsys, monkeypatch, seconds, is_long):
    monkeypatch.setattr("pairsmith.search.progress.SECONDS_PER_ESTIMATE", 0)
    plan, pairs = make_plan(data, SPACE, steps=1)
    with claim(tmp_path, plan) as record:
        display = Display(record.history, Budget(4, 5), enabled=True)
        scheduler = Scheduler(record, pairs, data, Budget(4, 5), lambda run: display.update(run, scheduler.race))
        while job := scheduler.next_job():
            scheduler.take(job.name, report_of(job, LUCKY_AT_FIRST, seconds))
        display.writing_the_report()
    lines = capsys.readouterr().err.splitlines()
    shares = [int(line[1 : line.index("%")]) for line in lines if line.startswith("[")]
    assert shares == sorted(shares) and shares[0] < 20 and 90 < shares[-1] < 100
    assert [number for number, line in enumerate(lines) if "--trials" in line] == ([0] if is_long else [])
