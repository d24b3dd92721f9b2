"""The sizes that the model and its parts are built to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """Sizes of the data and of the shared model.

    The code has `content + style` dimensions, content first. A readout maps the first `latent + spare`
    of them to the `latent` that are scored. `width` and `depth` are those of the model's networks, and `lag` is
    how many earlier steps the decoder reads. `domains`, `classes` and `label_values` are counts, or 0.
    """

    features: int
    slots: int
    latent: int
    content: int
    style: int
    width: int
    depth: int
    lag: int = 0
    domains: int = 0
    classes: int = 0
    label_values: int = 0
    #: How many variables the data's interventions can target.
    targets: int = 0
    #: `[channels, height, width]`, where the features are pixels or latent frames.
    frame: tuple[int, ...] = ()
    #: Whether the features are pixels or a backbone's, so that tasks can ask for altered images.
    images: bool = False
    #: The size of the training split.
    samples: int = 0
    spare: int = 0
    scaling: str = "standard"
    #: Where views differ in their features, how many each has; see `Data.views`.
    views: tuple[int, ...] = ()
    #: Whether the data has missing cells, so that the model takes NaN.
    missing: bool = False

    @property
    def pixels(self) -> bool:
        """Whether encoders get images `[rows, channels, height, width]`."""
        return self.images and bool(self.frame)

    @property
    def read(self) -> int:
        return self.latent + self.spare

    @property
    def code(self) -> int:
        return self.content + self.style

    @property
    def window(self) -> int:
        """The width of what the decoder reads: a code and the `lag` codes before it (eq. 73)."""
        return self.code * (self.lag + 1)
