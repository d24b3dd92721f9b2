"""`check`: try a user's part on small data, the way a search will use it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cloudpickle
import numpy as np
import torch

from pairsmith.core import constraints, tasks
from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import Images
from pairsmith.core.data.source import BackboneCard
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics.measure import Measure, Metric
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scores import find_metric
from pairsmith.core.model.shared import MLPEncoder
from pairsmith.core.parts.base import Constraint, Encoder, Part, Task
from pairsmith.core.parts.ranges import Value
from pairsmith.core.parts.readout import Readout
from pairsmith.spaces.config import READOUT
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.stored import StoredConfig
from pairsmith.trials import export
from pairsmith.trials.coder import encode
from pairsmith.trials.evaluation import validate
from pairsmith.trials.feed import Feed
from pairsmith.trials.judge import Judge
from pairsmith.trials.randomness import Randomness
from pairsmith.trials.representation import Representation
from pairsmith.trials.trainer import Trainer

SMALL = {"optimizer.batch_size": 16, "model.width": 12}
STEPS = 4


def small_data() -> list[Data]:
    """One data set for each layout, and one of interventions, each with every trait that it can have."""
    random = np.random.RandomState(0)
    samples, features, factors = 80, 6, 4
    mixing = random.standard_normal((factors, features))

    def draw(slots: int, layout: str, intervened: np.ndarray | None = None) -> Data:
        z = random.standard_normal((samples, slots, factors))
        domains, labels = random.randint(3, size=(2, samples))
        return Data.from_arrays(np.tanh(z @ mixing), z, domains, labels, layout, intervened=intervened)

    targets = np.eye(factors, dtype=bool)[random.randint(factors, size=samples)]
    return [draw(1, "single"), draw(3, "views"), draw(4, "time"), draw(2, "views", targets)]


def _as_images(data: Data) -> Data:
    """As if the features had come from a backbone."""
    return replace(data, images=Images(BackboneCard("", 0, (), ()), np.zeros(0)))


@contextmanager
def _trying(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{name} fails {what}. {cause}") from error


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def _pairs(part: Part) -> list[Pair]:
    """Pairs that hold `part`, simplest first."""
    task, encoder = tasks.Reconstruction(), MLPEncoder()
    if isinstance(part, Task):
        return [Pair(part, company, encoder) for company in ((), (constraints.KL(),))]
    if isinstance(part, Constraint):
        return [Pair(task, (*company, part), encoder) for company in ((), (constraints.KL(),))]
    if isinstance(part, Encoder):
        return [Pair(task, (), part)]
    if isinstance(part, Readout):
        return [Pair(task, (), encoder, own_readouts=(part,)).with_settings({READOUT: part.name})]
    raise InputError(f"{part!r} is not a task, a constraint, an encoder, a readout or a metric.")


def _trainer(pair: Pair, feed: Feed, params: dict[str, Value] | None = None) -> Trainer:
    return Trainer(pair.config(pair.defaults(feed.data) | SMALL | (params or {}), 0, STEPS), feed, pair.parts())


def _check_loss(trainer: Trainer, part: Part) -> None:
    objective = trainer.objective
    built = next(each for each in trainer.pair.parts() if each.name == part.name)
    with torch.enable_grad():
        out = objective.run(trainer.feed.draw(16), progress=0.5)
        own = built.term(out) if isinstance(built, Constraint) else objective.task.loss(out)
        _require(isinstance(own, torch.Tensor) and own.dim() == 0, "Its loss must be a tensor with one number.")
        _require(own.isfinite(), "Its loss is not finite.")
        shapes_decoder = isinstance(built, Constraint) and built.supply_decoder(out.shape) is not None
        _require(own.requires_grad or shapes_decoder, "Its loss has no gradient. Avoid .item(), NumPy and detach.")
        (objective.loss(out) + (objective.critic_loss(out) if objective.critic_parameters() else 0)).backward()
    reached = [p.grad for p in objective.model.encoder.parameters() if p.grad is not None]
    _require(any(gradient.any() for gradient in reached), "No gradient reaches the encoder.")
    idle = [name for name, p in built.named_parameters() if p.requires_grad and p.grad is None]
    _require(not idle, f"These of its weights get no gradient: {listing(idle)}.")


def _check_readout(trainer: Trainer, part: Part) -> None:
    first, second = (validate(trainer, Judge(trainer.feed.data)).map.matrix for _ in range(2))
    _require(first.any(), "It gives no code that varies.")
    _require(np.array_equal(first, second), "The same codes gave another matrix. Seed its random numbers.")


def _check_resume(pair: Pair, feed: Feed) -> Trainer:
    whole, halted = _trainer(pair, feed), _trainer(pair, feed)
    whole.advance(STEPS)
    halted.advance(STEPS // 2)
    resumed = _trainer(pair, feed)
    resumed.restore(halted.save())
    resumed.advance(STEPS)
    _require(
        resumed.weights() == whole.weights(),
        "The same seed gave other weights. Draw random numbers from torch, and keep state in buffers.",
    )
    return whole


def _check_export(trainer: Trainer, encoder: Encoder) -> None:
    rows = trainer.feed.data.x[:5, 0]
    representation = Representation(StoredConfig.of(trainer.config), trainer.weights(), [encoder])
    with tempfile.TemporaryDirectory() as folder:
        alone = torch.export.load(representation.export(folder) / export.ENCODER).module()
    codes = alone(torch.tensor(rows)).detach().numpy()
    _require(np.allclose(codes, encode(trainer.model, rows), atol=1e-5), "The exported encoder gives other codes.")


def _check_part(part: Part) -> list[str]:
    layouts: list[str] = []
    reasons = []
    for data in map(_as_images, small_data()) if "images" in part.needs else small_data():
        pair = next((pair for pair in _pairs(part) if pair.invalid(data) is None), None)
        if pair is None:
            reasons.append(_pairs(part)[-1].invalid(data))
            continue
        if data.images:
            banks = dict.fromkeys(pair.alterations(data), data.x[data.splits.train])
            data = replace(data, images=replace(data.images, banks=banks))
        feed = Feed(data)
        with _trying(part.name, f"on layout '{data.layout}'"):
            (_check_readout if isinstance(part, Readout) else _check_loss)(_trainer(pair, feed), part)
        if not layouts:
            for params in pair.range_ends(data):
                with _trying(part.name, f"at {params}"):
                    _trainer(pair, feed, params).advance(1)
            with _trying(part.name, "to save and restore"):
                trained = _check_resume(pair, feed)
            with _trying(part.name, "to export"):
                _check_export(trained, pair.encoder)
        layouts.append(data.layout)
    _require(layouts, f"{part.name} fits no layout: {listing(dict.fromkeys(reasons))}. Check its `needs`.")
    return list(dict.fromkeys(layouts))


def _check_metric(metric: Measure) -> list[str]:
    for data in small_data():
        _, truth = scored_rows(data, data.splits.train)
        noise = np.random.RandomState(1).standard_normal(truth.factors.shape).astype(np.float32)
        with _trying(metric.title, f"on layout '{data.layout}'"):
            perfect, random = (metric(Scored(codes, truth)) or 0.0 for codes in (truth.factors, noise))
            _require(np.isfinite([perfect, random]).all(), "Its score is not finite.")
            _require(perfect > random, "It scores noise as high as the true factors, but higher must be better.")
    return ["single", "views", "time"]


def check(part: Part | type[Part] | Metric) -> list[str]:
    """Try a task, constraint, encoder, readout or metric on small data, and return the layouts that it works on.

    Raises:
        InputError: Naming the first check that it fails.
    """
    made = part() if isinstance(part, type) else part
    _require(callable(made), f"{made!r} is not a task, a constraint, an encoder, a readout or a metric.")
    name = made.name if isinstance(made, Part) else Measure.of_user(made).title
    with _trying(name, "to travel to a worker"):
        cloudpickle.dumps(made)
    with Randomness(0).active():
        return _check_part(made) if isinstance(made, Part) else _check_metric(find_metric(made))
