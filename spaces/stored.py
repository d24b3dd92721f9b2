"""What an export's config.json holds: a config, and where its model came from."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from pairsmith.core._utils.release import VERSION
from pairsmith.core.data.source import BackboneCard, Source
from pairsmith.spaces import migration
from pairsmith.spaces.config import Config

if TYPE_CHECKING:
    from pairsmith.core.data.dataset import Data


def versions(*packages: str) -> dict[str, str]:
    return {"pairsmith": VERSION} | {package: version(package) for package in ("torch", "numpy", *packages)}


class DataCard(BaseModel):
    """Enough about a data set to recognise it, and to read it again."""

    source: Source | None
    fingerprint: str
    layout: str
    samples: int
    slots: int
    features: list[str]
    factors: list[str]
    scored: list[str]
    domains: int
    #: Whether any row has factors.
    scorable: bool = True
    backbone: BackboneCard | None = None
    #: The published protocol that scores are also given under.
    protocol: str | None = None
    #: Whether `features` came with the data, so that new data must have columns of these names.
    own_names: bool = False
    #: Where views differ in their features, how many each has.
    views: dict[str, int] = Field(default_factory=dict)
    #: The matrix of an AnnData that was observed, unless it is X.
    layer: str | None = None
    #: Whether the data had missing cells, so that its models take NaN.
    missing: bool = False
    #: Where each domain has its own channels, their places among `features`.
    domain_columns: dict[str, list[int]] = Field(default_factory=dict)

    @classmethod
    def of(cls, data: "Data") -> "DataCard":
        return cls(
            source=data.source,
            fingerprint=data.fingerprint,
            layout=data.layout,
            samples=data.samples,
            slots=data.slots,
            features=list(data.feature_names),
            factors=list(data.factor_names),
            scored=[data.factor_names[column] for column in data.scored],
            domains=data.domain_count,
            scorable=bool(data.has_factors.any()),
            backbone=data.images.card if data.images else None,
            protocol=data.protocol,
            own_names=data.own_names,
            views=dict(data.views),
            layer=data.layer,
            missing=data.has_missing,
            domain_columns={name: columns.tolist() for name, columns in data.domain_columns.items()},
        )

    @property
    def other_columns(self) -> list[str]:
        """The columns that are known to have had a role other than observation."""
        return [*self.factors, *(self.source.keys if self.source else ())]

    @property
    def name(self) -> str:
        return self.source.location.replace("\\", "/").rsplit("/", 1)[-1] if self.source else "arrays"


class StoredConfig(Config):
    """A config with its history. Only the config's own fields affect training."""

    format_version: int = migration.FORMAT
    metric: str = "mcc"
    device: str = "cpu"
    scores: dict[str, Any] = Field(default_factory=dict)
    data: DataCard | None = None
    versions: dict[str, str] = Field(default_factory=dict)
    #: The name of the baseline that this is, in place of a pair.
    baseline: str | None = None
    #: Whether the user's own loop trained the model, so that the steps, seed and optimiser here do not describe it.
    own_loop: bool = False

    @property
    def label(self) -> str:
        return f"{self.baseline} baseline" if self.baseline else super().label

    @classmethod
    def of(cls, config: Config, **history: Any) -> "StoredConfig":
        return cls(**{name: getattr(config, name) for name in Config.model_fields}, **history)
