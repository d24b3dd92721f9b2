"""What every part and every valid pair must do."""

import random

import pytest
import torch
from passes import DATA

import pairsmith as ps
from pairsmith.core.encoders import MLPEncoder, PixelEncoder
from pairsmith.spaces.catalog import CONSTRAINTS, TASKS
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.presets import PRESETS
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

SMALL = {"model.width": 8, "optimizer.batch_size": 8}
SUMS = PRESETS["all"].constraints


def assert_trains(pair, training, params):
    data = training.data
    trainer = Trainer(pair.config(SMALL | params, 0, 2), training)
    assert torch.tensor(list(trainer.advance(2).values())).isfinite().all(), pair.label
    objective = trainer.objective
    for module in (objective.model, objective.task, objective.constraint):
        for name, weight in module.named_parameters():
            assert weight.grad is not None and weight.grad.isfinite().all(), f"{pair.label}: {name}"
    assert objective.model.encoder.network.layers[0].weight.grad.any(), pair.label
    assert (objective.decoder.output.weight.grad is not None) == ("decoder" in pair.task.gives), pair.label
    assert trainer.code_caches()[0](data.x[:3, 0]).shape == (3, 4)


def parts_of(constraint):
    return tuple(CONSTRAINTS[name]() for name in constraint.split("+") if name != "none")


def fits(data, *parts):
    return {trait for part in parts for trait in part.needs} <= {*data.traits, *(g for p in parts for g in p.gives)}


@pytest.mark.parametrize("on", DATA)
def test_every_task_and_every_constraint_trains_what_it_should(on):
    data, training = DATA[on], TrainingData(DATA[on])
    waiting = [task() for task in TASKS.values() if fits(data, task)]
    pairs = []
    for terms in map(parts_of, SUMS):
        if task := next((task for task in (*waiting, TASKS["reconstruction"]()) if fits(data, task, *terms)), None):
            pairs.append(Pair(task, terms, MLPEncoder()))
            waiting = [each for each in waiting if each is not task]
    assert not waiting
    for pair in pairs:
        assert_trains(pair, training, {})


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("on", DATA)
def test_every_valid_pair_trains_what_it_should(on, task):
    data, training, space = DATA[on], TrainingData(DATA[on]), ps.Space(task, preset="all")
    if not fits(data, TASKS[task]):
        with pytest.raises(ps.InputError, match=f"{task} needs"):
            space.pairs(data)
        return
    # The test above runs each part under SOAP and with all its starts, which cost most of a short trial.
    for pair in space.pairs(data)[0]:
        assert_trains(
            pair, training, {"optimizer.kind": "adamw"} | {key: 1 for key in pair.declared() if "starts" in key}
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    "part", [*TASKS.values(), *CONSTRAINTS.values(), MLPEncoder, PixelEncoder], ids=lambda part: part.name
)
def test_every_part_saves_restores_and_exports(part):
    assert ps.check(part)


def test_critic_and_encoder_each_follow_only_their_own_loss():
    def after_a_step(weight):
        config = ps.Config(task="masked", constraints=["adversarial"], params={"adversarial.weight": weight}, steps=1)
        trainer = Trainer(config, TrainingData(DATA["single"]))
        trainer.advance(1)
        return trainer.objective.critic_parameters()[0].grad, trainer.model.heads.weight.grad

    (critic_off, encoder_off), (critic_on, encoder_on) = after_a_step(0), after_a_step(5)
    assert critic_off.any() and critic_off.equal(critic_on) and not encoder_off.equal(encoder_on)


class NoGradient(ps.Constraint):
    def penalty(self, out):
        return out.z.detach().sum()


class NotScalar(ps.Task):
    def loss(self, out):
        return out.z


class OwnRandomness(ps.Constraint):
    def penalty(self, out):
        return (out.z - random.random()).square().mean()


class BadAtTheEdge(ps.Constraint):
    power = ps.Param(1.0, ps.uniform(0, 2))

    def penalty(self, out):
        return out.z.square().mean() * (1 / self.power)


class Misspelt(NoGradient):
    needs = ("tiem",)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (NoGradient, "no-gradient fails on layout 'single'. Its loss has no gradient"),
        (NotScalar, "one number"),
        (OwnRandomness, "Draw random numbers from torch"),
        (BadAtTheEdge, "fails at {'bad-at-the-edge.power': 0}. ZeroDivisionError"),
        (Misspelt, "fits no layout: misspelt needs tiem"),
        (lambda codes, truth: -ps.score(codes, truth.factors).mcc, "higher must be better"),
        (3, "is not a task"),
    ],
)
def test_check_names_the_fault(part, message):
    with pytest.raises(ps.InputError, match=message):
        ps.check(part)
