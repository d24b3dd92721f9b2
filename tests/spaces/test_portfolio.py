import numpy as np
from helpers import SMALL, search_here

import pairsmith as ps
from pairsmith.search.state.planning import make_plan
from pairsmith.spaces.portfolio import PORTFOLIO, starts
from pairsmith.trials.conformance import small_data


def in_time(samples):
    return ps.Data.from_arrays(np.random.default_rng(0).normal(size=(samples, 3, 2)), layout="time")


def test_every_start_is_of_a_default_pair_and_within_its_ranges():
    x = np.random.default_rng(0).normal(size=(60, 3))
    plans = [make_plan(data, ps.Space())[0] for data in (*small_data(), ps.Data.from_arrays(x, x))]
    planned = [(pair.task, pair.constraint, each) for plan in plans for pair in plan.pairs for each in pair.starts]
    for start in PORTFOLIO:
        own = [each for task, constraint, each in planned if (task, constraint) == (start.task, start.constraint)]
        assert any(each.items() >= start.params.items() for each in own), start


def test_what_the_user_pins_holds_and_starts_that_coincide_run_once():
    data = small_data()[0]
    [pair] = ps.Space("neighbours", "none", params={"input.scaling": "quantile", "model.spare": 1}).pairs(data)[0]
    assert starts(pair, data) == [pair.defaults(data)]


def test_no_pair_gets_a_head_start_in_a_list_of_the_users_or_a_fair_table(data):
    for plan, _ in (make_plan(data, ps.Space("proximity")), make_plan(data, ps.Space(), allocation="equal")):
        assert not any(pair.starts for pair in plan.pairs)


def test_every_pair_has_a_trial_before_any_has_its_second_start(tmp_path, data):
    space = ps.Space(params=SMALL | {"readout.kind": "none", "input.scaling": "standard"})
    history = search_here(tmp_path, data, space, trials=11, seeds=0, steps=1).history
    pairs, first = history.plan.pairs, history.trials[0].config
    assert {run.config.label for run in history.trials[: len(pairs)]} == {pair.label for pair in pairs}
    assert (
        next(pair for pair in pairs if pair.label == first.label).starts[0].items()
        >= {key: value for key, value in first.params.items() if key != "readout.kind"}.items()
    )
    for pair in (pair for pair in pairs if pair.starts):
        spares = [run.config.params["model.spare"] for run in history.trials if run.config.label == pair.label]
        assert spares == [each["model.spare"] for each in pair.starts]


def test_small_data_gets_fewer_steps():
    steps = [make_plan(in_time(samples), ps.Space())[0].steps for samples in (100, 10_000, 40_000)]
    assert steps == [1000, 2700, 8000]
