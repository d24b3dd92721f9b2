"""One sitting of a search: bring up Ray if there is work, and run the conductor's jobs on it."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from pairsmith.core._utils.errors import SearchError
from pairsmith.core._utils.release import VERSION
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.selection import Metric
from pairsmith.search.execution.environment import Signals, silenced
from pairsmith.search.execution.placement import Hardware, place
from pairsmith.search.execution.ray.shipping import packed
from pairsmith.search.execution.ray.watch import Watch
from pairsmith.search.progress import Display
from pairsmith.search.state.history import History, Run
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.record import Record
from pairsmith.spaces.pair import Pair


def _require_a_result(history: History) -> None:
    confirmations = [run for run in history.runs.values() if run.kind == "confirmation"]
    for noun, runs in (("trial", history.trials), ("confirmation run", confirmations)):
        if runs and not any(run.usable for run in runs):
            failed = next((run for run in runs if run.state == "failed"), None)
            if failed:
                raise SearchError(f"No {noun} succeeded. {failed.name} ({failed.config.label}) failed:\n{failed.error}")
            raise SearchError(f"Every {noun} diverged. Lower optimizer.lr or the weights, in a new folder.")


@contextmanager
def _full_disk_explained(record: Record) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        advice = f"The record in '{record.path.parent}' is intact. Make room, and run this again to continue."
        raise OSError(error.errno, f"The disk is full. {advice}") from None


def run_session(
    record: Record,
    pairs: Sequence[Pair],
    data: Data,
    metric: Metric | None,
    budget: Budget,
    hardware: Hardware,
    display: Display,
    signals: Signals,
    on_report: Callable[[], None],
) -> None:
    # Imported late, so that bad input is refused without the wait for Ray.
    from pairsmith.search.execution.ray.start import connected, live_nodes
    from pairsmith.search.scheduling.conductor import Conductor

    def reported(run: Run) -> None:
        on_report()
        display.update(run)

    parts = {pair.label: pair.parts() for pair in pairs}
    own = [metric, *(part for each in parts.values() for part in each)]
    code = packed((parts, metric), carrying_code_of=() if hardware.is_private else own)
    with silenced("optuna"), _full_disk_explained(record):
        conductor = Conductor(record, pairs, data, budget, reported, display.warn)
        if not conductor.exhausted:
            banks = {alteration for pair in pairs for alteration in pair.alterations(data)}
            trained_on = data.for_training(banks, display.enabled, signals.check)
            signals.check()
            with display.showing(), connected(hardware.address):
                # Tune loads while Ray starts.
                from pairsmith.search.execution.ray.loop import run_jobs
                from pairsmith.search.execution.ray.worker import Shipment

                signals.check()
                shipment = Shipment(trained_on, code, VERSION, record.history.plan.agreement)
                placement = place(
                    live_nodes(), hardware.device, hardware.workers, hardware.trials_per_gpu, budget.trials
                )
                display.slots = placement.slots
                display.say(f"Trials run {placement}.")
                watch = Watch(placement, live_nodes, display.warn)
                run_jobs(conductor, shipment, placement, watch, stop=lambda: signals.received is not None)
            signals.check()
        if not conductor.exhausted:
            raise SearchError("Ray Tune stopped before the search was done. Run it again to continue.")
        _require_a_result(record.history)
        if not record.history.finished:
            record.append("finished")
