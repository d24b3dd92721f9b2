"""`check`: try a user's part on small data, the way a search will use it."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cloudpickle
import numpy as np
import torch

from pairsmith.core import constraints, tasks
from pairsmith.core._utils.devices import known_device
from pairsmith.core._utils.errors import InputError, listing
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import Images
from pairsmith.core.data.source import BackboneCard
from pairsmith.core.data.truth import scored_rows
from pairsmith.core.metrics.measure import Measure, Metric
from pairsmith.core.metrics.scored import Scored
from pairsmith.core.metrics.scores import find_metric
from pairsmith.core.parts.base import Constraint, Encoder, Part, Task
from pairsmith.core.parts.ranges import Value
from pairsmith.core.parts.readout import Readout
from pairsmith.core.readers import assembly
from pairsmith.spaces.catalog import usual_encoder
from pairsmith.spaces.config import READOUT, Config
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.stored import StoredConfig
from pairsmith.trials.checks.rehearsal import MixedDevices, rehearse
from pairsmith.trials.export.folder import ENCODER
from pairsmith.trials.export.representation import Representation
from pairsmith.trials.rereading import as_data
from pairsmith.trials.scoring.evaluation import fit_readout
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.randomness import Randomness
from pairsmith.trials.training.trainer import Trainer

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
        return assembly.Data.from_arrays(np.tanh(z @ mixing), z, domains, labels, layout, intervened=intervened)

    targets = np.eye(factors, dtype=bool)[random.randint(factors, size=samples)]
    return [draw(1, "single"), draw(3, "views"), draw(4, "time"), draw(2, "views", targets)]


def _with_targets() -> Data:
    """Return sequences whose intervention targets are known at each step."""
    data = small_data()[2]
    return replace(data, intervened=np.random.RandomState(0).rand(*data.x.shape[:2], len(data.factor_names)) < 0.3)


def _small_pixels() -> list[Data]:
    random = np.random.RandomState(0)
    images, z = random.randint(256, size=(40, 2, 8, 8, 3), dtype=np.uint8), random.standard_normal((40, 2, 2))
    single = assembly.Data.from_arrays(images[:, 0], z[:, 0], backbone="none")
    return [single, assembly.Data.from_arrays(images, z, layout="views", backbone="none")]


def _made_up_data(part: Part) -> list[Data]:
    """Return data of each layout that has what `part` needs. Pixels serve a part that fits nothing else."""
    if "targets" in part.needs:
        return [_with_targets()]
    every = [*map(_as_images, small_data())] if "images" in part.needs else small_data()
    fits = any(pair.invalid(data) is None for data in every for pair in _pairs(part, data))
    return every if fits else [*every, *_small_pixels()]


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


def _pairs(part: Part, data: Data) -> list[Pair]:
    """Pairs that hold `part`, simplest first."""
    task, encoder = tasks.Reconstruction(), usual_encoder(data)
    if isinstance(part, Task):
        return [Pair(part, company, encoder) for company in ((), (constraints.KL(),))]
    if isinstance(part, Constraint):
        return [Pair(task, (*company, part), encoder) for company in ((), (constraints.KL(),))]
    if isinstance(part, Encoder):
        return [Pair(task, (), part)]
    if isinstance(part, Readout):
        return [Pair(task, (), encoder, own_readouts=(part,)).with_settings({READOUT: part.name})]
    raise InputError(f"{part!r} is not a task, a constraint, an encoder, a readout or a metric.")


def _config(pair: Pair, data: Data, params: dict[str, Value] | None = None) -> Config:
    return pair.config(pair.defaults(data) | SMALL | (params or {}), 0, STEPS)


def _trainer(pair: Pair, training: TrainingData, params: dict[str, Value] | None = None) -> Trainer:
    return Trainer(_config(pair, training.data, params), training, pair.parts())


def _mixing(part: Part, pair: Pair, data: Data) -> str | None:
    """What a GPU would refuse, at the defaults or at one of the part's choices."""
    choices = [
        end
        for end in pair.range_ends(data)
        for key, value in end.items()
        if key.startswith(f"{part.name}.") and isinstance(value, bool | str)
    ]
    for params in ({}, *choices):
        try:
            rehearse(_config(pair, data, params), data, pair.parts())
        except MixedDevices as error:
            return (
                f"{part.name} fails on cuda. {error} Create tensors with device=out.z.device, or keep them in buffers."
            )
        except Exception as error:
            # It works on the CPU, so this is the stand-in's limit.
            warnings.warn(f"{part.name} could not be tried on a stand-in for a GPU: {error}", stacklevel=5)
    return None


def _check_loss(trainer: Trainer, part: Part) -> None:
    objective = trainer.objective
    built = next(each for each in trainer.pair.parts() if each.name == part.name)
    with torch.enable_grad():
        out = objective.run(trainer.training.draw(16), progress=0.5)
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
    def fitted() -> np.ndarray:
        fit_readout(trainer, Evaluator(trainer.training.data))
        return trainer.model.readout.matrix.numpy().copy()

    trainer.model.readout.matrix.zero_()
    first, second = fitted(), fitted()
    _require(first.any(), "It gives no code that varies.")
    _require(np.array_equal(first, second), "The same codes gave another matrix. Seed its random numbers.")


