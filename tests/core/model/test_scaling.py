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
        ("none", lambda x: x, 0),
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


@pytest.mark.parametrize(("split", "bounded"), [("train", True), ("validation", False), ("test", False)])
def test_a_wild_cell_in_training_alone_leaves_only_the_scaling_that_bounds_it(split, bounded):
    x, z = views_arrays()
    x[getattr(ps.Data.from_arrays(x, z, layout="views").splits, split)[0], 0, 2] = -9999
    data = ps.Data.from_arrays(x, z, layout="views")

    def scaling(**options):
        return ps.Space("masked", "none", **options).pairs(data)[0][0].settings(data)["input.scaling"]

    assert (scaling() == "quantile") == bounded
    assert scaling(preset="as-trained") == "standard"
