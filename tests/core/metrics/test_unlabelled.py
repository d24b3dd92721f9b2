"""Choosing without true factors, or with a few."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from helpers import SMALL, cli, search_here, shown, views_arrays
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr

import pairsmith as ps
from pairsmith.core.metrics import scores
from pairsmith.core.metrics.agreement import Agreement, closeness, informative, udr
from pairsmith.core.parts.ranges import ends
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Ensemble

RANDOM = np.random.default_rng(0)
Z = RANDOM.normal(size=(1000, 4))
AGREEMENT = Agreement(Z @ RANDOM.normal(size=(4, 9)))
X, FACTORS = views_arrays()


@given(st.integers(0, 10**6))
def test_udr_is_the_naive_one(seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 30, 3))
    table = [[abs(spearmanr(a, b)[0]) for b in second.T] for a in first.T]
    naive = sum(max(line) ** 2 / sum(line) for line in (*table, *zip(*table, strict=True))) / 6
    assert udr(first, second) == pytest.approx(naive)


@given(st.integers(0, 10**6))
def test_closeness_is_the_naive_one(seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 30, 3))
    mcc = max(
        np.mean([abs(pearsonr(first[:, one], second[:, other])[0]) for one, other in enumerate(order)])
        for order in permutations(range(3))
    )
    assert closeness([(first, second)]) == pytest.approx(np.log((1 + mcc) / (1 - mcc)) / np.log(399))


def test_correlated_codes_that_recur_exactly_beat_uncorrelated_ones_that_recur_roughly():
    random = np.random.default_rng(0)
    correlated = Z + 0.45 * Z[:, [1, 0, 3, 2]] * [1, 0, 1, 0]
    assert AGREEMENT([correlated] * 3) > AGREEMENT([Z + 0.3 * random.normal(size=Z.shape) for _ in range(3)])


def test_losing_codes_does_not_raise_stability():
    turned = [Z @ np.linalg.qr(np.random.default_rng(seed).normal(size=(4, 4)))[0] for seed in range(3)]
    collapsed = [Z * [1, 1, 0, 0]] * 3
    assert AGREEMENT(turned) > AGREEMENT(collapsed)


def test_stability_leaves_out_what_all_seeds_agree_on_unless_it_is_asked_for():
    table = ps.Data.from_arrays(RANDOM.normal(size=(300, 6)), factors=RANDOM.normal(size=(300, 2)))

    def searched(metric, **given):
        pairs = ps.Space(**given).judged_by(metric).pairs(table)[0]
        linear = {each for pair in pairs for each in ends(pair.settings(table)["mlp.linear"])}
        return "eigenmap" in {pair.task.name for pair in pairs}, True in linear

    assert searched(scores.mcc) == (True, True)
    assert searched(scores.stability) == (False, False)
    assert searched(scores.stability, tasks="eigenmap", params={"mlp.linear": True}) == (True, True)


def test_only_codes_that_agree_one_to_one_and_say_something_are_stable():
    def stability(first, second=None):
        return AGREEMENT([informative(first), informative(first if second is None else second)])

    assert stability(Z, -2 * Z[:, ::-1]) > 0.9 > stability(Z, np.tanh(Z)) > 0.5
    assert stability(Z, Z @ np.linalg.qr(RANDOM.normal(size=(4, 4)))[0]) < 0.5
    assert stability(np.ones_like(Z)) == 0
    assert stability(Z * [1, 1e-4, 1e-4, 1e-4]) < 0.26
    assert stability(Z[:, [0] * 4]) < 0.26
    assert stability(RANDOM.normal(size=Z.shape)) < 0.05
    assert informative(Z * 0.1, noise_variance=np.array([0.01, 1, 1, 1])).any(0).tolist() == [True, False, False, False]


def test_an_ensemble_resumes_exactly_and_its_model_is_the_configs_own(data):
    config, training = ps.Config(task="masked", constraints=["kl"], params=SMALL, steps=6), TrainingData(data)
    whole, halted, resumed = (Ensemble(config, training) for _ in range(3))
    whole.advance(6)
    halted.advance(3)
    resumed.restore(halted.save())
    resumed.advance(6)
    evaluator = Evaluator(data, scores.stability)
    assert evaluator.score(resumed.code_caches()) == evaluator.score(whole.code_caches())
    assert len({each.weights() for each in (whole, *whole.companions)}) == 3
    assert (ps.train(config, data).encode(X[0]) == whole.code_caches()[0](data.x[0])).all()


@pytest.mark.slow
def test_factors_change_nothing_in_a_search_by_stability(tmp_path, data, space):
    for name, each in (("with", data), ("without", ps.Data.from_arrays(X, layout="views"))):
        own = ps.Space("masked", "kl", params=SMALL | {"model.latent_dim": 3})
        search_here(tmp_path / name, each, own, trials=2, steps=4, metric="stability")
    known, blind = shown(tmp_path / "with")["best"], shown(tmp_path / "without")["best"]
    assert (known["params"], known["validation"]) == (blind["params"], blind["validation"])
    assert known["test_mcc"] > 0 and blind["test_mcc"] is None and blind["test_score"] > 0
    for format in ("table", "csv", "markdown", "latex"):
        text = cli("show", tmp_path / "without", "--format", format).stdout
        assert "stability" in text and "test MCC" not in text
    result = ps.Result(tmp_path / "without")
    assert "Most stable: masked × kl, test stability" in result.report().read_text() and set(result.floors) == {
        "untrained"
    }


def test_factors_of_a_few_rows_score_and_never_train():
    few = ps.Data.from_arrays(X, np.where(np.arange(300)[:, None] < 100, FACTORS, np.nan), layout="views")
    config = ps.Config(task="masked", params=SMALL, steps=5)
    first, second = (ps.train(config, each) for each in (few, replace(few, factors=-(few.factors**3))))
    assert (first.encode(X) == second.encode(X)).all() and first.config.scores != second.config.scores
    assert [len(split) for split in few.splits] == [220, 40, 40]


@pytest.mark.slow
def test_a_search_without_factors_from_the_command_line(tmp_path):
    np.save(tmp_path / "x.npy", X[:, 0])
    search = ["run", tmp_path / "x.npy", "--out", tmp_path / "out", "--tasks", "masked", "--constraints", "kl"]
    search += ["--backend", "local"]
    done = cli(*search, "--trials", 2, "--steps", 4, "--confirm-seeds", 2)
    assert "test stability" in done.stdout and (tmp_path / "out" / "report.html").exists(), done.output
    assert cli("export", tmp_path / "out", "--to", tmp_path / "best").exit_code == 0
    assert "has no MCC" in (tmp_path / "best" / "README.md").read_text()
