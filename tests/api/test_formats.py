"""Samples of every released format. They are never regenerated: a new version gets new samples."""

import json
import shutil

import numpy as np
import pytest
import torch
from helpers import PLAIN, ROOT, SMALL, search_here, shown
from passes import DATA

import pairsmith as ps
from pairsmith.spaces.presets import AS_TRAINED
from pairsmith.spaces.search_file import read_search_file

SAMPLES = ROOT / "tests" / "samples"
EXPECTED = json.loads((SAMPLES / "expected-v1.json").read_text())
ROWS = np.array(EXPECTED["rows"], dtype=np.float32)


def test_search_folder_v1_opens_whole():
    result = ps.Result(SAMPLES / "search-v1")
    assert [trial["state"] for trial in result.trials] == EXPECTED["states"]
    assert result.best.test_mcc == pytest.approx(EXPECTED["test_mcc"])
    assert result.floors == EXPECTED["floors"]
    np.testing.assert_allclose(result.best.load().encode(ROWS), EXPECTED["codes"], atol=1e-5)


@pytest.mark.slow
def test_search_folder_v1_extends(tmp_path):
    folder = shutil.copytree(SAMPLES / "search-v1", tmp_path / "search")
    search_here(folder, ps.read_data("sim:domains"), ps.Space("masked", "imsda", params=SMALL), trials=4, steps=5)
    assert shown(folder)["finished"] and len(shown(folder)["trials"]) == len(EXPECTED["states"]) + 1


def test_a_later_release_with_other_defaults_continues_with_the_earlier_ones(tmp_path, monkeypatch):
    folder, data = shutil.copytree(SAMPLES / "search-v1", tmp_path / "search"), ps.read_data("sim:domains")
    monkeypatch.setattr("pairsmith.spaces.stored.VERSION", "99")
    monkeypatch.setattr(ps.tasks.Masked.ratio, "search", ps.uniform(0.9, 0.95))
    monkeypatch.setattr(ps.tasks.Masked, "novel", ps.Param(1.0, ps.uniform(0, 2)), raising=False)
    search_here(folder, data, ps.Space("masked", "imsda", params=SMALL), trials=4, steps=5, seeds=0)
    params = shown(folder)["trials"][-1]["params"]
    assert params["masked.ratio"] <= 0.75 and params["masked.novel"] == 1
    with pytest.raises(ps.InputError, match=r"masked\.ratio was"):
        search_here(folder, data, ps.Space(ps.tasks.Masked(ratio=0.5), "imsda", params=SMALL), trials=5, steps=5)


def test_pairs_share_their_defaults_across_an_upgrade(tmp_path, monkeypatch):
    data, space = DATA["single"], ps.Space(["reconstruction", "masked"], "l1", params=PLAIN)
    search_here(tmp_path / "search", data, space, trials=1, steps=5, seeds=0)
    monkeypatch.setattr("pairsmith.spaces.stored.VERSION", "99")
    monkeypatch.setattr(ps.constraints.L1.weight, "default", 0.2)
    search_here(tmp_path / "search", data, space, trials=2, steps=5, seeds=0)
    assert [trial["params"]["l1.weight"] for trial in shown(tmp_path / "search")["trials"]] == [0.01, 0.01]


@pytest.mark.slow
def test_export_v1_opens_and_retrains():
    folder = SAMPLES / "export-v1"
    np.testing.assert_allclose(ps.load(folder).encode(ROWS), EXPECTED["codes"], atol=1e-5)
    alone = torch.export.load(folder / "encoder.pt2").module()
    np.testing.assert_allclose(alone(torch.tensor(ROWS)).detach(), EXPECTED["codes"], atol=1e-5)
    assert ps.train(ps.load(folder).config, "sim:domains").config.params == ps.load(folder).config.params | AS_TRAINED


def test_options_file_v1_opens():
    options = read_search_file(str(SAMPLES / "options-v1.toml"))
    assert (options["trials"], options["set"]["kl.weight"]) == (12, ps.loguniform(1e-3, 0.1))


def test_exporting_a_v1_search_over_its_v1_export_is_no_conflict(tmp_path):
    folder = shutil.copytree(SAMPLES / "export-v1", tmp_path / "best")
    ps.Result(SAMPLES / "search-v1").best.export(folder)
    np.testing.assert_allclose(ps.load(folder).encode(ROWS), EXPECTED["codes"], atol=1e-5)


@pytest.mark.slow
def test_search_folder_and_export_v2_open_whole():
    """A search by stability, on images without factors, through a VAE."""
    pytest.importorskip("diffusers")
    expected, result = json.loads((SAMPLES / "expected-v2.json").read_text()), ps.Result(SAMPLES / "search-v2")
    assert result.best.test_scores == expected["test_scores"] and result.floors == expected["floors"]
    image = (np.arange(40 * 40 * 3) % 251).reshape(40, 40, 3).astype(np.uint8)
    for model in (result.best.load(), ps.load(SAMPLES / "export-v2")):
        np.testing.assert_allclose(model.encode(image), expected["codes"], atol=1e-3)


@pytest.mark.parametrize("version", ["v3", "v4"])
def test_search_folder_and_export_open_whole(version):
    """Searches with spare width, a readout and their baselines' weights. v3 has whitening, and v4 missing cells."""
    expected = json.loads((SAMPLES / f"expected-{version}.json").read_text())
    result = ps.Result(SAMPLES / f"search-{version}")
    assert result.best.test_scores == expected["test_scores"] and result.floors == expected["floors"]
    rows = np.array(expected["rows"])
    for model in (result.best.load(), ps.load(SAMPLES / f"export-{version}")):
        np.testing.assert_allclose(model.encode(rows), expected["codes"], atol=1e-5)
    np.testing.assert_allclose(result.baseline("pca").load().encode(rows), expected["baseline_codes"], atol=1e-5)


def test_a_config_from_before_a_parameter_trains_as_it_did(tmp_path):
    by_hand, starts = {"task": "masked", "constraints": ["mechanism-sparsity"], "steps": 1}, []
    for document in (by_hand | {"format_version": 1, "versions": {"pairsmith": "0.1.0"}}, by_hand):
        (tmp_path / "config.json").write_text(json.dumps(document))
        starts.append(ps.train(tmp_path / "config.json", DATA["time"]).config.params["mechanism-sparsity.starts"])
    assert starts == [1, 4]
