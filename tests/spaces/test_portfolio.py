from dataclasses import replace

import numpy as np
import pytest
from helpers import SMALL, search_here
from portfolio import greedy

import pairsmith as ps
from pairsmith.search.state.planning import make_plan
from pairsmith.spaces.portfolio import Start, fitted, kind_of, shipped
from pairsmith.trials.checks.conformance import small_data


def in_time(samples):
    return ps.Data.from_arrays(np.random.default_rng(0).normal(size=(samples, 3, 2)), layout="time")


def test_every_start_is_of_a_default_pair_and_within_its_ranges():
    x = np.random.default_rng(0).uniform(size=(60, 200))
    z, images = x[:, :3] + x[:, 3:6], np.random.default_rng(0).integers(256, size=(60, 3, 8, 8, 3), dtype=np.uint8)

    def pixels(images, **options):
        return ps.Data.from_arrays(images, z, backbone="none", **options)

    examples = [
        *small_data(),
        ps.Data.from_arrays(x, z),
        ps.Data.from_arrays(x, z, domains=x[:, 0] > 0.5),
        pixels(images[:, 0], domains=x[:, 0] > 0.5),
        pixels(images[:, :2], layout="views", intervened=x[:, :3] > 0.5),
        pixels(images[:, :2], layout="views"),
        pixels(images, layout="views"),
        replace(pixels(images, layout="time"), intervened=x[:, :9].reshape(60, 3, 3) > 0.5),
    ]
    planned = [(kind_of(data), *trial) for data in examples for trial in make_plan(data, ps.Space())[0].portfolio]
    for kind, starts in shipped().items():
        for start in starts:
            own = [params for *key, params in planned if key == [kind, start.label]]
            assert any(params.items() >= start.params.items() for params in own), start


def test_what_the_user_pins_holds_and_starts_that_coincide_run_once():
    data = small_data()[0]
    [pair] = ps.Space("neighbours", "none", params={"input.scaling": "quantile", "model.spare": 1}).pairs(data)[0]
    starts = [Start(**pair.names, spare=2), Start(**pair.names, params={"input.scaling": "none"})]
    assert fitted([*starts, Start(task="masked", constraint="none")], [pair], data) == [
        (pair.label, pair.defaults(data))
    ]


def test_no_pair_gets_a_head_start_in_a_list_of_the_users_or_a_fair_table(data):
    for plan, _ in (make_plan(data, ps.Space("proximity")), make_plan(data, ps.Space(), allocation="equal")):
        assert not plan.portfolio


@pytest.mark.parametrize("sittings", [[16], [3, 16]])
def test_the_portfolio_runs_in_its_order_and_then_the_other_pairs(tmp_path, data, sittings):
    space = ps.Space(params=SMALL | {"readout.kind": "none"})
    for trials in sittings:
        history = search_here(tmp_path, data, space, trials=trials, seeds=0, steps=1).history
    first, ran = history.plan.portfolio, [(run.config.label, run.config.params) for run in history.trials]
    others = {pair.label for pair in history.plan.pairs} - dict(first).keys()
    assert len(first) > 3 and ran[: len(first)] == first
    assert {label for label, _ in ran[len(first) :][: len(others)]} == others


def test_the_greedy_order_covers_every_data_set_before_it_repeats_one():
    scores = np.array([[0.9, 0.1], [0.89, 0.1], [0.6, 0.6], [0.1, 0.8], [0.0, 0.0]])
    assert greedy(scores) == [2, 0, 3, 1, 4]


def test_small_data_gets_fewer_steps():
    steps = [make_plan(in_time(samples), ps.Space())[0].steps for samples in (100, 10_000, 40_000)]
    assert steps == [1000, 2700, 8000]
