"""A number comes with what it is worth: its interval, its seeds, its ties and chance."""

import csv
import io
import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from helpers import PLAIN, ROOT, cli, compile_latex, search_here
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from summaries import summary_of

import pairsmith as ps
from pairsmith.search.results import tables, wording
from pairsmith.search.results.estimate import Estimate
from pairsmith.search.results.latex import escaped


@given(st.integers(0, 10**6))
def test_without_draws_intervals_are_students_and_differences_are_paired(seed):
    first, second = np.random.default_rng(seed).uniform(size=(2, 5))
    ours, theirs = Estimate(dict(enumerate(first))), Estimate(dict(enumerate(second[:4])))
    assert ours.interval == pytest.approx(stats.t.interval(0.95, 4, first.mean(), stats.sem(first)))
    paired = stats.ttest_rel(first[:4], second[:4]).confidence_interval()
    assert ours.minus(theirs).interval == pytest.approx(tuple(paired))
    assert Estimate({0: 0.5}, {0: [0.4, 0.6]}).interval is None


def simulated(random, seeds, groups, seed_sd):
    """Return the estimate of a mean that is truly 0, from models that share one test sample of `groups` groups."""
    losses = random.normal(0, seed_sd, (seeds, 1)) + random.normal(size=groups)
    draws = losses[:, random.integers(groups, size=(10, groups))].mean(2)
    return Estimate(dict(enumerate(losses.mean(1))), dict(enumerate(draws.tolist())), groups)


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "groups", "seed_sd"), [(5, 50, 0), (5, 50, 0.3), (2, 50, 3), (5, 3, 0)])
def test_the_interval_covers_the_truth_whichever_of_seeds_and_sample_varies(seeds, groups, seed_sd):
    random = np.random.default_rng(0)
    intervals = [simulated(random, seeds, groups, seed_sd).interval for _ in range(600)]
    assert 0.92 < np.mean([low <= 0 <= high for low, high in intervals]) < 0.995


def test_a_lead_that_another_test_sample_could_reverse_is_not_clear():
    noise = np.random.default_rng(0).normal(0, 0.05, (2, 50))
    first = Estimate({0: 0.81, 1: 0.81}, dict.fromkeys((0, 1), 0.81 + noise[0]))
    for errors, clear in ((noise[0], True), (noise[1], False)):
        second = Estimate({0: 0.8, 1: 0.8}, dict.fromkeys((0, 1), 0.8 + errors))
        assert first.minus(second).is_clearly_positive == clear


def test_pairs_that_cannot_be_told_apart_share_a_place_and_each_row_gives_its_seeds():
    summary = summary_of([[[0.8, 0.7, 0.9], [0.9, 0.7, 0.7], [0.3, 0.2, 0.41], [0.1]]])
    assert [row.place_text for row in summary.pairs] == ["1=", "1=", "3", ""]
    assert "t0 × c1 cannot be told from it" in wording.answer(summary)[1]
    rows = [line for line in tables.latex(summary).splitlines() if "t0" in line]
    assert [row.startswith(r"\textbf") for row in rows] == [True, True, False, False]
    assert "& 0.100 & 1 & dropped" in rows[3]
    assert [row["seeds"] for row in csv.DictReader(io.StringIO(tables.render(summary, "csv")))] == [*"3331"]
    assert "t0 × c1 did clearly better" in wording.answer(summary_of([[[0.2, 0.3], [0.8, 0.91]]]))[1]


@pytest.mark.parametrize(("level", "said"), [(0.5, "It beats"), (0.75, "not clearly beat"), (0.85, "does not beat")])
def test_the_answer_sets_the_winner_against_chance_and_the_baseline(level, said):
    _, chance, baseline = wording.answer(summary_of([[[0.8, 0.7, 0.9]]], baseline=level, chance=level))
    assert f"{said} chance ({level:.3f})" in chance and f"{said} the best baseline (PCA" in baseline


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_stability_is_not_headlined_as_recovery(format):
    text = tables.render(summary_of([[[0.8, 0.7]]], metric="stability"), format)
    assert "Best" not in text and "beat" not in text and "Stability is" in text


def test_an_older_search_says_that_its_interval_covers_seeds_only():
    result = ps.Result(ROOT / "tests" / "samples" / "search-v1")
    assert result.chance is None
    assert all("cover the seeds only" in " ".join(result.table(each).split()) for each in ("table", "latex"))


@pytest.mark.slow
def test_chance_is_shown_everywhere(tmp_path):
    random = np.random.default_rng(0)
    data = ps.Data.from_arrays(random.normal(size=(600, 4)), labels=np.where(random.random(600) < 0.05, "ill", "well"))
    search_here(tmp_path, data, ps.Space("reconstruction", "none", params=PLAIN), trials=1, steps=2)
    result = ps.Result(tmp_path)
    assert result.chance == json.loads(result.table("json"))["chance"] == pytest.approx(0.95, abs=0.04)
    assert f"beat chance ({result.chance:.3f})" in " ".join(result.table().split())
    assert f"chance ({result.chance:.3f})" in result.report().read_text()
    assert result.to_dataframe("pairs")["chance"][0] == result.chance
    for table in (result.table("latex"), ps.compare([result]).table("latex")):
        assert f"{result.chance:.3f}" in next(line for line in table.splitlines() if line.startswith("chance"))


def test_latex_keeps_what_it_can_of_a_label():
    assert escaped("η ≥ Δ") == r"$\eta$ $\geq$ $\Delta$"
    assert escaped("Čé x₁ 色") == r"\v{C}\'{e} x\textsubscript{1} {[}U+8272]"


@pytest.mark.slow
def test_every_character_compiles(tmp_path):
    text = "".join(map(chr, [*range(0x3000), *range(0xFB00, 0xFB10), *range(0x1D6A0, 0x1D720), 0x1F600]))
    rows = [escaped(text[at : at + 20]) for at in range(0, len(text), 20)]
    assert all(row.isascii() for row in rows)
    compile_latex(
        "\n\n".join(rf"\begin{{tabular}}{{l}}a\\ {row}\\ \textbf{{{row}}}\end{{tabular}}" for row in rows), tmp_path
    )


@pytest.mark.slow
def test_no_command_loads_a_file_that_could_run_code(tmp_path, monkeypatch):
    """`sync` works in a process of its own, where loading the program would fail, as it is no program."""
    folder, best = shutil.copytree(ROOT / "tests" / "samples" / "search-v3", tmp_path / "search"), tmp_path / "best"
    (folder / "weights" / "confirm-0-0.pt2").write_bytes(b"not a program")
    for module, name in ((torch.export, "load"), (torch, "load"), (torch.jit, "load"), (pickle, "load")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("An unsafe file was loaded."))
    rows = json.loads((ROOT / "tests" / "samples" / "expected-v3.json").read_text())["rows"]
    np.save(tmp_path / "x.npy", rows)
    for command in (
        *([name, folder] for name in ("show", "report", "compare", "sync")),
        ["export", folder, "--to", best],
        ["encode", best, tmp_path / "x.npy", "--to", tmp_path / "codes.npy"],
    ):
        assert (done := cli(*command)).exit_code == 0, done.output
