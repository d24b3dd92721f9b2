"""Labels, and one part that stands twice."""

import pytest
from helpers import PLAIN, cli, search_here, shown

import pairsmith as ps
from pairsmith.constraints import KL
from pairsmith.spaces.search_file import read_search_file


def weights(space, data):
    return {pair.names["constraint"]: pair.settings(data).get("kl.weight") for pair in space.pairs(data)[0]}


@pytest.mark.parametrize(
    "constraints",
    [
        {"bare": None, "λ=0.1": KL(weight=0.1), "any": [KL(weight=ps.uniform(1, 2)), "l1"]},
        {"bare": "none", "λ=0.1": "kl(weight=0.1)", "any": "kl(weight=uniform(1, 2)) + l1"},
        "bare=none, λ=0.1=KL(weight=1e-1), any = kl(weight=uniform(1e+0,2))+l1",
    ],
)
def test_each_way_to_label_gives_the_same_rows(constraints, data):
    assert weights(ps.Space("masked", constraints), data) == {"bare": None, "λ=0.1": 0.1, "any": ps.uniform(1, 2)}


def test_a_part_twice_is_called_by_its_settings_which_params_leave_alone(data):
    space = ps.Space("masked", [KL(weight=0.1), "kl(weight=1)", "kl"], params={"kl.weight": 0.5})
    assert weights(space, data) == {"kl(weight=0.1)": 0.1, "kl(weight=1.0)": 1, "kl": 0.5}


def test_labels_in_an_options_file(tmp_path, data):
    (tmp_path / "s.toml").write_text('[constraints]\n"Weak prior" = "kl(weight=0.1)"\nBare = "none"')
    constraints = read_search_file(str(tmp_path / "s.toml"))["constraints"]
    assert weights(ps.Space("masked", constraints), data) == {"Weak prior": 0.1, "Bare": None}


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ("kl(weight=0.1),kl(weight=1e-1)", "listed twice"),
        ("a=kl,a=l1", "'a' is listed twice"),
        ("kl(weight=0.1)+kl(weight=1)", "twice in one sum"),
        ("kl(0.1)", "Name each setting"),
        ("kl(wieght=0.1)", "Did you mean '(kl.)?weight'"),
        ("kl(weight=0.1,l1", "parenthes"),
        ("kl(weight=-1)", "kl.weight"),
        ("weak=", "after the label"),
        ({"two\nlines": "kl"}, "on one line"),
    ],
)
def test_bad_entries(constraints, message):
    with pytest.raises(ps.InputError, match=message):
        ps.Space("masked", constraints)


@pytest.mark.slow
def test_an_ablation_is_searched_resumed_compared_and_exported_by_its_labels(tmp_path, data):
    space = ps.Space({"MAE: 1/2": "masked(ratio=0.5)"}, "kl(weight=0.1),kl(weight=0.5)", params=PLAIN)
    for trials in (2, 4):
        search_here(tmp_path / "out", data, space, trials=trials, steps=2, seeds=1, allocation="equal")
    rows = {row["constraint"]: row for row in shown(tmp_path / "out")["pairs"]}
    for weight in (0.1, 0.5):
        row = rows[f"kl(weight={weight})"]
        assert (row["task"], row["parts"], row["trials"]) == ("MAE: 1/2", ["masked", "kl"], 2)
        assert row["params"]["kl.weight"] == weight
    assert "MAE: 1/2 × β=0.5" in cli("compare", tmp_path / "out", "--label", "kl(weight=0.5)=β=0.5").stdout
    cli("export", tmp_path / "out", "--pair", "MAE: 1/2:kl(weight=0.5)", "--to", tmp_path / "best")
    again = ps.train(tmp_path / "best", data).config
    assert (again.task, again.label) == ("masked", "MAE: 1/2 × kl(weight=0.5)")
    assert again.scores["test"]["mcc"] == rows["kl(weight=0.5)"]["test_mcc"]
