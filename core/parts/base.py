"""The base classes of everything that a pair is made of."""

import copy
import inspect
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from torch import Tensor, nn
from torch.nn import functional as F

from pairsmith.core._utils.errors import unknown
from pairsmith.core.parts.params import Param, Setting
from pairsmith.core.parts.ranges import loguniform
from pairsmith.core.parts.shape import Shape

if TYPE_CHECKING:
    from pairsmith.core.data.dataset import Data
    from pairsmith.core.data.images import Alteration
    from pairsmith.core.parts.decoder import Decoder
    from pairsmith.core.parts.forward import Batch, Forward

SLOPE = 0.2


class Part(nn.Module):
    """A formula with its parameters, and what it needs and gives.

    Keyword arguments set parameters: a value pins one, a range replaces its search range. An instance
    only describes; each trial gets its own copy through `with_settings`, and then calls `build`.

    Raises:
        InputError: For an unknown parameter, or a value that it cannot take.
    """

    name: ClassVar[str]
    #: Traits that the data or another part of the pair must give.
    needs: ClassVar[tuple[str, ...]] = ()
    #: Traits that this part uses where the data has them.
    reads: ClassVar[tuple[str, ...]] = ()
    #: Traits that this part gives. Two parts of a pair cannot give the same one.
    gives: ClassVar[tuple[str, ...]] = ()
    #: The step budget that this part needs to converge. A search takes the largest among its parts.
    steps: ClassVar[int] = 1000
    #: The share of the budget before which a trial with this part must not be judged.
    first_rung: ClassVar[float] = 0.15

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", cls.__name__).lower()
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=param.search or param.default)
            for name, param in cls.declared().items()
        ]
        cls.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]

    def __init__(self, **settings: Setting) -> None:
        super().__init__()
        self.settings = self._checked(settings)

    @classmethod
    def declared(cls) -> dict[str, Param[Any]]:
        bases = [base for base in reversed(cls.__mro__) if base not in nn.Module.__mro__]
        members = {name: member for base in bases for name, member in vars(base).items()}
        return {name: member for name, member in members.items() if isinstance(member, Param)}

    def _checked(self, settings: Mapping[str, object]) -> dict[str, Setting]:
        declared = self.declared()
        for name in settings.keys() - declared.keys():
            raise unknown("parameter", name, declared, f"of {self.name}")
        return {name: declared[name].checked(f"{self.name}.{name}", value) for name, value in settings.items()}

    def with_settings(self, settings: Mapping[str, object]) -> Self:
        """A copy in which `settings` replace this part's own."""
        return copy.deepcopy(self).describing(settings)

    def describing(self, settings: Mapping[str, object]) -> Self:
        """The same, but sharing this part's layers: quicker, and not to be built."""
        part = copy.copy(self)
        part.settings = self.settings | self._checked(settings)
        return part

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={setting!r}" for name, setting in self.settings.items())

    def defaults_for(self, data: "Data") -> Mapping[str, Setting | None]:
        """Defaults, or search ranges, that depend on the data. None marks a parameter that this data has no use for."""
        return {}

    def misfit(self, shape: Shape) -> str | None:
        """Why this part cannot be built at `shape`, if it cannot."""
        return None

    def build(self, shape: Shape) -> None:
        """Create this part's own layers."""


class Encoder(Part):
    """Maps scaled observations `[rows, features]` to features h, `[rows, width]` (eq. 70).

    Pixels come as `[rows, channels, height, width]`.
    """

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define forward(x)")

    def activated(self, features: Tensor) -> Tensor:
        """What the posterior's linear layer reads of h."""
        return F.leaky_relu(features, SLOPE)


class Task(Part):
    """What the code must preserve: a view of the data and a loss (eq. 3)."""

    #: Whether `view` keeps two views, or two neighbouring steps, however many a sample has.
    encodes_two: ClassVar[bool] = False

    def observe(self, x: Tensor) -> None:
        """Hook: fill buffers from the scaled training split, `[samples, slots, features]`, once after `build`."""

    def view(self, batch: "Batch") -> "Batch":
        """The batch as the encoder sees it; see `Batch.showing`."""
        return batch

    def alterations(self, settings: Mapping[str, Setting]) -> list["Alteration"]:
        """The altered images that `view` may ask for, given this task's values or ranges."""
        return []

    def loss(self, out: "Forward") -> Tensor:
        """A scalar, summed over features and averaged over the rest."""
        raise NotImplementedError(f"{type(self).__name__} must define loss(out)")


class Constraint(Part):
    """What structure the code must have: the term λ·Ω of eq. 3."""

    weight = Param(0.1, loguniform(1e-3, 1.0), "λ")

    def penalty(self, out: "Forward") -> Tensor:
        """The scalar Ω, before λ."""
        raise NotImplementedError(f"{type(self).__name__} must define penalty(out)")

    def term(self, out: "Forward") -> Tensor:
        """What this constraint adds to the loss."""
        return self.weight * out.log(f"{self.name}.penalty", self.penalty(out))

    def reshape(self, shape: Shape) -> Shape:
        """Hook: ask for style dimensions."""
        return shape

    def posterior(self, mean: Tensor, log_variance: Tensor) -> tuple[Tensor, Tensor]:
        """Hook: replace the posterior that training draws from. Scores and exports keep the encoder's own."""
        return mean, log_variance

    def bottleneck(self, z: Tensor) -> Tensor:
        """Hook: replace the code before tasks and the decoder read it."""
        return z

    def supply_decoder(self, shape: Shape) -> "Decoder | None":
        """Hook: replace the model's decoder."""
        return None

    def critic_loss(self, out: "Forward") -> Tensor | None:
        """Hook: the loss of a submodule named `critic`, which trains on this alone."""
        return None

    def graph(self, out: "Forward") -> Tensor | None:
        """Hook: learned edge strengths `[lag + 1, cause, effect]`, lag 0 first."""
        return None
