"""The chance level and the draws behind intervals, against what fresh unrelated data really gives."""

import numpy as np
import pytest

import pairsmith as ps
from pairsmith.core.metrics import resampling, scores
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.codes import CodeCache

AS_THEY_ARE = [CodeCache(lambda rows: rows[:])]


def independent(random):
    return random.normal(size=(600, 3))


def by_subject(random):
    return random.normal(size=(30, 3)).repeat(20, axis=0) + random.normal(0, 0.1, (600, 3))


def walks(random):
    return random.normal(size=(600, 3)).cumsum(0)


@pytest.mark.filterwarnings("ignore:Some factors")
@pytest.mark.parametrize(
    ("draw", "groups", "tolerance"),
    [(independent, None, 0.02), (by_subject, np.arange(600) // 20, 0.08), (walks, np.arange(600) // 20, 0.15)],
)
def test_chance_is_the_mcc_of_unrelated_codes_even_where_the_codes_are_perfect(draw, groups, tolerance):
    random = np.random.default_rng(0)
    factors = draw(random)
    data = ps.Data.from_arrays(factors + random.normal(0, 0.2, factors.shape), factors, groups=groups)
    test = data.splits.test
    unrelated = np.mean([ps.score(draw(random)[test], factors[test]).mcc for _ in range(30)])
    assert Evaluator(data).chance(AS_THEY_ARE) == pytest.approx(unrelated, abs=tolerance)


def test_a_probes_chance_is_the_share_of_the_commonest_class():
    x = np.random.default_rng(0).normal(size=(2000, 3))
    data = ps.Data.from_arrays(x, labels=np.where(x[:, 0] + x[:, 1] > 2.3, "ill", "well"))
    evaluator, labels = Evaluator(data, scores.linear_probe), data.labels[data.splits.test, 0]
    assert evaluator.score(AS_THEY_ARE, "test") > 0.98
    assert evaluator.chance(AS_THEY_ARE) == pytest.approx(np.bincount(labels).max() / len(labels), abs=0.005)


def test_a_users_metric_has_its_own_chance_and_may_take_any_name():
    def mcc(codes, truth):
        return -np.square(codes - truth.factors).mean()

    random = np.random.default_rng(0)
    factors = random.normal(size=(3000, 2))
    data = ps.Data.from_arrays(factors + random.normal(0, 0.1, factors.shape), factors)
    evaluator = Evaluator(data, scores.find_metric(mcc))
    found = evaluator.on_test(AS_THEY_ARE) | evaluator.resampled(AS_THEY_ARE)
    assert evaluator.chance(AS_THEY_ARE) == pytest.approx(-2, abs=0.2)
    assert found["mcc"] > 0.99 and found["own_mcc"] == pytest.approx(-0.01, abs=0.002)
    assert max(found["resampled"]) < 0 and min(found["resampled_mcc"]) > 0.99 and found["resampled_groups"] == 450
    for name in ("stability", "spearman", "graph", "resampled", "r2"):
        mcc.__name__ = name
        assert scores.find_metric(mcc).name == f"own-{name}"


def test_stability_has_a_chance_level_and_draws():
    random = np.random.default_rng(0)
    evaluator = Evaluator(ps.Data.from_arrays(random.normal(size=(2000, 3))), scores.stability)
    seeds = [CodeCache(lambda rows: rows + random.normal(0, 0.3, rows.shape)) for _ in range(3)]
    draws = evaluator.resampled(seeds)["resampled"]
    assert evaluator.chance(seeds) < 0.01 and np.ptp(draws) > 0
    assert np.mean(draws) == pytest.approx(evaluator.score(seeds, "test"), abs=0.08)


def test_a_group_gets_the_rows_of_one_other_group():
    ids, other_ids = np.random.default_rng(0).integers(5, size=200), np.arange(300) % 9
    for rows in resampling.mismatches(ids, other_ids, 5):
        assert len(set(other_ids[rows])) == len(set(zip(ids, other_ids[rows], strict=True))) == 5
