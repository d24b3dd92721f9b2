"""A program written for release 0.3.1, and search folders that it made."""

import json
import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, search_here, shown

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


def test_a_finished_search_shows_what_it_showed_and_says_what_was_wrong():
    found, expected = shown(SAMPLE / "finished"), dict(EXPECTED["shown"])
    *cautions, raw = found.pop("cautions")
    assert cautions == expected.pop("cautions") and "picked its columns on test data" in raw
    assert_holds(found, expected)
    assert [trial["params"] for trial in found["trials"]] == [trial["params"] for trial in expected["trials"]]
    np.testing.assert_allclose(
        ps.Result(SAMPLE / "finished").best.load().encode(TABLE[:3]), EXPECTED["codes"], atol=1e-5
    )


def test_its_config_retrains_with_no_readout_standard_scaling_and_no_spare_width(data):
    again = ps.train(ps.Result(SAMPLE / "finished").best.config, data)
    assert again.config.params.items() >= AS_THEN.items()
    np.testing.assert_allclose(again.encode(TABLE[:3]), EXPECTED["codes"], atol=ACROSS_PROCESSORS / 4)


@pytest.mark.slow
def test_an_unfinished_search_ends_as_it_would_have_then(tmp_path, data):
    folder = shutil.copytree(SAMPLE / "unfinished", tmp_path / "search")
    search_here(folder, data, SPACE, trials=14, seeds=1)
    found, expected = shown(folder), EXPECTED["shown"]
    for trial, then in zip(found["trials"], expected["trials"], strict=True):
        assert (trial["task"], trial["constraint"], trial["step"]) == (then["task"], then["constraint"], then["step"])
        assert {**AS_THEN, **trial["params"]} == pytest.approx(AS_THEN | then["params"])
        assert trial["score"] == pytest.approx(then["score"], abs=ACROSS_PROCESSORS)
    assert found["best"]["test_mcc"] == pytest.approx(expected["best"]["test_mcc"], abs=ACROSS_PROCESSORS)


def test_it_cannot_take_on_a_readout_halfway(tmp_path, data):
    folder = shutil.copytree(SAMPLE / "unfinished", tmp_path / "search")
    space = ps.Space(params={"model.width": 4, "optimizer.batch_size": 16, "readout.kind": "ica"})
    with pytest.raises(ps.InputError, match=r"readout\.kind was none, now ica"):
        search_here(folder, data, space, trials=14)
