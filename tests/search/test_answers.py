"""The answers to a researcher's questions, on data whose answer is known."""

import io
import json
import shlex
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from helpers import PLAIN, SMALL, Crash, cli, compile_latex, events, mlflow_runs, shown, tune_untracked, untracked
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr, t

import pairsmith as ps
from pairsmith.core.metrics.dimension import dimension_of
from pairsmith.search.scheduling.sweep_queue import SweepQueue

pytestmark = pytest.mark.slow
QUIET = {"progress": False, "device": "cpu"}


def mixed(samples=800, factors=2, features=8, seed=0):
    random = np.random.default_rng(seed)
    z = random.uniform(-1, 1, (samples, factors))
    x = np.tanh(z @ random.normal(size=(factors, features)))
    return x + random.normal(0, 0.03, x.shape), z


def table_of(x, z=None):
    frame = pd.DataFrame(x, columns=[f"sensor {index}" for index in range(x.shape[1])])
    return frame if z is None else frame.assign(a=z[:, 0], b=z[:, 1])


@pytest.fixture
def unlogged(monkeypatch):
    monkeypatch.setattr("pairsmith.search.tracking.process.tracked", lambda *_: nullcontext(lambda: None))
    monkeypatch.setattr("pairsmith.search.results.report.page.write_report", lambda *_: None)


@pytest.fixture(scope="module")
def paired(tmp_path_factory):
    """Two views share two factors, and each has two stronger ones of its own. Only `invariance` tells them apart."""
    folder, random = tmp_path_factory.mktemp("paired"), np.random.default_rng(0)
    z = random.uniform(-1, 1, (1500, 2))
    x = np.concatenate([np.stack([z, z], 1), random.normal(size=(1500, 2, 2)).repeat(2, axis=-1)], axis=-1)
    np.savez(folder / "views.npz", x=x + random.normal(0, 0.05, x.shape), factors=z, layout="views")
    constraints = {"none": None, "same": "invariance(weight=1, style_dim=2)", "idle": "l1(weight=0)"}
    params = PLAIN | {"readout.kind": "ica", "mlp.linear": True}
    space = ps.Space("reconstruction", constraints, params=params)
    options = {"trials": 3, "steps": 120, "confirm_seeds": 3, "allocation": "equal"}
    return tune_untracked(folder / "views.npz", space, out=folder / "run", **options, **QUIET)


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlabelled")
    table_of(mixed()[0]).to_csv(folder / "x.csv", index=False)
    space = ps.Space("reconstruction", [None], params=SMALL | {"input.scaling": "standard", "readout.kind": "ica"})
    return tune_untracked(folder / "x.csv", space, out=folder / "run", trials=1, steps=30, confirm_seeds=2, **QUIET)


def test_effects_have_the_right_sign_and_hold_0_for_a_constraint_that_does_nothing(paired):
    effects = paired.to_dataframe("effects").set_index("constraint")
    assert effects.loc["same", "low"] > 0 and effects.loc["same", "note"] == "helped"
    assert effects.loc["idle", "low"] <= 0 <= effects.loc["idle", "high"] < 0.05
    seeds = {row["constraint"]: [each["test_mcc"] for each in row["seeds"]] for row in shown(paired)["pairs"]}
    differences = np.subtract(seeds["same"], seeds["none"])
    assert effects.loc["same", "effect"] == pytest.approx(differences.mean())
    assert effects.loc["same", "high"] > differences.mean() + t.ppf(0.975, 2) * differences.std(ddof=1) / 3**0.5
    assert "same helped reconstruction" in " ".join(paired.table().split())


def test_without_the_task_alone_the_effects_give_a_command_that_adds_it(paired, tmp_path):
    space = ps.Space("reconstruction", "kl", params=PLAIN)
    options = {"trials": 1, "steps": 2, "confirm_seeds": 2}
    result = tune_untracked(paired.folder.parent / "views.npz", space, out=tmp_path / "a", **options, **QUIET)
    (row,) = result.to_dataframe("effects").itertuples()
    assert np.isnan(row.effect) and row.note == "the task was not run alone"
    command = shlex.split(cli("show", result.folder, "--of", "effects").stdout.splitlines()[-1])
    with untracked():
        assert cli(*command[1:], "--backend", "local", "--trials", 2, "--confirm-seeds", 2).exit_code == 0
    assert ps.Result(tmp_path / "a-effects").to_dataframe("effects")["low"].notna().all()


def test_the_settings_are_each_pairs_own_in_every_format(paired, tmp_path):
    csv = pd.read_csv(io.StringIO(paired.table("csv", "settings"))).set_index("constraint")
    for pair, row in zip(paired.pairs, json.loads(paired.table("json", "settings")), strict=True):
        assert pair.params.items() <= row.items() and csv.loc[pair.constraint, "stop_step"] == pair.config.stop_step
    assert all("invariance.weight=1," in paired.table(format, "settings") for format in ("table", "markdown"))
    compile_latex("\n\n".join(paired.table("latex", of) for of in ("settings", "effects", "codes")), tmp_path)


