"""Training one config without a search."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from pairsmith.core._utils.devices import device_for, features_on
from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.choosing import metric_for
from pairsmith.core.metrics.measure import Metric
from pairsmith.core.metrics.scores import METRICS
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.stored import DataCard, StoredConfig, versions
from pairsmith.trials.export import folder as export
from pairsmith.trials.export.adapter import adapted
from pairsmith.trials.export.known_rows import KnownRows
from pairsmith.trials.export.representation import Representation
from pairsmith.trials.rereading import data_for
from pairsmith.trials.scoring.evaluation import fit_readout, scores_on_test, trainer_for, validate
from pairsmith.trials.scoring.evaluator import Evaluator
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.cuda_graph import checked_choice, notice, refusal
from pairsmith.trials.training.trainer import Trainer


def as_stored(config: Config | str | os.PathLike[str]) -> StoredConfig:
    if not isinstance(config, Config):
        return export.read_config(config)
    return config if isinstance(config, StoredConfig) else StoredConfig.of(config)


def pair_of(config: StoredConfig, data: Data, own: OwnParts) -> Pair:
    return Pair.named_in(config, adapted(own)).pinned(data, config.params)


def backbone_weights(data: Data) -> bytes | None:
    return data.images.extractor.weights() if data.images and data.images.extractor else None


def evaluator_for(config: StoredConfig, data: Data, metric: str | Metric | None) -> Evaluator | None:
    """Return an evaluator of `metric`, else of the config's, else of the data's usual one.

    Data that cannot be scored can still be trained on, and gives None.
    """
    if metric is None and config.metric in METRICS:
        with suppress(InputError):
            return Evaluator(data, metric_for(data, config.metric))
    try:
        return Evaluator(data, metric_for(data, metric))
    except InputError:
        if metric or data.has_factors.any():
            raise
        return None


def finish_model(
    stored: StoredConfig,
    trainer: Trainer,
    data: Data,
    evaluator: Evaluator | None,
    metric: str | Metric | None,
    parts: OwnParts,
) -> Representation:
    """Return the trainer's model with its readout fitted, and with its scores if there is an evaluator."""
    name = stored.metric
    scores: dict[str, Any] = {}
    if evaluator is None:
        fit_readout(trainer, Evaluator(data))
    else:
        chosen = validate(trainer, evaluator)
        scores = {"validation": chosen.score, "test": scores_on_test(trainer, evaluator, chosen)}
        if trainer.pair.supervised(data, evaluator.metric.scores_labels(data.has_factors.any())):
            scores["supervised"] = True
        if metric is None and name not in METRICS:
            scores |= {"validation": None, f"validation_{evaluator.metric.key}": chosen.score}
            warnings.warn(f"There is no {name} score without your function. Pass it as metric=.", stacklevel=4)
        else:
            name = str(evaluator.metric.name)
    trained = StoredConfig.of(stored, metric=name, scores=scores, data=DataCard.of(data), versions=versions())
    return Representation(trained, trainer.weights(), parts, backbone_weights(data), KnownRows.of(data))


@in_float32()
def train(
    config: Config | str | os.PathLike[str],
    data: Data | str | os.PathLike[str] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    parts: OwnParts = (),
    overwrite: bool = False,
    metric: str | Metric | None = None,
    compile: str = "auto",
) -> Representation:
    """Train one config in this process, fit its readout, and score it if the data allows.

    Args:
        config: A `Config`, a config file or an export folder.
        data: By default, the data that an exported config was trained on.
        out: An export folder to write.
        device: "cpu", "cuda", or "auto": an exported config's own device, else a GPU if there is one.
        parts: Your own tasks, constraints, encoder and readouts, if the config names any.
        overwrite: Replace an export that is already in `out`.
        metric: What to score it by. By default the config's, but your own function must be given again.
        compile: On a GPU, "auto" replays the step as a CUDA graph where it can, "on" insists, and "off" does not.

    Returns:
        The trained model, whose `config` holds its scores.

    Raises:
        InputError: If the config does not fit the data, `out` holds an export, or `compile="on"` cannot be met.
    """
    stored = as_stored(config)
    compiled = checked_choice(compile) != "off"
    if stored.baseline:
        raise InputError(f"This is the {stored.baseline} baseline, which is not trained. A search fits it on new data.")
    folder = None if out is None else Path(out).expanduser()
    if folder:
        export.require_free(folder, overwrite)
    trains_on = device_for(device, stored.device if stored.data else "cuda")
    with features_on(device):
        data = data if isinstance(data, Data) else data_for(stored, data, {})
        evaluator = evaluator_for(stored, data, metric)
        pair = pair_of(stored, data, parts)
        training = TrainingData(data.for_training(pair.alterations(data)), trains_on, pair.input.scaling)
    stored = stored.model_copy(update={"params": pair.defaults(data) | stored.params, "compiled": compiled})
    trainer = trainer_for(stored, training, evaluator or Evaluator(data), pair)
    # The second step is the first that a graph can replay.
    trainer.advance(min(2, stored.last_step))
    if trainer.why_eager:
        if compile == "on":
            raise refusal(stored.label, trainer.why_eager)
        warnings.warn(notice(stored.label, trainer.why_eager), stacklevel=3)
        stored = stored.model_copy(update={"compiled": False})
    trainer.advance(stored.last_step)
    representation = finish_model(stored, trainer, data, evaluator, metric, parts)
    if folder:
        representation.export(folder, overwrite=overwrite)
    return representation
