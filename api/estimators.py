"""One config, or a whole search, as a scikit-learn transformer."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.warnings import FEWEST_LABELLED
from pairsmith.core.metrics.measure import Metric
from pairsmith.core.parts.ranges import Value
from pairsmith.core.readers.assembly import Data
from pairsmith.search.scheduling.proposals import SamplerFactory
from pairsmith.search.tune import tune
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import DEFAULT_ENCODER, Config
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.space import Space
from pairsmith.trials.export.adapter import adapted
from pairsmith.trials.export.representation import Representation
from pairsmith.trials.train import train

FLOATS = [np.float64, np.float32]


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    model_: Representation

    def _data(self, X: ArrayLike, y: ArrayLike | None, groups: ArrayLike | None, domains: ArrayLike | None) -> Data:
        """One column of classes in `y` is the labels, and anything else the factors."""
        x = validate_data(self, X, dtype=FLOATS, ensure_min_samples=2, ensure_all_finite="allow-nan")
        is_labels = y is not None and type_of_target(y) in ("binary", "multiclass")
        truth: dict[str, Any] = {"labels" if is_labels else "factors": None if y is None else np.asarray(y)}
        return Data.from_arrays(x, domains=domains, groups=groups, **truth)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the codes of `X`, `[samples, codes]`."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=FLOATS, reset=False, ensure_all_finite="allow-nan")
        return self.model_.encode(x).astype(x.dtype)

    @property
    def _n_features_out(self) -> int:
        return self.model_.module.shape.latent

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = True
        return tags


class PairModel(_Transformer):
    """Trains one config. The arguments are those of `Config`, and then those of `train`.

    Attributes:
        model_: The trained model, as `train` returns it. Its `config.scores` holds any scores.
    """

    def __init__(
        self,
        task: str = "reconstruction",
        constraints: Sequence[str] = (),
        *,
        encoder: str = DEFAULT_ENCODER,
        params: Mapping[str, Value] | None = None,
        seed: int = 0,
        steps: int = 1000,
        stop_step: int | None = None,
        device: str = "auto",
        parts: OwnParts = (),
        metric: str | Metric | None = None,
    ) -> None:
        self.task = task
        self.constraints = constraints
        self.encoder = encoder
        self.params = params
        self.seed = seed
        self.steps = steps
        self.stop_step = stop_step
        self.device = device
        self.parts = parts
        self.metric = metric

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        domains: ArrayLike | None = None,
    ) -> Self:
        """Train on `X`. The factors or labels `y` score the codes and pick among spare ones, from 40 samples on."""
        config = Config(
            task=self.task,
            constraints=tuple(self.constraints),
            encoder=self.encoder,
            params=dict(self.params or {}),
            seed=self.seed,
            steps=self.steps,
            stop_step=self.stop_step,
        )
        if "labels" in Pair.named_in(config, adapted(self.parts)).needs:
            raise InputError(f"{config.label} trains on labels, and y never trains. Use pairsmith.train for it.")
        enough = y is not None and len(np.atleast_1d(np.asarray(y))) >= FEWEST_LABELLED
        data = self._data(X, y if enough else None, groups, domains)
        self.model_ = train(config, data, device=self.device, parts=self.parts, metric=self.metric)
        return self


class PairSearch(_Transformer):
    """Runs a search, and transforms with its winner. The arguments are those of `tune`.

    Each different fit gets its own search folder inside `out`, so that folds and clones do not collide, and a
    repeated fit resumes.

    Attributes:
        result_: The search's `Result`.
        model_: The winner's model.
    """

    def __init__(
        self,
        space: Space | str | None = None,
        *,
        out: str | os.PathLike[str] = "runs",
        trials: int | None = None,
        steps: int | None = None,
        confirm_seeds: int = 5,
        seed: int = 0,
        allocation: str | None = None,
        metric: str | Metric | None = None,
        time_budget: float | None = None,
        device: str = "auto",
        workers: int | None = None,
        trials_per_gpu: int | None = None,
        address: str | None = None,
        tracking_uri: str | None = None,
        progress: bool = True,
        backend: str = "ray",
        sampler: SamplerFactory | None = None,
        prune: bool = True,
        experiment: str | None = None,
        tags: Mapping[str, object] | None = None,
        compile: str = "auto",
    ) -> None:
        self.space = space
        self.out = out
        self.trials = trials
        self.steps = steps
        self.confirm_seeds = confirm_seeds
        self.seed = seed
        self.allocation = allocation
        self.metric = metric
        self.time_budget = time_budget
        self.device = device
        self.workers = workers
        self.trials_per_gpu = trials_per_gpu
        self.address = address
        self.tracking_uri = tracking_uri
        self.progress = progress
        self.backend = backend
        self.sampler = sampler
        self.prune = prune
        self.experiment = experiment
        self.tags = tags
        self.compile = compile

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        domains: ArrayLike | None = None,
    ) -> Self:
        """Search on `X`. The factors or labels `y` choose the winner, and never train it."""
        data, options = self._data(X, y, groups, domains), self.get_params(deep=False)
        # A function is known by its name, as a lambda cannot be hashed by value.
        described = {name: getattr(value, "__qualname__", value) for name, value in options.items()}
        options["out"] = Path(self.out) / f"{data.fingerprint[:8]}-{joblib.hash(described)[:8]}"
        self.result_ = tune(data, **options)
        self.model_ = self.result_.best.load()
        return self
