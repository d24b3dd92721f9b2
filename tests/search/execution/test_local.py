"""Whole searches in this process."""

import os
import sys
from pathlib import Path

import pytest
from helpers import SMALL, search_here, shown

import pairsmith as ps
from pairsmith.core._utils.files import cache_folder
from pairsmith.core.datasets import simulators
from pairsmith.search.progress import Display
from pairsmith.search.state.plan import Budget


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "simulator"),
    [("paper-image", "multiview"), ("paper-sparsity", "multiview"), ("paper-video", "temporal")],
)
def test_paper_presets_run_to_their_tables(tmp_path, preset, simulator):
    data, space = getattr(simulators, simulator)(samples=300), ps.Space(preset=preset, params=SMALL)
    search_here(tmp_path, data, space, trials=8)
    assert all(pair["interval"] and pair["shared"]["interval"] for pair in shown(tmp_path)["pairs"])
    assert ps.Result(tmp_path).best.constraint in ps.Result(tmp_path).report().read_text()


def test_a_search_whose_trials_all_fail_shows_why(tmp_path, data):
    class Unfinished(ps.Task):
        pass

    with pytest.raises(ps.SearchError, match=r"(?s)No trial succeeded.*Unfinished must define loss"):
        search_here(tmp_path, data, ps.Space(Unfinished, "kl"), trials=40)
    assert len(shown(tmp_path)["trials"]) < 6


def test_progress_that_nobody_reads_is_dropped(tmp_path, data, space, monkeypatch):
    history = search_here(tmp_path, data, space, trials=1, seeds=0).history
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stderr", pipe)
        Display(history, Budget(1, 0), enabled=True).warn("first")
        assert os.path.samestat(os.fstat(writer), Path(os.devnull).stat())


def test_without_a_home_to_write_in_the_cache_is_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PAIRSMITH_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "pairsmith"
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    (cache_folder() / "entry").write_text("kept")
    assert (cache_folder() / "entry").read_text() == "kept"
