"""The first trials of a default search: settings that led on validation data of the benchmark suite."""

from dataclasses import dataclass, field

from pairsmith.core.data.dataset import Data
from pairsmith.core.parts.ranges import Range, Value
from pairsmith.spaces.config import pair_label
from pairsmith.spaces.pair import Pair


@dataclass(frozen=True)
class Start:
    task: str
    constraint: str
    #: Spare dimensions for each scored one.
    spare: int
    params: dict[str, Value] = field(default_factory=dict)

    def within(self, pair: Pair, data: Data) -> dict[str, Value]:
        """The pair's defaults, with those of these values that its ranges allow."""
        settings, defaults = pair.settings(data), pair.defaults(data)
        wanted = self.params | {"model.spare": self.spare * int(defaults["model.latent_dim"])}
        return defaults | {
            key: value
            for key, value in wanted.items()
            if isinstance(span := settings.get(key), Range) and value in span
        }


_TOLD_APART = "conditional-prior+domain-classifier"
PORTFOLIO = (
    Start("reconstruction", _TOLD_APART, 2),
    Start("reconstruction", _TOLD_APART, 2, {"domain-classifier.statistic": "absolute"}),
    Start("reconstruction", "conditional-prior", 0, {"input.scaling": "whitened"}),
    Start("reconstruction", "kl", 2, {"mlp.linear": True}),
    Start("reconstruction", "kl", 0),
    Start("neighbours", "none", 2),
    Start("neighbours", "none", 2, {"input.scaling": "none"}),
    Start("eigenmap", "none", 1, {"input.scaling": "quantile", "eigenmap.count": 2}),
    Start("eigenmap", "none", 2, {"input.scaling": "quantile", "eigenmap.pull": 0.3}),
    Start("contrastive", "none", 1),
    Start("proximity", "none", 1),
    Start("proximity", "kl", 1, {"input.scaling": "quantile", "proximity.noise": 0.7}),
    Start("proximity", "kl", 2, {"mlp.linear": True}),
)


def starts(pair: Pair, data: Data) -> list[dict[str, Value]]:
    """The different settings that the portfolio has for this pair."""
    found = [each.within(pair, data) for each in PORTFOLIO if pair_label(each.task, each.constraint) == pair.label]
    return [params for index, params in enumerate(found) if params not in found[:index]]