def test_a_sweep_resumes_trains_what_it_says_and_leaves_the_result(paired, unlogged, monkeypatch):
    before, take = shown(paired), SweepQueue.take
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(SweepQueue, "take", lambda *given: take(*given) or (_ for _ in ()).throw(Crash))
        paired.sweep("invariance.weight", [0, 1], seeds=2, progress=False)
    swept = ps.Result(paired).sweep("invariance.weight", np.array([0, 1]), seeds=2, progress=False)
    assert sum(event["event"] == "swept" for event in events(paired.folder)) == len(swept) == 4
    assert shown(paired) == before and not {*swept.seed} & {each["seed"] for each in before["best"]["seeds"]}
    means = swept.groupby("value").test.mean()
    assert means[1] > means[0] + 0.1
    config = paired.best.config
    changed = {"seed": int(swept.seed[0]), "params": config.params | {"invariance.weight": 0.0}}
    scores = ps.train(config.model_copy(update=changed), device="cpu").config.scores
    assert (swept.validation[0], swept.test[0]) == pytest.approx((scores["validation"], scores["test"]["mcc"]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep {} invariance.wieght", "Did you mean 'invariance.weight'"),
        ("sweep {} kl.weight --pair masked:kl", "Unknown pair 'masked:kl'"),
        ("sweep {} invariance.weight --values=-1,2", "must be at least 0"),
        ("sweep {} invariance.weight --seeds 0", "seeds must be"),
        ("sweep {} invariance.weight --format xml", "Unknown format"),
        ("sweep {} model.depth", "has no range"),
        ("sweep {} invariance.weight --data {}/../other.npz", "not the data that was searched"),
        ("score {} {}/../other.npz", "trained on 6 features, but this data has 8"),
        ("show {} --of efects", "Did you mean 'effects'"),
    ],
)
def test_a_question_that_does_not_fit_the_search_is_refused(paired, words, message):
    x, z = mixed()
    np.savez(paired.folder.parent / "other.npz", x=np.stack([x, x], 1), factors=z, layout="views")
    done = cli(*words.replace("{}", str(paired.folder)).split())
    assert done.exit_code == 2 and message in done.stderr


def test_a_search_of_arrays_is_swept_over_its_range_with_the_data_that_it_had(tmp_path, unlogged):
    data = ps.Data.from_arrays(*mixed())
    space = ps.Space("masked(ratio=uniform(0.1, 0.5))", [None], params=PLAIN)
    result = tune_untracked(data, space, out=tmp_path, trials=1, steps=2, confirm_seeds=0, **QUIET)
    values = result.sweep("masked.ratio", seeds=1, progress=False).value
    assert [*values] == sorted({0.1, 0.2, 0.3, 0.4, 0.5, result.best.params["masked.ratio"]})
    with pytest.raises(ps.InputError, match="ran on arrays"):
        ps.Result(tmp_path).sweep("masked.ratio")
    assert len(ps.Result(tmp_path, data=data).sweep("masked.ratio", [0.7], seeds=1, progress=False)) == 1


def test_a_sweep_on_ray_gives_the_local_scores(paired, unlogged, shared_ray):
    swept = paired.sweep("optimizer.lr", [paired.best.params["optimizer.lr"]], seeds=2, backend="ray", progress=False)
    assert [event["event"] for event in events(paired.folder)[-2:]] == ["swept"] * 2
    local = paired.sweep("model.width", [PLAIN["model.width"]], seeds=2, progress=False)
    assert [*swept.test] == pytest.approx([*local.test])


@pytest.mark.parametrize("constraint", ["kl(weight=0.3, capacity_max=0)", "none"])
def test_spare_codes_are_unreliable_whether_they_collapse_or_repeat_others(tmp_path, constraint):
    params = PLAIN | {"model.latent_dim": 4, "model.width": 32, "optimizer.batch_size": 128}
    if constraint == "none":
        params |= {"mlp.linear": True}
    options = {"trials": 1, "steps": 60 if constraint == "none" else 500, "confirm_seeds": 3, "prune": False}
    space = ps.Space("reconstruction", constraint, params=params)
    x, z = mixed(2000, 2, 12)
    data = ps.Data.from_arrays(z @ np.random.default_rng(0).normal(size=(2, 12)) if constraint == "none" else x, z)
    codes = tune_untracked(data, space, out=tmp_path, **options, **QUIET).to_dataframe("codes")
    spare, real = np.split(np.sort(codes.reliability), 2)
    assert spare.max() < 0.3 and real.max() > 0.7
    assert constraint == "none" or real.min() > 0.7


def test_reliability_is_the_squared_rank_correlation_of_matched_codes(unlabelled):
    first, second = (np.array(event["codes"]) for event in events(unlabelled.folder) if "codes" in event)
    table = spearmanr(first, second)[0][:2, 2:] ** 2
    naive = table[linear_sum_assignment(-table)]
    assert sorted(unlabelled.to_dataframe("codes").recurrence) == pytest.approx(sorted(naive))


