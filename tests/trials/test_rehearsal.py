"""What a GPU would make of each pair, found without one."""

import numpy as np
import pytest
import torch
from passes import DATA

import pairsmith as ps
from pairsmith.core.model import decoders
from pairsmith.spaces.catalog import TASKS
from pairsmith.trials.checks.conformance import _as_images, _small_pixels, _with_altered
from pairsmith.trials.checks.rehearsal import AsOnAGpu, MixedDevices, rehearse
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.optimizers import BASIS_EVERY
from pairsmith.trials.training.trainer import Trainer

FRAMES = ps.Data.from_arrays(np.random.default_rng(0).normal(size=(40, 4, 4, 64, 64)).astype("f"), layout="time")


@pytest.mark.slow
def test_every_pair_takes_a_step_without_mixing_devices():
    """Each on the first layout that it fits, and each task on images too. SOAP has the test below."""
    every, plain = ps.Space(preset="all"), ps.Space(constraints=[None], preset="all")
    cases = {}
    for data in DATA.values():
        cases = {pair.label: (pair, data) for pair in every.pairs(data)[0]} | cases
    images = _as_images(DATA["single"])
    on_images = [(pair, _with_altered(images, pair)) for pair in plain.pairs(images)[0]]
    pixels = _small_pixels()[0]
    on_images += [(pair, pixels) for pair in plain.pairs(pixels)[0]]
    for pair, data in [*cases.values(), *on_images]:
        config = pair.config({"optimizer.kind": "adamw", "model.depth": 1}, 0, 1)
        rehearse(config, data)
    assert {pair.task.name for pair, _ in [*cases.values(), *on_images]} == set(TASKS)


@pytest.mark.slow
def test_soap_stays_on_the_device_through_a_change_of_basis():
    with AsOnAGpu():
        trainer = Trainer(
            ps.Config(task="neighbours", params={"model.depth": 1}, steps=50), TrainingData(DATA["single"], "meta")
        )
        trainer.advance(BASIS_EVERY + 1)
    assert trainer.step == BASIS_EVERY + 1 and all(weight.is_meta for weight in trainer.objective.parameters())


def step_with(formula):
    class Own(ps.Constraint):
        def build(self, shape):
            self.loose = torch.ones(shape.code)
            self.register_buffer("kept", torch.ones(shape.code))

        def penalty(self, out):
            return formula(self, out.z).sum()

    return rehearse(ps.Config(task="neighbours", constraints=["own"], steps=1), DATA["single"], [Own])


@pytest.mark.parametrize(
    "formula",
    [
        lambda part, z: z * part.loose,
        lambda part, z: z @ torch.eye(4),
        lambda part, z: torch.cat([z, torch.zeros(z.shape)]),
        lambda part, z: torch.ones(4)[z.argmax(-1)],
        lambda part, z: z * z.detach().numpy().mean(),
        lambda part, z: z * z.mean().item() + torch.randn(4),
    ],
)
def test_what_a_gpu_refuses_is_refused(formula):
    with pytest.raises(MixedDevices):
        step_with(formula)


@pytest.mark.parametrize(
    "formula",
    [
        lambda part, z: z * part.kept * torch.tensor(2.0),
        lambda part, z: z[torch.randperm(len(z))] + torch.ones(4).to(z.device),
        lambda part, z: z[z > 0] * z.mean().item(),
        lambda part, z: z * float(z.detach().cpu().numpy().mean()),
    ],
)
def test_what_a_gpu_allows_is_allowed(formula):
    assert step_with(formula) is None


class MixesAtOneChoice(ps.Constraint):
    centred = ps.Param(False, ps.choice(False, True))

    def penalty(self, out):
        return (out.z - (torch.ones(out.shape.code) if self.centred else 0)).square().mean()


@pytest.mark.slow
def test_check_warns_of_mixed_devices_once():
    with pytest.warns(UserWarning, match="mixes-at-one-choice fails on cuda. sub got one tensor") as caught:
        assert ps.check(MixesAtOneChoice) == ["single", "views", "time"]
    assert [each.filename for each in caught if "on cuda" in str(each.message)] == [__file__]


@pytest.mark.slow
def test_the_jacobian_of_frames_is_never_held_whole(monkeypatch):
    rows, jacobian = [], decoders.ConvDecoder.jacobian
    monkeypatch.setattr(decoders.ConvDecoder, "jacobian", lambda *given: rows.append(len(given[1])) or jacobian(*given))
    rehearse(ps.Config(task="reconstruction", constraints=["jacobian-sparsity"], encoder="conv", steps=1), FRAMES)
    assert 0 < max(rows) < len(FRAMES.splits.train) * FRAMES.slots / 3
