"""Fine-tuning, scoring, exporting and decoding in one's own code."""

import numpy as np
import pytest
import torch
from helpers import ROOT, views_arrays, views_data
from passes import DATA
from torch import nn

import pairsmith as ps
from pairsmith.core.model.scaler_fitting import ScalerFitting
from pairsmith.core.model.scaling import SCALINGS

VIEWS = views_data()
PARAMS = {"model.width": 16, "model.spare": 2, "readout.kind": "ica", "input.scaling": "quantile", "kl.weight": 1e-3}
CONFIG = ps.Config(task="reconstruction", constraints=["kl"], params=PARAMS, steps=80)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return ps.train(CONFIG, VIEWS).export(tmp_path_factory.mktemp("own") / "best")


def take_steps(module, count):
    optimizer = torch.optim.Adam(module.parameters(), 1e-2)
    for _ in range(count):
        optimizer.zero_grad()
        (loss := module.loss(VIEWS.x[VIEWS.splits.train])).backward()
        optimizer.step()
    return loss


@pytest.mark.slow
def test_a_module_starts_from_the_trained_weights_and_scores_as_they_did(export):
    model, module = ps.load(export), ps.build(export, VIEWS, trained=True)
    np.testing.assert_allclose(module(VIEWS.x).detach(), model.encode(VIEWS.x), atol=1e-5)
    assert module.loss(VIEWS.x) < ps.build(export, VIEWS).loss(VIEWS.x) / 3
    assert module.score(VIEWS) == model.config.scores
    elsewhere = ps.build(model, views_data(seed=1), trained=True)
    np.testing.assert_allclose(elsewhere(VIEWS.x).detach(), model.encode(VIEWS.x), atol=1e-5)


def test_an_export_of_the_first_format_can_be_trained_on():
    model = ps.load(ROOT / "tests" / "samples" / "export-v1")
    card = model.config.data
    x = np.random.default_rng(0).normal(size=(200, card.slots, len(card.features)))
    module = ps.build(
        model, ps.Data.from_arrays(x, domains=np.arange(200) % card.domains, layout=card.layout), trained=True
    )
    np.testing.assert_allclose(module(x).detach(), model.encode(x), atol=1e-5)


def test_a_plain_module_is_trained_in_place_and_exported_like_a_winner(tmp_path):
    def make():
        return nn.Sequential(nn.Linear(6, 9), nn.BatchNorm1d(9))

    before = (own := make())[0].weight.detach().clone()
    module = ps.build(CONFIG, VIEWS, encoder=own)
    assert own[0].weight.equal(before) and own.training
    loss = take_steps(module, 5)
    assert not own[0].weight.equal(before)
    assert float(module.terms["task_loss"] + 1e-3 * module.terms["kl.penalty"]) == pytest.approx(loss.item())

    folder, test = module.export(tmp_path / "mine", VIEWS), VIEWS.splits.test
    model, codes = ps.load(folder, parts=[make()]), module.eval()(VIEWS.x[test]).detach().reshape(-1, 3)
    alone = torch.export.load(folder / "encoder.pt2").module()(torch.tensor(VIEWS.x[test]).reshape(-1, 6))
    np.testing.assert_allclose(alone.detach(), codes, atol=1e-4)
    mcc = ps.score(codes, VIEWS.factors[test].reshape(-1, 3)).mcc
    assert model.config.scores["test"]["mcc"] == pytest.approx(mcc, abs=1e-4)
    readme = (folder / "README.md").read_text()
    assert "loop of its maker's own" in readme and "pairsmith train" not in readme


def test_what_cannot_be_built_or_scored_is_named(export):
    x, _ = views_arrays()
    for call, message in (
        (lambda: ps.build(CONFIG, VIEWS, trained=True), "weights of an export"),
        (lambda: ps.build(export, ps.Data.from_arrays(x[:, 0, :4]), trained=True), "for the 6 features"),
        (lambda: ps.build(CONFIG, VIEWS, encoder=nn.Linear(5, 4)), r"must map float32 rows \[n, 6\]"),
        (lambda: ps.build(CONFIG, VIEWS, encoder="mlp"), "must be a torch module"),
        (lambda: ps.build(CONFIG, VIEWS).score(VIEWS, "stability"), "several seeds"),
        (lambda: ps.build(CONFIG, VIEWS).score(ps.Data.from_arrays(x, layout="views")), "factors"),
        (lambda: ps.load(export).decode(np.zeros((2, 5))), "has 3 codes"),
        (lambda: ps.train(ps.Config(task="contrastive", steps=1), VIEWS).decode(np.zeros(3)), "trains no decoder"),
    ):
        with pytest.raises(ps.InputError, match=message):
            call()


def test_decoding_undoes_readout_and_scaling(export):
    model, x = ps.load(export), VIEWS.x[VIEWS.splits.test]
    # Of five dimensions the three that were kept hold the factors, and little of the view.
    assert np.square(model.decode(model.encode(x)) - x).mean() < 0.6 * x.var((0, 1)).mean()


@pytest.mark.parametrize(("on", "constraints"), [("single", ["vq"]), ("time", [])])
def test_decode_gives_what_training_decoded(on, constraints):
    data, params = DATA[on], {"model.width": 8, "readout.kind": "ica"}
    model = ps.train(ps.Config(task="reconstruction", constraints=constraints, params=params, steps=5), data)
    objective = ps.build(model, data, trained=True).objective.eval()
    decoded = objective.run(ps.Batch(objective.model.scaler(torch.tensor(data.x)))).decoded
    np.testing.assert_allclose(
        model.decode(model.encode(data.x)), objective.model.scaler.inverse(decoded).detach(), atol=1e-3
    )


@pytest.mark.parametrize("kind", SCALINGS)
def test_each_scaling_is_undone(kind):
    x = np.concatenate([VIEWS.x[:, 0] * 5 + 2, np.ones((300, 1))], axis=1)
    scaler = ScalerFitting(data := ps.Data.from_arrays(x)).fitted(kind)
    rows = torch.tensor(data.x[data.splits.train, 0])
    assert (scaler.inverse(scaler(rows)) - rows).abs().quantile(0.97) < 1e-3


class SixFeatures(ps.Task):
    def loss(self, out):
        return (out.decoded - out.x.reshape(*out.x.shape[:2], 6)).square().sum(-1).mean()


class OnTheCpu(ps.Constraint):
    def penalty(self, out):
        return (out.z - torch.ones(out.z.shape)).square().mean()


@pytest.mark.slow
def test_a_part_is_checked_on_ones_own_data_and_for_another_device():
    narrow = ps.Data.from_arrays(VIEWS.x[:, 0, :4])
    with pytest.raises(ps.InputError, match="six-features fails on layout 'single'"):
        ps.check(SixFeatures, data=narrow)
    with pytest.raises(ps.InputError, match="does not fit this data: cpc needs time steps"):
        ps.check(ps.tasks.CPC, data=narrow)
    with pytest.raises(ps.InputError, match="on-the-cpu fails on cuda"):
        ps.check(OnTheCpu, data=narrow, device="cuda")
    assert ps.check(ps.constraints.KL, data=narrow, device="cuda") == ["single"]
    assert ps.check(lambda codes, truth: ps.score(codes, truth.factors).mcc, data=VIEWS) == ["views"]
