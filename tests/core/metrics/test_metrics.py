import itertools
import json

import numpy as np
import pytest
from helpers import shared
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import pairsmith as ps
from pairsmith.core.data.truth import Truth
from pairsmith.core.metrics import regression
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scores import every_score
from pairsmith.core.metrics.structure import graph_auroc

seeds, widths = st.integers(0, 10**6), st.integers(1, 4)


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


@given(seeds, widths, widths, st.sampled_from(["pearson", "spearman"]))
def test_mcc_equals_the_best_of_all_assignments(seed, code_width, factor_width, correlation):
    factors = normal(40, factor_width, seed)
    codes = np.tanh(factors @ normal(factor_width, code_width, seed + 1)) + normal(40, code_width, seed + 2)
    measure = stats.pearsonr if correlation == "pearson" else stats.spearmanr
    table = [[abs(measure(factor, code)[0]) for code in codes.T] + [0] * 4 for factor in factors.T]
    orders = itertools.permutations(range(max(code_width, factor_width)), factor_width)
    naive = max(np.mean([table[i][j] for i, j in enumerate(order)]) for order in orders)
    assert ps.score(codes, factors, correlation=correlation).mcc == pytest.approx(naive)


@given(seeds, widths)
def test_order_sign_scale_and_shift_do_not_matter(seed, width):
    factors, random = normal(50, width, seed), np.random.default_rng(seed)
    score = ps.score(factors[:, random.permutation(width)] * random.choice([-1e3, 1e-3], width) + 7, factors)
    assert (score.mcc, score.r2) == pytest.approx((1, 1))


def test_linear_r2_equals_scikit_learn_on_the_same_halves():
    factors = normal(200, 3) * [1, 10, 100]
    codes, ids = factors[:, :2] + normal(200, 2, 1), np.arange(200) // 4
    first, predicted = regression._one_in(2, ids), np.empty_like(factors)
    assert not set(ids[first]) & set(ids[~first])
    for half in (first, ~first):
        predicted[half] = LinearRegression().fit(codes[~half], factors[~half]).predict(codes[half])
    assert ps.score(codes, factors, ids=ids).r2 == pytest.approx(r2_score(factors, predicted))


def test_views_of_one_sample_cannot_be_memorised():
    codes, factors = np.repeat(normal(60, 8)[:, None], 20, axis=1), normal(60, 2, 1)
    assert ps.score(codes, factors).nonlinear_r2 < 0.05
    assert ps.score(codes.reshape(-1, 8), np.repeat(factors, 20, axis=0)).nonlinear_r2 > 0.9


def test_warped_codes():
    factors = np.random.default_rng(0).uniform(-2, 2, (2000, 2))
    score = ps.score(np.exp(factors), factors)
    assert score.r2 < 0.85 < 0.99 < score.nonlinear_r2
    assert ps.score(np.exp(factors), factors, correlation="spearman").mcc == pytest.approx(1)


def test_collapsed_codes_score_nothing():
    score = ps.score(np.full((200, 2), 0.1), normal(200, 2))
    assert score.mcc == 0 and -0.1 < score.r2 <= 0 and -0.1 < score.nonlinear_r2 <= 0


def test_constant_factors_by_protocol():
    codes = normal(100, 2)
    factors = np.column_stack([codes[:, 0], np.full(100, 0.1)])
    with pytest.warns(UserWarning, match="'z1' is constant"):
        assert ps.score(codes, factors).factor_mcc == pytest.approx({"z0": 1})
    assert ps.score(codes, factors, "causalverse-video").mcc == pytest.approx(0.5)


def test_near_copies_are_reported_and_scored_apart():
    z = normal(2000, 2)
    factors, codes = z[:, [0, 0, 0, 1]], np.column_stack([z[:, [0, 0, 0]], normal(2000, 1, 1)])
    with pytest.warns(UserWarning, match="near-copies.*'z1' of 'z0'"):
        score = ps.score(codes, factors)
    assert (score.mcc, score.distinct_mcc) == pytest.approx((0.75, 0.5), abs=0.03)


