"""The metric that a search maximised leads all that it shows."""

import csv
import io

import numpy as np
import pytest
import torch
from helpers import PLAIN, search_here, shown, views_arrays

import pairsmith as ps

X, Z = views_arrays()
ONE_PAIR = ps.Space("masked", "kl", params=PLAIN)


def first_error(codes, truth):
    """Negative, as a loss turned into a score is."""
    return ps.score(codes, truth.factors[:, :1]).mcc - 5


@pytest.mark.slow
def test_a_users_metric_leads_with_intervals_and_baselines(tmp_path, data):
    search_here(tmp_path, data, ONE_PAIR, trials=1, metric=first_error)
    result, summary = ps.Result(tmp_path), shown(tmp_path)
    best, test = summary["best"], data.splits.test
    model = result.best.load()
    own = first_error(model.encode(data.x[test]).reshape(-1, 3), ps.Truth(data.factors[test].reshape(-1, 3), (), test))
    assert model.config.scores["test"]["first_error"] == pytest.approx(own, abs=1e-5)
    assert best["test_metric"] == pytest.approx(np.mean([seed["test_metric"] for seed in best["seeds"]]))
    assert best["test_metric"] < -4 and best["test_score"] == best["test_mcc"] > 0
    for interval in (best["metric_interval"], best["sample_interval"]):
        assert interval[0] < best["test_metric"] < interval[1]
    raw = summary["floor_scores"]["raw"]["first_error"]
    for text in (*map(result.table, ("table", "markdown", "latex")), result.report().read_text()):
        assert f"{best['test_metric']:.3f}" in text and f"{raw:.3f}" in text and "est first-error" in text
    assert f"test first-error {best['test_metric']:.3f}" in result.table().splitlines()[0]
    (row,) = csv.DictReader(io.StringIO(result.table("csv")))
    assert list(row).index("test_metric") < list(row).index("test_mcc") and float(row["floor_raw_metric"]) == raw

    assert ps.train(model.config, data, metric=first_error).config.scores["test"] == model.config.scores["test"]
    with pytest.warns(match="no first-error score without your function"):
        without = ps.train(model.config, data).config
    assert (without.metric, without.scores["validation"]) == ("first-error", None)


class Diverges(ps.Constraint):
    seeds = ps.Param(2)

    def penalty(self, out):
        return out.z.sum() * (float("nan") if torch.initial_seed() < self.seeds else 0)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [1, 2])
def test_a_finalist_that_diverges_is_worst_under_a_negative_metric(tmp_path, data, seeds):
    search_here(
        tmp_path,
        data,
        ps.Space("masked", [Diverges(seeds=seeds), "l1"], params=PLAIN),
        trials=2,
        metric=first_error,
        allocation="equal",
    )
    steady, fragile = shown(tmp_path)["pairs"]
    assert (steady["constraint"], fragile["constraint"]) == ("l1", "diverges")
    assert fragile["test_metric"] is None if seeds == 2 else fragile["test_metric"] < -4
    assert "diverged" in ps.Result(tmp_path).table() and ps.Result(tmp_path).report().exists()


def test_labels_without_factors_are_searched_by_a_linear_probe(tmp_path):
    data = ps.Data.from_arrays(X[:, 0], labels=np.array(["low", "high"])[(Z[:, 0] > 0) * 1])
    search_here(tmp_path, data, ps.Space("target,reconstruction", "none", params=PLAIN), trials=2, seeds=1)
    summary = shown(tmp_path)
    best, target = summary["pairs"]
    assert summary["metric"] == "linear-probe" and (target["task"], target["supervised"]) == ("target", True)
    assert best["test_metric"] == best["test_score"] > 0.6 and best["test_mcc"] is None
    assert summary["floor_scores"]["pca"]["linear-probe"] > 0.85 and summary["ceiling_scores"]["linear_probe"] > 0.85
    assert "test linear probe" in ps.Result(tmp_path).table()


def test_the_interval_over_samples_widens_where_rows_come_in_groups(tmp_path):
    widths = []
    (x, z), groups = views_arrays(1200), np.arange(100).repeat(12)
    apart, grouped = ps.Data.from_arrays(x[:, 0], z), ps.Data.from_arrays(x[groups, 0], z[groups], groups=groups)
    for name, data in (("apart", apart), ("grouped", grouped)):
        search_here(tmp_path / name, data, ONE_PAIR, trials=1, seeds=1, steps=2)
        widths.append(np.ptp(shown(tmp_path / name)["best"]["sample_interval"]))
    assert 2 < widths[1] / widths[0] < 6 and "One seed gives no interval" in ps.Result(tmp_path / "apart").table()


@pytest.mark.slow
def test_numpy_numbers_are_as_good_as_pythons(tmp_path, data, monkeypatch):
    monkeypatch.setattr("pairsmith.search.tracking.process.Follower", lambda *_: (_ for _ in ()).throw(OSError()))
    space = ps.Space("masked", "kl", params=PLAIN | {"model.depth": np.int64(2), "kl.weight": np.float32(0.5)})
    counts = {name: np.int64(2) for name in ("trials", "steps", "confirm_seeds", "seed")}
    with pytest.warns(match="MLflow"):
        result = ps.tune(data, space, out=tmp_path, backend="local", progress=False, **counts)
    assert result.best.interval and result.best.params["model.depth"] == 2
    config = ps.Config(task="masked", steps=np.int64(1), params={"model.depth": np.int64(1), "mlp.linear": np.True_})
    assert [type(each) for each in config.params.values()] == [int, bool]
