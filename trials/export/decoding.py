"""From scored codes back to raw observations, through the decoder that a task has trained."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.dataset import Data
from pairsmith.core.model.model import Model
from pairsmith.core.model.objective import Objective
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.shape import Shape
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.randomness import Randomness, one_thread
from pairsmith.trials.training.tensor_files import under

MEAN, COVARIANCE = "code_mean", "code_covariance"
MOMENT_ROWS = 1024
MOMENT_VALUES = 2**21


def code_moments(model: Model, data: Data) -> dict[str, Tensor]:
    """Of the whole trained code on the training split. They tell what a readout has left out."""
    samples = min(MOMENT_ROWS, MOMENT_VALUES // data.features) // data.slots + 2
    rows = data.x[np.random.RandomState(0).permutation(data.splits.train)[:samples]].reshape(-1, data.features)
    codes = torch.from_numpy(encode(model, rows, lambda raw: model.posterior(model.scaler(raw))[1])).double()
    with one_thread():
        return {MEAN: codes.mean(0), COVARIANCE: torch.atleast_2d(codes.T.cov())}


class Decoding:
    def __init__(self, config: Config, shape: Shape, tensors: Mapping[str, Tensor], own: OwnParts) -> None:
        pair = Pair.named_in(config, own)
        if "decoder" not in pair.task.gives:
            raise InputError(
                f"The task {config.task} trains no decoder, so its codes cannot be decoded. "
                "Reconstruction and masked are among those that do."
            )
        pair = pair.with_settings({key: value for key, value in config.params.items() if key in pair.declared()})
        with Randomness(0).active():
            self._objective = Objective(shape, pair.encoder, pair.task, pair.constraints).eval()
        for name in ("model", "decoder", "constraint"):
            self._objective.get_submodule(name).load_state_dict(under(name, tensors))
        model, mean, covariance = self._objective.model, tensors[MEAN], tensors[COVARIANCE]
        readout = torch.nn.functional.pad(model.readout.matrix.double(), (0, 0, 0, shape.code - shape.read))
        #: The regression of the whole code on the scored one. It inverts a readout that drops nothing.
        self._slopes = torch.linalg.pinv(readout.T @ covariance @ readout, hermitian=True) @ readout.T @ covariance
        self._intercept = (
            mean - (mean[: shape.read] - model.readout.centre) @ model.readout.matrix.double() @ self._slopes
        )

    @torch.no_grad()
    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """`[sequences, steps, latent]` to `[sequences, steps, features]`."""
        objective = self._objective
        with one_thread():
            mean = z = (torch.tensor(codes).double() @ self._slopes + self._intercept).float()
            for constraint in objective.constraints:
                z = constraint.bottleneck(z)
            out = Forward(Batch(z), objective.model.shape, objective.decoder, z, mean, z, mean, z, 1.0)
            return objective.model.scaler.inverse(out.decoded_views).numpy()
