"""The mean and covariance of the whole trained code, from which decoding guesses what a readout has left out."""

import numpy as np
import torch
from torch import Tensor

from pairsmith.core.data.dataset import Data
from pairsmith.core.model.model import Model
from pairsmith.trials.training.codes import encode
from pairsmith.trials.training.randomness import one_thread

MEAN, COVARIANCE = "code_mean", "code_covariance"
MOMENT_ROWS = 1024
MOMENT_VALUES = 2**21


def code_moments(model: Model, data: Data) -> dict[str, Tensor]:
    """Return both, as measured on some training samples."""
    samples = min(MOMENT_ROWS, MOMENT_VALUES // data.features) // data.slots + 2
    chosen = np.random.RandomState(0).permutation(data.splits.train)[:samples]
    rows = data.x[data.stand_ins(chosen)].reshape(-1, data.features)
    codes = torch.from_numpy(encode(model, rows, lambda raw: model.raw_posterior(raw)[1])).double()
    with one_thread():
        return {MEAN: codes.mean(0), COVARIANCE: torch.atleast_2d(codes.T.cov())}
