"""The report, and the tables for a paper."""

import numpy as np
import pytest
from helpers import SMALL, Crash, browser_page, cli, compile_latex, search_here, views_arrays
from hypothesis import given
from hypothesis import strategies as st
from summaries import summary_of

import pairsmith as ps
from pairsmith.search.results.publishing import publish
from pairsmith.search.results.report import analysis
from pairsmith.search.results.summarising import summarise
from pairsmith.search.state.history import Point
from pairsmith.search.state.record import Record

AWKWARD = "<img src=x>$a_1$ & \\b β"
DRAWN = {"differences", "parameters", "curves", "correlations", "codes", "features"}


class Awkward(ps.constraints.L1):
    name = f"={AWKWARD}"


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "first"
    data = ps.Data.from_arrays(*views_arrays(), layout="views", factor_names=["</p><u>", "$x^$", "色"])
    space = ps.Space(["masked", "contrastive"], ["kl", Awkward, "jacobian-sparsity"], params=SMALL)
    history = search_here(folder, data, space, trials=10, seeds=2, allocation="equal").history
    publish(history, folder, ps.Result(folder, parts=[Awkward]).best.load, pytest.fail, data)
    return folder


@given(st.integers(0, 10**6))
def test_shares_of_variation_are_the_naive_omega_squared(seed):
    random = np.random.default_rng(seed)
    y = random.normal(size=(3, 1, 1)) + random.normal(size=(3, 2, 1)) + 0.3 * random.normal(size=(3, 2, 4))
    task = sum(8 * (y[t].mean() - y.mean()) ** 2 for t in range(3))
    constraint = sum(12 * (y[:, c].mean() - y.mean()) ** 2 for c in range(2))
    error = sum((y[t, c, s] - y[t, c].mean()) ** 2 for t in range(3) for c in range(2) for s in range(4))
    total = ((y - y.mean()) ** 2).sum()
    squares = {"task": (task, 2), "constraint": (constraint, 1), "interaction": (total - task - constraint - error, 2)}
    shares = analysis.variation(summary_of(y)).shares
    for name, (square, freedom) in squares.items():
        assert shares[name] == pytest.approx(max(square - freedom * error / 18, 0) / (total + error / 18))


def test_variation_needs_equal_allocation_and_leaves_out_a_line_with_holes():
    summary = summary_of(np.random.default_rng(0).uniform(size=(2, 3, 3)))
    assert analysis.variation(summary_of(np.ones((2, 3, 3)) * [1, 2, 3], allocation="joint")) is None
    assert analysis.variation(summary.model_copy(update={"pairs": summary.pairs[:-1]})).constraints == ["c0", "c1"]


@pytest.mark.slow
def test_warnings_of_edges_and_of_slow_starters(tmp_path, data):
    search_here(tmp_path, data, ps.Space("masked", "kl", params=SMALL), trials=7, seeds=0)
    summary = summarise(history := Record(tmp_path).history)
    summary.best.params |= {"masked.ratio": 0.4, "kl.weight": 0.99, "kl.capacity_max": 0.0}
    summary.best.params |= {"kl.capacity_stop": 0.5, "optimizer.lr": 0.01}
    for number, run in enumerate(history.trials):
        run.state = "complete" if number else "pruned"
        run.curve = [Point(2, 0.5 - number / 100, {}), Point(10, 0.6 + number / 100, {})]
        run.best = run.curve[-1]
    edge, slow = analysis.warnings(history, summary)
    assert "kl.weight, 0.99, is at the upper end" in edge and "rank correlation -1.00 among the 6" in slow


@pytest.mark.slow
def test_the_report_holds_everything_and_names_stay_text(searched):
    html = (searched / "report.html").read_text()
    for expected in ("<h1>Best: ", ">skipped<", "interaction", "2 seeds", "true factors"):
        assert expected in html
    drawn = {path.stem for path in (searched / "figures").iterdir()}
    assert html.count("<img") == len(drawn) and drawn - {"traversals"} == DRAWN
    assert "&lt;img src=x&gt;" in html and "<u>" not in html and "://" not in html
    assert "$x^$" in (searched / "figures" / "correlations.svg").read_text()
    assert f"'={AWKWARD}" in ps.Result(searched).table("csv")
    assert ps.Result(searched)._repr_html_().strip() in html


def test_a_report_of_a_search_that_is_still_running(tmp_path, data, space):
    with pytest.raises(Crash):
        search_here(tmp_path / "out", data, space, trials=4, crash_after=1)
    assert cli("report", tmp_path / "out", "--to", tmp_path / "r.html").exit_code == 0
    assert "not finished" in (tmp_path / "r.html").read_text()
    assert cli("report", tmp_path / "out", "--to", tmp_path / "out" / "record.jsonl").exit_code == 2


@pytest.mark.slow
def test_the_latex_compiles(searched, tmp_path):
    table = cli("show", searched, "--format", "latex").stdout
    assert "Task & Constraint & Test MCC & Seeds & As trained & R$^2$" in table
    assert "\\footnotesize The 95\\% intervals cover the seeds and the test sample." in table
    compile_latex(table, tmp_path)


@pytest.mark.slow
def test_the_report_in_a_browser(searched):
    with browser_page() as page:
        trouble = []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda call: call.url.startswith(("file:", "data:")) or trouble.append(call.url))
        page.goto((searched / "report.html").as_uri())
        assert "Best: " in page.inner_text("h1") and not trouble
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("h2").last.inner_text() == "What to do next"
        assert page.locator("h2 + h2, h2:last-child, h2 + ul:empty").count() == 0
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            scrolls = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.outerHTML)"
            assert page.locator("html, .wide, pre").evaluate_all(scrolls) == []
            # A figure that shrinks by more than this has text that is too small to read.
            shrunk = page.locator("img").evaluate_all("all => all.map(each => each.width / each.naturalWidth)")
            assert len(shrunk) >= len(DRAWN) and min(shrunk) > 0.85
