"""Drawing a batch, the loss, its gradient, clipping and the update, as one call."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from pairsmith.trials.training.compiled.kernels import kernel_for
from pairsmith.trials.training.compiled.tracing import Trace, Uncompilable, trace
from pairsmith.trials.training.optimizers import Optimizer

#: From the share of the budget that is spent to the logged terms, and a loss for each optimiser.
Losses = Callable[[Tensor], tuple[dict[str, Tensor], list[Tensor]]]


def _attributes(module: nn.Module) -> list[object]:
    plain = [value for each in module.modules() for value in vars(each).values() if isinstance(value, int | float)]
    held = [value for each in module.modules() for value in vars(each).values() if isinstance(value, Tensor)]
    return [*plain, *map(id, (*held, *module.buffers()))]


def _alike(first: Trace, second: Trace) -> bool:
    return (first.key, first.numbers) == (second.key, second.numbers) and all(
        a.data_ptr() == b.data_ptr() or a.equal(b) for a, b in zip(first.held, second.held, strict=True)
    )


class CompiledStep:
    """The step of `optimizers` that have taken one eagerly. Making it only traces, and `build` compiles."""

    def __init__(self, objective: nn.Module, optimizers: Sequence[Optimizer], losses: Losses) -> None:
        self._groups, self._losses = [optimizer.only_group for optimizer in optimizers], losses
        self._state = [tensor for group in self._groups for tensor in group.changing()]
        buffers = list(objective.buffers())
        given = [torch.ones(1 + 3 * len(optimizers)), *self._state, *buffers]
        before, values = _attributes(objective), [buffer.clone() for buffer in buffers]
        try:
            with torch.random.fork_rng([]):
                self.trace, again = trace(self._next_state, given), trace(self._next_state, given)
        except (RuntimeError, TypeError) as error:
            raise Uncompilable(f"tracing it failed with {type(error).__name__}: {str(error)[:300]}") from error
        finally:
            for buffer, value in zip(buffers, values, strict=True):
                buffer.copy_(value)
        if before != _attributes(objective) or not _alike(self.trace, again):
            raise Uncompilable("a part keeps state or draws numbers outside torch")
        self._inputs = [each.detach() for each in (*given[1:], *self.trace.held)]
        self._numbers = torch.tensor(self.trace.numbers)

    def _next_state(self, schedule: Tensor, *_: Tensor) -> list[Tensor]:
        terms, losses = self._losses(schedule[0])
        self._names = list(terms)
        rates = schedule[1:].view(-1, 3)
        after = [group.after(*own) for group, *own in zip(self._groups, losses, rates, strict=True)]
        return [torch.stack([term.float() for term in terms.values()]), *(each for state in after for each in state)]

    def build(self) -> None:
        self._kernel = kernel_for(self.trace)

    def __call__(self, progress: float, lrs: Sequence[float]) -> dict[str, Tensor]:
        rates = [rate for group, lr in zip(self._groups, lrs, strict=True) for rate in group.next_rates(lr)]
        drawn = [draw() for draw in self.trace.draws]
        terms, *state = self._kernel([torch.tensor([progress, *rates]), *self._inputs, *drawn, self._numbers])
        torch._foreach_copy_(self._inputs[: len(state)], state)
        for group in self._groups:
            group.refine_if_due()
        return dict(zip(self._names, terms, strict=True))
