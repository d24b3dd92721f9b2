"""A pair's forward pass in float64, for comparing formulas with naive versions."""

from dataclasses import replace

import torch

from pairsmith.core.encoders import MLPEncoder
from pairsmith.spaces.pair import Pair
from pairsmith.trials.checks.conformance import small_data
from pairsmith.trials.training.batches import TrainingData

DATA = dict(zip(("single", "views", "time", "interventions"), small_data(), strict=True))


def forward(task, *constraints, on="views", progress=0.25, seed=0, samples=7):
    torch.manual_seed(seed)
    data = DATA[on] if isinstance(on, str) else on
    objective = Pair(task, constraints, MLPEncoder()).pinned(data, {"model.width": 8}).objective(data).double()
    with torch.no_grad():
        # Away from the start, where flows are the identity and priors standard.
        for parameter in objective.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    training = TrainingData(data)
    objective.task.observe(training.x)
    batch = training.draw(samples)
    return objective, objective.run(replace(batch, x=batch.x.double()), progress)


def cells(out):
    return [(sample, slot) for sample in range(out.x.shape[0]) for slot in range(out.x.shape[1])]


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def distance(a, b):
    return sum((left - right) ** 2 for left, right in zip(a, b, strict=True))


def cosine(a, b):
    return a @ b / a.norm() / b.norm()


def surprise(logits, correct):
    return -torch.log(torch.exp(logits[correct]) / sum(torch.exp(logit) for logit in logits))


def assert_same(fast, naive, module):
    """Equal values, and equal gradients for every weight of `module`."""
    torch.testing.assert_close(fast, naive)
    weights = list(module.parameters())
    found, expected = (
        torch.autograd.grad(value, weights, retain_graph=True, materialize_grads=True) for value in (fast, naive)
    )
    torch.testing.assert_close(found, expected)
    assert any(gradient.any() for gradient in found)
