"""Building a model and its decoder from a weights file, which may be damaged or may lie about its sizes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError
from pairsmith.core._utils.limits import MOST_LAYERS
from pairsmith.core.model.objective import Objective
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.shape import Shape
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.codes import COVARIANCE, MEAN
from pairsmith.trials.training.randomness import Randomness, one_thread

M = TypeVar("M", bound=nn.Module)


def stored_shape(about: Mapping[str, Any]) -> Shape:
    """Return the sizes that a weights file claims. Raises ValueError or KeyError if they make no sense."""
    shape = TypeAdapter(Shape).validate_python(about["shape"])
    if shape.depth > MOST_LAYERS:
        raise ValueError(f"it claims {shape.depth:,} layers")
    return shape


def _require_sizes(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    for name, wanted in module.state_dict().items():
        if name not in tensors or tensors[name].shape != wanted.shape:
            raise ValueError(f"it holds no {name} of the size {list(wanted.shape)} that it describes")


def module_with_weights(build: Callable[[], M], tensors: Mapping[str, Tensor], own: OwnParts) -> M:
    """Return the module that `build` makes, with `tensors` as its weights.

    It is first built on the `meta` device, which takes no memory, so a small file cannot ask for a huge model.

    Raises:
        ValueError: If the tensors do not fit it.
    """
    with Randomness(0).active():
        sketch = None
        # A user's part may compute as it is built, which it cannot do there.
        with torch.device("meta"), suppress(*([Exception] if own else [])):
            sketch = build()
        if sketch is not None:
            _require_sizes(sketch, tensors)
        module = build()
    _require_sizes(module, tensors)
    if any(tensors[name].isnan().any() for name, _ in module.named_parameters()):
        raise ValueError("some of its weights are not numbers")
    module.load_state_dict({name: tensors[name] for name in module.state_dict()})
    return module


class Decoding:
    """Maps scored codes back to raw observations, through the decoder that a task has trained."""

    def __init__(self, config: Config, shape: Shape, tensors: Mapping[str, Tensor], own: OwnParts) -> None:
        pair = Pair.named_in(config, own)
        if "decoder" not in pair.task.gives:
            raise InputError(
                f"The task {config.task} trains no decoder, so its codes cannot be decoded. "
                "Reconstruction and masked are among those that do."
            )
        pair = pair.with_settings({key: value for key, value in config.params.items() if key in pair.declared()})

        def build() -> Objective:
            fresh = pair.with_settings({})
            return Objective(shape, fresh.encoder, fresh.task, fresh.constraints, pixel_decoder=fresh.decoder)

        self._objective = module_with_weights(build, tensors, own).eval()
        model, mean, covariance = self._objective.model, tensors[MEAN], tensors[COVARIANCE]
        readout = torch.nn.functional.pad(model.readout.matrix.double(), (0, 0, 0, shape.code - shape.read))
        #: The regression of the whole code on the scored one. It inverts a readout that drops nothing.
        self._slopes = torch.linalg.pinv(readout.T @ covariance @ readout, hermitian=True) @ readout.T @ covariance
        self._intercept = (
            mean - (mean[: shape.read] - model.readout.centre) @ model.readout.matrix.double() @ self._slopes
        )

    @torch.no_grad()
    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Return `[sequences, steps, features]` for codes `[sequences, steps, latent]`."""
        objective = self._objective
        with one_thread():
            mean = z = (torch.tensor(codes).double() @ self._slopes + self._intercept).float()
            for constraint in objective.constraints:
                z = constraint.bottleneck(z)
            out = Forward(Batch(z), objective.model.shape, objective.decoder, z, mean, z, mean, z, 1.0)
            return objective.model.scaler.inverse(out.decoded_views).numpy()
