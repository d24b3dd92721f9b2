import csv
import inspect
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import SMALL, cli, search_here, views_npz

import pairsmith as ps
from pairsmith.core._utils.options import options_of
from pairsmith.core.data.source import Source
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS
from pairsmith.spaces.search_file import SearchFile


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    root = tmp_path_factory.mktemp("cli")
    data = ps.read_data(views_npz(root / "data.npz"))
    search_here(root / "search", data, ps.Space("masked,contrastive,cpc", "none,kl", params=SMALL), trials=5)
    return root / "search"


def test_help_and_import_load_nothing_heavy():
    script = (
        "import sys, pairsmith.cli\n"
        "pairsmith.cli.app(['run', '--help'], standalone_mode=False)\n"
        "assert not {'ray', 'mlflow', 'torch', 'optuna'} & set(sys.modules)"
    )
    assert "--confirm-seeds" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_every_public_name_exists():
    assert all(getattr(ps, name) for name in ps.__all__)


def test_each_data_option_is_a_flag_a_key_and_a_keyword():
    helps = [cli(command, "--help").stdout for command in ("run", "inspect", "train")]
    for name in (each.name for each in options_of(Source)):
        assert all(f"--{name.replace('_', '-')} " in text for text in helps) and name in SearchFile.model_fields
        assert name in inspect.signature(ps.read_data).parameters and f"{name}: " in ps.read_data.__doc__
    with pytest.raises(TypeError, match="Did you mean 'factors'"):
        ps.read_data(factor="z")


@pytest.mark.parametrize(
    ("flags", "file", "expected"),
    [
        ("", "", {}),
        ("--backend local --no-prune --allow-edits", "", {"backend": "local", "prune": False, "allow_edits": True}),
        (
            "",
            "backend='local'\nprune=false\nallow-edits=true",
            {"backend": "local", "prune": False, "allow_edits": True},
        ),
        ("--trials 3", "no-prune=true\ntrials=9", {"prune": False, "trials": 3}),
    ],
)
def test_tune_gets_only_the_options_that_were_given(tmp_path, monkeypatch, flags, file, expected):
    seen = {}
    monkeypatch.setattr("pairsmith.search.tune.tune", lambda data, space, out, **rest: seen.update(rest) or sys.exit(7))
    (tmp_path / "s.toml").write_text(f"data = '{views_npz(tmp_path / 'd.npz')}'\n{file}")
    assert cli("run", "--config", tmp_path / "s.toml", *flags.split()).exit_code == 7 and seen == expected


def test_inspect():
    found = json.loads(cli("inspect", "sim:multiview", "--json").stdout)
    expected = {"samples": 10_000, "slots": 4, "features": 32, "layout": "views", "domains": 4, "warnings": []}
    assert found.items() >= expected.items() and len(found["factors"]) == 5
    assert found["fingerprint"] in cli("inspect", "sim:multiview").stdout


def test_list():
    found = json.loads(cli("list", "--json").stdout)
    names = {section: {entry["name"] for entry in entries} for section, entries in found.items()}
    assert (names["tasks"], names["constraints"]) == ({*TASKS}, {"none", *CONSTRAINTS})
    assert "paper-video" in names["presets"] and "sim:temporal" in names["data"]
    assert "masked.ratio = 0.25" in cli("list").stdout


@pytest.mark.slow
def test_show_in_every_format(searched):
    summary = json.loads(cli("show", searched, "--format", "json").stdout)
    best = summary["best"]
    assert best["interval"][0] <= best["test_mcc"] <= best["interval"][1]
    assert set(summary["floors"]) >= {"raw", "pca", "fastica", "untrained"} and len(summary["skipped"]) == 2
    rows = list(csv.DictReader(io.StringIO(cli("show", searched, "--format", "csv").stdout)))
    assert [float(row["test_mcc"]) for row in rows] == [pair["test_mcc"] for pair in summary["pairs"]]
    for format in ("table", "markdown", "latex"):
        text = cli("show", searched, "--format", format).stdout
        assert all(each in text for each in (f"{best['test_mcc']:.3f}", "FastICA", "strict", "cpc needs time steps"))


@pytest.mark.slow
def test_export_then_train_reproduces_the_score(searched, tmp_path):
    assert cli("export", searched, "--to", tmp_path / "a").exit_code == 0
    assert cli("train", tmp_path / "a" / "config.json", "--out", tmp_path / "b").exit_code == 0
    first, second = (ps.load(tmp_path / name).config.scores for name in "ab")
    assert (first["test"], first["validation"]) == (second["test"], second["validation"])
    assert cli("export", searched, "--to", tmp_path / "c", "--pair", "masked:kl").exit_code == 0
    assert ps.load(tmp_path / "c").config.label == "masked × kl"


@pytest.mark.slow
def test_a_flag_on_train_changes_one_role_and_keeps_the_rest(tmp_path):
    table = tmp_path / "table.csv"
    np.savetxt(table, np.random.default_rng(0).normal(size=(60, 4)), delimiter=",", header="a,b,f,g", comments="")
    ps.train(ps.Config(task="masked", steps=2), ps.read_data(table, factors="f,g"), out=tmp_path / "a")
    result = cli("train", tmp_path / "a", table, "--score", "g", "--out", tmp_path / "b")
    card = ps.load(tmp_path / "b").config.data
    assert (card.features, card.scored) == (["a", "b"], ["g"]) and "Warning: No --observations" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run dta.npz", "Did you mean 'data.npz'"),
        ("run bare.npz --metric mcc", "no factors to score"),
        ("run data.npz --factors factor", "Did you mean 'factors'"),
        ("run data.npz --tasks maskd", "Did you mean 'masked'"),
        ("run data.npz --tasks cpc", "no valid pair"),
        ("run data.npz --preset paper", "Unknown preset"),
        ("run data.npz --metric mmc", "Did you mean 'mcc'"),
        ("run data.npz --metric block-gap", "two or more blocks"),
        ("run data.npz --allocation equals", "Did you mean 'equal'"),
        ("run data.npz --set kl.weight=uniform(1,0.1)", "reversed"),
        ("run data.npz --trials 0", "trials must be a whole number of at least 1"),
        ("run data.npz --config none.toml", "no config file"),
        ("run data.npz --out .", "holds other files"),
        ("run data.npz --out data.npz/x", "is a file"),
        ("show .", "holds no search"),
        ("export nowhere --to x", "no search folder"),
        ("train data.npz --out x", "as a config"),
        ("ui .", "holds no search"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    views_npz("data.npz")
    np.savez("bare.npz", x=np.eye(50))
    result = cli(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare.npz", "data.npz"]
