"""Where data came from, in enough detail to read it again."""

from dataclasses import dataclass

DOMAIN_PER_FILE = "@file"


@dataclass(frozen=True)
class Source:
    """A path or built-in name, and the columns or keys that play each role."""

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
