"""From scored codes back to raw observations, through the decoder that a task has trained."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from pairsmith.core._utils.errors import InputError
from pairsmith.core.model.objective import Objective
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.shape import Shape
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.export.weights import filled
from pairsmith.trials.training.moments import COVARIANCE, MEAN
from pairsmith.trials.training.randomness import one_thread


class Decoding:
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

        self._objective = filled(build, tensors, own).eval()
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
