"""The compiled step. Compiling takes a minute, so all but one test run the traced graph as it is."""

import random
import shutil

import pytest
import torch
from helpers import PLAIN, shown, tune_untracked, views_data
from passes import DATA

import pairsmith as ps
from pairsmith.search.scheduling.compiling import compiles
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.planning import make_plan
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.compiled import kernels
from pairsmith.trials.training.trainer import Trainer

SMALL = {"model.width": 8, "model.depth": 2, "optimizer.batch_size": 8}
ADAMW = {"optimizer.kind": "adamw"}


@pytest.fixture
def as_traced(monkeypatch):
    monkeypatch.setattr(
        "pairsmith.trials.training.compiled.step.kernel_for", lambda trace: lambda given: trace.graph(*given)
    )
    monkeypatch.setattr("pairsmith.trials.checks.compiling.require_compiler", lambda: None)


def trainer(task, constraints, on="single", compiled=True, own=(), **params):
    config = ps.Config(task=task, constraints=constraints, params=SMALL | params, steps=30, compiled=compiled)
    return Trainer(config, TrainingData(DATA[on]), own)


def assert_as_eager(*pair, steps=6, tolerance=1e-4, **options):
    compiled, eager = trainer(*pair, **options), trainer(*pair, **options, compiled=False)
    assert compiled.continue_to(steps) == pytest.approx(eager.continue_to(steps), rel=tolerance)
    assert compiled.compiled, compiled.why_eager
    return compiled, eager


class Dropped(ps.Constraint):
    def build(self, shape):
        self.norm = torch.nn.BatchNorm1d(shape.code, affine=False)

    def penalty(self, out):
        return torch.nn.functional.dropout(self.norm(out.z.flatten(0, 1)), 0.3).abs().mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "constraints", "on"),
    [
        ("masked", ["adversarial"], "single"),
        ("contrastive", ["kl"], "views"),
        ("reconstruction", ["tdrl"], "time"),
        ("reconstruction", ["dropped"], "single"),
    ],
)
def test_it_changes_every_weight_as_the_eager_step_does(as_traced, task, constraints, on):
    compiled, eager = assert_as_eager(task, constraints, on, own=[Dropped], **ADAMW)
    torch.testing.assert_close(compiled.objective.state_dict(), eager.objective.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.slow
def test_the_real_kernel_agrees_is_shared_and_resumes_exactly(monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    # Past a change of SOAP's bases, which carries the last bits of a sum into the third decimal.
    whole, _ = assert_as_eager("masked", ["kl"], steps=24, tolerance=0.01, **{"kl.capacity_max": 3.0})
    monkeypatch.setattr(kernels, "_build", None)
    monkeypatch.setattr(kernels, "_loaded", {})
    other = {"kl.capacity_max": 9.0, "kl.capacity_stop": 0.1, "kl.weight": 0.3, "masked.ratio": 0.6}
    assert_as_eager("masked", ["kl"], tolerance=0.01, **other, **{"optimizer.lr": 0.001})

    first, second = (trainer("masked", ["kl"], **{"kl.capacity_max": 3.0}) for _ in range(2))
    first.continue_to(7)
    second.restore(first.save())
    second.continue_to(24)
    assert second.weights() == whole.weights()


class Branches(ps.Constraint):
    def penalty(self, out):
        return out.z.square().mean() * min(1.0, out.progress / 0.1)


class ThroughNumpy(ps.Constraint):
    def penalty(self, out):
        return (out.z - float(out.z.detach().numpy().mean())).square().mean()


class Selects(ps.Constraint):
    def penalty(self, out):
        return out.z[out.z > 0].mean()


class Counts(ps.Constraint):
    calls = 0

    def penalty(self, out):
        self.calls += 1
        return out.z.square().mean() * (self.calls > 100)


class OwnRandomness(ps.Constraint):
    def penalty(self, out):
        return (out.z - random.random()).square().mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "reason"),
    [
        (Branches, "reads the value"),
        (ThroughNumpy, "reads the value"),
        (Selects, "shape depends on the data"),
        (Counts, "outside torch"),
        (OwnRandomness, "outside torch"),
    ],
)
def test_a_part_that_a_graph_would_get_wrong_runs_eagerly(as_traced, part, reason):
    asked, eager = (
        trainer("reconstruction", [part.name], compiled=each, own=[part], **ADAMW) for each in (True, False)
    )
    found, wanted = asked.continue_to(4), eager.continue_to(4)
    assert reason in asked.why_eager and not asked.compiled
    assert found == wanted or part is OwnRandomness


@pytest.mark.slow
def test_without_a_compiler_auto_says_so_once_and_on_refuses(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr("pairsmith.trials.training.compiled.choice.STEPS_THAT_REPAY", 1)
    data, space = views_data(), ps.Space("masked", "none", params=PLAIN | ADAMW)
    with pytest.raises(ps.InputError, match=r"no C\+\+ compiler"):
        tune_untracked(data, space, out=tmp_path / "on", compile="on")
    assert not (tmp_path / "on").exists()
    config = tune_untracked(data, space, out=tmp_path, trials=2, steps=3, confirm_seeds=0).best.config
    assert capsys.readouterr().err.count("is not compiled, as there is no C++") == 1 and not config.compiled
    with pytest.raises(ps.InputError, match=r"no C\+\+ compiler"):
        ps.train(config.model_copy(update={"stop_step": 3}), data, compile="on")
    with pytest.warns(UserWarning, match="is not compiled"):
        assert not ps.train(ps.Config(task="masked", params=PLAIN, steps=3), data).config.compiled


@pytest.mark.slow
def test_a_config_records_that_it_was_compiled_and_retrains_so(as_traced, tmp_path):
    data, space = views_data(), ps.Space("masked", "none", params=PLAIN | ADAMW)
    best = tune_untracked(data, space, out=tmp_path, trials=1, steps=20, confirm_seeds=1, compile="on").best
    again = ps.train(best.config, data)
    assert best.config.compiled and again.config.compiled and shown(tmp_path)["finished"]
    assert (again.encode(data.x) == best.load().encode(data.x)).all()
    assert not ps.train(best.config, data, compile="off").config.compiled


def test_auto_goes_by_the_work_that_shares_a_kernel():
    data = views_data()

    def chosen(kind, steps, trials=30, params=None, **changed):
        plan, (pair,) = make_plan(data, ps.Space("masked", "kl", params=params), steps=steps)
        return compiles(kind, pair.config({}, 0, steps), pair, data, plan.model_copy(update=changed), Budget(trials, 5))

    assert not chosen("trial", 8000) and not chosen("confirmation", 8000) and not chosen("baselines", 10**6)
    assert chosen("trial", 100_000) and chosen("confirmation", 25_000)
    assert chosen("trial", 8000, 100, PLAIN) and not chosen("trial", 8000, 100)
    with pytest.raises(ps.InputError, match="for compile"):
        ps.train(ps.Config(task="masked", steps=1), data, compile=True)
