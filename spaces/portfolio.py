"""The first trials of a default search, for each kind of data. `benchmarks/portfolio.py` orders those of tables."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from pydantic import BaseModel, TypeAdapter

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Range, Value
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.pair import Pair


class Start(BaseModel):
    task: str
    constraint: str
    #: Spare dimensions for each scored one.
    spare: int = 0
    params: dict[str, Value] = {}
    #: Multiples of a parameter's default, for weights that grow with the number of pixels.
    multiples: dict[str, float] = {}

    @property
    def label(self) -> str:
        return pair_label(self.task, self.constraint)

    def within(self, pair: Pair, data: Data) -> dict[str, Value]:
        """The pair's defaults, with those of these values that its ranges allow."""
        settings, defaults = pair.settings(data), pair.defaults(data)
        wanted = self.params | {"model.spare": self.spare * int(defaults["model.latent_dim"])}
        wanted |= {
            key: float(f"{times * float(defaults[key]):.3g}")
            for key, times in self.multiples.items()
            if key in defaults
        }
        return defaults | {
            key: value
            for key, value in wanted.items()
            if isinstance(span := settings.get(key), Range) and value in span
        }


@cache
def shipped() -> dict[str, list[Start]]:
    return TypeAdapter(dict[str, list[Start]]).validate_json((files(__package__) / "portfolio.json").read_bytes())


def kind_of(data: Data) -> str:
    if data.pixels:
        return f"pixels-{'pairs' if data.layout == 'views' and data.slots == 2 else data.layout}"
    return "domains" if data.layout == "single" and "domains" in data.traits else data.layout


def fitted(starts: Sequence[Start], pairs: Sequence[Pair], data: Data) -> list[tuple[str, dict[str, Value]]]:
    """The label and values of each different trial that `starts` come to in this space."""
    known = {pair.label: pair for pair in pairs}
    found = [(each.label, each.within(known[each.label], data)) for each in starts if each.label in known]
    return [trial for index, trial in enumerate(found) if trial not in found[:index]]


def first_trials(pairs: Sequence[Pair], data: Data) -> list[tuple[str, dict[str, Value]]]:
    return fitted(shipped()[kind_of(data)], pairs, data)
