"""Categories and angles, and the scores of disentanglement, on codes with known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy, norm
from sklearn.linear_model import Lasso
from sklearn.metrics import mutual_info_score

import pairsmith as ps
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics import angles, scores
from pairsmith.core.metrics.categories import separation
from pairsmith.core.metrics.scored import Scored

RANDOM = np.random.default_rng(0)
CLASSES = np.arange(1200) % 12
NAMES = np.array(list("abcdefghijkl"))[CLASSES]
ANGLE = RANDOM.uniform(-180, 180, 1000)
Z = RANDOM.uniform(-1, 1, (2000, 3))


@pytest.mark.parametrize(
    ("code", "expected"),
    [(CLASSES == 3, 1 / 12), (CLASSES // 3, 0), (CLASSES * 0, 0), (CLASSES * 5 % 12, 1), (np.exp(CLASSES / 4), 1)],
)
def test_a_code_scores_only_as_far_as_it_tells_all_classes_apart(code, expected):
    assert ps.score(code * 1.0, NAMES).mcc == pytest.approx(expected, abs=1e-3)
    assert ps.score(code * 1.0, CLASSES, categorical=["z0"]).mcc == pytest.approx(expected, abs=1e-3)


def test_noise_tells_no_classes_apart():
    assert ps.score(RANDOM.normal(size=(1200, 20)), NAMES).mcc < 0.05


@given(st.integers(0, 10**6))
def test_separation_is_the_naive_one(seed):
    random, classes = np.random.default_rng(seed), np.arange(40) % 4
    code = random.normal(size=40) + 3 * random.normal(size=4)[classes]
    means = [code[classes == each].mean() for each in range(4)]
    sd = (sum((value - means[each]) ** 2 for value, each in zip(code, classes, strict=True)) / 36) ** 0.5
    nearest = [min(abs(mean - other) for other in means if other is not mean) / sd for mean in means]
    naive = np.mean([2 * norm.cdf(max(gap**2 - 2 / 10, 0) ** 0.5 / 2) - 1 for gap in nearest])
    assert separation(code[:, None], classes, np.arange(40))[0] == pytest.approx(naive, abs=1e-4)


def test_score_and_a_search_agree_on_categories_and_angles():
    factors = np.column_stack([CLASSES[:1000], ANGLE])
    codes = np.column_stack([CLASSES[:1000], np.cos(np.radians(ANGLE)), np.sin(np.radians(ANGLE))])
    codes += RANDOM.normal(0, 0.3, codes.shape)
    kinds = {"categorical": ["z0"], "periodic": {"z1": 360}}
    searched = Scored(*scored_rows(ps.Data.from_arrays(codes, factors, groups="", **kinds), np.arange(1000)))
    alone = ps.score(codes, factors, **kinds)
    assert (scores.mcc(searched), scores.r2(searched)) == pytest.approx((alone.mcc, alone.r2), abs=1e-4)


@pytest.mark.parametrize("start", [0, 77.3, 180])
def test_an_angle_is_recovered_by_a_circle_or_by_a_line_cut_anywhere(start):
    turned = np.radians(ANGLE - start)
    circle, line = np.column_stack([np.cos(turned), np.sin(turned)]), (ANGLE - start) % 360
    for codes in (circle, line):
        score = ps.score(codes, ANGLE, periodic={"z0": 360})
        assert (score.mcc, score.r2) == pytest.approx((1, 1), abs=1e-3)
    assert ps.score(circle[:, 0], ANGLE, periodic={"z0": 360}).mcc < 0.85


def test_one_bit_does_not_pass_for_a_narrow_range_of_angles():
    narrow = (ANGLE / 12) % 360
    assert ps.score(ANGLE, narrow, periodic={"z0": 360}).mcc == pytest.approx(1)
    assert ps.score((ANGLE > 0) * 1.0, narrow, periodic={"z0": 360}).mcc == pytest.approx(0.75**0.5, abs=0.02)


@given(st.integers(0, 10**6))
def test_the_cut_is_the_best_of_all_that_keep_the_spread(seed):
    random = np.random.default_rng(seed)
    turns, code = random.uniform(size=30), random.normal(size=30)
    lines = [(turns - cut) % 1 for cut in turns]
    allowed = [line for line in lines if line.var() <= 1.5 * min(each.var() for each in lines)]
    found = angles.as_line(code[:, None], turns)[:, 0]
    assert abs(np.corrcoef(found, code)[0, 1]) == pytest.approx(
        max(abs(np.corrcoef(each, code)[0, 1]) for each in allowed)
    )


def test_disentanglement_of_codes_with_known_answers():
    def found(codes, factors=Z):
        score = ps.score(codes, factors)
        return score.dci, score.dci_completeness, score.mig, score.sap

    assert found(-3 * Z[:, ::-1]) == pytest.approx((1, 1, 1, 1), abs=0.05)
    uncorrelated = np.concatenate([Z[:, :2], Z[:, :2] * [1, -1]])
    assert found(uncorrelated @ [[1, 1], [1, -1]], uncorrelated) == pytest.approx((0, 0, 0, 0), abs=0.04)
    assert found(Z[:, [0, 0, 1, 1, 2, 2]])[2:] == pytest.approx((0, 0), abs=1e-9)
    assert ps.score(Z[:, :2], Z).dci_informativeness == pytest.approx(2 / 3, abs=0.02)


def test_dci_mig_and_sap_are_the_naive_ones():
    codes = np.tanh(Z @ RANDOM.normal(size=(3, 4))) + RANDOM.normal(0, 0.1, (2000, 4))
    score, standard = ps.score(codes, Z), (codes - codes.mean(0)) / codes.std(0)
    weights = np.abs([Lasso(0.02).fit(standard, factor / factor.std()).coef_ for factor in Z.T])
    dci = sum(column.sum() * (1 - entropy(column, base=3)) for column in weights.T) / weights.sum()

    def binned(values):
        return np.digitize(values, np.histogram_bin_edges(values, 20)[:-1])

    def gap(values):
        return np.diff(sorted(values))[-1]

    mig = [gap(mutual_info_score(f, binned(c)) for c in codes.T) / mutual_info_score(f, f) for f in map(binned, Z.T)]
    sap = [gap(np.corrcoef(factor, code)[0, 1] ** 2 for code in codes.T) for factor in Z.T]
    assert (score.dci, score.mig, score.sap) == pytest.approx((dci, np.mean(mig), np.mean(sap)), abs=1e-3)