def test_chosen_factors_and_unlabelled_rows():
    factors = normal(100, 3)
    codes = factors[:, [2, 0]].copy()
    factors[:30] = np.nan
    assert ps.score(codes, factors).mcc == pytest.approx(2 / 3)
    assert ps.score(codes, factors, only=[0, "z2"]).mcc == pytest.approx(1)


def test_block_r2():
    z = np.random.default_rng(0).uniform(-1, 1, (2000, 4))
    within = np.tanh(z @ np.kron([[0, 1], [1, 0]], [[1, 1], [-1, 1]]))
    np.testing.assert_allclose(ps.score(within, z, blocks=[0, 0, 1, 1]).block_r2, np.eye(2), atol=0.02)
    across = z @ np.kron([[1, 1], [-1, 1]], np.eye(2))
    np.testing.assert_allclose(ps.score(across, z, blocks=[0, 0, 1, 1]).block_r2, 0.5, atol=0.06)


def test_nuisance_r2():
    z = normal(1000, 3)
    truth = Truth(z[:, :1], ("a",), np.arange(1000), nuisance=z[:, 1:])
    assert every_score(Scored(z[:, :2], truth))["nuisance_r2"] == pytest.approx(0.5, abs=0.02)


def test_graph_recovery_follows_the_matching():
    z, order = normal(200, 3), [2, 0, 1]
    graph = np.array([np.eye(3, k=1), np.eye(3, k=-2)], dtype=bool)
    truth = Truth(z, ("a", "b", "c"), np.arange(200), graph=graph)
    learned = graph[:, order][:, :, order].astype(float)
    assert graph_auroc(learned, z[:, order], truth) == 1
    assert graph_auroc(learned, z, truth) < 0.8
    assert graph_auroc(np.ones((3, 3, 3)), z, truth) == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.1, 1, 100])
@pytest.mark.parametrize("warp", [np.tanh, np.sin, lambda z: np.sin(4 * z)])
@pytest.mark.parametrize("rows", [240, 245])
def test_image_r2_equals_a_grid_search(warp, noise, rows):
    factors, half = normal(rows, 2), rows // 2
    codes = warp(factors @ normal(2, 3, 1)) + noise * normal(rows, 3, 2)
    x, y = (StandardScaler().fit(each[:half]).transform(each) for each in (codes, factors))
    grid = {"alpha": [1, 0.1, 0.01, 0.001], "gamma": np.logspace(-2, 2, 4)}
    fitted = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=3).fit(x[:half], y[:half])
    assert ps.score(codes, factors, "causalverse-image").r2 == pytest.approx(fitted.score(x[half:], y[half:]))


@pytest.mark.parametrize("case", ["permuted", "mixed", "warped", "one_factor_copied", "noise"])
def test_agreement_with_the_causalverse_evaluators(case):
    expected = json.loads(shared("metric_cases/expected.json").read_text())[case]
    with np.load(shared("metric_cases/cases.npz")) as cases:
        pair = cases[f"{case}.codes"], cases[f"{case}.factors"]
    image, video = (ps.score(*pair, f"causalverse-{name}") for name in ("image", "video"))
    assert image.mcc == pytest.approx(expected["causalverse-image"]["mcc"], abs=1e-4)
    assert video.mcc == pytest.approx(expected["causalverse-video"]["mcc"], abs=1e-4)
    assert ps.score(*pair, correlation="spearman").mcc == pytest.approx(expected["spearman_mcc"], abs=1e-4)
    assert image.r2 == pytest.approx(expected["causalverse-image"]["r2"], abs=1e-3)
    if case in ("permuted", "noise"):
        assert video.r2 == pytest.approx(expected["causalverse-video"]["r2"], abs=0.03)
    if case == "noise":
        assert (ps.score(*pair).r2, ps.score(*pair).nonlinear_r2) == pytest.approx((0, 0), abs=0.04)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((normal(30, 2), normal(20, 2)), "20 samples but codes has 30"),
        ((normal(30, 2) * np.nan, normal(30, 2)), r"codes\[0, 0\] is NaN"),
        ((normal(30, 2), normal(30, 2), "strikt"), "Did you mean 'strict'"),
        ((normal(3, 2), normal(3, 2)), "at least 12"),
    ],
)
def test_bad_input_to_score(arguments, message):
    with pytest.raises(ps.InputError, match=message):
        ps.score(*arguments)
