"""Each constraint moves what it is meant to move: its penalty ends lower with it than without it."""

from dataclasses import fields, replace

import numpy as np
import pytest
import torch

import pairsmith as ps
from pairsmith.spaces.catalog import CONSTRAINTS
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.trainer import Trainer

PARAMS = {"model.width": 16, "model.depth": 2, "optimizer.batch_size": 48, "optimizer.kind": "adamw"}
STEPS = 120


def structured(layout):
    """Dependent factors, which domains and labels shift, that drift in time, and that interventions redraw."""
    random, samples = np.random.default_rng(0), 400
    slots = {"single": 1, "views": 2, "time": 4}[layout]
    domains = random.integers(3, size=samples)
    z = random.normal(size=(samples, 1, 3)) @ np.triu(np.ones((3, 3))) + domains[:, None, None] * [1.5, 0, 0]
    targets = np.eye(3, dtype=bool)[random.integers(3, size=samples)]
    steps = random.normal(size=(samples, slots, 3)) * (1 + domains[:, None, None])
    z = z + (steps * targets[:, None]).cumsum(1)
    x = np.tanh(z @ random.normal(size=(3, 8)) / 4)
    data = ps.Data.from_arrays(x, z, domains, domains, layout, intervened=targets if layout == "views" else None)
    return replace(data, intervened=targets[:, None].repeat(slots, 1)) if layout == "time" else data


def cut_off(constraint):
    """The constraint still trains its own prior, head or critic, but nothing of it reaches the model."""
    term = constraint.term

    def without_gradient(out):
        values = {each.name: getattr(out, each.name) for each in fields(out)}
        value = term(replace(out, **{key: each.detach() for key, each in values.items() if torch.is_tensor(each)}))
        return value if list(constraint.parameters()) else value.detach()

    constraint.term = without_gradient


def final_penalty(name, data, acts):
    weight = CONSTRAINTS[name].weight.search.high
    config = ps.Config(
        task="reconstruction", constraints=[name], params=PARAMS | {f"{name}.weight": weight}, steps=STEPS
    )
    trainer = Trainer(config, TrainingData(data))
    if not acts:
        cut_off(trainer.objective.constraints[0])
    trainer.continue_to(STEPS - 20)
    return trainer.continue_to(STEPS)[f"{name}.penalty"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, kind in CONSTRAINTS.items() if kind.weight])
def test_a_constraint_lowers_its_penalty(name):
    needs = {*CONSTRAINTS[name].needs}
    data = structured(
        "time" if "time" in needs else "views" if needs & {"views", "slots", "interventions"} else "single"
    )
    with_it, without = final_penalty(name, data, True), final_penalty(name, data, False)
    assert with_it < without - 0.05 * abs(without)


@pytest.mark.slow
def test_an_additive_decoder_lets_no_two_blocks_interact():
    def interaction(constraints):
        config = ps.Config(task="reconstruction", constraints=constraints, params=PARAMS, steps=40)
        trainer = Trainer(config, TrainingData(structured("single")))
        trainer.continue_to(40)
        decoder = trainer.objective.decoder
        with Randomness(0).active():
            first, second = torch.randn(2, 20, 3)
        crossed = [torch.cat([a[:, :2], b[:, 2:]], dim=1) for a, b in ((first, second), (second, first))]
        one, two, three, four = (decoder.frame(decoder.features(z)) for z in (first, second, *crossed))
        return (one + two - three - four).abs().max()

    assert interaction(["additive-decoder"]) < 1e-4 < 0.01 < interaction([])
