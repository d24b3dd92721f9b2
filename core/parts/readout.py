"""The base class of readouts, and what one is fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pairsmith.core.parts.base import Part

NO_READOUT = "none"


@dataclass(frozen=True, eq=False)
class Codes:
    """Whitened codes of training samples: uncorrelated, of mean 0 and sd 1, strongest direction first. No factors.

    Attributes:
        z: `[samples, slots, dimensions]`. Collapsed dimensions are gone.
        x: The standardised observations, `[samples, slots, features]`.
        domains: Domain numbers `[samples, slots]`, if the data has any.
        latent: How many codes will be scored.
        intervened: For before/after pairs, each sample's targets, `[samples, variables]`.
    """

    z: np.ndarray
    x: np.ndarray
    domains: np.ndarray | None
    latent: int
    intervened: np.ndarray | None = None

    @property
    def rows(self) -> np.ndarray:
        """`z` as `[rows, dimensions]`."""
        return self.z.reshape(-1, self.z.shape[-1])

    @cached_property
    def loadings(self) -> np.ndarray:
        """The correlation of each feature with each code, `[features, dimensions]`."""
        return (self.x.reshape(len(self.rows), -1).T @ self.rows.astype(self.x.dtype) / len(self.rows)).astype(
            np.float64
        )


class Readout(Part):
    """A linear map of the trained code, fitted without factors. Validation data chooses among those that apply."""

    def fit(self, codes: Codes) -> np.ndarray:
        """A matrix `[dimensions, outputs]`, best output first. Outputs beyond the trained width are dropped."""
        raise NotImplementedError(f"{type(self).__name__} must define fit(codes)")
