"""A private stream of torch's global random numbers."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from threadpoolctl import ThreadpoolController

from pairsmith.core._utils.precision import in_float32

# torch's generator and its number of threads belong to the whole process, so Python threads take turns.
_TURN = threading.RLock()


class Randomness:
    """Parts draw from torch's global generator. This swaps a trial's own state in and out of it.

    It also holds torch to one thread, as sums depend on the number of threads in their last bits.
    """

    def __init__(self, seed: int, device: torch.device | None = None) -> None:
        self._devices = [torch.device("cpu"), *([device] if device and device.type == "cuda" else [])]
        self.states = [torch.Generator(each).manual_seed(seed).get_state() for each in self._devices]

    def _swap(self) -> None:
        outer = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._devices[1:])]
        torch.set_rng_state(self.states[0])
        for state, device in zip(self.states[1:], self._devices[1:], strict=True):
            torch.cuda.set_rng_state(state, device)
        self.states = outer

    @contextmanager
    def active(self) -> Iterator[None]:
        with one_thread():
            self._swap()
            try:
                yield
            finally:
                self._swap()


@contextmanager
def one_thread() -> Iterator[None]:
    """Compute on one thread and in float32, so that a result does not depend on the caller's settings."""
    with _TURN, in_float32():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()


@contextmanager
def one_thread_everywhere() -> Iterator[None]:
    """For NumPy, SciPy and scikit-learn too."""
    with one_thread(), _thread_pools(len(sys.modules)).limit(limits=1):
        yield
