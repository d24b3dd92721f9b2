"""The course of a search: trials with the baselines beside them, then the race. Each step is recorded first."""

import math
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors import SafetensorError

from pairsmith.core._utils.files import write_whole
from pairsmith.core.data.dataset import Data
from pairsmith.search.scheduling.allocation import Allocator
from pairsmith.search.scheduling.finalists import next_round, to_promote
from pairsmith.search.scheduling.messages import RETRIES, Job, Report
from pairsmith.search.scheduling.proposals import SamplerFactory
from pairsmith.search.scheduling.race import Race
from pairsmith.search.state.folder import baseline_path, checkpoint_path, tidy, weights_path
from pairsmith.search.state.history import BASELINES, Run, confirmation_name, trial_name
from pairsmith.search.state.plan import Budget
from pairsmith.search.state.record import Record
from pairsmith.spaces.config import Config
from pairsmith.spaces.pair import Pair
from pairsmith.trials.training.cuda_graph import notice, refusal
from pairsmith.trials.training.tensor_files import unpack

FAILURES_TO_GIVE_UP = 3
FIRST_TRIALS = 4
#: What is recorded of a report only where it has a value.
OPTIONAL_FIELDS = ("error", "test", "codes", "worker", "training", "steps_done")


class Scheduler:
    """Hands out jobs and takes in reports. It knows nothing of where jobs run.

    Attributes:
        race: The retraining of the finalists, once the trials have ended.
        done: Whether every job that counts has ended, and no more will come.
    """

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
        self._said_why_eager: set[str] = set()
        tidy(self._folder, self.history)
        self._reopen_failures()
        self.allocator = Allocator(self.history, pairs, data, sampler)
        self._baseline_config = pairs[0].config(pairs[0].defaults(data), 0, self.history.plan.steps)
        self._waiting: deque[Run] = deque()
        #: The runs on fresh seeds that are waiting or with a worker.
        self._queued_seeds: set[str] = set()
        self.recall()
        self._trials_open = sum(run.kind == "trial" for run in self._waiting)
        self._losses: Counter[str] = Counter()
        self._leaders = self.history.leaders()
        self.race: Race | None = None
        self.done = self.history.covers(budget.trials, budget.confirm_seeds)

    def _mark(self, run: Run, state: str) -> None:
        self._record.append("reported", run=run.name, state=state, points=[], seconds=0.0)

    def _reopen_failures(self) -> None:
        """Try again where a failure left a hole, as its cause may have been mended since."""
        leaders = self.history.leaders()
        for run in self.history.runs.values():
            if run.state == "failed" and (run.kind != "trial" or run.is_default or run.config.label not in leaders):
                self._mark(run, "running")

    @property
    def _hopeless(self) -> bool:
        ended = [] if self._leaders else [run for run in self.history.trials if run.state != "running"]
        enough = max(FAILURES_TO_GIVE_UP, len(self.history.plan.pairs))
        return len(ended) >= enough and all(run.state == "failed" for run in ended)

    @property
    def _out_of_time(self) -> bool:
        return time.monotonic() > self.budget.deadline

    def has_work(self) -> bool:
        self._fill()
        return not self.done

    def is_waiting(self) -> bool:
        """Return whether there is no job for a free worker now, but the jobs that are running may bring more."""
        self._fill()
        return not self._waiting and not (self.done or (self.race and self.race.is_settled))

    def jobs_due(self) -> int:
        """Return how many jobs could run at once now, given the workers."""
        if self.race:
            return len(self.race.unended())
        to_come = 0 if self._out_of_time else max(self.budget.trials - len(self.history.trials), 0)
        return self._trials_open + to_come

    def next_job(self) -> Job | None:
        """Return a job for a free worker, if there is one."""
        self._fill()
        return self._job(self._waiting.popleft()) if self._waiting else None

    def _fill(self) -> None:
        """Move the search on until a run is waiting, or until only the running jobs can move it on."""
        if self._waiting or self.done:
            return
        if self.race is None:
            self._continue_trials()
        if self.race is None and not (self._waiting or self._trials_open):
            self._begin_race()
        if self.race:
            self._continue_race(self.race)
        if not (self._waiting or self.done):
            self._queue_a_likely_seed()

    def _continue_trials(self) -> None:
        history, number = self.history, len(self.history.trials)
        more_trials = number < self.budget.trials and not self._hopeless and not (number and self._out_of_time)
        # The first trials go before the baselines, as they give the first answer.
        first_trials = max(len(history.plan.pairs), FIRST_TRIALS)
        baselines_are_due = self._leaders and (number >= first_trials or not more_trials)
        if baselines_are_due and BASELINES not in history.runs:
            self._propose(BASELINES, "baselines", 0, self._baseline_config)
        elif more_trials:
            self._trials_open += 1
            self._propose(trial_name(number), "trial", number, *self.allocator.propose(number))
        elif not self._trials_open and self.budget.confirm_seeds and not self._out_of_time:
            for run in to_promote(history):
                self._record.append("promoted", run=run.name)
                self._waiting.append(run)
                self._trials_open += 1

    def _propose(self, name: str, kind: str, number: int, config: Config, is_default: bool = False) -> None:
        config = config.model_copy(update={"compiled": self.budget.compile != "off"})
        fields = {"run": name, "kind": kind, "number": number, "is_default": is_default}
        self._record.append("proposed", **fields, config=config.model_dump(mode="json"))
        self._waiting.append(self.history.runs[name])

    def _begin_race(self) -> None:
        due = next_round(self.history, self.budget.confirm_seeds)
        self.race = Race(self.history, due)
        if due.finalists and due not in self.history.rounds[-1:]:
            self._record.append("finalists", trials=due.trials, finalists=due.finalists, seeds=due.seeds)

    def _continue_race(self, race: Race) -> None:
        history = self.history
        race.advance()
        # Longest first, so that no worker is left with a long run at the end.
        for number, index in sorted(race.unended(), key=lambda run: -history.trials[run[0]].at_best.last_step):
            self._queue_seed(history.trials[number], index)
        if not race.is_settled:
            return
        if race.round.finalists and race.dropped != history.rounds[-1].dropped:
            self._record.append("raced", dropped=list(race.dropped.items()))
        running = [run for run in history.runs.values() if run.state == "running"]
        for run in running:
            if run.kind == "confirmation":
                self._mark(run, "pruned")
                self._close(run)
        self.done = all(run.kind == "confirmation" for run in running)

    def _queue_a_likely_seed(self) -> None:
        """Give a worker that would be idle a run that the race will probably ask for. It counts only if it does."""
        history = self.history
        if self.race:
            favourites = [history.trials[number] for number in self.race.contenders]
        else:
            favourites = [run for run in history.leaders().values() if run.state == "complete"][:1]
        for trial in favourites:
            for index in range(self.budget.confirm_seeds):
                self._queue_seed(trial, index)
                if self._waiting:
                    return

    def _queue_seed(self, trial: Run, index: int) -> None:
        name, history = confirmation_name(trial.number, index), self.history
        if name in self._queued_seeds or history.has_outcome(name):
            return
        self._queued_seeds.add(name)
        if name not in history.runs:
            config = trial.at_best.model_copy(update={"seed": history.plan.confirm_seed(index)})
            self._propose(name, "confirmation", trial.number, config, trial.is_default)
            return
        if history.ended(name):
            self._mark(history.runs[name], "running")
        self._waiting.append(history.runs[name])

    def _job(self, run: Run) -> Job:
        plan, group = self.history.plan, self.allocator.group_of[run.config.label]
        has_weights = weights_path(self._folder, run.name).exists()
        last_step = run.config.last_step
        return Job(
            run.name,
            run.kind,
            run.config,
            evaluations=[*(step for step in plan.evaluations(group) if step < last_step), last_step],
            decisions=self.allocator.decision_steps(run) if run.kind == "trial" else [],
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
        if run.state != "running":
            return False  # The race was settled without it.
        if report.why_eager:
            self._note_eager(run, report, report.why_eager)
        state = report.state
        # A resumed job repeats the steps since its checkpoint.
        points = [point for point in report.points if point.step > run.step]
        if run.kind == "trial":
            verdict = self.allocator.verdict(run, points, self._out_of_time)
            if state == "running":
                state = verdict
        if report.weights:
            write_whole(weights_path(self._folder, name), report.weights)
        for baseline, weights in report.baselines.items():
            write_whole(baseline_path(self._folder, baseline), weights)
        extras = {key: value for key in OPTIONAL_FIELDS if (value := getattr(report, key))}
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
        """No worker has a job. Unfinished ones are queued again, and go on from their checkpoints."""
        unfinished = [run for run in self.history.runs.values() if run.state == "running"]
        # The race asks again for those of its runs that it needs.
        self._waiting = deque(run for run in unfinished if run.kind != "confirmation")
        self._queued_seeds = set()

    def put_back(self, name: str) -> None:
        """A job is next in line again."""
        self._waiting.appendleft(self.history.runs[name])

    def lose(self, name: str, reason: str) -> None:
        """A job's worker died. It is queued again, a few times."""
        self._losses[name] += 1
        if self._losses[name] <= RETRIES:
            self.put_back(name)
        else:
            self.take(name, Report.of_lost_worker(reason))
