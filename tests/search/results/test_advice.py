"""The commands that end the report do what it says."""

import html
import re
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import PLAIN, Crash, cli, events, search_here, shown, untracked, views_arrays

import pairsmith as ps
from pairsmith.search.results.commands import run_command
from pairsmith.search.results.report import advice, analysis
from pairsmith.search.results.summarising import summarise
from pairsmith.search.state.planning import make_plan
from pairsmith.search.state.record import Record
from pairsmith.spaces.notation import parse_settings

#: The default λ of 0.01 is at this range's end, and a pair's first trial takes it.
AT_THE_EDGE = PLAIN | {"kl.weight": ps.loguniform(1e-3, 1e-2)}


def steps_of(folder):
    history = Record(folder).history
    return dict(advice.next_steps(history, summarise(history, str(folder))))


def follow(command):
    """Run it with the words that a real shell makes of it."""
    said = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, text=True, check=True).stdout
    program, *words = said.split("\0")[:-1]
    with untracked():
        done = cli(*words, *["--backend", "local"] * (words[0] == "run"))
    assert program == "pairsmith" and done.exit_code == 0, done.output


@pytest.mark.slow
def test_the_reports_commands_export_widen_and_add_seeds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, z = views_arrays()
    pd.DataFrame(np.c_[x[:, 0], z], columns=[*"abcdef", "it's", "$(z)", "<z>"]).to_csv("my `d`.csv", index=False)
    data, out = ps.read_data("my `d`.csv", factors=["it's", "$(z)", "<z>"]), tmp_path / "a; b's"
    space = ps.Space({"<b>$MAE": "masked"}, {"it's (weak)": "kl(capacity_max=0)"}, params=AT_THE_EDGE)
    search_here(out, data, space, trials=1, steps=2, seeds=0, seed=3, metric="r2", prune=False)
    page = ps.Result(out).report().read_text()
    assert "0 fresh seeds" not in page and "<b>$MAE" not in page and page.endswith("</pre></div>")
    _, export, widen, confirm = map(html.unescape, re.findall("<pre>(.*?)</pre>", page))

    follow(export)
    assert ps.load("best").config.label == "<b>$MAE × it's (weak)"
    follow(f"{widen} --trials 2 --confirm-seeds 0")
    wider = Record(tmp_path / "a; b's-wider").history
    assert wider.inherited == 1 and wider.plan.pairs[0].settings["kl.weight"] == "loguniform(0.001, 0.1)"
    before = len(events(out))
    follow(confirm)
    assert shown(out)["confirm_seeds"] == 5
    assert {event.get("kind") for event in events(out)[before:]} == {None, "confirmation"}


@pytest.mark.slow
def test_a_search_of_arrays_is_advised_in_python_and_a_tie_asks_for_seeds(tmp_path, data):
    space = ps.Space("masked", "a=kl,b=kl", params=AT_THE_EDGE)
    with pytest.raises(Crash):
        search_here(tmp_path, data, space, trials=2, steps=4, crash_after=1)
    assert [why.split(",")[0] for why in steps_of(tmp_path)] == ["Continue the search"]
    search_here(tmp_path, data, space, trials=2, steps=4)
    (_, _), (_, widen), (why, seeds) = steps_of(tmp_path).items()
    assert "'kl.weight': 'loguniform(0.001, 0.1)'" in widen and f"start_from={str(tmp_path)!r}" in widen
    assert "tied with masked × " in why and "trials=2, confirm_seeds=5" in seeds


class Stop(Exception):
    pass


def planned_by(command, monkeypatch):
    def tune(data, space, **options):
        options.pop("out")
        raise Stop(make_plan(data, space, **options)[0])

    monkeypatch.setattr(ps, "tune", tune, raising=False)
    with pytest.raises(Stop) as stopped:
        cli(*shlex.split(command)[1:])
    return stopped.value.args[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "space",
    [
        {"params": {"optimizer.kind": ps.choice("soap", "adamw")}},
        {"preset": "paper-sparsity", "params": {"kl.capacity_max": 2}},
        {"tasks": "masked(ratio=0.5),masked(ratio=uniform(0.1,0.2))", "constraints": "kl(weight=1),kl(weight=2)+l1"},
    ],
)
def test_a_command_plans_the_search_that_it_came_from(space, tmp_path, monkeypatch):
    x, z = views_arrays()
    np.savetxt(tmp_path / "d.csv", np.c_[x[:, 0], z], delimiter=",")
    data = ps.read_data(tmp_path / "d.csv", header=0, factors="6,7,8")
    plan = make_plan(data, ps.Space(**space), seed=2, prune=False)[0]
    assert planned_by(run_command(plan, {}), monkeypatch).model_dump(exclude={"id"}) == plan.model_dump(exclude={"id"})


def test_a_switch_takes_no_value_and_a_name_with_a_comma_needs_python(tmp_path):
    x, z = views_arrays()
    frame = pd.DataFrame(np.c_[x[:, 0], z[:, :2]], columns=[*"abcdef", "z", "y, m"])
    frame.rename(index="s{}".format).T.to_csv(tmp_path / "d.csv")
    plain, comma = (
        run_command(
            make_plan(ps.read_data(tmp_path / "d.csv", transpose=True, factors=[name]), ps.Space("masked", "kl"))[0], {}
        )
        for name in ("z", "y, m")
    )
    assert " --transpose --tasks " in plain and comma is None


def test_widening_leaves_the_other_rows_of_an_ablation_alone(monkeypatch):
    space = ps.Space("masked", "low=kl(weight=uniform(0,1)),high=kl(weight=uniform(5,6))")
    plan = make_plan(ps.read_data("sim:additive"), space)[0]
    wider = planned_by(run_command(plan, {"kl.weight": ("uniform(0, 1)", "uniform(0, 2)")}), monkeypatch)
    assert [pair.settings["kl.weight"] for pair in wider.pairs] == ["uniform(0, 2)", "uniform(5, 6)"]


@pytest.mark.parametrize(
    ("key", "searched", "upper", "wider"),
    [
        ("kl.weight", "loguniform(0.01, 1)", False, "loguniform(0.001, 1)"),
        ("masked.ratio", "uniform(0.1, 0.8)", True, "uniform(0.1, 0.975)"),
        ("kl.capacity_max", "uniform(1, 5)", False, "uniform(0, 5)"),
        ("masked.ratio", "uniform(0.5, 0.99)", True, "None"),
    ],
)
def test_a_wider_range_stays_within_its_parameters_limits(key, searched, upper, wider):
    span = parse_settings({key: searched})[key]
    value = float(span.high if upper else span.low)
    config = ps.Config(task="masked", constraints=["kl"], params={key: value}, steps=1)
    assert str(advice._wider(analysis.Edge(key, value, span, upper), config)) == wider
