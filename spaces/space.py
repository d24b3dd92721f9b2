"""A search space: which pairs to try, and over which ranges."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pairsmith.core._utils.errors import InputError, listing, unknown
from pairsmith.core.data.dataset import Data
from pairsmith.core.metrics.measure import Measure
from pairsmith.core.parts.base import Constraint, Encoder, Task
from pairsmith.core.parts.ranges import Range
from pairsmith.core.parts.readout import Readout
from pairsmith.spaces.catalog import OwnParts, usual_encoder
from pairsmith.spaces.entries import Entry, constraints_in, listed, part, tasks_in
from pairsmith.spaces.notation import parse_settings
from pairsmith.spaces.pair import Pair
from pairsmith.spaces.presets import PRESETS

TaskEntry = str | Task | type[Task]
OneConstraint = str | Constraint | type[Constraint]
ConstraintEntry = OneConstraint | Sequence[OneConstraint] | None


class Space:
    """Every task paired with every constraint.

    A name can carry settings, as in "kl(weight=0.1)", and a part can stand twice with different ones. Give a mapping,
    or write "LABEL=kl(weight=0.1)", for tables to call an entry by your own label.

    Args:
        tasks: Tasks or their names. By default the preset's.
        constraints: Each entry is a constraint, a list of them to sum, a name such as
            "kl+jacobian-sparsity", or None for no constraint. By default the preset's.
        params: Values or ranges by `<part>.<name>`, for every pair that has the parameter.
        encoder: Your own encoder, in place of the MLP, or of the convolutions on pixels or latent frames.
        readouts: Your own readouts. Each trial tries them beside the built-in ones.
        preset: The preset that fills in whatever is left out.

    Raises:
        InputError: For an unknown or repeated name, or a value that its parameter cannot take.
    """

    def __init__(
        self,
        tasks: TaskEntry | Sequence[TaskEntry] | Mapping[str, TaskEntry] | None = None,
        constraints: OneConstraint | Sequence[ConstraintEntry] | Mapping[str, ConstraintEntry] | None = None,
        *,
        params: Mapping[str, object] | None = None,
        encoder: Encoder | type[Encoder] | None = None,
        readouts: Sequence[Readout | type[Readout]] = (),
        preset: str = "default",
    ) -> None:
        if preset not in PRESETS:
            raise unknown("preset", preset, PRESETS)
        self.preset, self._preset = preset, PRESETS[preset]
        self.stated = [name for name, given in (("tasks", tasks), ("constraints", constraints)) if given is not None]
        self._tasks = None if tasks is None else tasks_in(tasks)
        self._constraints = None if constraints is None else constraints_in(constraints)
        self._encoder = None if encoder is None else part(Encoder, encoder)
        self._readouts = tuple(part(Readout, entry) for entry in listed(readouts))
        self._params = parse_settings(params or {})
        if isinstance(self._params.get("model.latent_dim"), Range):
            raise InputError(
                "model.latent_dim cannot be searched, as more codes raise MCC. Give one value; see model.spare."
            )

    @property
    def allocation(self) -> str:
        return self._preset.allocation

    @property
    def shared_setting(self) -> bool:
        return self._preset.shared_setting

    @property
    def uses_portfolio(self) -> bool:
        """Among pairs that a user lists, it would give the built-in ones a head start."""
        return self._preset.portfolio and not self.stated

    def judged_by(self, metric: Measure) -> "Space":
        """A copy whose preset leaves out what `metric` cannot judge. What the user states stays."""
        space = copy.copy(self)
        space._preset = self._preset.judged_by(metric)
        return space

    def pairs(self, data: Data) -> tuple[list[Pair], list[tuple[Pair, str]]]:
        """The pairs that can train on `data`, and the others, each with its reason."""
        named = [each(data) if callable(each) else each for each in (self._preset.tasks, self._preset.constraints)]
        tasks, sums = self._tasks or tasks_in(named[0]), self._constraints or constraints_in(named[1])
        encoder = self._encoder or usual_encoder(data)
        pairs = [self._pair(task, terms, encoder) for task in tasks for terms in sums]
        _require_one_class_per_name([each for pair in pairs for each in pair.parts()])
        used = {key for pair in pairs for key in pair.settings(data)}
        for key in self._params.keys() - used:
            if any(key in pair.declared() for pair in pairs):
                raise InputError(f"No pair uses {key} on this data with these settings. Leave it out.")
            raise unknown("parameter", key, sorted(used), "in this space")

        reasons = [pair.invalid(data) for pair in pairs]
        valid = [self._with_defaults(pair, data) for pair, why in zip(pairs, reasons, strict=True) if why is None]
        if not valid:
            raise InputError(
                f"There is no valid pair for this data (layout {data.layout}): "
                f"{listing(dict.fromkeys(reasons), 4)}. `pairsmith list` shows what each part needs."
            )
        for pair in valid:
            pair.alterations(data)  # refuses a level that is not stored
        return valid, [(pair, reason) for pair, reason in zip(pairs, reasons, strict=True) if reason]

    def _pair(self, task: Entry, terms: Entry, encoder: Encoder) -> Pair:
        labels = (task.name, terms.name) if task.label or terms.label else None
        pair = Pair(task.parts[0], terms.parts, encoder, own_readouts=self._readouts, labels=labels)
        # A label stands for its entry's own values, so nothing replaces those.
        kept = {
            f"{p.name}.{name}" for entry in (task, terms) if entry.label for p in entry.parts for name in p.settings
        }
        params = {**self._preset.params, **self._params}
        return pair.with_settings({key: params[key] for key in pair.declared() if key in params and key not in kept})

    def _with_defaults(self, pair: Pair, data: Data) -> Pair:
        # Rounded, so that a range that ends at one of them survives being stored as text.
        defaults = {
            key: float(f"{default(pair.pinned(data).shape(data)):.3g}") if callable(default) else default
            for key, default in self._preset.defaults.items()
        }
        return replace(pair, preset_defaults=defaults)


def _require_one_class_per_name(parts: OwnParts) -> None:
    classes: dict[str, type] = {}
    for each in parts:
        if classes.setdefault(each.name, type(each)) is not type(each):
            raise InputError(f"Two different parts are called '{each.name}'. Give yours another `name`.")