def test_the_true_edges_rank_first(tmp_path):
    random, z = np.random.default_rng(0), np.zeros((4000, 3, 3))
    edges = np.array([[0, 0.8, 0], [0, 0, 0.8], [0.8, 0, 0]])
    for step in range(3):
        z[:, step] = z[:, step - 1] @ edges + random.laplace(size=(4000, 3)) * (0.4 if step else 0.7)
    params = PLAIN | {"mlp.linear": True, "model.lag": 1, "optimizer.batch_size": 128, "mechanism-sparsity.starts": 1}
    space = ps.Space("reconstruction", "mechanism-sparsity", params=params)
    data = ps.Data.from_arrays(z @ random.normal(size=(3, 6)), z, layout="time")
    result = tune_untracked(data, space, out=tmp_path, trials=1, steps=600, confirm_seeds=2, **QUIET)
    top = result.to_dataframe("graph").head(3)
    found = {(row.cause_factor, row.effect_factor, row.lag, row.seeds_agreeing) for row in top.itertuples()}
    assert found == {("z0", "z1", 1, 2), ("z1", "z2", 1, 2), ("z2", "z0", 1, 2)}
    assert 'alt="What causes what?"' in result.report().read_text()


def test_a_search_without_a_graph_says_so(paired):
    with pytest.warns(UserWarning, match="No retrained pair learns a graph"):
        graph = paired.to_dataframe("graph")
    assert graph.empty and {"cause", "effect", "lag", "strength"} <= {*graph}


@pytest.mark.parametrize(("factors", "features"), [(2, 8), (3, 20), (6, 30)])
def test_the_dimension_of_noisy_curved_data_is_found(factors, features):
    assert dimension_of(ps.Data.from_arrays(mixed(2000, factors, features)[0])).median == pytest.approx(
        factors, rel=0.2
    )


@pytest.mark.parametrize("x", [np.arange(200.0)[:, None], np.eye(4)[np.arange(200) % 4]])
def test_one_feature_or_few_different_rows_still_get_a_width(x):
    assert (
        1
        <= dimension_of(ps.Data.from_arrays(x, split=np.repeat(["train", "val", "test"], [120, 40, 40]))).median
        <= x.shape[1]
    )


def test_data_without_factors_needs_no_option_and_the_result_says_what_it_rests_on(unlabelled):
    text = " ".join(unlabelled.table().split())
    assert shown(unlabelled)["metric"] == "stability" and unlabelled.best.params["model.latent_dim"] == 2
    assert "so it gets 2 codes" in text and "lost 0.05 MCC" in text


def test_later_factors_are_scored_on_held_out_samples_only(unlabelled, unlogged, tmp_path):
    x, z = mixed()
    test = ps.read_data(unlabelled.folder.parent / "x.csv").splits.test
    # Were any other row scored, these factors would show it. Rows and columns come in another order, too.
    told = np.random.default_rng(1).uniform(-1, 1, z.shape)
    told[test] = z[test]
    table_of(x, told).iloc[::-1, ::-1].to_csv(tmp_path / "later.csv", index=False)
    done = cli("score", unlabelled.folder, tmp_path / "later.csv", "--factors", "a,b")
    assert f"On {len(test)} held-out samples" in done.stdout
    scores = ps.Result(unlabelled).to_dataframe("scores").set_index("task")
    assert {*scores.index} == {"reconstruction", *unlabelled.floors} and scores.seeds["reconstruction"] == 2
    codes = unlabelled.baseline("untrained").load().encode(x[test])
    assert scores.test_mcc["untrained"] == pytest.approx(ps.score(codes, z[test]).mcc, abs=1e-4)
    seen = np.setdiff1d(np.arange(len(x)), test)
    with pytest.raises(ps.InputError, match="0 are held out"):
        unlabelled.score(ps.Data.from_arrays(x[seen], z[seen]))
    with pytest.raises(ps.InputError, match="no factors to score"):
        unlabelled.score(ps.Data.from_arrays(x))


def test_the_searchs_own_data_gets_its_test_scores_and_the_answers_reach_the_report_and_mlflow(paired, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pairsmith.search.tracking.process.tracked", lambda *_: nullcontext(lambda: None))
        swept = paired.sweep("invariance.weight", [0, 1], seeds=2, progress=False)
    scores = paired.score(paired.folder.parent / "views.npz")
    assert [*scores.test_mcc[:3]] == pytest.approx([pair.test_mcc for pair in paired.pairs], abs=1e-5)
    assert (scores.interval_low[0], scores.interval_high[0]) == pytest.approx(paired.best.interval, abs=1e-4)
    page = (paired.folder / "report.html").read_text()
    assert all(
        words in page
        for words in ("same helped", "Along invariance.weight", "held-out samples", "reached a reliability")
    )
    client, runs = mlflow_runs(paired.folder, kinds=("search", "pair", "sweep"))
    effect = paired.to_dataframe("effects").set_index("constraint").effect["same"]
    assert runs["pair reconstruction × same"].data.metrics["effect"] == effect
    assert {*swept.test} <= {run.data.metrics.get("test_mcc") for name, run in runs.items() if "sweep" in name}
    files = {each.path for each in client.list_artifacts(runs["search"].info.run_id, "answers")}
    assert {f"answers/{name}.csv" for name in ("effects", "sweeps", "settings", "codes", "scores")} <= files
