import numpy as np
import pytest
import torch
from helpers import SMALL, views_arrays
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

import pairsmith as ps
from pairsmith.core.model.scaling import SCALINGS
from pairsmith.trials.training.batches import TrainingData

RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(np.exp(RANDOM.normal(size=(600, 1)) + np.array([-1, 1, 4, 5]))).astype(np.float64)
X, Z = views_arrays()


def standard(x):
    return (x - x.mean(0)) / x.std(0)


def whitened(x):
    values, axes = np.linalg.eigh(np.corrcoef(x.T))
    return standard(x) @ axes @ np.diag(values**-0.5) @ axes.T


@pytest.mark.parametrize(
    ("kind", "naive", "within"),
    [
        ("standard", standard, 1e-4),
        ("quantile", lambda x: standard(norm.ppf((rankdata(x, axis=0) - 0.5) / len(x)).clip(-2.66, 2.66)), 0.3),
        ("whitened", whitened, 1e-3),
        ("log1p", lambda x: standard(np.log(1 + x)), 1e-4),
        ("sqrt", lambda x: standard(np.sqrt(x)), 1e-4),
        ("none", lambda x: x - x.mean(0), 1e-3),
    ],
)
def test_each_scaling_is_the_naive_one(kind, naive, within):
    data = ps.Data.from_arrays(COUNTS)
    errors = np.abs(TrainingData(data, scaling=kind).x[:, 0].numpy() - naive(COUNTS[data.splits.train]))
    assert errors.max() <= within and errors.mean() <= within / 10


def test_log1p_is_searched_on_counts_only():
    def options(x):
        data = ps.Data.from_arrays(x)
        return ps.Space("masked", "none").pairs(data)[0][0].settings(data)["input.scaling"].options

    assert "log1p" in options(COUNTS) and "log1p" not in (*options(COUNTS - 1), *options(COUNTS / 7))


@pytest.mark.slow
@pytest.mark.parametrize("kind", SCALINGS)
def test_a_torch_only_export_reproduces_the_test_score_with_scaling_and_readout(tmp_path, kind):
    data = ps.Data.from_arrays(COUNTS, np.log1p(COUNTS[:, 2:]) * [1, -1] + RANDOM.normal(size=(600, 2)))
    params = SMALL | {"input.scaling": kind, "readout.kind": "ica", "model.spare": 2}
    scores = ps.train(ps.Config(task="masked", params=params, steps=5), data, out=tmp_path).config.scores
    codes = torch.export.load(tmp_path / "encoder.pt2").module()(torch.tensor(data.x[data.splits.test, 0]))
    assert codes.shape[1] == 2 and scores["test"]["as_trained"] != scores["test"]["mcc"]
    assert ps.score(codes, data.factors[data.splits.test, 0]).mcc == pytest.approx(scores["test"]["mcc"], abs=1e-4)


@settings(max_examples=5)
@given(st.lists(st.integers(-60, 60), min_size=7, max_size=7))
def test_under_standard_scaling_a_change_of_units_changes_no_score(powers):
    # The last feature is constant in the training split alone.
    x = np.column_stack([X[:, 0], ~np.isin(np.arange(300), ps.Data.from_arrays(X[:, 0], Z).splits.train)])
    config = ps.Config(task="masked", params=SMALL | {"readout.kind": "promax"}, steps=3)
    before, after = (
        ps.train(config, ps.Data.from_arrays(each, Z)).config.scores for each in (x, x * 2.0 ** np.array(powers))
    )
    assert (before["validation"], before["test"]["mcc"]) == pytest.approx(
        (after["validation"], after["test"]["mcc"]), abs=1e-5
    )


