"""Varying one parameter around a pair's best config."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pairsmith.core._utils.errors import InputError, SearchError, listing, unknown
from pairsmith.core._utils.precision import in_float32
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure, Metric
from pairsmith.core.metrics.scores import find_metric
from pairsmith.core.metrics.scoring import with_protocol
from pairsmith.core.parts.params import Param
from pairsmith.core.parts.ranges import Interval, Range, Value, choice, ends
from pairsmith.search.execution.environment import Signals, one_at_a_time
from pairsmith.search.execution.placement import Hardware
from pairsmith.search.progress import Display
from pairsmith.search.results.wording import counted
from pairsmith.search.scheduling.sweep_queue import SweepQueue
from pairsmith.search.session import run_jobs
from pairsmith.search.state.code import PREFIX, hashes
from pairsmith.search.state.history import History, Run, SweepRun
from pairsmith.search.state.plan import METRIC_CODE
from pairsmith.search.state.record import Record
from pairsmith.search.state.resuming import read_as_searched
from pairsmith.spaces.catalog import OwnParts
from pairsmith.spaces.notation import parse_setting
from pairsmith.spaces.pair import Pair
from pairsmith.trials.export.adapter import adapted

#: How many values span a range, beside the best one.
STOPS = 5


def searched_data(history: History, given: object) -> Data:
    """Return the data that the search ran on: `given` if it is that, or else read from where the search found it."""
    card = history.plan.data
    if given is None and card.source is None:
        raise InputError(
            "This search ran on arrays, which its folder does not hold. Open it with Result(folder, data=...)."
        )
    data = read_as_searched(card, given or (card.source and card.source.location), {})
    if data.fingerprint != card.fingerprint or list(data.scored) != [card.factors.index(each) for each in card.scored]:
        raise InputError(
            f"This is not the data that was searched (its fingerprint is {data.fingerprint}, and that was "
            f"{card.fingerprint}). A sweep needs the same values, split and scored factors."
        )
    return with_protocol(data, card.protocol)


def _metric(history: History, pair: Pair, own: Metric | None) -> Measure:
    """Return the search's metric, having checked that the user's code is as it was."""
    if METRIC_CODE in history.code and own is None:
        raise InputError(
            f"This search maximised your own {history.plan.metric}. Open it with Result(folder, metric=...)."
        )
    named: list[tuple[str, object]] = [(part.name, part) for part in pair.parts()]
    now = hashes([*named, (METRIC_CODE, own)] if own else named)
    then = {name: history.code.get(name, PREFIX) for name in now}
    if edited := [name for name in now if then[name].startswith(PREFIX) and then[name] != now[name]]:
        raise InputError(f"The search ran with other code for {listing(edited)}. Sweep with that, or search again.")
    return find_metric(own or history.plan.metric)


def _spanning(key: str, declared: Param, searched: object, best: Value) -> list[Value]:
    """Return values across the range that was searched, or else across the parameter's own, with the best one."""
    span = searched if isinstance(searched, Range) else declared.search
    if span is None and isinstance(best, bool):
        span = choice(False, True)
    if span is None:
        raise InputError(f"{key} has no range, so give the values to try (--values). It was {best} in the search.")
    if not isinstance(span, Interval):
        return [*ends(span), best]
    stops = (np.geomspace if span.log else np.linspace)(span.low, span.high, STOPS)
    return sorted([best, *(round(each) if isinstance(best, int) else float(f"{each:.3g}") for each in stops)])


@dataclass(frozen=True)
class Sweep:
    """The runs of one sweep, with all that they need."""

    runs: list[SweepRun]
    #: The pair with each value.
    pairs: list[Pair]
    data: Data
    metric: Measure

    @classmethod
    def around(
        cls,
        history: History,
        trial: Run,
        param: str,
        values: Iterable[Value] | None,
        seeds: int,
        data: Data,
        parts: OwnParts,
        metric: Metric | None,
    ) -> "Sweep":
        """Return the sweep of `param` around `trial`'s config. Anything that cannot be trained is refused here."""
        best, plan = trial.at_best, history.plan
        if param not in best.params:
            raise unknown("parameter", param, best.params, f"of {best.label}")
        pair = Pair.named_in(best, adapted(parts))
        declared = pair.declared()[param]
        if values is None:
            searched = next(each.settings[param] for each in plan.pairs if each.label == best.label)
            values = _spanning(param, declared, parse_setting(param, searched), best.params[param])
        if isinstance(values, str) or not isinstance(values, Iterable) or not (listed := list(values)):
            raise InputError(f"values must be a list of one or more values of {param}, not {values!r}.")
        runs, pairs = [], []
        for value in ends(declared.checked(param, choice(*listed))):
            params = best.params | {param: value}
            pairs.append(pair.pinned(data, params))
            if reason := pairs[-1].invalid(data):
                raise InputError(f"{best.label} cannot train with {param}={value}: {reason}.")
            for index in range(seeds):
                config = best.model_copy(update={"params": params, "seed": plan.sweep_seed(index)})
                runs.append(SweepRun(trial=trial.number, param=param, config=config))
        return cls(runs, pairs, data, _metric(history, pair, metric))

    @one_at_a_time()
    @in_float32()
    def run(self, record: Record, hardware: Hardware, progress: bool) -> list[SweepRun]:
        """Train the runs that the record lacks, and return all of them as it then has them."""

        def ended(run: SweepRun) -> None:
            score = "" if run.validation is None else f", {run.validation:.3f}"
            done = f"{queue.budget.trials - queue.jobs_due()}/{queue.budget.trials}"
            display.say(f"[{done}] {run.param}={run.value} on seed {run.config.seed} {run.state}{score}")

        queue, signals, first = SweepQueue(record, self.runs, ended), Signals(), self.runs[0]
        display = Display(record.history, queue.budget, progress)
        if not queue.done:
            display.say(f"Sweeping {first.param} of {first.config.label}: {counted(queue.jobs_due(), 'run')} to train.")
            with signals.caught():
                run_jobs(queue, self.pairs, self.data, self.metric, hardware, display, signals)
        runs = [record.history.sweep_runs[run.name] for run in self.runs]
        if all(run.state == "failed" for run in runs):
            raise SearchError(f"No run of the sweep succeeded. The first failed:\n{runs[0].error}")
        return runs
