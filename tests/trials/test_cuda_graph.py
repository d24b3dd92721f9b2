"""The step as a CUDA graph. Without a GPU, functions that replay rightly or wrongly stand in for the capture."""

import random

import pytest
import torch
from passes import DATA

import pairsmith as ps
from pairsmith.trials.training import cuda_graph
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.trainer import Trainer

SMALL = {"model.width": 8, "model.depth": 2, "optimizer.batch_size": 8, "optimizer.kind": "adamw"}


@pytest.fixture
def capture(monkeypatch):
    monkeypatch.setattr(cuda_graph, "available", lambda device: True)
    return lambda record: monkeypatch.setattr(cuda_graph, "_record", record)


def both_ways(task, constraints, on="single", own=(), device="cpu", steps=6, **params):
    trainers = []
    for compiled in (True, False):
        config = ps.Config(task=task, constraints=constraints, params=SMALL | params, steps=30, compiled=compiled)
        trainers.append(Trainer(config, TrainingData(DATA[on], device), own))
        trainers[-1].continue_to(steps)
    return trainers


def assert_same_weights(first, second, within=1e-4):
    torch.testing.assert_close(first.objective.state_dict(), second.objective.state_dict(), atol=within, rtol=0)


@pytest.mark.parametrize(
    ("task", "constraints", "on"),
    [("masked", ["adversarial"], "single"), ("contrastive", ["kl"], "views"), ("reconstruction", ["tdrl"], "time")],
)
def test_checking_a_graph_leaves_no_trace_and_its_steps_are_the_eager_ones(capture, task, constraints, on):
    capture(lambda step: step)
    replayed, eager = both_ways(task, constraints, on)
    assert replayed.why_eager is None
    assert_same_weights(replayed, eager)


def test_soap_renews_its_bases_between_replays(capture):
    capture(lambda step: step)
    replayed, eager = both_ways("masked", ["kl"], steps=24, **{"optimizer.kind": "soap", "optimizer.lr": 1e-3})
    assert_same_weights(replayed, eager, within=3e-3)


def frozen(step):
    terms = step()
    return lambda: terms


def failing(step):
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(("record", "reason"), [(frozen, "differed"), (failing, "not permitted")])
def test_a_bad_capture_falls_back_to_eager_steps(capture, record, reason):
    capture(record)
    asked, eager = both_ways("masked", ["kl"])
    assert reason in asked.why_eager
    assert_same_weights(asked, eager)


class Counts(ps.Constraint):
    calls = 0

    def penalty(self, out):
        self.calls += 1
        return out.z.square().mean()


class OwnRandomness(ps.Constraint):
    def penalty(self, out):
        return (out.z - random.random()).square().mean()


@pytest.mark.parametrize(("part", "reason"), [(Counts, "keeps state"), (OwnRandomness, "differed")])
def test_a_part_that_a_graph_would_get_wrong_runs_eagerly(capture, part, reason):
    capture(lambda step: step)
    assert reason in both_ways("reconstruction", [part.name], own=[part])[0].why_eager


def test_train_says_once_that_it_falls_back_or_refuses_if_told_to_insist(capture):
    capture(failing)
    config = ps.Config(task="masked", params=SMALL, steps=4)
    with pytest.warns(UserWarning, match="without a CUDA graph") as said:
        assert not ps.train(config, DATA["single"]).config.compiled
    assert len(said) == 1
    with pytest.raises(ps.InputError, match="cannot be a CUDA graph"):
        ps.train(config, DATA["single"], compile="on")
    with pytest.raises(ps.InputError, match="for compile"):
        ps.train(config, DATA["single"], compile=True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_real_graph_is_captured_and_agrees():
    replayed, eager = both_ways("reconstruction", ["tdrl"], "time", device="cuda")
    assert replayed.why_eager is None
    assert_same_weights(replayed, eager, within=1e-2)
