"""The parts that every pair has: scaling, the model's size, the readout, the optimiser and augmentation."""

from collections.abc import Mapping
from dataclasses import replace

import torch

from pairsmith.core._utils.limits import MOST_LAYERS
from pairsmith.core.data.dataset import Data
from pairsmith.core.model.scaling import SCALINGS
from pairsmith.core.parts.base import Part
from pairsmith.core.parts.forward import Batch
from pairsmith.core.parts.params import Param, Setting
from pairsmith.core.parts.ranges import Value, choice, ends, loguniform, uniform
from pairsmith.core.parts.readout import NO_READOUT
from pairsmith.core.parts.shape import Shape

LATENT_WITHOUT_FACTORS = 10
IMAGES_PER_STEP = 128


class InputSettings(Part):
    """How observations are scaled. The training split decides the numbers, and the export holds them."""

    name = "input"
    scaling = Param(
        "standard",
        choice(*SCALINGS),
        "log1p is tried on counts, and sqrt on pixels; a backbone's features keep standard; none only centres",
        options=SCALINGS,
    )

    def defaults_for(self, data: Data) -> Mapping[str, Setting | None]:
        if data.pixels:
            return {"scaling": choice("standard", "sqrt")}
        if data.images or data.frame:
            return {"scaling": choice("standard")}
        unsuited = {"log1p": not data.holds_counts, "whitened": bool(data.views), "sqrt": True}
        return {"scaling": choice(*(each for each in SCALINGS if not unsuited.get(each)))}

    def misfit(self, shape: Shape) -> str | None:
        if shape.pixels and self.scaling in ("quantile", "whitened"):
            return f"pixels take no {self.scaling} scaling"
        if shape.views and self.scaling == "whitened":
            return "views with different features cannot be whitened"
        return "latent frames cannot be whitened" if shape.frame and self.scaling == "whitened" else None


class ReadoutSettings(Part):
    """The linear map from the trained code to the scored one. Each trial tries all that apply."""

    name = "readout"
    kind = Param(NO_READOUT, about="searched within each trial, not by the sampler")


class ModelSettings(Part):
    """The size of the shared model."""

    name = "model"
    latent_dim = Param(LATENT_WITHOUT_FACTORS, about="scored width; the number of factors", at_least=1)
    spare = Param(0, about="dimensions trained beyond the scored ones; searched as 0, 1 or 2 × latent_dim")
    width = Param(64, about="hidden units; 64, or 128 above 16 features that are not pixels", at_least=1)
    depth = Param(
        3, about="encoder layers; the decoder has as many, counting its output", at_least=1, at_most=MOST_LAYERS
    )
    lag = Param(2, about="L, the history that the decoder and priors read; time layout only", at_least=1)

    def defaults_for(self, data: Data) -> Mapping[str, Setting | None]:
        # An angle takes two codes, as a circle does not fit on a line.
        latent = len(data.factor_names) + len(data.periods) or min(
            data.features - len(data.views), LATENT_WITHOUT_FACTORS
        )
        scored = int(ends(self.settings.get("latent_dim", latent))[0])
        return {
            "latent_dim": latent,
            "spare": choice(0, scored, 2 * scored) if data.has_factors.any() else 0,
            "width": 64 if data.features <= 16 or data.pixels else 128,
            "lag": min(2, data.slots - 1) if data.layout == "time" else None,
        }

    def misfit(self, shape: Shape) -> str | None:
        if shape.lag >= shape.slots:
            return f"model.lag must be below the {shape.slots} time steps of a sample, not {shape.lag}"
        return None

    def shape_for(self, data: Data) -> Shape:
        return Shape(
            features=data.features,
            slots=data.slots,
            latent=self.latent_dim,
            spare=self.spare,
            content=self.latent_dim + self.spare,
            style=0,
            width=self.width,
            depth=self.depth,
            lag=self.lag if data.layout == "time" else 0,
            domains=data.domain_count,
            classes=data.class_count,
            label_values=0 if data.labels is None or data.class_count else data.labels.shape[-1],
            targets=0 if data.intervened is None else data.intervened.shape[-1],
            frame=data.frame,
            images="images" in data.traits,
            samples=len(data.splits.train),
            views=tuple(data.views.values()),
            missing=data.has_missing,
        )


class OptimizerSettings(Part):
    """The optimiser. Its rate warms up over 3% of the step budget, and falls to 0 over the last 30%."""

    name = "optimizer"
    kind = Param("soap", choice("adamw", "soap"), options=("adamw", "soap"))
    lr = Param(2e-2, loguniform(3e-3, 4e-2), "peak learning rate", above=0)
    batch_size = Param(
        128,
        about="samples per step; 256 of up to 4 steps, 16 from 16 steps on, and up to 128 images of pixels",
        at_least=2,
    )

    def defaults_for(self, data: Data) -> Mapping[str, Setting | None]:
        if data.pixels:
            samples = min(64, max(8, IMAGES_PER_STEP // data.slots))
            # At the rates that suit SOAP, AdamW blows the convolutions up.
            if "adamw" in ends(self.settings.get("kind", "soap")):
                return {"batch_size": samples, "lr": loguniform(1e-4, 3e-3)}
            return {"batch_size": samples, "kind": choice("soap")}
        if data.layout == "time" and data.slots >= 16:
            return {"batch_size": 16}
        # Short sequences hold one or two transitions each, too few to fit a prior to at 128.
        return {"batch_size": 256} if data.layout == "time" and data.slots <= 4 else {}


class Augment(Part):
    """Makes two views of a sample that has only one, by noise and masking, or by augmenting its image (eq. 28)."""

    noise = Param(0.1, loguniform(0.01, 1.0), "sd of the noise, in feature sds")
    mask = Param(0.1, uniform(0.0, 0.5), "share of features set to their mean", below=1)

    def defaults_for(self, data: Data) -> Mapping[str, Value | None]:
        return {"noise": None, "mask": None} if "images" in data.traits else {}

    def forward(self, batch: Batch) -> Batch:
        twice = batch.with_slots(torch.zeros(len(batch.x), 2, dtype=torch.long, device=batch.x.device))
        if twice.originals:
            originals, features = twice.originals.augmented()
            return replace(twice, x=features, originals=originals)
        noisy = twice.x + self.noise * torch.randn_like(twice.x)
        return replace(twice, x=noisy * (torch.rand_like(noisy) >= self.mask))
