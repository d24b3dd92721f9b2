"""Keeping proposals new. Samplers return to what did well, even where that is the very same config."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product

from pairsmith.core.parts.params import Setting
from pairsmith.core.parts.ranges import Choice, Interval, Value

Params = dict[str, Value]


class Tried:
    """The configs of a study. `counts` are the parameters that take whole numbers."""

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
