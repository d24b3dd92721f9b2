"""A program written for release 0.3.1, and what releases 0.3.1 and 0.4.0 stored."""

import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, search_here, shown, tune_untracked

import pairsmith as ps

SAMPLE = ROOT / "tests" / "samples" / "release-0.3.1"
EXPECTED = json.loads((SAMPLE / "expected.json").read_text())
TABLE = pd.read_csv(SAMPLE / "table.csv")
SPACE = ps.Space(params={"model.width": 4, "optimizer.batch_size": 16})
# SOAP carries the last bits of a sum into the third decimal, and those differ between processors.
ACROSS_PROCESSORS = 0.02
AS_THEN = {"readout.kind": "none", "input.scaling": "standard", "model.spare": 0, "mlp.linear": False}


@pytest.fixture
def data():
    return ps.read_data(TABLE, observations="a,b,c,d", factors="u,v,kind", domain="site")


def assert_holds(found, expected):
    """`found` has all that `expected` has, and may have more keys."""
    if isinstance(expected, dict):
        for key in expected:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for each, wanted in zip(found, expected, strict=True):
            assert_holds(each, wanted)
    else:
        assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:There is no mig score")
def test_the_program_runs(tmp_path, shared_ray, capsys):
    runpy.run_path(SAMPLE / "program.py")["main"](tmp_path)
    assert "ran to its end" in capsys.readouterr().out


def assert_shows(folder, expected):
    """The recorded figures stand. Their intervals are worked out anew, and may cover more than they did."""
    found = shown(folder)
    for key in ("floors", "ceiling"):
        assert found[key] == expected[key]
    for key, figures in (("pairs", ("test_mcc", "test_r2", "validation")), ("trials", ("score", "step", "params"))):
        assert_holds(
            found[key], [{name: row[name] for name in ("task", "constraint", *figures)} for row in expected[key]]
        )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_finished_search_shows_what_it_showed_and_says_what_was_wrong():
    assert_shows(SAMPLE / "finished", EXPECTED["shown"])
    result = ps.Result(SAMPLE / "finished")
    assert "picked its columns on test data" in " ".join(result.table().split())
    np.testing.assert_allclose(result.best.load().encode(TABLE[:3]), EXPECTED["codes"], atol=1e-5)


def test_the_same_call_returns_a_finished_search_whose_scores_were_defined_otherwise(tmp_path, data):
    folder = shutil.copytree(SAMPLE / "finished", tmp_path / "search")
    before = contents(folder)
    result = ps.tune(data, SPACE, out=folder, trials=14, steps=10, confirm_seeds=1)
    assert result.best.test_mcc == EXPECTED["shown"]["best"]["test_mcc"] and contents(folder) == before


def test_its_config_retrains_with_no_readout_standard_scaling_and_no_spare_width(data):
    again = ps.train(ps.Result(SAMPLE / "finished").best.config, data)
    assert again.config.params.items() >= AS_THEN.items()
    np.testing.assert_allclose(again.encode(TABLE[:3]), EXPECTED["codes"], atol=ACROSS_PROCESSORS / 4)


@pytest.mark.parametrize(("name", "trials"), [("unfinished", 14), ("finished", 20)])
def test_a_search_whose_scores_were_defined_otherwise_cannot_go_on(tmp_path, data, name, trials):
    folder = shutil.copytree(SAMPLE / name, tmp_path / "search")
    before = contents(folder)
    with pytest.raises(ps.InputError, match=r"correlation ratio.*untouched.*new --out"):
        search_here(folder, data, SPACE, trials=trials, seeds=1)
    assert contents(folder) == before and ps.Result(folder).trials


def test_it_cannot_take_on_a_readout_halfway(tmp_path, data):
    folder = shutil.copytree(SAMPLE / "unfinished", tmp_path / "search")
    space = ps.Space(params={"model.width": 4, "optimizer.batch_size": 16, "readout.kind": "ica"})
    with pytest.raises(ps.InputError, match=r"readout\.kind was none, now ica"):
        search_here(folder, data, space, trials=14)


LATER = ROOT / "tests" / "samples" / "release-0.4.0"
LATER_EXPECTED = json.loads((LATER / "expected.json").read_text())
SUBJECTS = pd.read_csv(LATER / "table.csv")


@pytest.mark.slow
def test_what_0_4_0_stored_gives_the_same_figures_and_codes(tmp_path):
    assert_shows(LATER / "finished", LATER_EXPECTED["shown"])
    for folder in (LATER / "export-table", ps.Result(LATER / "finished").best.export(tmp_path)):
        np.testing.assert_allclose(ps.load(folder).encode(SUBJECTS[:3]), LATER_EXPECTED["codes"], atol=1e-5)
    images = (np.arange(3 * 8 * 8) * 37 % 251).reshape(3, 8, 8, 1).astype(np.uint8)
    model = ps.load(LATER / "export-pixels")
    np.testing.assert_allclose(model.encode(images), LATER_EXPECTED["pixel_codes"], atol=1e-5)


def test_a_search_that_split_its_subjects_at_random_is_returned_but_not_extended(tmp_path):
    folder = shutil.copytree(LATER / "finished", tmp_path / "search")
    data = ps.read_data(SUBJECTS, observations="a,b,c,d", factors="u,v")
    space = ps.Space(["reconstruction", "masked"], ["kl"], params={"model.width": 4, "optimizer.batch_size": 16})
    result = tune_untracked(data, space, out=folder, trials=3, steps=20, confirm_seeds=2)
    assert result.best.test_mcc == LATER_EXPECTED["shown"]["best"]["test_mcc"]
    with pytest.raises(ps.InputError, match="now split or read otherwise"):
        tune_untracked(data, space, out=folder, trials=4, steps=20, confirm_seeds=2)


@pytest.mark.slow
def test_an_unfinished_search_with_the_same_splits_and_scores_goes_on(tmp_path):
    folder = shutil.copytree(LATER / "unfinished", tmp_path / "search")
    before = shown(folder)["trials"]
    search_here(folder, ps.read_data(SUBJECTS.drop(columns="subject"), factors="u,v"), SPACE, trials=9, steps=20)
    after = shown(folder)
    assert after["finished"] and len(after["trials"]) == 9 > len(before)
    assert [each["params"]["optimizer.lr"] for each in before] == [
        each["params"]["optimizer.lr"] for each in after["trials"][: len(before)]
    ]
