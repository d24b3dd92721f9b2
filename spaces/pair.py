"""One task with its constraints, and whether they fit together on given data."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch

from pairsmith.core._utils import limits
from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.dataset import Data
from pairsmith.core.data.images import CLEAN, Alteration
from pairsmith.core.model.model import Model
from pairsmith.core.model.objective import Objective
from pairsmith.core.model.pixel_decoders import DecoderSettings
from pairsmith.core.model.scaling import Scaler
from pairsmith.core.model.settings import (
    IMAGES_PER_STEP,
    Augment,
    InputSettings,
    ModelSettings,
    OptimizerSettings,
    ReadoutSettings,
)
from pairsmith.core.parts.alterations import AUGMENTATIONS
from pairsmith.core.parts.base import Constraint, Encoder, Part, Task
from pairsmith.core.parts.params import Param, Setting
from pairsmith.core.parts.ranges import Choice, Interval, Range, Value, ends
from pairsmith.core.parts.readout import NO_READOUT, Readout
from pairsmith.core.parts.shape import Shape
from pairsmith.core.readouts import READOUTS
from pairsmith.spaces.catalog import OwnParts, find, of_kind
from pairsmith.spaces.config import READOUT, Config, constraint_label, pair_label

WIDE = 64
USUAL_FEATURES = 16
#: The default λ of a KL term, 0.01, then becomes 0.002 for each value of an image.
PIXELS_PER_WEIGHT = 5
#: No model whose counts are all below this comes near the limit on weights.
LARGE = 1024
_WANTED = {
    "views": "views, not time steps",
    "time": "time steps",
    "slots": "several views or time steps",
    "domains": "two or more domains",
    "labels": "labels",
    "interventions": "intervention targets",
    "targets": "intervention targets for each time step",
    "images": "images",
    "decoder": "a task with a decoder",
    "prior": "a constraint with a prior",
}


def _rounded(number: float) -> float:
    """Three digits survive being stored as text."""
    return float(f"{number:.3g}")


@dataclass(frozen=True)
class Pair:
    """A task, its constraints and the parts that every pair has. Parameters go by `<part>.<name>`."""

    task: Task
    constraints: tuple[Constraint, ...]
    encoder: Encoder
    model: ModelSettings = field(default_factory=ModelSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    augment: Augment = field(default_factory=Augment)
    input: InputSettings = field(default_factory=InputSettings)
    readout: ReadoutSettings = field(default_factory=ReadoutSettings)
    decoder: DecoderSettings = field(default_factory=DecoderSettings)
    own_readouts: tuple[Readout, ...] = ()
    #: These replace the parts' defaults for searched numbers. A part's own range grows to hold them.
    preset_defaults: Mapping[str, float] = field(default_factory=dict, compare=False)
    #: What tables call the task and the constraints, if not by their names.
    labels: tuple[str, str] | None = field(default=None, compare=False)

    @classmethod
    def named_in(cls, config: Config, own: OwnParts = ()) -> "Pair":
        """The parts that `config` names, looked up among a user's `own` and the built-in ones."""
        constraints = tuple(find(Constraint, name, own) for name in config.constraints)
        readouts = tuple(of_kind(Readout, own))
        task, encoder = find(Task, config.task, own), find(Encoder, config.encoder, own)
        return cls(task, constraints, encoder, own_readouts=readouts, labels=config.labels)

    def config(self, params: Mapping[str, Value], seed: int, steps: int) -> Config:
        return Config(
            task=self.task.name,
            constraints=tuple(constraint.name for constraint in self.constraints),
            encoder=self.encoder.name,
            params=dict(params),
            seed=seed,
            steps=steps,
            labels=self.labels,
        )

    @property
    def constraint(self) -> str:
        return constraint_label([constraint.name for constraint in self.constraints])

    @property
    def names(self) -> dict[str, str]:
        """What tables call its "task" and its "constraint"."""
        return dict(zip(("task", "constraint"), self.labels or (self.task.name, self.constraint), strict=True))

    @property
    def label(self) -> str:
        return pair_label(**self.names)

    @property
    def needs(self) -> set[str]:
        return {trait for part in (self.task, *self.constraints) for trait in part.needs}

    @property
    def stated(self) -> list[str]:
        return [f"{part.name}.{name}" for part in self.parts() for name in part.settings]

    @property
    def starts(self) -> int:
        """How many initialisations to try. A part with bad local minima declares a `starts` parameter."""
        return max(getattr(part, "starts", 1) for part in (self.task, *self.constraints))

    def augments(self, data: Data) -> bool:
        return data.layout == "single" and "views" in self.needs

    def parts(self, data: Data | None = None) -> list[Part]:
        """The parts in use on `data`, or all of them."""
        shared: list[Part] = [self.augment] if data is None or self.augments(data) else []
        if data is None or (data.pixels and "decoder" in self.task.gives):
            shared.append(self.decoder)
        return [
            self.task,
            *self.constraints,
            *shared,
            self.optimizer,
            self.input,
            self.encoder,
            self.model,
            *self.own_readouts,
            self.readout,
        ]

    def declared(self) -> dict[str, Param]:
        return {f"{part.name}.{name}": param for part in self.parts() for name, param in part.declared().items()}

    def with_settings(self, settings: Mapping[str, object], fresh: bool = True) -> "Pair":
        """Copies of the parts, with `settings` on top of their own. Only `fresh` ones may be built."""
        for key in settings.keys() - self.declared().keys():
            raise unknown("parameter", key, self.declared(), f"of {self.label}")
        names = [(key.rpartition("."), setting) for key, setting in settings.items()]

        def changed(held: Any) -> Any:
            if isinstance(held, tuple):
                return tuple(map(changed, held))
            own = {name: setting for (owner, _, name), setting in names if owner == held.name}
            return held.with_settings(own) if fresh else held.describing(own)

        return replace(self, **{each.name: changed(getattr(self, each.name)) for each in fields(self) if each.compare})

    def settings(self, data: Data) -> dict[str, Setting]:
        """The value or range of every parameter that this pair uses on `data`."""
        settings: dict[str, Setting] = {}
        for part in self.parts(data):
            declared = part.declared()
            own = {name: param.search or param.default for name, param in declared.items()}
            for name, value in {**part.defaults_for(data), **self._fitted_to_pair(part, data)}.items():
                if value is None:
                    del own[name]
                elif isinstance(value, Range) or not isinstance(own[name], Range):
                    own[name] = value if ends(value)[1:] else ends(value)[0]
            if isinstance(weight := own.get("weight"), Interval) and isinstance(part, Constraint):
                own["weight"] = self._weight_range(weight, data)
            for name, span in own.items():
                if isinstance(span, Interval) and (first := self.preset_defaults.get(f"{part.name}.{name}")):
                    own[name] = replace(span, low=min(span.low, first), high=max(span.high, first))
            own |= {name: setting for name, setting in part.settings.items() if name in own}
            settings |= {
                f"{part.name}.{name}": setting
                for name, setting in own.items()
                if own.get(declared[name].only_if or "", True)
            }
        return settings

    def _fitted_to_pair(self, part: Part, data: Data) -> dict[str, Setting]:
        """Return the defaults of a shared part that depend on the task or the constraints."""
        # A learned graph is of the codes as they are trained, so a pair with one keeps those.
        learns_graph = any(type(each).graph is not Constraint.graph for each in self.constraints)
        fitted: dict[str, Setting] = {}
        if part is self.readout and not learns_graph:
            fitted["kind"] = Choice((NO_READOUT, *self._readouts_that_apply(data)))
        if part is self.model and learns_graph:
            fitted["spare"] = 0
        if part is self.model and self.task.encodes_two and data.layout == "time":
            fitted["lag"] = 1
        if part is self.optimizer and self.task.encodes_two and data.slots > 2 and (data.pixels or data.slots >= 16):
            fitted["batch_size"] = IMAGES_PER_STEP // 2
        return fitted

    def _readouts_that_apply(self, data: Data) -> Iterator[str]:
        for name, readout in self.readouts.items():
            if readout and {*readout.needs} <= data.traits and not {*readout.needs, *readout.reads} & data.supervising:
                yield name

    @property
    def readouts(self) -> dict[str, Readout | None]:
        built_in = {name: kind() for name, kind in READOUTS.items()}
        return {NO_READOUT: None, **built_in, **{each.name: each for each in self.own_readouts}}

    def readout_kinds(self, data: Data) -> list[str]:
        """Those that a trial of this pair tries."""
        return [str(kind) for kind in ends(self.settings(data)[READOUT])]

    def _weight_scale(self, data: Data) -> float:
        """Return what a constraint's default λ is multiplied by. A decoder's loss grows with the number of pixels."""
        return data.features / PIXELS_PER_WEIGHT if data.pixels and "decoder" in self.task.gives else 1.0

    def _weight_range(self, declared: Interval, data: Data) -> Interval:
        """Return the range of λ, which on wide data must be able to follow the decoder's loss."""
        if (scale := self._weight_scale(data)) != 1:
            return replace(declared, low=_rounded(declared.low * scale), high=_rounded(declared.high * scale))
        if "decoder" not in self.task.gives or data.features <= WIDE:
            return declared
        return replace(declared, high=declared.high * data.features / USUAL_FEATURES)

    def alterations(self, data: Data) -> set[Alteration]:
        """Return the altered images that this pair's trials can ask for."""
        if "images" not in data.traits or data.pixels:
            return set()
        start = f"{self.task.name}."
        own = {key.removeprefix(start): each for key, each in self.settings(data).items() if key.startswith(start)}
        draws = range(1, AUGMENTATIONS + 1) if self.augments(data) else [0]
        return {each._replace(draw=draw) for each in (CLEAN, *self.task.alterations(own)) for draw in draws} - {CLEAN}

    def defaults(self, data: Data) -> dict[str, Value]:
        declared = self.declared()
        if (scale := self._weight_scale(data)) != 1:
            for key in declared.keys() & {f"{constraint.name}.weight" for constraint in self.constraints}:
                declared[key] = replace(declared[key], default=_rounded(declared[key].default * scale))
        for key in declared.keys() & self.preset_defaults.keys():
            declared[key] = replace(declared[key], default=self.preset_defaults[key])
        return {key: declared[key].default_within(setting) for key, setting in self.settings(data).items()}

    def range_ends(self, data: Data) -> Iterator[dict[str, Value]]:
        """Each end of each range, and each choice, as a setting of that one parameter."""
        for key, setting in self.settings(data).items():
            if isinstance(setting, Range):
                yield from ({key: end} for end in ends(setting))

    def pinned(self, data: Data, params: Mapping[str, Value] | None = None) -> "Pair":
        """Fresh parts that hold `params`, and defaults for the rest."""
        return self.with_settings({**self.defaults(data), **(params or {})})

    def plain_shape(self, data: Data) -> Shape:
        """The sizes of this pinned pair's model without its constraints."""
        return replace(self.model.shape_for(data), scaling=self.input.scaling)

    def shape(self, data: Data) -> Shape:
        """The sizes that this pinned pair is built to."""
        shape = self.plain_shape(data)
        for constraint in self.constraints:
            shape = constraint.reshape(shape)
        return shape

    def invalid(self, data: Data) -> str | None:
        """Why this pair cannot train on `data`, if it cannot."""
        givers: dict[str, str] = {}
        for part in (self.task, *self.constraints):
            for trait in part.gives:
                if trait in givers:
                    return f"{givers[trait]} and {part.name} each give a {trait}, and a pair can have one"
                givers[trait] = part.name
        for part in self._users(data):
            missing = [trait for trait in part.needs if trait not in data.traits and trait not in givers]
            if missing:
                return f"{part.name} needs {listing(_WANTED.get(trait, trait) for trait in missing)}"
        # Only counts and choices change a shape, so continuous ranges need no look.
        declared = self.declared()
        sized = [
            end
            for end in self.range_ends(data)
            if not any(k == READOUT or isinstance(declared[k].default, float) for k in end)
        ]
        defaults = self.defaults(data)
        for params in ({}, *sized):
            pinned = self.with_settings(defaults | params, fresh=False)
            shape = pinned.shape(data)
            if reason := next(filter(None, (part.misfit(shape) for part in pinned.parts(data))), None):
                return reason
            pinned._require_few_weights(data, defaults | params)
        return None

    def _users(self, data: Data) -> list[Part]:
        """The parts that read the data."""
        known, kinds = self.readouts, self.readout_kinds(data)
        for kind in (kind for kind in kinds if kind not in known):
            raise InputError(f"{unknown('readout', kind, known)} One of your own goes in as an object, in Python.")
        return [self.task, *self.constraints, *(readout for kind in kinds if (readout := known[kind]))]

    def _require_few_weights(self, data: Data, params: Mapping[str, Value]) -> None:
        """Count this pinned pair's weights without making them."""
        sizes = {key: value for key, value in params.items() if isinstance(value, int) and value > LARGE}
        if sizes:
            count = 0
            # A part that computes as it is built cannot do so here; its model alone is counted.
            with torch.device("meta"):
                for make in (lambda pair: Model(pair.shape(data), pair.encoder), lambda pair: pair._build(data)):
                    with suppress(Exception):
                        count = sum(each.numel() for each in make(self.with_settings({})).parameters())
            too_much = f"Lower {listing(sizes)}."
            limits.require_within(count or max(sizes.values()), limits.WEIGHTS, "weights", "The model", too_much)

    def supervised(self, data: Data, by_labels: bool = False) -> bool:
        """Whether this pair trains on something that is also a true factor, or on the labels that score it."""
        read = {trait for part in self._users(data) for trait in (*part.needs, *part.reads)}
        return bool(read & (data.supervising | ({"labels"} if by_labels else set())))

    def objective(self, data: Data, scaler: Scaler | None = None) -> Objective:
        """Build this pinned pair on the shared model."""
        if reason := self.invalid(data):
            raise InputError(f"{self.label} cannot train on this data: {reason}.")
        return self._build(data, scaler)

    def _build(self, data: Data, scaler: Scaler | None = None) -> Objective:
        augment = self.augment if self.augments(data) else None
        return Objective(self.shape(data), self.encoder, self.task, self.constraints, augment, scaler, self.decoder)
