"""The course of a search: trials, baselines, confirmation. Every step goes into the record first."""

import math
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors import SafetensorError

from pairsmith.core._utils.files import write_whole
from pairsmith.core.data.dataset import Data
from pairsmith.search.scheduling import confirmation
from pairsmith.search.scheduling.allocation import Allocator
from pairsmith.search.scheduling.compiling import compiles
from pairsmith.search.scheduling.messages import Job, Report
from pairsmith.search.scheduling.proposals import SamplerFactory
from pairsmith.search.state.folder import baseline_path, checkpoint_path, tidy, weights_path
from pairsmith.search.state.history import BASELINES, Run, confirmation_name, trial_name
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.record import Record
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.compiled.choice import notice, refusal
from pairsmith.trials.training.tensor_files import unpack

RETRIES = 2
FAILURES_TO_GIVE_UP = 3


class Scheduler:
    """Hands out jobs and takes in reports. It knows nothing of where jobs run."""

    def __init__(
        self,
        record: Record,
        pairs: Sequence[Pair],
        data: Data,
        budget: Budget,
        on_report: Callable[[Run], None] = lambda run: None,
        warn: Callable[[str], None] = warnings.warn,
        sampler: SamplerFactory | None = None,
    ) -> None:
        self._record, self.history, self.budget = record, record.history, budget
        self._folder: Path = record.path.parent
        self._on_report, self._warn = on_report, warn
        self._pairs, self._data = {pair.label: pair for pair in pairs}, data
        self._said_why_eager: set[str] = set()
        tidy(self._folder, self.history)
        self._reopen_failures()
        self.allocator = Allocator(self.history, pairs, data, sampler)
        self._baseline_config = pairs[0].config(pairs[0].defaults(data), 0, self.history.plan.steps)
        self._waiting = deque(run for run in self.history.runs.values() if run.state == "running")
        self._trials_open = sum(run.kind == "trial" for run in self._waiting)
        self._losses: Counter[str] = Counter()
        self._leaders = self.history.leaders()
        self._confirming = False

    def _reopen_failures(self) -> None:
        """Try again where a failure left a hole, as its cause may have been mended since."""
        leaders = self.history.leaders()
        for run in self.history.runs.values():
            if run.state == "failed" and (run.kind != "trial" or run.is_default or run.config.label not in leaders):
                self._record.append("reported", run=run.name, state="running", points=[], seconds=0.0)

    @property
    def _hopeless(self) -> bool:
        ended = [] if self._leaders else [run for run in self.history.trials if run.state != "running"]
        enough = max(FAILURES_TO_GIVE_UP, len(self.history.plan.pairs))
        return len(ended) >= enough and all(run.state == "failed" for run in ended)

    @property
    def _out_of_time(self) -> bool:
        return time.monotonic() > self.budget.deadline

    @property
    def exhausted(self) -> bool:
        """Whether every job has ended and no more will come."""
        return not self._fill() and self._confirming and all(map(self.history.ended, self.history.runs))

    @property
    def between_phases(self) -> bool:
        """Whether there is no job now, but confirmation may bring more once the last trials end."""
        return not self._fill() and not self._confirming

    def next_job(self) -> Job | None:
        """A job to start now, if there is one."""
        return self._job(self._waiting.popleft()) if self._fill() else None

    def _fill(self) -> bool:
        history = self.history
        if self._waiting or self._confirming:
            return bool(self._waiting)
        number = len(history.trials)
        if number < self.budget.trials and not self._hopeless and not (number and self._out_of_time):
            self._trials_open += 1
            self._propose(trial_name(number), "trial", number, *self.allocator.propose(number))
        elif BASELINES not in history.runs and self._leaders:
            # Here it fills a worker that would otherwise wait for the last trials.
            self._propose(BASELINES, "baselines", 0, self._baseline_config)
        elif not self._trials_open and not self._promote():
            self._confirming = True
            self._propose_confirmations()
        return bool(self._waiting)

    def _promote(self) -> bool:
        """Take up the finalists that were pruned, so that none is ranked on a part of its budget."""
        history = self.history
        due = self.budget.confirm_seeds and not self._out_of_time
        pruned = [
            run
            for number in confirmation.finalists(history)
            if due and (run := history.trials[number]).state == "pruned"
        ]
        for run in pruned:
            self._record.append("promoted", run=run.name)
            self._waiting.append(run)
            self._trials_open += 1
        return bool(pruned)

    def _propose(self, name: str, kind: str, number: int, config: Config, is_default: bool = False) -> None:
        compiled = compiles(kind, config, self._pairs[config.label], self._data, self.history.plan, self.budget)
        config = config.model_copy(update={"compiled": compiled})
        fields = {"run": name, "kind": kind, "number": number, "is_default": is_default}
        self._record.append("proposed", **fields, config=config.model_dump(mode="json"))
        self._waiting.append(self.history.runs[name])

    def _propose_confirmations(self) -> None:
        history = self.history
        due = confirmation.next_round(history, self.budget.confirm_seeds)
        if due is None:
            return
        if due not in history.rounds:
            self._record.append("finalists", trials=due.trials, finalists=due.finalists, seeds=due.seeds)
        # Longest first, so that no worker is left with a long run at the end.
        trials = sorted((history.trials[n] for n in due.finalists), key=lambda run: -run.best.step if run.best else 0)
        for trial in trials:
            for index in range(due.seeds):
                if (name := confirmation_name(trial.number, index)) not in history.runs:
                    config = trial.at_best.model_copy(update={"seed": history.plan.confirm_seed(index)})
                    self._propose(name, "confirmation", trial.number, config, trial.is_default)

    def _job(self, run: Run) -> Job:
        plan, group = self.history.plan, self.allocator.group_of[run.config.label]
        has_weights = weights_path(self._folder, run.name).exists()
        return Job(
            run.name,
            run.kind,
            run.config,
            looks=[step for step in plan.looks(group) if step <= run.config.last_step],
            rungs=plan.rungs(group) if run.kind == "trial" else [],
            best=run.best.score if run.best and has_weights else -math.inf,
            checkpoint=self._checkpoint(run),
        )

    def _checkpoint(self, run: Run) -> bytes | None:
        path = checkpoint_path(self._folder, run.name)
        if not path.exists():
            return None
        try:
            unpack(content := path.read_bytes())
        except (SafetensorError, KeyError, ValueError):
            self._warn(f"'{path}' is damaged, so {run.name} is trained again from its start.")
            return None
        return content

    def take(self, name: str, report: Report) -> bool:
        """Record a report, and say whether its job goes on."""
        run = self.history.runs[name]
        if report.why_eager:
            self._note_eager(run, report, report.why_eager)
        state = report.state
        # A resumed job repeats the steps since its checkpoint.
        points = [point for point in report.points if point.step > run.step]
        if run.kind == "trial":
            kept = self.allocator.keeps(run, points, self._out_of_time)
            if state == "running" and not kept:
                state = "pruned"
        if report.weights:
            write_whole(weights_path(self._folder, name), report.weights)
        for baseline, weights in report.baselines.items():
            write_whole(baseline_path(self._folder, baseline), weights)
        extras = {key: value for key in ("error", "test", "worker", "training") if (value := getattr(report, key))}
        stored = [point.stored() for point in points]
        self._record.append("reported", run=name, state=state, points=stored, seconds=report.seconds, **extras)
        if state != "running":
            self._close(run)
        elif report.checkpoint:
            write_whole(checkpoint_path(self._folder, name), report.checkpoint)
        self._on_report(run)
        return state == "running"

    def _note_eager(self, run: Run, report: Report, reason: str) -> None:
        report.worker["eager"] = True
        if self.budget.compile == "on":
            report.state, report.error = "failed", str(refusal(run.config.label, reason))
        elif reason not in self._said_why_eager:
            self._said_why_eager.add(reason)
            self._warn(notice(run.config.label, reason))

    def _close(self, run: Run) -> None:
        checkpoint_path(self._folder, run.name).unlink(missing_ok=True)
        if run.kind != "trial":
            return
        self._trials_open -= 1
        self.allocator.tell(run)
        # Of the search's own weights only each pair's best are kept, for export without confirmation.
        before = self._leaders.get(run.config.label)
        if run.promoted:
            self._leaders = self.history.leaders()
        elif run.usable and (before is None or run.order < before.order):
            self._leaders[run.config.label] = run
        for beaten in (before, run):
            if beaten and beaten is not self._leaders.get(run.config.label):
                weights_path(self._folder, beaten.name).unlink(missing_ok=True)

    def recall(self) -> None:
        """All workers were stopped. Their jobs are queued again, and go on from their checkpoints."""
        self._waiting = deque(run for run in self.history.runs.values() if run.state == "running")

    def put_back(self, name: str) -> None:
        """A job is next in line again."""
        self._waiting.appendleft(self.history.runs[name])

    def lose(self, name: str, reason: str) -> None:
        """A job's worker died. It is queued again, a few times."""
        self._losses[name] += 1
        if self._losses[name] <= RETRIES:
            self.put_back(name)
        else:
            self.take(name, Report("failed", error=f"Its worker was lost {self._losses[name]} times: {reason}"))
