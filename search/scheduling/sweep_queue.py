"""The jobs of a sweep. A backend takes them as it takes a search's, but they are all known at the start."""

from collections import Counter, deque
from collections.abc import Callable, Sequence

from pairsmith.search.scheduling.messages import RETRIES, Job, Report
from pairsmith.search.state.history import SweepRun
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.record import Record


class SweepQueue:
    """Records each run when it ends. Those that the record has already are not run again, unless they failed."""

    def __init__(self, record: Record, runs: Sequence[SweepRun], on_end: Callable[[SweepRun], None]) -> None:
        self._record, self.history, self._on_end = record, record.history, on_end
        self._open = {run.name: run for run in runs if not self._is_recorded(run)}
        self._losses: Counter[str] = Counter()
        self.budget = Budget(trials=len(self._open), confirm_seeds=0)
        self.recall()

    def _is_recorded(self, run: SweepRun) -> bool:
        earlier = self.history.sweep_runs.get(run.name)
        return earlier is not None and earlier.config == run.config and earlier.state != "failed"

    @property
    def done(self) -> bool:
        return not self._open

    def has_work(self) -> bool:
        return not self.done

    def is_waiting(self) -> bool:
        return False

    def jobs_due(self) -> int:
        return len(self._open)

    def next_job(self) -> Job | None:
        if not self._waiting:
            return None
        run = self._open[self._waiting.popleft()]
        return Job(run.name, "confirmation", run.config, evaluations=[run.config.last_step], decisions=[])

    def take(self, name: str, report: Report) -> bool:
        if report.state == "running":
            return True
        ended = self._open.pop(name).model_copy(update={"state": report.state, "error": report.error})
        if report.test:
            ended.validation, ended.test = report.points[-1].score, report.test
        self._record.append("swept", **ended.model_dump(mode="json", exclude={"time"}))
        self._on_end(ended)
        return False

    def recall(self) -> None:
        self._waiting = deque(self._open)

    def put_back(self, name: str) -> None:
        self._waiting.appendleft(name)

    def lose(self, name: str, reason: str) -> None:
        if name not in self._open:
            return
        self._losses[name] += 1
        if self._losses[name] <= RETRIES:
            self.put_back(name)
        else:
            self.take(name, Report.of_lost_worker(reason))
