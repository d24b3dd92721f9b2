"""One sitting of a search: bring up Ray if there is work, and run the conductor's jobs on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cloudpickle

from pairsmith.core.data.dataset import Data
from pairsmith.core.errors import InputError, SearchError
from pairsmith.core.metrics.selection import Metric
from pairsmith.search.environment import Signals, silenced
from pairsmith.search.history import History
from pairsmith.search.jobs import Workload
from pairsmith.search.placement import place
from pairsmith.search.plan import Budget
from pairsmith.search.progress import Display
from pairsmith.search.record import Record
from pairsmith.spaces.pair import Pair


@dataclass(frozen=True)
class Hardware:
    device: str
    workers: int | None
    trials_per_gpu: int | None
    address: str | None


def _require_a_result(history: History) -> None:
    confirmations = [run for run in history.runs.values() if run.kind == "confirmation"]
    for noun, runs in (("trial", history.trials), ("confirmation run", confirmations)):
        if runs and not any(run.usable for run in runs):
            failed = next((run for run in runs if run.state == "failed"), None)
            if failed:
                raise SearchError(f"No {noun} succeeded. {failed.name} ({failed.config.label}) failed:\n{failed.error}")
            raise SearchError(f"Every {noun} diverged. Lower optimizer.lr or the weights, in a new folder.")


def run_session(
    record: Record,
    pairs: Sequence[Pair],
    data: Data,
    metric: Metric,
    budget: Budget,
    hardware: Hardware,
    display: Display,
    signals: Signals,
) -> None:
    # Imported late, so that bad input is refused without the wait for Ray.
    import ray

    from pairsmith.search.cluster import connected
    from pairsmith.search.conductor import Conductor
    from pairsmith.search.tuning import run_jobs

    parts = {pair.label: pair.parts() for pair in pairs}
    try:
        cloudpickle.dumps((parts, metric))
    except Exception as error:
        raise InputError(
            f"Your parts or metric cannot be sent to a worker: {error}. Keep open files, locks and "
            "connections out of them."
        ) from None
    with silenced("optuna"):
        conductor = Conductor(record, pairs, data, budget, display.update)
        if not conductor.exhausted:
            banks = {alteration for pair in pairs for alteration in pair.alterations(data)}
            workload = Workload(data.for_training(banks, display.enabled, signals.check), parts, metric)
            signals.check()
            with display.showing(), connected(hardware.address):
                signals.check()
                nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
                placement = place(nodes, hardware.device, hardware.workers, hardware.trials_per_gpu)
                display.slots = placement.slots
                display.say(f"Trials run {placement}.")
                run_jobs(conductor, workload, placement, stop=lambda: signals.received is not None)
            signals.check()
        if not conductor.exhausted:
            raise SearchError("Ray Tune stopped before the search was done. Run it again to continue.")
    _require_a_result(record.history)
    if not record.history.finished:
        record.append("finished")
