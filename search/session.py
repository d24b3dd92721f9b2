"""Running what is left of a search: a backend works through the scheduler's jobs."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from pairsmith.core._utils.errors import SearchError
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure
from pairsmith.search.execution.context import Context
from pairsmith.search.execution.environment import Signals, silenced
from pairsmith.search.execution.jobs import Workload
from pairsmith.search.execution.placement import Hardware, Placement
from pairsmith.search.progress import Display
from pairsmith.search.scheduling.proposals import SamplerFactory
from pairsmith.search.scheduling.scheduler import Scheduler
from pairsmith.search.scheduling.sweep_queue import SweepQueue
from pairsmith.search.state.history import History, Run
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.record import Record
from pairsmith.spaces.pair import Pair


def _require_a_result(history: History) -> None:
    retrained = [history.runs[name] for name in history.confirmed.names] if history.confirmed else []
    for noun, runs in (("trial", history.trials), ("confirmation run", retrained)):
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


def run_jobs(
    scheduler: Scheduler | SweepQueue,
    pairs: Sequence[Pair],
    data: Data,
    metric: Measure,
    hardware: Hardware,
    display: Display,
    signals: Signals,
) -> None:
    """Return when a backend has worked through all of the scheduler's jobs."""

    def placed(placement: Placement) -> None:
        display.workers = placement.slots
        where = f"{placement}, in this process" if hardware.backend == "local" else placement
        display.say(f"Trials run {where}. {placement.note}".rstrip())

    hardware.require_gpu_if_asked()
    alterations = {alteration for pair in pairs for alteration in pair.alterations(data)}
    trained_on = data.for_training(alterations, display.enabled, signals.check)
    workload = Workload(trained_on, {pair.label: pair for pair in pairs}, metric)
    signals.check()
    if isinstance(scheduler, Scheduler):
        display.start()
    # Imported only now, as Ray takes seconds to load.
    if hardware.backend == "local":
        from pairsmith.search.execution.local import run
    else:
        from pairsmith.search.execution.ray.backend import run
    run(Context(scheduler, workload, hardware, signals, placed, display.warn))
    signals.check()
    if scheduler.has_work():
        raise SearchError("The workers stopped before all was done. Run this again to continue.")


def run_session(
    record: Record,
    pairs: Sequence[Pair],
    data: Data,
    metric: Measure,
    budget: Budget,
    hardware: Hardware,
    display: Display,
    signals: Signals,
    on_report: Callable[[], None],
    sampler: SamplerFactory | None = None,
) -> None:
    def reported(run: Run) -> None:
        on_report()
        display.update(run, scheduler.race)

    with silenced("optuna"), _full_disk_explained(record):
        scheduler = Scheduler(record, pairs, data, budget, reported, display.warn, sampler)
        if scheduler.has_work():
            run_jobs(scheduler, pairs, data, metric, hardware, display, signals)
        _require_a_result(record.history)
        if not record.history.finished:
            record.append("finished", hardware={"backend": hardware.backend, "device": hardware.device})
