"""Finding out before a search whether its steps can be compiled."""

from collections.abc import Sequence

from pairsmith.core.data.dataset import Data
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.compiled.choice import CPU_ONLY, refusal
from pairsmith.trials.training.compiled.kernels import require_compiler
from pairsmith.trials.training.compiled.tracing import Uncompilable
from pairsmith.trials.training.trainer import Trainer


def require_compilable(pairs: Sequence[Pair], data: Data, device: str) -> None:
    for pair in pairs:
        try:
            if device == "cuda":
                raise Uncompilable(CPU_ONLY)
            require_compiler()
            training = TrainingData(data.for_training(pair.alterations(data)))
            trainer = Trainer(pair.config(pair.defaults(data), 0, 2), training, pair.parts())
            trainer.continue_to(1)
            trainer.traced()
        except Uncompilable as reason:
            raise refusal(pair.label, str(reason)) from None
