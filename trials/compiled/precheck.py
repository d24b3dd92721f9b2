"""Finding out before a search whether its steps can be compiled."""

from collections.abc import Sequence

from pairsmith.core.data.dataset import Data
from pairsmith.spaces.pair import Pair
from pairsmith.trials.compiled.choice import CPU_ONLY, refusal
from pairsmith.trials.compiled.kernels import require_compiler
from pairsmith.trials.compiled.tracing import Uncompilable
from pairsmith.trials.feed import Feed
from pairsmith.trials.trainer import Trainer


def require_compilable(pairs: Sequence[Pair], data: Data, device: str) -> None:
    for pair in pairs:
        try:
            if device == "cuda":
                raise Uncompilable(CPU_ONLY)
            require_compiler()
            feed = Feed(data.for_training(pair.alterations(data)))
            trainer = Trainer(pair.config(pair.defaults(data), 0, 2), feed, pair.parts())
            trainer.continue_to(1)
            trainer.traced()
        except Uncompilable as reason:
            raise refusal(pair.label, str(reason)) from None
