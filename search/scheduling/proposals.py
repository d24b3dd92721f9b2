"""Optuna's proposals, kept in step with the record."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import product

import optuna
from optuna.trial import TrialState

from pairsmith.core._utils.errors import InputError
from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.params import Setting
from pairsmith.core.parts.ranges import Choice, Interval, Range, Value, ends
from pairsmith.search.state.history import Run
from pairsmith.spaces.config import READOUT
from pairsmith.spaces.pair import Pair

RANDOM_TRIALS = 3
# A proposal takes time in proportion to the trials in its study, so a long search keeps the best and the latest.
MOST_REMEMBERED = 400
BEST_REMEMBERED = 50


SamplerFactory = Callable[[int], optuna.samplers.BaseSampler]
Params = dict[str, Value]


class Tried:
    """The configs of a study, kept because samplers return to what did well, even to the very same config.

    Args:
        counts: The parameters that take whole numbers.
    """

    def __init__(self, settings: Mapping[str, Mapping[str, Setting]], counts: Collection[str]) -> None:
        self._settings, self._counts = settings, counts
        self._configs: set[tuple[object, ...]] = set()
        self._values: set[tuple[str, Value]] = set()

    def add(self, label: str, params: Params) -> None:
        self._configs.add((label, *params.values()))
        self._values.update(params.items())

    def _options(self, key: str, setting: Setting, first: Value | None) -> Sequence[Value]:
        """Enough values to find a new config among, if there is one, starting with `first`."""
        if isinstance(setting, Interval) and key in self._counts:
            most = min(int(setting.high), int(setting.low) + len(self._configs))
            options: Sequence[Value] = range(int(setting.low), most + 1)
        elif isinstance(setting, Interval):
            options = [setting.middle, setting.low, setting.high]
        else:
            options = setting.options if isinstance(setting, Choice) else [setting]
        return options if first is None else [first, *(each for each in options if each != first)]

    def _around(self, label: str, params: Params) -> Iterator[tuple[str, Params]]:
        for each in dict.fromkeys([label, *self._settings]):
            settings, near = self._settings[each], params if each == label else {}
            for values in product(*(self._options(key, setting, near.get(key)) for key, setting in settings.items())):
                yield each, dict(zip(settings, values, strict=True))

    def nearest_new(self, label: str, params: Params) -> tuple[str, Params]:
        """The proposal, with an untried value for each choice that has one. A config repeats only if all have run."""
        params = dict(params)
        for key, setting in self._settings[label].items():
            if isinstance(setting, Choice) and (key, params[key]) in self._values:
                params[key] = next((each for each in setting.options if (key, each) not in self._values), params[key])
        new = (each for each in self._around(label, params) if (each[0], *each[1].values()) not in self._configs)
        return next(new, (label, params))


def sampler_name(factory: SamplerFactory | None) -> str | None:
    """The class of the samplers that `factory` makes."""
    if factory is None:
        return None
    example = "sampler=lambda seed: optuna.samplers.RandomSampler(seed=seed)"
    try:
        made = factory(0)
    except TypeError as error:
        raise InputError(f"sampler must be a function of a seed, as in {example} ({error}).") from None
    if not isinstance(made, optuna.samplers.BaseSampler):
        raise InputError(f"sampler gave {type(made).__name__}, not an Optuna sampler. Write {example}.")
    return type(made).__name__


def _new_study() -> optuna.Study:
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    # Exhaustive samplers call this when they are through, and it raises outside `optimize`.
    study.stop = lambda: None  # type: ignore[method-assign]
    return study


class Proposer:
    """One study over a group of pairs. It lives in memory, and is rebuilt from the record on resume."""

    def __init__(self, pairs: Sequence[Pair], data: Data, sampler: SamplerFactory | None = None) -> None:
        self._sampler = sampler or self._tpe
        self._pairs = {pair.label: pair for pair in pairs}
        self._settings = {
            pair.label: {key: each for key, each in pair.settings(data).items() if key != READOUT or not ends(each)[1:]}
            for pair in pairs
        }
        self._counts = {
            key for pair in pairs for key, param in pair.declared().items() if isinstance(param.default, int)
        }
        self._tried = Tried(self._settings, self._counts)
        self._open: dict[int, optuna.Trial] = {}
        self.study = _new_study()

    def _tpe(self, seed: int) -> optuna.samplers.BaseSampler:
        startup = len(self._pairs) + RANDOM_TRIALS
        return optuna.samplers.TPESampler(seed=seed, n_startup_trials=startup, multivariate=True, group=True)

    def propose(self, number: int, seed: int) -> tuple[Pair, dict[str, Value]]:
        # Seeded per trial: with one seed per study, a resumed search would repeat its first configs.
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self.study.sampler = self._sampler(seed % 2**32)
        try:
            label, params = self._ask(number)
        except (ValueError, ImportError) as error:
            name = type(self.study.sampler).__name__
            raise InputError(f"{name} cannot propose in this space: {error} Choose another sampler.") from None
        if (new := self._tried.nearest_new(label, params)) == (label, params):
            self._tried.add(label, params)
            return self._pairs[label], params
        # Samplers pass over a failed trial, so the study stays as the record would rebuild it.
        self.study.tell(self._open[number], state=TrialState.FAIL)
        return self._pairs[new[0]], self.adopt(number, *new)

    def adopt(self, number: int, label: str, params: Mapping[str, Value]) -> dict[str, Value]:
        """Open a trial whose values are already decided, such as a pair's defaults or one from the record."""
        searched = {key: each for key, each in self._settings[label].items() if isinstance(each, Range)}
        self.study.sampler = optuna.samplers.RandomSampler(0)
        self.study.enqueue_trial({"pair": label} | {f"{key} {each}": params[key] for key, each in searched.items()})
        adopted = self._ask(number)[1]
        self._tried.add(label, adopted)
        return adopted

    def _ask(self, number: int) -> tuple[str, dict[str, Value]]:
        trial = self._open[number] = self.study.ask()
        label = trial.suggest_categorical("pair", sorted(self._pairs))
        params: dict[str, Value] = {}
        for key, setting in self._settings[label].items():
            # The range is part of the name, as two pairs may give one parameter different ranges.
            name = f"{key} {setting}"
            if isinstance(setting, Choice):
                params[key] = setting.options[setting.options.index(trial.suggest_categorical(name, setting.options))]
            elif isinstance(setting, Interval) and key in self._counts:
                params[key] = trial.suggest_int(name, int(setting.low), int(setting.high), log=setting.log)
            elif isinstance(setting, Interval):
                params[key] = trial.suggest_float(name, setting.low, setting.high, log=setting.log)
            else:
                params[key] = setting
        return label, params

    def tell(self, run: Run) -> None:
        """Close a trial. TPE ranks pruned ones by how far they came, and one with no value last."""
        if (trial := self._open.pop(run.number, None)) is None:
            return  # A promoted trial was told of when it was pruned.
        if run.state == "complete":
            closed = trial.study.tell(trial, run.score)
        else:
            if run.score is not None:
                trial.report(run.score, run.step)
            closed = trial.study.tell(trial, state=TrialState.FAIL if run.state == "failed" else TrialState.PRUNED)
        if trial.study is not self.study:
            self.study.add_trial(closed)
        self._forget()

    def _forget(self) -> None:
        most = max(MOST_REMEMBERED, 4 * len(self._pairs))
        ended = self.study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        if len(ended) > most:
            complete = (each for each in ended if each.state == TrialState.COMPLETE)
            best = sorted(complete, key=lambda each: -(each.value or 0.0))[:BEST_REMEMBERED]
            kept = {each.number for each in (*best, *ended[-most // 2 :])}
            self.study = _new_study()
            self.study.add_trials([each for each in ended if each.number in kept])
