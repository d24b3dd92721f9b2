"""Data as labs record it: holes, missing views, unequal trials, gaps in time, and sessions with other channels."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cli, tune_untracked

import pairsmith as ps
from pairsmith.core import tasks
from pairsmith.core.data.inspection import describe
from pairsmith.core.model.imputation import Imputer
from pairsmith.core.model.scaler_fitting import ScalerFitting
from pairsmith.core.model.scaling import SCALINGS
from pairsmith.spaces.config import Config
from pairsmith.trials.export.code_files import write_codes
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

RANDOM = np.random.default_rng(0)
Z = RANDOM.uniform(-1, 1, (300, 2))
X = Z @ RANDOM.normal(size=(2, 8)) + RANDOM.normal(0, 0.02, (300, 8))
HOLES = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X)
LACKING = np.where(np.arange(300)[:, None] % 3 == 0, np.nan, HOLES[:, 5:])
LACKING[np.arange(300) % 3 != 0, 0] = X[np.arange(300) % 3 != 0, 5]


def forward(data, task):
    trainer = Trainer(Config(task=task, steps=1), TrainingData(data))
    return trainer.objective, trainer.objective.run(trainer.training.draw(64))


def test_the_imputer_gives_the_conditional_mean():
    loadings, noise = RANDOM.normal(size=(12, 5)), RANDOM.uniform(0.05, 0.5, 12)
    covariance, imputer = loadings @ loadings.T + np.diag(noise), Imputer(12)
    imputer.take(*map(torch.tensor, (loadings, noise, covariance.diagonal())))
    x, known = RANDOM.normal(size=(20, 12)), RANDOM.random((20, 12)) < 0.6
    found = imputer(torch.tensor(x).float(), torch.tensor(known).float()).numpy()
    for row, seen, filled in zip(x, known, found, strict=True):
        expected = covariance[~seen][:, seen] @ np.linalg.solve(covariance[seen][:, seen], row[seen])
        np.testing.assert_allclose(filled[~seen], expected, atol=1e-3)


@pytest.mark.parametrize("kind", SCALINGS)
def test_holes_are_filled_from_the_training_split_alone(kind):
    data = ps.Data.from_arrays(HOLES, Z)
    scaler = ScalerFitting(data).fitted(kind)
    filled, true = (scaler.filled(torch.tensor(each)).numpy()[np.isnan(HOLES)] for each in (HOLES, X))
    assert np.abs(filled - true).mean() < 0.2 * np.abs(true).mean()
    other = HOLES.copy()
    other[data.splits.test] *= 3
    again = ScalerFitting(ps.Data.from_arrays(other, Z)).fitted(kind)
    assert all(map(torch.equal, scaler.state_dict().values(), again.state_dict().values()))


def test_statistics_skip_missing_cells():
    data = ps.Data.from_arrays(HOLES + 1e9, Z)
    scaler, train = ScalerFitting(data).fitted("standard"), HOLES[data.splits.train]
    np.testing.assert_allclose(scaler.centre.double() + scaler.offset - 1e9, np.nanmean(train, 0), atol=1e-4)
    np.testing.assert_allclose(scaler.spread, np.nanstd(train, 0), rtol=1e-4)


@pytest.mark.parametrize(
    ("task", "layout", "target"),
    [
        ("reconstruction", "time", lambda cells: cells),
        ("next-frame", "time", lambda cells: cells[:, 1:]),
        ("cross-view", "views", lambda cells: cells.flip(1)),
    ],
)
def test_losses_skip_missing_cells(task, layout, target):
    objective, out = forward(ps.Data.from_arrays(HOLES.reshape(150, 2, 8), layout=layout), task)
    wanted, missing = target(out.x), target(out.batch.missing)
    errors = (out.decoded_views[:, : wanted.shape[1]] - wanted)[~missing]
    assert missing.any() and objective.task.loss(out).item() == pytest.approx(
        errors.square().sum().item() / wanted[..., 0].numel(), rel=1e-4
    )
    assert (out.decoded == out.x)[out.batch.missing].all()


def test_multi_view_predicts_only_the_views_that_are_there():
    objective, out = forward(ps.Data.from_views([X[:, :5], LACKING], Z), "multi-view")
    total = 0.0
    for x, decoded, missing, repeated in zip(
        out.x, out.decoded_views, out.batch.missing, out.batch.repeated, strict=True
    ):
        total += (decoded[:, :5] - x[0, :5]).square().sum().item()
        if repeated[1]:
            assert x[0].equal(x[1])
        else:
            total += (decoded[:, 5:8] - x[1, 5:8])[:, ~missing[1, 5:8]].square().sum().item()
    assert out.batch.repeated.any() and objective.task.loss(out).item() == pytest.approx(total / 64 / 2 / 2, rel=1e-4)


def test_two_views_are_different_ones_wherever_a_sample_has_two():
    x = np.stack([X, X + 5, X + 10], axis=1)
    x[np.arange(300), np.arange(300) % 3] = np.nan
    data = ps.Data.from_arrays(x, Z, layout="views")
    out = forward(data, "contrastive")[1]
    assert (out.batch.domains[:, 0] != out.batch.domains[:, 1]).all() and not out.batch.missing.any()
    assert data.scorable.sum() == 600 and describe(data)["missing"] == {"cells": 0, "share": 0, "views": 300}


@pytest.mark.slow
@pytest.mark.parametrize("task", [tasks.Autoregressive, tasks.MaskedTokens, tasks.Inpainting, tasks.Neighbours])
def test_other_tasks_pass_the_check_on_holes(task):
    assert ps.check(task, ps.Data.from_arrays(HOLES.reshape(100, 3, 8), layout="time")) == ["time"]


def sessions(random, sizes=(9, 12)):
    """Skewed factors, each with another distribution, that every session mixes in its own way."""
    factors = [np.c_[random.exponential(size=900), random.beta(3, 1, 900) * 5] for _ in sizes]
    mixed = [z @ random.normal(size=(2, size)) for z, size in zip(factors, sizes, strict=True)]
    return [x + random.normal(0, 0.05, x.shape) for x in mixed], factors


@pytest.mark.slow
def test_sessions_share_one_code_space(tmp_path):
    (a, b), (za, zb) = sessions(np.random.default_rng(1))
    data = ps.Data.from_domains({"mon": a, "fri": b}, factors={"fri": zb, "mon": za})
    model = ps.train(ps.Config(task="reconstruction", steps=150), data, out=tmp_path / "m")
    first, second = model.encode(a, domain="mon"), model.encode(b, domain=1)
    # A regression that is fitted on one session reads the factors of the other.
    weights = np.linalg.lstsq(np.c_[first, np.ones(900)], za)[0]
    assert ((np.c_[second, np.ones(900)] @ weights - zb) ** 2).mean() < 0.1 * zb.var(0).mean()
    with pytest.raises(ps.InputError, match="domain=: mon, fri"):
        model.encode(a)
    np.save(tmp_path / "b.npy", b)
    write_codes(model, str(tmp_path / "b.npy"), tmp_path / "c.npy", {"domain": "fri"}, False, [])
    np.testing.assert_allclose(np.load(tmp_path / "c.npy"), second)


def table(kind):
    """Return a table of that kind, the options that read it, and rows to encode."""
    frame = pd.DataFrame(np.c_[HOLES, Z], columns=[*"abcdefgh", "z1", "z2"])
    if kind == "views":
        frame[[*"fgh"]] = LACKING
        return frame, {"views": "a:e,f:h"}
    if kind == "trials":
        trial = np.repeat(np.arange(40), [7, 8] * 20)
        return frame.assign(run=trial, step=np.arange(300)), {"id": "run", "time": "step", "window": 3}
    if kind == "sessions":
        frame[[*"abcdefgh"]] = X
        frame.loc[:149, "e":"h"] = frame.loc[150:, "a":"d"] = np.nan
        return frame.assign(day=np.arange(300) // 150), {"domain": "day"}
    return frame, {}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["holes", "views", "trials", "sessions"])
def test_from_a_file_through_a_search_to_an_export(tmp_path, kind):
    frame, options = table(kind)
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = ps.read_data(tmp_path / "t.csv", factors="z*", **options)
    result = tune_untracked(data, out=tmp_path / "s", trials=3, steps=8, confirm_seeds=2, workers=1, progress=False)
    model = ps.load(result.best.load().export(tmp_path / "m"))
    rows = data.x[data.present]
    alone = torch.export.load(tmp_path / "m" / "encoder.pt2").module()(torch.tensor(rows)).detach().numpy()
    assert np.isnan(rows).any() and np.isfinite(alone).all()
    np.testing.assert_allclose(model.encode(rows), alone, atol=1e-4)
    assert cli("encode", tmp_path / "m", tmp_path / "t.csv", "--to", tmp_path / "codes.npy").exit_code == 0
    codes = np.load(tmp_path / "codes.npy")
    assert len(codes) == 300 and np.isnan(codes).any(-1).sum() == (100 if kind == "views" else 0)


@pytest.mark.slow
def test_trials_get_a_code_for_every_step_and_onnx_takes_nan(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    cuts = np.cumsum([7, 8] * 20)[:-1]
    trials = np.split(HOLES, cuts)
    data = ps.Data.from_arrays(trials, np.split(Z, cuts), layout="time")
    model = ps.train(ps.Config(task="next-frame", steps=5, params={"input.scaling": "quantile"}), data)
    codes = model.encode(trials)
    assert [*map(len, codes)] == [7, 8] * 20
    session = runtime.InferenceSession(model.export(tmp_path / "m", onnx=True) / "encoder.onnx")
    np.testing.assert_allclose(session.run(None, {"x": HOLES.astype(np.float32)})[0], np.vstack(codes), atol=1e-3)


@pytest.mark.slow
def test_an_own_loop_takes_holes():
    module = ps.build(ps.Config(task="masked", steps=1), ps.Data.from_arrays(HOLES, Z))
    module.loss(torch.tensor(HOLES)).backward()
    gradients = [each.grad for each in module.parameters() if each.grad is not None]
    assert all(each.isfinite().all() for each in gradients) and module.objective.model.of_missing.grad.any()


@pytest.mark.slow
def test_codes_go_into_obsm(tmp_path):
    anndata = pytest.importorskip("anndata")
    anndata.AnnData(HOLES, obsm={"z": Z}).write_h5ad(path := tmp_path / "cells.h5ad")
    model = ps.train(ps.Config(task="reconstruction", steps=2), path, out=tmp_path / "m")
    assert cli("encode", tmp_path / "m", path, "--to", tmp_path / "coded.h5ad").exit_code == 0
    cells = anndata.read_h5ad(tmp_path / "coded.h5ad")
    np.testing.assert_allclose(cells.obsm["X_pairsmith"], model.encode(cells), atol=1e-6)
    assert (cells.obsm["z"] == Z).all()
