"""One config on several seeds, trained side by side and scored by their agreement."""

import numpy as np
import torch

from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.config import Config
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.codes import CodeCache
from pairsmith.trials.training.tensor_files import pack, unpack
from pairsmith.trials.training.trainer import Trainer

SEEDS = 3


class Ensemble(Trainer):
    """The model of `config`, with companions that exist only to be compared with it."""

    def __init__(self, config: Config, training: TrainingData, own: OwnParts = ()) -> None:
        super().__init__(config, training, own)
        seeds = np.random.SeedSequence([config.seed, SEEDS]).generate_state(SEEDS - 1).tolist()
        self.companions = [Trainer(config.model_copy(update={"seed": seed}), training, own) for seed in seeds]

    def advance(self, until: int) -> dict[str, float]:
        for companion in self.companions:
            companion.advance(until)
        return super().advance(until)

    def coders(self) -> list[CodeCache]:
        return [*super().coders(), *(coder for companion in self.companions for coder in companion.coders())]

    def save(self) -> bytes:
        saves = [super().save(), *(companion.save() for companion in self.companions)]
        return pack({str(n): torch.frombuffer(bytearray(each), dtype=torch.uint8) for n, each in enumerate(saves)}, {})

    def restore(self, saved: bytes) -> None:
        for number, tensor in unpack(saved)[0].items():
            Trainer.restore([self, *self.companions][int(number)], tensor.numpy().tobytes())
