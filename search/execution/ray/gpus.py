"""Asking torch, on each node of a cluster, about the GPUs that Ray counts there."""

from contextlib import suppress

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pairsmith.core._utils.devices import gpu_memories

SECONDS_TO_ANSWER = 60.0
LEAST_SHARE = 0.0001


def node_memories() -> list[int]:
    """The bytes of a GPU of each node, or 0 if torch cannot use it. A node that is busy or broken is left out."""
    ask = ray.remote(num_cpus=0, num_gpus=LEAST_SHARE, max_calls=1, max_retries=0)(gpu_memories)
    questions = [
        ask.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote()
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU") and node["Resources"].get("CPU")
    ]
    answers, unanswered = ray.wait(questions, num_returns=len(questions), timeout=SECONDS_TO_ANSWER)
    for question in unanswered:
        ray.cancel(question, force=True)
    found = []
    for answer in answers:
        with suppress(ray.exceptions.RayError):
            found.append(min(ray.get(answer), default=0))
    return found
