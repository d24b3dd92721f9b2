"""Several searches in one table, and a search as data frames."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from helpers import PLAIN, ROOT, cli, compile_latex, search_here, shown, views_arrays, views_data

import pairsmith as ps

AWKWARD = "=<b>50% & $x_1$ | β"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Two searches in folders of one name. The second has no views, so it skips a task."""
    root, (x, z) = tmp_path_factory.mktemp("compare"), views_arrays(seed=1)
    space = ps.Space("reconstruction,masked,cross-view", "none,l1", params=PLAIN)
    for name, data in (("a", views_data()), ("b", ps.Data.from_arrays(x, z, layout="time"))):
        search_here(root / name / "run", data, space, trials=6, steps=4, allocation="equal")
    return root / "a" / "run", root / "b" / "run"


@pytest.mark.slow
def test_cells_are_each_searchs_own_and_ranks_count_common_pairs_only(folders):
    found, places = json.loads(ps.compare(folders).table("json")), {}
    assert [column["name"] for column in found["searches"]] == ["a/run", "b/run"]
    rows = {(row["task"], row["constraint"]): row for row in found["pairs"]}
    for column, summary in zip(found["searches"], map(shown, folders), strict=True):
        assert (column["floors"], column["ceiling"]) == (summary["floors"], summary["ceiling"])
        for pair in summary["pairs"]:
            cell = rows[pair["task"], pair["constraint"]]["cells"][column["name"]]
            assert (cell["test_metric"], cell["interval"], cell["rank"]) == (
                pair["test_mcc"],
                pair["interval"],
                pair["rank"],
            )
        common = sorted((p for p in summary["pairs"] if p["task"] != "cross-view"), key=lambda p: -p["validation"])
        for place, pair in enumerate(common, start=1):
            places.setdefault((pair["task"], pair["constraint"]), []).append(place)
    assert {key: row["mean_rank"] for key, row in rows.items() if row["mean_rank"]} == {
        key: np.mean(each) for key, each in places.items()
    }
    assert [row["mean_rank"] for row in found["pairs"]] == [*sorted(map(np.mean, places.values())), None, None]
    assert rows["cross-view", "l1"]["cells"]["b/run"]["status"] == "skipped"


@pytest.mark.slow
def test_every_format_holds_the_numbers_and_keeps_labels_as_text(folders, tmp_path):
    flags = [*folders, "--name", AWKWARD, "--name", "two", "--label", f"masked:l1={AWKWARD}", "--label", "none=bare"]
    best = ps.Result(folders[0]).best
    mean, span = f"{best.test_mcc:.3f}", "({:.3f}–{:.3f}, n=2)".format(*best.interval)
    marked = {"table": f"{mean} {span} *", "markdown": f"**{mean} {span}**", "latex": f"\\textbf{{{mean}}}"}
    for format, winner in marked.items():
        text = cli("compare", *flags, "--format", format).stdout.replace("--", "–")
        assert winner in text and span.strip("()") in text
        assert "the ranks are by validation data" in text and "baseline: PCA" in text and "bare" in text
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(cli("compare", *flags, "--format", "csv").stdout))}
    assert float(rows[f"'{AWKWARD}"][f"'{AWKWARD}.test_metric"]) == ps.Result(folders[0]).pair("masked", "l1").test_mcc
    assert cli("compare", *flags, "--figure", tmp_path / "f.svg").exit_code == 0
    assert "=&lt;b&gt;50% &amp; $x_1$" in (tmp_path / "f.svg").read_text()
    frame = ps.compare({"one": ps.Result(folders[0])}).to_dataframe()
    assert frame["one.test_metric"][0] == best.test_mcc and frame["kind"].iloc[-1] == "upper-bound"


@pytest.mark.slow
def test_the_latex_compiles(folders, tmp_path):
    compile_latex(
        ps.compare({AWKWARD: folders[0], "[b]": folders[1]}, labels={"masked": "[*]"}).table("latex"), tmp_path
    )


def test_what_cannot_be_compared_is_refused(folders, tmp_path, data):
    space = ps.Space("masked", "none", params=PLAIN)
    search_here(tmp_path / "r2", data, space, trials=1, seeds=1, steps=1, metric="r2")
    search_here(tmp_path / "unconfirmed", data, space, trials=1, seeds=0, steps=1)
    old = shutil.copytree(ROOT / "tests" / "samples" / "release-0.3.1" / "finished", tmp_path / "old")
    for more, message in (
        ([tmp_path / "r2"], "different metrics (run: mcc, r2: r2)"),
        ([old], "different protocols"),
        ([tmp_path / "unconfirmed"], "has no test scores"),
        ([folders[0]], "each of them once"),
        (["--label", "maskd=MAE"], "Did you mean 'masked'"),
        (["--name", "a", "--name", "b"], "for each of the 1 folders"),
        (["--figure", tmp_path / "f.txt"], "must end in .pdf"),
    ):
        done = cli("compare", folders[0], *more)
        assert done.exit_code == 2 and message in done.stderr
    assert "baseline: PCA" in ps.compare([old]).table()


def test_a_search_as_data_frames(folders):
    result = ps.Result(folders[0])
    trials, pairs, curves = map(result.to_dataframe, ("trials", "pairs", "curves"))
    assert list(pairs["test_mcc"]) == [pair.test_mcc for pair in result.pairs]
    assert list(trials["optimizer.lr"]) == [trial["params"]["optimizer.lr"] for trial in result.trials]
    assert list(curves.query("kind == 'trial'").groupby("trial")["score"].max()) == list(trials["score"])
    assert curves.query("constraint == 'l1'")["l1.penalty"].notna().all()
    with pytest.raises(ps.InputError, match="Did you mean 'curves'"):
        result.to_dataframe("curve")
