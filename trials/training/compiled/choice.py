"""Moved to `cuda_graph`."""

from pairsmith.trials.training.cuda_graph import checked_choice as checked_choice
from pairsmith.trials.training.cuda_graph import notice as notice
from pairsmith.trials.training.cuda_graph import refusal as refusal


def repays(steps: float, runs: float = 1) -> bool:
    return False