def test_a_linear_encoder_is_linear():
    config = ps.Config(task="masked", params=SMALL | {"mlp.linear": True}, steps=3)
    encode = ps.train(config, ps.Data.from_arrays(X[:, 0])).encode
    np.testing.assert_allclose(encode(X.mean(1)), encode(X).mean(1), atol=1e-5)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"model.width": 2_000_000}, r"The model is too large.*Lower model\.width"),
        ({"model.width": ps.choice(8, 10**12)}, r"Lower model\.width"),
        ({"vq.codes": 10**10}, r"Lower vq\.codes"),
        ({"model.depth": 10**9}, r"model\.depth must be at most 100"),
    ],
)
@pytest.mark.slow
def test_a_model_that_is_too_large_is_refused_unbuilt(data, params, message):
    with pytest.raises(ps.InputError, match=message):
        ps.Space("masked", "vq", params=params).pairs(data)


def mixed(rows=1000):
    random = np.random.default_rng(0)
    z = random.uniform(-1, 1, (rows, 3))
    return z @ random.normal(size=(3, 8)) + 0.05 * random.normal(size=(rows, 8)), z


def trained(x, z, scaling):
    params = {"input.scaling": scaling, "mlp.linear": True, "readout.kind": "ica"}
    return ps.train(ps.Config(task="reconstruction", params=params, steps=30), ps.Data.from_arrays(x, z))


@pytest.mark.slow
@pytest.mark.parametrize("scaling", ["standard", "quantile", "none"])
@pytest.mark.parametrize("split", ["train", "test"])
def test_one_wild_cell_does_not_decide_the_score(split, scaling):
    x, z = mixed()
    clean = trained(x, z, scaling).config.scores["test"]["mcc"]
    x[getattr(ps.Data.from_arrays(x, z).splits, split)[5], 2] = -9999
    assert trained(x, z, scaling).config.scores["test"]["mcc"] == pytest.approx(clean, abs=0.03)


@pytest.mark.parametrize("kind", SCALINGS)
def test_every_scaling_bounds_a_wild_value_and_leaves_the_rest(kind):
    x, _ = mixed()
    scaler = TrainingData(ps.Data.from_arrays(x)).scaler(kind)
    wild, wilder = torch.tensor(x), torch.tensor(x)
    wild[0, 2], wilder[0, 2] = -9999, -1e30
    assert scaler(wild).equal(scaler(wilder)) and scaler(wild).abs().max() < 12
    assert scaler.out_of_range(wild).nonzero().tolist() == [[0, 2]]


@pytest.mark.slow
def test_encode_counts_the_rows_out_of_range_and_the_export_bounds_them_too(tmp_path):
    x, z = mixed()
    model = trained(x, z, "standard")
    x[[3, 7], 2] = -9999
    with pytest.warns(UserWarning, match="2 of 1,000 rows .* in x2"):
        codes = model.encode(x)
    alone = torch.export.load(model.export(tmp_path) / "encoder.pt2").module()
    np.testing.assert_allclose(alone(torch.tensor(x).float()).detach(), codes, atol=1e-4)
    assert np.abs(codes).max() < 8


@pytest.mark.slow
@pytest.mark.parametrize("scaling", ["standard", "quantile", "none"])
def test_adding_a_constant_to_a_column_changes_no_score(tmp_path, scaling):
    x, z = mixed()
    moved = x + np.eye(8)[0] * 1e9
    plain, model = trained(x, z, scaling), trained(moved, z, scaling)
    assert model.config.scores["test"]["mcc"] == pytest.approx(plain.config.scores["test"]["mcc"], abs=0.005)
    np.testing.assert_allclose(model.decode(model.encode(moved)), moved, atol=5, rtol=0)
    alone = torch.export.load(model.export(tmp_path) / "encoder.pt2").module()
    np.testing.assert_allclose(alone(torch.tensor(moved)).detach(), model.encode(moved), atol=1e-4)


def test_a_large_training_split_is_scaled_as_it_is_drawn_with_the_same_result(monkeypatch):
    data, drawn = ps.Data.from_arrays(mixed()[0]), []
    for most in (10**9, 100):
        monkeypatch.setattr("pairsmith.trials.training.batches.MOST_SCALED_AHEAD", most)
        monkeypatch.setattr("pairsmith.core.model.scaler_fitting.VALUES_PER_PIECE", most)
        torch.manual_seed(0)
        drawn.append(TrainingData(data).draw(16).x)
    torch.testing.assert_close(*drawn)
