"""The shared model with one pair on it: `task loss + λ · constraint`."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from pairsmith.core.model.decoders import ConvDecoder, MLPDecoder
from pairsmith.core.model.model import Model
from pairsmith.core.model.pixel_decoders import DecoderSettings
from pairsmith.core.model.scaling import Scaler
from pairsmith.core.model.settings import Augment
from pairsmith.core.parts.base import Constraint, Encoder, Task
from pairsmith.core.parts.decoder import Decoder
from pairsmith.core.parts.formulas import confined
from pairsmith.core.parts.forward import Batch, Forward
from pairsmith.core.parts.pixels import Pixels
from pairsmith.core.parts.shape import Shape


def _decoder(model: Model, constraints: Sequence[Constraint], on_pixels: DecoderSettings) -> Decoder:
    shape = model.shape
    for constraint in constraints:
        if (supplied := constraint.supply_decoder(shape)) is not None:
            return supplied
    if shape.pixels:
        return on_pixels.decoder(shape, model.scaler)
    return ConvDecoder(shape) if shape.frame else MLPDecoder(shape)


class Objective(nn.Module):
    """Builds the given parts, whose parameters must all be pinned, and computes eq. 3."""

    def __init__(
        self,
        shape: Shape,
        encoder: Encoder,
        task: Task,
        constraints: Sequence[Constraint],
        augment: Augment | None = None,
        scaler: Scaler | None = None,
        pixel_decoder: DecoderSettings | None = None,
    ) -> None:
        super().__init__()
        # The model comes first, so that one seed starts every pair from the same encoder.
        self.model = Model(shape, encoder, scaler)
        self.decoder = _decoder(self.model, constraints, pixel_decoder or DecoderSettings())
        for part in (task, *constraints):
            part.build(shape)
        self.task = task
        self.constraints = tuple(constraints)
        self.constraint = nn.ModuleDict({constraint.name: constraint for constraint in constraints})
        self.augment = augment
        self.stochastic = any("prior" in constraint.gives for constraint in constraints)

    def critic_parameters(self) -> list[nn.Parameter]:
        critics = [constraint.critic for constraint in self.constraints if hasattr(constraint, "critic")]
        return [p for critic in critics if isinstance(critic, nn.Module) for p in critic.parameters()]

    def run(self, batch: Batch, progress: float = 1.0) -> Forward:
        """Pass the task's view of `batch` through the model."""
        shape = self.model.shape
        if shape.pixels:
            images = batch.x.unflatten(-1, tuple(shape.frame))
            batch = replace(batch, originals=Pixels(images, *self.model.scaler.black_and_white(shape.frame[0])))
        if batch.missing is not None and batch.x.shape[1] > 1 and not shape.lag:
            batch = batch.with_present_views(shape.views)
        batch = self.task.view(batch if self.augment is None else self.augment(batch))
        shown = batch.x if batch.shown is None else confined(batch.shown, batch.x, shape.views)
        missing = None if batch.missing is None else batch.missing.flatten(0, 1)
        features, mean, log_variance = (
            rows.unflatten(0, shown.shape[:2]) for rows in self.model.posterior(shown.flatten(0, 1), missing)
        )
        for constraint in self.constraints:
            mean, log_variance = constraint.posterior(mean, log_variance)
        z = sample = mean + torch.randn_like(mean) * (0.5 * log_variance).exp() if self.stochastic else mean
        for constraint in self.constraints:
            z = constraint.bottleneck(z)
        return Forward(batch, shape, self.decoder, features, mean, log_variance, sample, z, progress)

    def loss(self, out: Forward) -> Tensor:
        total = out.log("task_loss", self.task.loss(out))
        for constraint in self.constraints:
            total = total + constraint.term(out)
        return out.log("loss", total)

    def critic_loss(self, out: Forward) -> Tensor:
        losses = [loss for constraint in self.constraints if (loss := constraint.critic_loss(out)) is not None]
        return out.log("critic_loss", torch.stack(losses).sum())
