"""Where data came from, in enough detail to read it again."""

from dataclasses import dataclass, field
from typing import Any

from pairsmith.core._utils.errors import InputError

DOMAIN_PER_FILE = "@file"


@dataclass(frozen=True)
class Source:
    """A path or built-in name, the columns or keys that play each role, and how images become features."""

    location: str
    observations: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    domain: str | None = None
    id: str | None = None
    view: str | None = None
    time: str | None = None
    layout: str | None = None
    score: tuple[str, ...] = ()
    images: str | None = None
    window: int | None = None
    subset: int | None = None
    backbone: str | None = None
    weights: str | None = None
    image_size: int | None = None

    def refuse(self, data: str, *options: str) -> None:
        for option in options:
            if getattr(self, option):
                raise InputError(f"{data} has no use for --{option.replace('_', '-')}. Leave it out.")


@dataclass(frozen=True)
class BackboneCard:
    """Everything about a backbone but its weights. Images are scaled to `size`², then by `mean` and `sd`."""

    name: str
    size: int
    mean: tuple[float, ...]
    sd: tuple[float, ...]
    #: The shape of one image's features.
    output: tuple[int, ...] = ()
    fingerprint: str = ""
    #: A VAE's architecture.
    config: dict[str, Any] = field(default_factory=dict)
