"""The choices that a search has, which its baselines and its supervised upper bound get too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

from pairsmith.core.data.dataset import Data
from pairsmith.core.model.model import Model
from pairsmith.core.parts.ranges import Choice, Value, ends
from pairsmith.spaces.pair import Pair
from pairsmith.trials.scoring.readouts import Readouts
from pairsmith.trials.training.batches import TrainingData
from pairsmith.trials.training.randomness import Randomness

#: The choices of a user's encoder may multiply without end.
MOST_COMBINATIONS = 16


@dataclass(frozen=True)
class EncoderChoice:
    """A pair's encoder, with one option of each of its choices."""

    pair: Pair
    params: dict[str, Value]

    def untrained(self, training: TrainingData, scaling: str, spare: int, seed: int) -> Model:
        """Return a model with this encoder and random weights."""
        pinned = self.pair.pinned(training.data, {**self.params, "input.scaling": scaling, "model.spare": spare})
        with Randomness(seed, training.device).active():
            model = Model(pinned.plain_shape(training.data), pinned.encoder, training.scaler(scaling))
        # Nothing changes a fitted scaler, and on wide data a copy of one is larger than the encoder.
        model.scaler = training.scaler(scaling)
        return model.to(training.device)

    def differences_from(self, first: "EncoderChoice") -> Iterator[str]:
        """Yield a word for each way in which this encoder differs from `first`."""
        if self.pair.encoder.name != first.pair.encoder.name:
            yield self.pair.encoder.name
        for key, value in self.params.items():
            name = key.rpartition(".")[2]
            if value == first.params.get(key):
                continue
            if isinstance(value, str):
                yield value
            elif value is True:
                yield name
            else:
                yield f"{name}-{value}".lower()


def _encoder_choices(pair: Pair, data: Data) -> Iterator[EncoderChoice]:
    """Yield each combination of the options of the pair's encoder, the default one first."""
    defaults, options = pair.defaults(data), {}
    for key, setting in pair.settings(data).items():
        if key.startswith(f"{pair.encoder.name}."):
            others = setting.options if isinstance(setting, Choice) else ()
            options[key] = dict.fromkeys([defaults[key], *others])
    for values in islice(product(*options.values()), MOST_COMBINATIONS):
        yield EncoderChoice(pair, dict(zip(options, values, strict=True)))


@dataclass(frozen=True)
class SearchChoices:
    """Every choice that some pair of the search has."""

    scalings: list[str]
    spares: list[int]
    readouts: Readouts
    #: By the name of its baseline: "untrained" for the default encoder, and "untrained-linear" or the like.
    encoders: dict[str, EncoderChoice]

    @classmethod
    def of(cls, pairs: Sequence[Pair], data: Data) -> "SearchChoices":
        scalings: list[str] = []
        spares: set[int] = set()
        readouts = {}
        choices: list[EncoderChoice] = []
        for pair in pairs:
            settings, known = pair.settings(data), pair.pinned(data).readouts
            scalings.extend(map(str, ends(settings["input.scaling"])))
            spares.update(map(int, ends(settings["model.spare"])))
            readouts.update({kind: known[kind] for kind in pair.readout_kinds(data)})
            choices.extend(_encoder_choices(pair, data))
        encoders: dict[str, EncoderChoice] = {}
        for choice in choices:
            encoders.setdefault("-".join(["untrained", *choice.differences_from(choices[0])]), choice)
        return cls(list(dict.fromkeys(scalings)), sorted(spares), readouts, encoders)
