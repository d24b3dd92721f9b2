"""Replaying the training step as a CUDA graph. On a GPU, a small model's step is bound by launching its kernels.

A graph replays fixed addresses and fixed Python values, so it is used only after it has matched eager steps.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from pairsmith.core._utils.errors import InputError, unknown

COMPILE_CHOICES = ("auto", "on", "off")
CHECKED_STEPS = 3
#: Not all CUDA kernels are deterministic, so the terms, and the change in the weights, need only be this near.
TERMS_TOLERANCE, WEIGHTS_TOLERANCE = 1e-3, 0.2
#: Takes one step, and returns the logged terms as one tensor.
Step = Callable[[], Tensor]


class NotCapturable(Exception):
    """Says why a step cannot be a graph, as the end of a sentence."""


def checked_choice(choice: str) -> str:
    if choice not in COMPILE_CHOICES:
        raise unknown("value", str(choice), COMPILE_CHOICES, "for compile")
    return choice


def notice(label: str, reason: str) -> str:
    return f"The step of {label} runs without a CUDA graph, as {reason}."


def refusal(label: str, reason: str) -> InputError:
    return InputError(f"The step of {label} cannot be a CUDA graph, as {reason}. Use --compile auto or off.")


def available(device: torch.device) -> bool:
    return device.type == "cuda"


def _record(step: Step) -> Step:
    # A capture that fails halfway can spoil the process's random generator, so the usual cause is ruled out first.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    mode = torch.cuda.get_sync_debug_mode()
    try:
        torch.cuda.set_sync_debug_mode("error")
        with torch.cuda.stream(side):
            step()
    finally:
        torch.cuda.set_sync_debug_mode(mode)
        torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        terms = step()

    def replay() -> Tensor:
        graph.replay()
        return terms.clone()

    return replay


@contextmanager
def _undone(state: Sequence[Tensor]) -> Iterator[None]:
    """Put `state` and the random generators back afterwards."""
    before = [tensor.detach().clone() for tensor in state]
    try:
        with torch.random.fork_rng([state[0].device] if state[0].is_cuda else []):
            yield
    finally:
        for tensor, values in zip(state, before, strict=True):
            tensor.detach().copy_(values)


def _effect(step: Step, module: nn.Module, state: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the terms of a few steps, and how far they move the weights. The steps are then undone."""
    with _undone(state):
        start = nn.utils.parameters_to_vector(module.parameters()).detach()
        terms = torch.stack([step() for _ in range(CHECKED_STEPS)])
        return terms, nn.utils.parameters_to_vector(module.parameters()).detach() - start


def _python_state(module: nn.Module) -> list[object]:
    values = [value for layer in module.modules() for value in vars(layer).values()]
    numbers = [value for value in values if isinstance(value, int | float)]
    tensors = [value for value in values if isinstance(value, Tensor)]
    return [*numbers, *map(id, (*tensors, *module.buffers()))]


def captured(step: Step, module: nn.Module, moments: Sequence[Tensor]) -> Step:
    """Return a graph that does what `step` does to `module` and the optimisers' `moments`. Nothing is changed yet.

    Raises:
        NotCapturable: If the capture fails, or the graph's first steps differ from eager ones.
    """
    state, python_state = [*module.parameters(), *module.buffers(), *moments], _python_state(module)
    try:
        eager_terms, eager_change = _effect(step, module, state)
        if _python_state(module) != python_state:
            raise NotCapturable("a part keeps state outside its buffers")
        with _undone(state):
            replay = _record(step)
        terms, change = _effect(replay, module, state)
    except (RuntimeError, TypeError) as error:
        raise NotCapturable(f"capturing it failed with {type(error).__name__}: {str(error)[:200]}") from error
    same_terms = torch.allclose(terms, eager_terms, rtol=TERMS_TOLERANCE, atol=1e-5)
    if not (same_terms and (change - eager_change).norm() <= WEIGHTS_TOLERANCE * eager_change.norm()):
        raise NotCapturable("its first steps differed from eager ones")
    return replay