def _check_resume(pair: Pair, training: TrainingData) -> Trainer:
    whole, halted = _trainer(pair, training), _trainer(pair, training)
    whole.advance(STEPS)
    halted.advance(STEPS // 2)
    resumed = _trainer(pair, training)
    resumed.restore(halted.save())
    resumed.advance(STEPS)
    _require(
        resumed.weights() == whole.weights(),
        "The same seed gave other weights. Draw random numbers from torch, and keep state in buffers.",
    )
    return whole


def _check_export(trainer: Trainer, encoder: Encoder) -> None:
    rows = trainer.training.data.x[:5, 0]
    representation = Representation(StoredConfig.of(trainer.config), trainer.weights(), [encoder])
    with tempfile.TemporaryDirectory() as folder:
        alone = torch.export.load(representation.export(folder) / ENCODER).module()
    codes = alone(torch.tensor(rows, dtype=trainer.model.scaler.input_type)).detach().numpy()
    _require(np.allclose(codes, encode(trainer.model, rows), atol=1e-5), "The exported encoder gives other codes.")


def _with_altered(data: Data, pair: Pair) -> Data:
    """Unaltered features stand in for those of altered images."""
    if data.images is None or data.pixels:
        return data
    altered = dict.fromkeys(pair.alterations(data), data.x[data.splits.train])
    return replace(data, images=replace(data.images, altered=altered))


def _check_part(part: Part, own: Data | None, device: str) -> list[str]:
    layouts: list[str] = []
    reasons, mixing = [], None
    for data in [own] if own else _made_up_data(part):
        pair = next((pair for pair in _pairs(part, data) if pair.invalid(data) is None), None)
        if pair is None:
            reasons.append(_pairs(part, data)[-1].invalid(data))
            continue
        training = TrainingData(_with_altered(data, pair))
        with _trying(part.name, f"on layout '{data.layout}'"):
            (_check_readout if isinstance(part, Readout) else _check_loss)(_trainer(pair, training), part)
        if not layouts:
            for params in pair.range_ends(data):
                with _trying(part.name, f"at {params}"):
                    _trainer(pair, training, params).advance(1)
            with _trying(part.name, "to save and restore"):
                trained = _check_resume(pair, training)
            with _trying(part.name, "to export"):
                _check_export(trained, pair.encoder)
        if device == "cuda" and torch.cuda.is_available():
            with _trying(part.name, "on cuda"):
                _trainer(pair, TrainingData(training.data, device)).advance(1)
        elif not mixing:
            mixing = _mixing(part, pair, training.data)
        layouts.append(data.layout)
    verdict = "does not fit this data" if own else "fits no layout"
    _require(layouts, f"{part.name} {verdict}: {listing(dict.fromkeys(reasons))}. Check its `needs`.")
    if mixing:
        _require(device != "cuda", mixing)
        warnings.warn(mixing, stacklevel=4)
    return list(dict.fromkeys(layouts))


def _check_metric(metric: Measure, own: Data | None) -> list[str]:
    every = [own] if own else small_data()
    for data in every:
        _, truth = scored_rows(data, data.splits.validation if own else data.splits.train)
        _require(truth.names or truth.labels is not None, "This data has neither factors nor labels to score by.")
        true = np.asarray(truth.factors if truth.names else truth.labels, np.float32)
        true = np.nan_to_num(true).reshape(len(true), -1)
        noise = np.random.RandomState(1).standard_normal(true.shape).astype(np.float32)
        with _trying(metric.title, f"on layout '{data.layout}'"):
            perfect, random = (metric(Scored(codes, truth)) or 0.0 for codes in (true, noise))
            _require(np.isfinite([perfect, random]).all(), "Its score is not finite.")
            _require(perfect > random, "It scores noise as high as the true factors, but higher must be better.")
    return list(dict.fromkeys(data.layout for data in every))


@in_float32()
def check(
    part: Part | type[Part] | Metric, data: Data | str | os.PathLike[str] | None = None, device: str = "cpu"
) -> list[str]:
    """Try a task, constraint, encoder, readout or metric as a search will use it, and return the layouts that it fits.

    Args:
        data: Your own data, or its path. By default, small made-up data of each layout.
        device: A part that mixes devices gets a warning, and with "cuda" an error. No GPU is needed for this.

    Raises:
        InputError: Naming the first check that it fails.
    """
    known_device(device)
    made = part() if isinstance(part, type) else part
    _require(callable(made), f"{made!r} is not a task, a constraint, an encoder, a readout or a metric.")
    own = None if data is None else as_data(data)
    name = made.name if isinstance(made, Part) else Measure.of_user(made).title
    with _trying(name, "to travel to a worker"):
        cloudpickle.dumps(made)
    with Randomness(0).active():
        return _check_part(made, own, device) if isinstance(made, Part) else _check_metric(find_metric(made), own)
